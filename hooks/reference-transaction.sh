if [ -x "$kept" ]; then
	all=$(cat && echo .) || exit
	printf %s "${all%.}" | "$kept" "$@" || exit
	exec <<EOF
${all%.}
EOF
fi

# git calls this hook for every ref of every command, so the filter starts no process.
case $1 in
prepared) ;;
committed) [ -e "${GIT_DIR:-.git}/ralph/to-close.json" ] || exit 0 ;;
*) exit 0 ;;
esac
updates=
while IFS= read -r line; do
	case $line in
	*' refs/heads/'* | *' ORIG_HEAD') updates="$updates$line
" ;;
	esac
done
[ -n "$updates" ] || exit 0

find_ralph && exec "$ralph" hook "$hook" "$@" <<EOF
$updates
EOF
case $updates$(export -p) in
*' ORIG_HEAD'*GITHEAD_*) complain 'this merge is not verified' ;;
esac
exit 0
