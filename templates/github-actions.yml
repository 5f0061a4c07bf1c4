# Save as .github/workflows/ralph.yml, and make the job "gate" a required check.
# Set the repository variable GIT_RALPH_URL to the git URL that you install git-ralph from.
name: git-ralph

on:
  pull_request:
  merge_group:

permissions:
  contents: read
  pull-requests: read

jobs:
  verify:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0

      - name: Install git-ralph
        env:
          URL: ${{ vars.GIT_RALPH_URL }}
        run: cargo install --locked --git "$URL" git-ralph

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
          if [ -n "$QUEUE" ]; then
            # The queue may have squashed the bead, so its own commit stands for the bead's branch.
            number=${QUEUE##*/pr-}
            BRANCH=$(gh pr view "${number%%-*}" --json headRefName --jq .headRefName)
            TIP=$(git rev-parse HEAD)
          fi
          git branch --force --no-track -- "$TARGET" "${QUEUE_BASE:-HEAD^1}"
          git config ralph.target "$TARGET"
          [ "$BRANCH" != "$TARGET" ] || BRANCH=pull-request
          for outside in --no-merged="$TIP" --merged="refs/heads/$TARGET"; do
            git for-each-ref "$outside" --format='delete %(refname)' refs/remotes | git update-ref --no-deref --stdin
          done
          git branch --force --no-track -- "$BRANCH" "$TIP"
          git ralph sync --yes
          echo "BRANCH=$BRANCH" >> "$GITHUB_ENV"

      - name: Verify
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          beads=(--all --shard "$SHARD")
          open=$(git ralph status --format json)
          if [[ $open != *'"bead":'* ]]; then
            # A plain branch answers to the repository-wide criteria, if there are any.
            [[ $SHARD == 1/* ]] && git cat-file blob "$(git config ralph.target):.ralph.toml" 2>/dev/null | grep -q '^ *\[\[criteria' || exit 0
            beads=(-- "$BRANCH")
          fi
          git ralph verify --junit-file "$RUNNER_TEMP/ralph.xml" --markdown-file "$GITHUB_STEP_SUMMARY" "${beads[@]}"

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: ralph-junit-${{ matrix.shard }}
          path: ${{ runner.temp }}/ralph.xml
          if-no-files-found: ignore

  # One name to require, however many shards there are. A skipped check would count as passed.
  gate:
    needs: verify
    if: ${{ always() }}
    runs-on: ubuntu-latest
    steps:
      - env:
          RESULT: ${{ needs.verify.result }}
        run: test "$RESULT" = success
