if [ -x "$kept" ]; then
	"$kept" "$@" || exit
fi
# Tools such as beads append to a hook. This script never gets that far, so it runs their part now.
appended=$(sed '1,/^# End of the git-ralph shim/d' "$0")
[ -z "$appended" ] || sh -c "$appended" "$0" "$@" || exit
find_ralph && exec "$ralph" hook "$hook" "$@"
complain 'this merge is refused'
exit 2
