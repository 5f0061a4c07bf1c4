# The dot keeps the last newline, so both readers get exactly what git wrote.
refs=$(cat && echo .) || exit
refs=${refs%.}
if [ -x "$kept" ]; then
	printf %s "$refs" | "$kept" "$@" || exit
fi
# Tools such as beads append to a hook. This script never gets that far, so it runs their part now.
appended=$(sed '1,/^# End of the git-ralph shim/d' "$0")
[ -z "$appended" ] || printf %s "$refs" | sh -c "$appended" "$0" "$@" || exit
find_ralph && exec "$ralph" hook "$hook" "$@" <<EOF
$refs
EOF
complain 'this push is refused'
exit 2
