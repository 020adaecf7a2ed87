#!/bin/bash
# Usage: install-packages.sh [GROUP...]
# Installs what is missing of these groups in packages.txt, by default what `make unit` needs. That takes root.
# If it cannot, its first line says what is missing, and nothing has been changed.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
groups=" ${*:-build libraries unit} "

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# first_of 'a|b' TEST: prints the first of the names that passes the test.
first_of() {
  local name
  for name in ${1//|/ }; do
    "$2" "$name" && echo "$name" && return
  done
  return 1
}

installed() { [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]; }
present() { [[ $1 == /* && -e $1 ]] || command -v "$1" >/dev/null; }
offered() { grep -qxF "$1" "$state/offered"; }

has_apt=$(command -v apt-get || true)
missing=()
while read -r group package sign; do
  [[ -n $group && $groups == *" $group "* && " ${missing[*]} " != *" $package "* ]] || continue
  if [[ -n $has_apt ]]; then
    first_of "$package" installed >/dev/null || missing+=("$package")
  else
    first_of "$sign" present >/dev/null || missing+=("$package")
  fi
done <"${BASH_SOURCE[0]%install-packages.sh}packages.txt"
((${#missing[@]} > 0)) || exit 0

[[ -n $has_apt ]] || fail "Missing: ${missing[*]%%|*}" \
  "Those are Debian's names, and this system has no apt-get. Install their equals, or use Debian 12 or 13."
((EUID == 0)) || fail "Missing: ${missing[*]}" "To install them: sudo $0${groups% }"

# With package lists of its own, so that the system stays as it is until every package is known to exist.
state=$(mktemp -d)
trap 'rm -rf "$state"' EXIT
chmod 755 "$state"
mkdir -p "$state/lists/partial" "$state/cache/archives/partial"
apt=(-o "Dir::State::Lists=$state/lists" -o "Dir::Cache=$state/cache")
apt-get "${apt[@]}" update -qq >"$state/log" 2>&1 || true # One broken source need not matter.
read -ra names <<<"${missing[*]//|/ }"
apt-cache "${apt[@]}" madison "${names[@]}" 2>/dev/null | awk '{print $1}' >"$state/offered" || true

chosen=() unknown=()
for package in "${missing[@]}"; do
  if name=$(first_of "$package" offered); then chosen+=("$name"); else unknown+=("$package"); fi
done
((${#unknown[@]} == 0)) || fail "Missing, and not in this system's package sources: ${unknown[*]}" \
  "Debian 12 and 13 have them." "$(<"$state/log")"

# The lab runs its own servers, so Debian must not start any.
if [[ ! -e /usr/sbin/policy-rc.d ]]; then
  trap 'rm -rf "$state" /usr/sbin/policy-rc.d' EXIT
  printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
  chmod +x /usr/sbin/policy-rc.d
fi

echo "Installing ${chosen[*]}"
DEBIAN_FRONTEND=noninteractive apt-get "${apt[@]}" install -qq --yes --no-install-recommends "${chosen[@]}" >/dev/null
