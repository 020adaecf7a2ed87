#!/bin/sh
# Usage: add-libraries.sh ROOT PROGRAM
# Copies the libraries that PROGRAM loads into ROOT, with their licences and the records by which
# scanners and SBOM tools recognise Debian packages.
set -eu
root=$1
program=$2

mkdir -p "$root/var/lib/dpkg/status.d" "$root/etc/ssl/certs"
for library in $(ldd "$program" | grep -o '/[^ ]*'); do
  install -D "$library" "$root$library"
  # dpkg knows a file by one of its two names on a system whose /lib links to /usr/lib.
  file=$(realpath "$library")
  owner=$(dpkg-query --search "$file" 2>/dev/null || dpkg-query --search "${file#/usr}")
  package=${owner%%:*}
  dpkg-query --status "$package" > "$root/var/lib/dpkg/status.d/$package"
  install -D -m 644 "/usr/share/doc/$package/copyright" "$root/usr/share/doc/$package/copyright"
done

cp -L /etc/os-release "$root/etc/"
echo 'hosts: files dns' > "$root/etc/nsswitch.conf"
# Where the service account is mounted, and where programs look for it.
mkdir -p "$root/run"
ln -s ../run "$root/var/run"
# For `status`, `doctor` and `churn` against an API server with a public certificate.
cp /etc/ssl/certs/ca-certificates.crt "$root/etc/ssl/certs/"
mkdir -p "$root/usr/lib/ssl"
ln -s /etc/ssl/certs/ca-certificates.crt "$root/usr/lib/ssl/cert.pem"
