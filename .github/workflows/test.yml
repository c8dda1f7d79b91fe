# The tests on macOS and Linux, and the demo on Windows, where the tests do not build.
name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  CARGO_INCREMENTAL: "0"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, ubuntu-24.04]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      HANDOFFS_IN_A_ROW: "20"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - if: runner.os == 'Linux'
        name: Let bubblewrap make user namespaces, so that the sandbox's tests are not skipped
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: scripts/test --no-fail-fast

  demo:
    runs-on: windows-2025
    timeout-minutes: 45
    env:
      # The TLS library's own assembled code, as NASM is not installed.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install stable --profile minimal --no-self-update && rustup default stable
      - run: cargo build --locked --package handoff
      - run: target/debug/handoff demo
        timeout-minutes: 5
      - if: ${{ !cancelled() }}
        name: Check that a daemon does not hold the pipe of the command that started it
        timeout-minutes: 2
        env:
          CHATGPT_MCP_HOME: ${{ runner.temp }}/home
        run: |
          target/debug/handoff list 2>&1 | cat
          target/debug/handoff stop
