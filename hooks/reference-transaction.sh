if [ -x "$kept" ]; then
	all=$(cat && echo .) || exit
	printf %s "${all%.}" | "$kept" "$@" || exit
	exec <<EOF
${all%.}
EOF
fi

# git calls this hook for every ref of every command, so the filter avoids starting a process.
case $1 in
prepared) ;;
committed)
	# Only a landing that our hook has allowed is left to record, and that has a journal.
	common=${GIT_DIR:-.git}
	[ ! -e "$common/commondir" ] || common=$common/../..
	for journal in "$common"/ralph/landing-*-git-*; do
		[ -e "$journal" ] || exit 0
	done
	;;
*) exit 0 ;;
esac
updates=
lines=0
while IFS= read -r line; do
	case ${RALPH_ROLE:+agent }$line in
	# An agent may update no ref at all.
	'agent '*) updates="$updates$line
" ;;
	# A deletion is never refused, and `git gc` makes one for each branch.
	*'0000000000000000000000000000000000000000 refs/'*) ;;
	*' refs/heads/'* | *' ORIG_HEAD') updates="$updates$line
" ;;
	esac
	# A shell reads byte by byte, so git-ralph is quicker at filtering a long list.
	if [ $((lines += 1)) = 100 ]; then
		updates=$updates$(cat) || exit
		break
	fi
done
[ -n "$updates" ] || exit 0

find_ralph && exec "$ralph" hook "$hook" "$@" <<EOF
$updates
EOF
case $updates$(export -p) in
*' ORIG_HEAD'*GITHEAD_*) complain 'this merge is not verified' ;;
esac
exit 0
