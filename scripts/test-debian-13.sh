#!/bin/bash
# Usage: test-debian-13.sh [TARGET...]
# Runs make's targets, by default `demo` and `test`, on the last commit, in a Debian 13 that has only git, make and
# this machine's CAs. The root is kept in build-debian-13: remove it to start afresh. Needs root.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD/build-debian-13
(($# > 0)) || set -- demo test

if [[ ! -d $root ]]; then
  rm -rf --one-file-system "$root.new"
  # With this machine's proxy and checks.
  unshare --mount mmdebstrap --quiet --variant=minbase --include=ca-certificates,git,make \
    --aptopt="$(apt-config dump Acquire | grep -iE 'proxy|::check-' || echo '# none')" \
    --essential-hook='sync-in /usr/local/share/ca-certificates /mnt' \
    --customize-hook="cp -r \"\$1\"/mnt/. \"\$1\"/usr/local/share/ca-certificates && chroot \"\$1\" update-ca-certificates" \
    trixie "$root.new"
  git init --quiet "$root.new/src"
  mv "$root.new" "$root"
fi
git -C "$root/src" fetch --quiet "$PWD" HEAD
git -C "$root/src" checkout --quiet --force FETCH_HEAD

# It shares the lock, so that only one lab runs on the machine, and the way to reach package registries.
shared=(--bind /run/lock /run/lock)
for file in /etc/hosts /etc/resolv.conf /etc/pip.conf; do shared+=(--ro-bind-try "$file" "$file"); done
if micromamba=$(command -v micromamba); then shared+=(--ro-bind "$micromamba" /usr/local/bin/micromamba); fi
for name in JOBS CMAKE_BUILD_TYPE PYTEST_ADDOPTS http_proxy https_proxy; do
  [[ -z ${!name:-} ]] || shared+=(--setenv "$name" "${!name}")
done

bwrap --bind "$root" / --dev-bind /dev /dev --bind /sys /sys --proc /proc --tmpfs /run --unshare-pid --die-with-parent \
  --cap-add ALL --chdir /src --clearenv --setenv PATH /usr/local/bin:/usr/sbin:/usr/bin --setenv HOME /root \
  --setenv SSL_CERT_FILE /etc/ssl/certs/ca-certificates.crt "${shared[@]}" make "$@"
