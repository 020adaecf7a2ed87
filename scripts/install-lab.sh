#!/bin/bash
# Usage: install-lab.sh [PART...]
# Installs parts of the lab, at pinned versions, into .lab/: by default those that `make test` needs. Parts that are
# up to date are left alone. The group `lab` of scripts/packages.txt must be there already.
set -euo pipefail
umask 022 # The lab's containers read these files as other users.

readonly KUBERNETES=1.34.3 HELM=4.2.0 ACTIONLINT=1.7.12
# The commit of the last release, whose agents must work beside today's.
readonly PREVIOUS=f3056a6
# Debian's own, because the lab's containers see /usr and no other Python.
readonly PYTHON=/usr/bin/python3

cd "$(dirname "$0")/.."
mkdir -p .lab
lab=$(realpath .lab)

# part FOLDER INSTALLER PACKAGE...: fills the folder, unless it holds these packages already.
part() {
  local dir=$lab/$1 installer=$2
  shift 2
  if [[ -f $dir/.installed ]] && ! printf '%s\n' "$@" | grep -vxFf <(tr ' ' '\n' <"$dir/.installed") >/dev/null; then
    return
  fi
  echo "Installing $*"
  rm -rf "$dir"
  "$installer" "$dir" "$@"
  echo "$*" >"$dir/.installed"
}

# download URL CHECKSUM_URL FILE: the second address has that file's checksum alone, or a list that names it.
download() {
  local published
  curl --fail --silent --show-error --location --retry 3 --output "$3" "$1"
  published=$(curl --fail --silent --show-error --location --retry 3 "$2")
  published=$(grep -F "${1##*/}" <<<"$published" || echo "$published")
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

actionlint_from_releases() {
  local dir=$1 url=https://github.com/rhysd/actionlint/releases/download/v$ACTIONLINT/actionlint_$ACTIONLINT
  mkdir -p "$dir/bin"
  download "${url}_linux_$(dpkg --print-architecture).tar.gz" "${url}_checksums.txt" "$dir/actionlint.tar.gz"
  tar -xzf "$dir/actionlint.tar.gz" -C "$dir/bin" actionlint
  rm "$dir/actionlint.tar.gz"
}

conda_forge() {
  local dir=$1
  shift
  micromamba create --yes --quiet --prefix "$dir" --override-channels --channel conda-forge "$@"
}

# conda_forge_or INSTALLER
conda_forge_or() {
  if command -v micromamba >/dev/null; then echo conda_forge; else echo "$1"; fi
}

virtualenv() {
  local dir=$1
  shift
  "$PYTHON" -m venv "$dir"
  "$dir/bin/pip" install --quiet --disable-pip-version-check --use-pep517 "$@"
}

previous_release() {
  local dir=$1 commit=$2
  mkdir -p "$dir/source"
  git archive "$commit" | tar -x -C "$dir/source"
  (
    cd "$dir/source"
    export CCACHE_BASEDIR=$PWD
    cmake -B build -G Ninja -DBUILD_TESTING=OFF >/dev/null
    cmake --build build >/dev/null
    cmake --install build --prefix "$dir" >/dev/null
  )
  mv "$dir/source/charts/patroni-hush" "$dir/chart"
  rm -r "$dir/source"
}

install_part() {
  case $1 in
    kubernetes)
      part "$1" "$(conda_forge_or kubernetes_from_releases)" \
        "kubernetes-server=$KUBERNETES" "kubernetes-client=$KUBERNETES" "kubernetes-helm=$HELM"
      ;;
    venv)
      part "$1" virtualenv pytest==8.4.2 PyYAML==6.0.2 trustme==1.2.1 'psycopg[binary]==3.2.10' prometheus-client==0.23.1
      ;;
    patroni-2.1.1 | patroni-3.0.2)
      part "$1" virtualenv "patroni==${1#*-}" psycopg2-binary==2.9.10 urllib3==1.26.20 ydiff==1.2
      ;;
    patroni-*) part "$1" virtualenv "patroni==${1#*-}" psycopg2-binary==2.9.10 urllib3==2.5.0 ;;
    previous) part "$1" previous_release "$PREVIOUS" ;;
    postgresql) part "$1" conda_forge postgresql ;; # Not pinned: remove the folder to get the newest again.
    ruff) part "$1" virtualenv ruff==0.14.0 ;;
    actionlint) part "$1" "$(conda_forge_or actionlint_from_releases)" "actionlint=$ACTIONLINT" ;;
    *) echo "The lab has no part called $1" >&2 && exit 2 ;;
  esac
}

if (($# == 0)); then
  set -- kubernetes venv patroni-4.1.6 patroni-3.0.2 patroni-2.1.1
  for version in ${LAB_MORE_PATRONI:-}; do set -- "$@" "patroni-$version"; done
fi
for name in "$@"; do install_part "$name"; done
