#!/bin/sh
# An agent's stop hook: exit 2 sends the agent back to work, with our stderr as the reason.

# Once is enough: an agent that has been sent back may stop and explain itself.
grep -Eq '"stop_hook_active" *: *true' && exit 0

# Outside a bead there is nothing to hold the agent to.
git ralph spec show --format json 2>/dev/null | grep -Eq '"code": "(usage|spec_not_found|not_a_repository)"' && exit 0

# A loop commits for its agent, which may not be allowed to.
if [ -n "${RALPH_ITERATION-}" ]; then
	git ralph verify --in-place >&2 || exit 2
	exit 0
fi

if [ -n "$(git status --porcelain)" ]; then
	echo 'Commit your work: only what is committed is verified.' >&2
	exit 2
fi
git ralph verify >&2 || exit 2
