# A tag such as v1.2.3 drafts a release. A run by hand only builds the archives and npm packages.
# Nothing here publishes to npm.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        # The older Ubuntu, as a binary needs the C library that it was built with, or a later one.
        runner: [macos-15, macos-15-intel, ubuntu-22.04, ubuntu-22.04-arm, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      CARGO_TARGET_DIR: target
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - if: runner.os == 'Windows'
        name: Use the TLS library's own assembled code
        run: echo AWS_LC_SYS_PREBUILT_NASM=1 >>"$GITHUB_ENV"
      - run: scripts/package dist
      - if: github.ref_type == 'tag'
        name: Check that the tag names this version
        run: test "$(target/dist/handoff --version)" = "handoff ${GITHUB_REF_NAME#v}"
      - name: Check that the npm packages install and run
        run: |
          npm install --global --offline --prefix "$RUNNER_TEMP/npm" ./dist/*.tgz
          prefix=$(cd "$RUNNER_TEMP/npm" && pwd)
          PATH="$prefix:$prefix/bin:$PATH" handoff --version
      - if: matrix.runner != 'ubuntu-22.04'
        name: Keep one copy of the small npm package, which every runner makes
        run: rm dist/handoff-chatgpt-[0-9]*
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.runner }}
          path: dist/
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: package
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v6
        with:
          path: dist
          merge-multiple: true
      - name: Check the archives and packages
        working-directory: dist
        run: sha256sum --check ./*.sha256
      - name: Write the Homebrew formula
        run: |
          packaging/formula "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "${GITHUB_REF_NAME#v}" dist >dist/handoff.rb
          ruby -c dist/handoff.rb
      - name: Write the shell installer
        run: |
          packaging/installer "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" "${GITHUB_REF_NAME#v}" dist >dist/install.sh
          sh -n dist/install.sh
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
