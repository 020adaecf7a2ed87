#!/bin/bash
# Usage: build.sh ARCH [OPTION...]
# Builds the static program in build-ARCH, for amd64 or arm64. The options are CMake's.
set -euo pipefail
cd "$(dirname "$0")/../.."
arch=$1 build=$PWD/build-$1
if [[ $arch != amd64 && $arch != arm64 ]]; then
  echo "ARCH must be amd64 or arm64, not $arch" >&2
  exit 2
fi

scripts/dist/libraries.sh "$arch" "$build/libraries"

options=(-DHUSH_STATIC_LIBRARIES="$build/libraries" -DBUILD_TESTING=OFF)
if [[ -d $build/libraries/sysroot ]]; then
  processor=$(dpkg-architecture --host-arch "$arch" --query DEB_HOST_GNU_CPU 2>/dev/null)
  options+=(
    -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$processor" -DCMAKE_SYSROOT="$build/libraries/sysroot"
    -DCMAKE_CXX_COMPILER_TARGET="$processor-linux-gnu" -DCMAKE_EXE_LINKER_FLAGS="-fuse-ld=lld -static-pie"
    -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}"=ONLY" -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER
    -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-$processor"
  )
fi
cmake -B "$build" -G Ninja --log-level=WARNING "${options[@]}" "${@:2}"
cmake --build "$build" -j "${JOBS:-$(nproc)}"
