#!/bin/bash
# Cross-builds for arm64, and runs the unit tests and a quiet cluster under qemu-aarch64. The emulator is always
# named, so the kernel needs no binary format for it. Needs root and the lab.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/dist/build.sh arm64 -DBUILD_TESTING=ON
# The mutants test the tests, which is the same on any processor.
ctest --test-dir build-arm64 --output-on-failure --no-tests=error -j "${JOBS:-$(nproc)}" -L unit -E Mutant

# The lab copies both files into the agent's image.
mkdir -p build-arm64/emulated
cp build-arm64/patroni-hush build-arm64/emulated/patroni-hush.arm64
cat >build-arm64/emulated/patroni-hush <<'SCRIPT'
#!/bin/sh
exec /usr/bin/qemu-aarch64 "$0.arm64" "$@"
SCRIPT
chmod +x build-arm64/emulated/patroni-hush
HUSH_BINARY=build-arm64/emulated/patroni-hush .lab/venv/bin/pytest -q -m slow test/e2e/agent/test_installed.py
