name: CI

on:
  push:
    branches: [main]
  pull_request:
  merge_group:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      - run: .ci/run
      # The tests leave confinement out where it does not work, so here it must.
      - name: Agents are confined
        run: |
          git init -q "$RUNNER_TEMP/confined"
          cd "$RUNNER_TEMP/confined"
          { "$GITHUB_WORKSPACE/target/debug/git-ralph" doctor || true; } | grep 'agents are confined'
      - run: scripts/check-packages
