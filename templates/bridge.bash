
# git's completion calls this for `git ralph`, with `git` and its options still among the words.
_git_ralph() {
	local start=0
	while ((start < COMP_CWORD)) && [[ ${COMP_WORDS[start]} != *ralph ]]; do
		((start += 1))
	done
	local COMP_WORDS=(gitralph "${COMP_WORDS[@]:start+1}") COMP_CWORD=$((COMP_CWORD - start))
	local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
	_gitralph gitralph "$word" "$before"
	case $word:$before:${COMP_WORDS[COMP_CWORD > 1]} in
	-* | *:-[jn]:* | *:--into:* | *:--format:* | *:--jobs:* | *:--shard:* | *:--request:* | *:--run:* | *:--feature:* | *:--*-file:*) ;;
	*:verify | *:review | *:undo | *:merge | *:log | *:approve:* | *:show:* | *:edit:* | *:check:* | *:add:* | *:set:* | *:remove:* | *:resume:* | *:cancel:*)
		COMPREPLY=()
		local bead
		while read -r bead; do
			[[ $bead != "$word"* ]] || COMPREPLY+=("$(printf %q "$bead")")
		done < <(git for-each-ref --format='%(refname:lstrip=3)' refs/heads/ralph 2>/dev/null)
		;;
	esac
	# git completes with `nospace`, and adds the spaces itself.
	((start == 0)) || COMPREPLY=("${COMPREPLY[@]/%/ }")
}
complete -F _git_ralph -o bashdefault -o default git-ralph
