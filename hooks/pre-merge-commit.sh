if [ -x "$kept" ]; then
	"$kept" "$@" || exit
fi
find_ralph && exec "$ralph" hook "$hook" "$@"
complain 'this merge is refused'
exit 2
