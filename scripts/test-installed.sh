#!/bin/bash
# Installs the .deb, and a build from a fresh clone, as users would, and runs a cluster with each.
# Needs root, `make dist` and the lab. It removes the package again.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

run_cluster_with() {
  HUSH_BINARY=$1 .lab/venv/bin/pytest -q -m slow test/e2e/agent/test_installed.py
}

echo "The .deb"
version=$(sed -n 's/^project(patroni-hush VERSION \([^ ]*\) .*/\1/p' CMakeLists.txt)
dpkg --install "dist/patroni-hush_${version}_$(dpkg --print-architecture).deb"
trap 'rm -rf "$scratch"; dpkg --remove patroni-hush' EXIT
run_cluster_with /usr/bin/patroni-hush

echo "A build from a fresh clone"
git clone --quiet . "$scratch/clone"
(
  cd "$scratch/clone"
  export CCACHE_BASEDIR=$PWD
  cmake -B build -G Ninja -DBUILD_TESTING=OFF >/dev/null
  cmake --build build -j "$(nproc)" | tail -n 40
  cmake --install build --prefix "$scratch/prefix"
)
rm -rf "$scratch/clone"
run_cluster_with "$scratch/prefix/bin/patroni-hush"
