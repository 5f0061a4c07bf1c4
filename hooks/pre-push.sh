# The dot keeps the last newline, so both readers get exactly what git wrote.
refs=$(cat && echo .)
refs=${refs%.}
if [ -x "$kept" ]; then
	printf %s "$refs" | "$kept" "$@" || exit
fi
find_ralph && exec "$ralph" hook "$hook" "$@" <<EOF
$refs
EOF
complain 'this push is refused'
exit 2
