#!/bin/bash
# Installs those of the Debian packages in packages.txt that are missing. Needs root.
set -euo pipefail

missing=()
while read -r package; do
  if [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
    missing+=("$package")
  fi
done < <(grep '^[a-z]' "$(dirname "$0")/packages.txt")
((${#missing[@]} > 0)) || exit 0

if ((EUID != 0)); then
  echo "Run this as root, to install: ${missing[*]}" >&2
  exit 1
fi

# The lab runs its own servers, so Debian must not start any.
if [[ ! -e /usr/sbin/policy-rc.d ]]; then
  trap 'rm -f /usr/sbin/policy-rc.d' EXIT
  printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
  chmod +x /usr/sbin/policy-rc.d
fi

echo "Installing ${missing[*]}"
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "${missing[@]}" >/dev/null
