#!/bin/bash
# Usage: krew.sh URL TARBALL...
# Prints the krew manifest for tarballs of one version that will be published under that URL.
set -euo pipefail
url=$1
shift
version=${1##*/patroni-hush-}

cat <<MANIFEST
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: hush
spec:
  version: v${version%-linux-*}
  homepage: ${url%/releases/*}
  shortDescription: Find and stop pod churn caused by Patroni
  description: |
    Shows who modifies your pods, and rolls out, inspects and diagnoses
    patroni-hush, the sidecar that stops Patroni from rewriting its pods.
  platforms:
MANIFEST
for tarball in "$@"; do
  name=$(basename "$tarball" .tar.gz)
  case $name in
    *-x86_64) arch=amd64 ;;
    *-aarch64) arch=arm64 ;;
    *) echo "$tarball is not one of the tarballs that \`make dist\` writes" >&2 && exit 2 ;;
  esac
  checksum=$(sha256sum <"$tarball")
  cat <<PLATFORM
    - selector:
        matchLabels: {os: linux, arch: $arch}
      uri: $url/$name.tar.gz
      sha256: "${checksum%% *}"
      files:
        - {from: $name/bin/patroni-hush, to: .}
        - {from: $name/share/doc/patroni-hush/*, to: .}
      bin: patroni-hush
PLATFORM
done
