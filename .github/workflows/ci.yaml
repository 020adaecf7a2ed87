name: ci

on:
  pull_request:
  push:
    branches: [main]

permissions: {contents: read}

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  run:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # The lab makes network and mount namespaces.
    container: {image: "debian:12", options: --privileged --init}
    steps:
      - name: Install git, so that the checkout is a clone
        run: apt-get update -qq && apt-get install -qq --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, persist-credentials: false}
      - run: git config --system --add safe.directory '*'
      - run: .ci/run
      - if: failure()
        uses: actions/upload-artifact@v4
        with: {name: lab-logs, path: /tmp/patroni-hush-logs-*, if-no-files-found: ignore}
