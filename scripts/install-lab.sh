#!/bin/bash
# Installs the lab's parts, at pinned versions, into .lab/. Parts that are up to date are left alone.
# The Debian packages in scripts/packages.txt must be there already.
set -euo pipefail
umask 022 # The lab's containers read these files as other users.

readonly KUBERNETES=1.34.3 HELM=4.2.0
# Debian's own, because the lab's containers see /usr and no other Python.
readonly PYTHON=/usr/bin/python3

cd "$(dirname "$0")/.."
mkdir -p .lab
lab=$(realpath .lab)

# part FOLDER INSTALLER PACKAGE...: fills the folder, unless it holds just these packages already.
part() {
  local dir=$lab/$1 installer=$2
  shift 2
  if [[ -f $dir/.installed && $(<"$dir/.installed") == "$*" ]]; then
    return
  fi
  echo "Installing $*"
  rm -rf "$dir"
  "$installer" "$dir" "$@"
  echo "$*" >"$dir/.installed"
}

# download URL CHECKSUM_URL FILE
download() {
  local published
  curl --fail --silent --show-error --location --retry 3 --output "$3" "$1"
  published=$(curl --fail --silent --show-error --location --retry 3 "$2")
  echo "${published%% *}  $3" | sha256sum --check --quiet
}

kubernetes_from_releases() {
  local dir=$1 arch program url
  arch=$(dpkg --print-architecture)
  mkdir -p "$dir/bin"
  for program in kube-apiserver kube-controller-manager kubectl; do
    url=https://dl.k8s.io/release/v$KUBERNETES/bin/linux/$arch/$program
    download "$url" "$url.sha256" "$dir/bin/$program"
    chmod +x "$dir/bin/$program"
  done
  url=https://get.helm.sh/helm-v$HELM-linux-$arch.tar.gz
  download "$url" "$url.sha256sum" "$dir/helm.tar.gz"
  tar -xzf "$dir/helm.tar.gz" -C "$dir/bin" --strip-components=1 "linux-$arch/helm"
  rm "$dir/helm.tar.gz"
}

kubernetes() {
  local dir=$1
  shift
  if command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "$@"
  else
    kubernetes_from_releases "$dir"
  fi
}

virtualenv() {
  local dir=$1
  shift
  "$PYTHON" -m venv "$dir"
  "$dir/bin/pip" install --quiet --disable-pip-version-check --use-pep517 "$@"
}

part kubernetes kubernetes \
  "kubernetes-server=$KUBERNETES" "kubernetes-client=$KUBERNETES" "kubernetes-helm=$HELM"
part patroni-4.1.5 virtualenv patroni==4.1.5 psycopg2-binary==2.9.10 urllib3==2.5.0
part patroni-3.0.2 virtualenv patroni==3.0.2 psycopg2-binary==2.9.10 urllib3==1.26.20 ydiff==1.2
for version in ${LAB_MORE_PATRONI:-}; do
  part "patroni-$version" virtualenv "patroni==$version" psycopg2-binary==2.9.10 urllib3==2.5.0
done
part venv virtualenv pytest==8.4.2 ruff==0.14.0 mypy==1.18.2 PyYAML==6.0.2 trustme==1.2.1 \
  'psycopg[binary]==3.2.10' prometheus-client==0.23.1
