# Save as .github/workflows/ralph.yml, fill in GIT_RALPH_URL, and make the job "gate" a required check.
# Also require up-to-date branches or a merge queue. Without either, a tree can land that nobody has judged.
name: git-ralph

on:
  pull_request:
  merge_group:

permissions:
  contents: read
  pull-requests: read

env:
  # The git URL that you install git-ralph from. A repository variable would be empty for forks.
  GIT_RALPH_URL: ""

defaults:
  run:
    shell: bash

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0

      - name: Install git-ralph
        # In the checkout, your project's toolchain file would choose the compiler.
        working-directory: ${{ runner.temp }}
        run: cargo install --locked --git "${GIT_RALPH_URL:?fill it in at the top of the workflow}" git-ralph

      # Add the steps that install your project's toolchain here.

      - name: Fetch the specs, and keep only the beads that this change brings
        env:
          GH_TOKEN: ${{ github.token }}
          TARGET: ${{ github.base_ref || github.event.merge_group.base_ref }}
          BRANCH: ${{ github.head_ref }}
          TIP: ${{ github.event.pull_request.head.sha }}
          QUEUE: ${{ github.event.merge_group.head_ref }}
          QUEUE_BASE: ${{ github.event.merge_group.base_sha }}
        run: |
          TARGET=${TARGET#refs/heads/}
          git switch --quiet --detach
          # Makes a local branch, and sets BRANCH to its name. A fork's may be named like the target.
          add_branch() {
            BRANCH=$1
            [ "$BRANCH" != "$TARGET" ] || BRANCH=pull-request
            # With no reflog, the shape of the history says whose commits are whose.
            git -c core.logAllRefUpdates=false branch --force --no-track -- "$BRANCH" "$2"
          }
          # A `ralph-pr/` branch holds several beads. This reads their ids from its commits' messages.
          beads=
          note_beads() { beads+=$(sed -n "s/^Bead: \([^ ]*\)$/ \1:$1/p" | tr -d '\n'); }
          # The queue may have squashed a bead, so the entry's commit stands for the bead's branch.
          add_entry() {
            number=${1##*/pr-}
            name=$(gh pr view "${number%%-*}" --json headRefName --jq .headRefName)
            add_branch "$name" "$2"
            if [[ $name == ralph-pr/* ]]; then
              messages=$(gh pr view "${number%%-*}" --json commits --jq '.commits[].messageBody')
              note_beads "$(git rev-parse "$2")" <<<"$messages"
            fi
          }
          if [ -z "$QUEUE" ]; then
            base=HEAD^1
            add_branch "$BRANCH" "$TIP"
            if [[ $BRANCH == ralph-pr/* ]]; then
              for commit in $(git rev-list --reverse --first-parent "$base..$TIP"); do
                note_beads "$commit" < <(git log -1 --format=%B "$commit")
              done
            fi
          else
            # The entries ahead of this one land with it, so their beads must pass on this tree too.
            TIP=$(git rev-parse HEAD)
            base=$(git merge-base "refs/remotes/origin/$TARGET" "$QUEUE_BASE")
            entries=refs/remotes/origin/gh-readonly-queue/$TARGET
            if [ "$base" != "$QUEUE_BASE" ] && [ -z "$(git for-each-ref --points-at "$QUEUE_BASE" "$entries")" ]; then
              echo "::error::The entry ahead of this one has left the queue."
              exit 1
            fi
            for entry in $(git for-each-ref --merged "$QUEUE_BASE" --no-merged "$base" --format='%(refname)' "$entries"); do
              add_entry "$entry" "$entry"
            done
            add_entry "$QUEUE" "$TIP"
            # Or the commits would count as the queue's own.
            git for-each-ref --format='delete %(refname)' "$entries" "$QUEUE" | git update-ref --stdin
          fi
          git branch --force --no-track -- "$TARGET" "$base"
          git config ralph.target "$TARGET"
          for outside in --no-merged="$TIP" --merged="refs/heads/$TARGET"; do
            git for-each-ref "$outside" --format='delete %(refname)' refs/remotes | git update-ref --no-deref --stdin
          done
          git ralph sync --yes
          # Or the beads' commits would count as that branch's own.
          git for-each-ref --format='delete %(refname)' refs/remotes/origin/ralph-pr | git update-ref --stdin
          judged=$BRANCH
          read -ra pairs <<<"$beads"
          for pair in "${pairs[@]}"; do
            if git ralph spec show -- "${pair%:*}" >/dev/null 2>&1; then
              add_branch "ralph/${pair%:*}" "${pair##*:}"
            else
              echo "::warning::A bead's spec is not published, so its own criteria did not run. Run 'git ralph sync'."
            fi
          done
          BRANCH=$judged
          echo "BRANCH=$BRANCH" >> "$GITHUB_ENV"

      - name: Verify
        run: |
          open=$(git ralph status --format json | jq '.beads | length')
          # With no bead and no repository-wide criterion, there is nothing to judge.
          if [ "$open" = 0 ] && ! git grep -qi '^[^#]*criteria' "refs/heads/$(git config ralph.target)" -- .ralph.toml; then
            exit 0
          fi
          # The review of such a pull request settles what holds its beads.
          holds=
          [ -z "$(git for-each-ref refs/heads/ralph-pr)" ] || holds=--list-holds
          git ralph verify ${holds:+"$holds"} --junit-file "$RUNNER_TEMP/ralph.xml" --markdown-file "$GITHUB_STEP_SUMMARY" -- "$BRANCH"

      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: ralph-junit
          path: ${{ runner.temp }}/ralph.xml
          if-no-files-found: ignore
