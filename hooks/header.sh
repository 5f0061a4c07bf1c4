#!/bin/sh
# git-ralph shim, version 3. `git ralph install` writes this file; `git ralph uninstall` removes it.
hook='@HOOK@'
ralph='@BINARY@'
# A hook that was here before keeps its name, in a folder as deep as this one.
kept="${0%/*}/../ralph-kept-hooks/$hook"

find_ralph() {
	[ -x "$ralph" ] || ralph=$(command -v git-ralph || git config ralph.binary)
	[ -x "$ralph" ]
}

complain() {
	echo "git-ralph: $1, because the git-ralph program is missing." >&2
	echo "git-ralph: install it again and run 'git ralph install', or remove the hook $0" >&2
}

