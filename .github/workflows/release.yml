name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        os: [ubuntu-22.04, ubuntu-22.04-arm, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 && rustup default 1.95
      - name: Build the wheel and the archive
        run: |
          pipx run maturin build --release --locked --out dist
          cargo build --release --locked
          target/release/git-ralph demo
          name="git-ralph-$GITHUB_REF_NAME-$(rustc --print host-tuple)"
          mkdir -p "$name/bin"
          cp target/release/git-ralph "$name/bin"
          cp README.md LICENSE "$name"
          "$name/bin/git-ralph" man --install
          tar -czf "dist/$name.tar.gz" "$name"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.os }}
          path: dist

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
