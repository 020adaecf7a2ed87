#!/bin/bash
# Usage: libraries.sh ARCH FOLDER
# Builds, from Debian's source packages, the static libraries that Debian does not ship, and a libpq that has
# TLS but neither Kerberos nor LDAP. For another architecture it also unpacks that one's libraries in FOLDER/sysroot.
# Remove the folder to pick up newer versions.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
arch=$1 out=$(realpath --canonicalize-missing "$2")
recipe=$(grep -E "^(libraries|unit) " "$here/../packages.txt" | cat "$0" - | sha256sum)
[[ -f $out/.built && $(<"$out/.built") == "$recipe" ]] && exit

rm -rf "$out"
work=$out/work
mkdir -p "$work"/{lists,cache/archives}/partial "$out/packages"
exec 3>&2 >"$work/log" 2>&1
trap '(($? == 0)) || tail -n 30 "$work/log" >&3' EXIT

# An apt of its own, on the system's mirrors, so that the system's needs neither sources nor another architecture.
release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
# shellcheck disable=SC2016
apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' 'Identifier: Packages' |
  grep -E " $release(-updates|-security)? (main|universe)$" | sort -u |
  sed 's/.*/deb &\ndeb-src &/' >"$work/sources.list"
touch "$work/status"
apt=(-o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=- -o APT::Sandbox::User=root
  -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status" -o "Dir::Cache=$work/cache"
  -o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o Acquire::Retries=3)
apt-get -qq "${apt[@]}" update

target=$(dpkg-architecture --host-arch "$arch" --query DEB_HOST_GNU_TYPE)
flags="--target=$target -Os -fPIE -fstack-protector-strong -D_FORTIFY_SOURCE=2 -ffunction-sections -fdata-sections"
ccache=$(command -v ccache || true)

# Unpacked without running anything of theirs, with as much of dpkg's database as package.sh reads.
unpack_sysroot() {
  local root=$out/sysroot wanted file name
  mapfile -t wanted < <(awk '$1 == "libraries" || $1 == "unit" {print $2}' "$here/../packages.txt")
  apt-get -qq "${apt[@]}" satisfy --yes --download-only --no-install-recommends "${wanted[@]}"
  mkdir -p "$root/var/lib/dpkg/info"
  for file in "$work"/cache/archives/*.deb; do
    name=$(dpkg-deb --field "$file" Package)
    dpkg-deb --vextract "$file" "$root" | sed '/\/$/d; s/^\.//' >"$root/var/lib/dpkg/info/$name.list"
    printf 'Status: install ok installed\n%s\n\n' "$(dpkg-deb --field "$file")" >>"$root/var/lib/dpkg/status"
  done
}

# enter_source PACKAGE: unpacks that binary package's source, and records its version and licence.
enter_source() {
  echo "Building $1 for $arch" >&3
  mkdir "$work/$1" "$out/packages/$1"
  cd "$work/$1"
  # A mirror may list a security update before it has the source.
  local version
  for version in $(apt-cache "${apt[@]}" showsrc "$1" | sed -n 's/^Version: //p' | sort -Vru); do
    apt-get -qq "${apt[@]}" source "$1=$version" && break
    echo "Warning: the mirror does not have the source of $1 $version. Trying an older version." >&3
  done
  cd ./*/
  cp debian/copyright "$out/packages/$1"
  echo "$1 $(dpkg-parsechangelog -S Source) $(dpkg-parsechangelog -S Version)" >"$out/packages/$1/version"
}

# build_with_cmake PACKAGE TARGET OPTION...
build_with_cmake() {
  enter_source "$1"
  cmake -B static -G Ninja -DBUILD_SHARED_LIBS=OFF -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_STANDARD=20 \
    -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_CXX_COMPILER_LAUNCHER="$ccache" -DCMAKE_CXX_FLAGS="$flags -DNDEBUG" \
    -DCMAKE_C_COMPILER=clang-19 -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld -DCMAKE_CXX_SCAN_FOR_MODULES=OFF \
    "${cross[@]}" "${@:3}"
  cmake --build static -j "$JOBS" --target "$2"
  find static -name '*.a' -exec cp -t "$out" {} +
}

build_libpq() {
  enter_source libpq-dev
  ./configure --host="$target" --with-ssl=openssl --without-{gssapi,ldap,icu,readline,zlib} \
    --sysconfdir=/etc/postgresql-common CC="$ccache clang-19 $flags" CFLAGS=-Os LDFLAGS=-fuse-ld=lld
  # PostgreSQL's makefiles generate their headers only if they take themselves for the outermost make.
  env -u MAKELEVEL -u MAKEFLAGS make -C src/interfaces/libpq -j "$JOBS" all-static-lib submake-libpgport
  printf '%s\n' "create $out/libpq.a" "addlib "src/{interfaces/libpq/libpq,common/libpgcommon_shlib,port/libpgport_shlib}.a \
    save end | ar -M
}

cross=()
if [[ $arch != "$(dpkg --print-architecture)" ]]; then
  unpack_sysroot
  flags+=" --sysroot=$out/sysroot"
  cross=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSROOT="$out/sysroot" -DCMAKE_{C,CXX}_COMPILER_TARGET"=$target")
fi
: "${JOBS:=$(nproc)}"
build_with_cmake libfmt-dev fmt -DFMT_TEST=OFF -DFMT_DOC=OFF
build_with_cmake libspdlog-dev spdlog -DSPDLOG_FMT_EXTERNAL=ON -DSPDLOG_BUILD_EXAMPLE=OFF -DCMAKE_UNITY_BUILD=ON
build_with_cmake libsimdjson-dev simdjson -DSIMDJSON_DEVELOPER_MODE=OFF -DCMAKE_CXX_FLAGS="$flags -O2 -DNDEBUG"
build_with_cmake prometheus-cpp-dev core -DENABLE_{PULL,PUSH,TESTING,COMPRESSION}=OFF -DUSE_THIRDPARTY_LIBRARIES=OFF
build_libpq

cd "$out"
rm -r "$work"
echo "$recipe" >.built
