#!/bin/sh
# Comes before git on the PATH of a gate run. All worktrees share one stash, so `git stash` in the
# gate worktree is given a repository of its own, with the same files, index and objects.
git='@GIT@'
git_dir='@GIT_DIR@'
common_dir='@COMMON_DIR@'
work_tree='@WORK_TREE@'
private='@PRIVATE@'

# Prints the git directory that the arguments act on, if their subcommand is `stash`.
stashes_in() {
	while [ $# -gt 0 ]; do
		case $1 in
		-C) shift && CDPATH="" cd -- "${1:-.}" || return ;;
		-c | --git-dir | --work-tree | --namespace | --config-env) shift ;;
		-*) ;;
		stash) exec "$git" rev-parse --absolute-git-dir ;;
		*) return ;;
		esac
		shift
	done
}

case " $* " in
*' stash '*) [ "$(stashes_in "$@" 2>/dev/null)" = "$git_dir" ] || exec "$git" "$@" ;;
*) exec "$git" "$@" ;;
esac

set -e
head=$("$git" --git-dir="$git_dir" rev-parse --verify HEAD)
if [ ! -d "$private" ]; then
	format=$("$git" --git-dir="$git_dir" rev-parse --show-object-format)
	"$git" --git-dir="$private" init -q --bare --template= --object-format="$format"
	"$git" --git-dir="$private" config core.bare false
	"$git" --git-dir="$private" config include.path "$common_dir/config"
fi
export GIT_DIR="$private" GIT_WORK_TREE="$work_tree"
export GIT_INDEX_FILE="$git_dir/index" GIT_OBJECT_DIRECTORY="$common_dir/objects"
"$git" -c core.hooksPath=/dev/null update-ref --no-deref HEAD "$head"
exec "$git" -c core.hooksPath=/dev/null "$@"
