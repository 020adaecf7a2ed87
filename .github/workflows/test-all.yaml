# The tests that take too long for every change.
name: test-all

on:
  schedule:
    - cron: "17 2 * * 1,4"
  workflow_dispatch:

permissions: {contents: read}

jobs:
  run:
    strategy:
      fail-fast: false
      matrix:
        target: [test-all, test-node, test-arm64]
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    # The lab makes network and mount namespaces.
    container: {image: "debian:12", options: --privileged --init}
    steps:
      - name: Install git, so that the checkout is a clone
        run: apt-get update -qq && apt-get install -qq --yes --no-install-recommends ca-certificates git make
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - run: git config --system --add safe.directory '*'
      - run: make ${{ matrix.target }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.target }}-logs", path: /tmp/patroni-hush-logs-*, if-no-files-found: ignore}
