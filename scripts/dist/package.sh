#!/bin/bash
# Usage: package.sh ARCH
# Puts the static program of build-ARCH into a tarball, a .deb and an OCI archive in dist/. The image's files
# are also left in build-ARCH/image, for the Dockerfile.
set -euo pipefail
umask 022
cd "$(dirname "$0")/../.."
arch=$1 build=$PWD/build-$1
root=$build/libraries/sysroot
[[ -d $root ]] || root=
version=$(sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$build/CMakeCache.txt")
name=patroni-hush-$version-linux-$(dpkg-architecture --host-arch "$arch" --query DEB_HOST_GNU_CPU 2>/dev/null)
stage=$build/stage
doc=$stage/$name/share/doc/patroni-hush
# With that variable set, the same program gives the same packages.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(date +%s)}

query() { dpkg-query --admindir="$root/var/lib/dpkg" "$@"; }

# archive FOLDER NAME: prints a tar file that depends only on what it holds.
archive() { tar -C "$1" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -c "$2"; }

# Prints "package source version" for each library inside the program, and collects the licences. The linker has
# listed the archives that it took code from. Two libraries are only headers.
list_components() {
  local files package source its_version
  mapfile -t files < <(
    cd "$build" # Some of the paths are relative.
    grep -o '[^()[:space:]]*\.a(' linked.txt | tr -d '(' | sort -u | xargs realpath | sed -n "s#^$root/usr/#/usr/#p"
  )
  for package in $(query --search "${files[@]}" /usr/include/{CLI/CLI,tl/expected}.hpp | cut -d: -f1 | sort -u); do
    # shellcheck disable=SC2016
    read -r source its_version < <(query --show --showformat='${source:Package} ${source:Version}\n' "$package")
    echo "$package $source $its_version"
    install -D -m 644 "$root/usr/share/doc/$package/copyright" "$doc/licenses/$source"
  done
  for package in "$build"/libraries/packages/*; do
    cat "$package/version"
    install -D -m 644 "$package/copyright" "$doc/licenses/$(cut -d' ' -f2 "$package/version")"
  done
}

bill_of_materials() {
  local package source release distribution separator=
  distribution=$(sed -n 's/^ID=//p' /etc/os-release)
  release=$distribution-$(sed -n 's/^VERSION_ID="\(.*\)"/\1/p' /etc/os-release)
  echo '{"bomFormat": "CycloneDX", "specVersion": "1.5", "version": 1,'
  echo " \"metadata\": {\"component\": {\"type\": \"application\", \"name\": \"patroni-hush\", \"version\": \"$version\"}},"
  echo -n ' "components": ['
  while read -r package source its_version; do
    local encoded=${its_version//+/%2B}
    printf '%s\n  {"type": "library", "name": "%s", "version": "%s", "purl": "pkg:deb/%s/%s@%s?arch=%s&distro=%s&upstream=%s"}' \
      "$separator" "$package" "$its_version" "$distribution" "${package//+/%2B}" "$encoded" "$arch" "$release" "$source"
    separator=,
  done <"$stage/components"
  printf '\n]}\n'
}

# It holds no links, because krew refuses an archive that does.
make_tarball() {
  install -D "$build/patroni-hush" "$stage/$name/bin/patroni-hush"
  install -D -m 644 LICENSE "$doc/LICENSE"
  list_components | sort >"$stage/components"
  grep -q '^libssl-dev ' "$stage/components" || { echo "The list of libraries is incomplete" >&2 && exit 1; }
  cp -rL /usr/share/common-licenses "$doc/licenses/"
  bill_of_materials >"$doc/patroni-hush.cdx.json"
  archive "$stage" "$name" | gzip -9n >"dist/$name.tar.gz"
}

make_deb() {
  mkdir -p "$stage/deb/DEBIAN"
  cp -r "$stage/$name" "$stage/deb/usr"
  cp LICENSE "$stage/deb/usr/share/doc/patroni-hush/copyright"
  ln -s patroni-hush "$stage/deb/usr/bin/kubectl-hush"
  ln -s patroni-hush "$stage/deb/usr/bin/kubectl_complete-hush"
  cat >"$stage/deb/DEBIAN/control" <<CONTROL
Package: patroni-hush
Version: $version
Architecture: $arch
Maintainer: The patroni-hush authors
Installed-Size: $(du -sk "$stage/deb/usr" | cut -f1)
Section: database
Priority: optional
Recommends: ca-certificates
Static-Built-Using: $(awk '!seen[$2]++ {printf "%s%s (= %s)", comma, $2, $3; comma = ", "}' "$stage/components")
Description: Stops Patroni from rewriting its Kubernetes pods every ten seconds
 The sidecar, its injector, and the commands that measure and diagnose pod churn.
CONTROL
  dpkg-deb --root-owner-group -Zgzip --build "$stage/deb" "dist/patroni-hush_${version}_$arch.deb" >/dev/null
}

make_image_files() {
  local image=$build/image package source its_version
  mkdir -p "$image"/{etc/ssl/certs,run,var/lib/dpkg/status.d}
  cp -r "$stage/$name" "$image/usr"
  # Scanners and SBOM tools know Debian's packages by these files.
  cp -L /etc/os-release "$image/etc/"
  while read -r package source its_version; do
    printf 'Package: %s\nStatus: install ok installed\nSource: %s\nVersion: %s\nArchitecture: %s\n' \
      "$package" "$source" "$its_version" "$arch" >"$image/var/lib/dpkg/status.d/$package"
  done <"$stage/components"
  # Where the service account is mounted, and where programs look for it.
  ln -s ../run "$image/var/run"
  # For the tools, against an API server with a public certificate. The build machine's own CAs stay out.
  awk 1 /usr/share/ca-certificates/mozilla/*.crt >"$image/etc/ssl/certs/ca-certificates.crt"
}

# The same image as the Dockerfile's last stage.
make_image() {
  local layout=$stage/oci image=$stage/oci:$version label=--config.label=org.opencontainers.image
  archive "$build/image" . >"$stage/layer.tar"
  umoci init --layout "$layout"
  umoci new --image "$image"
  umoci raw add-layer --no-history --image "$image" "$stage/layer.tar"
  umoci config --no-history --image "$image" --os linux --architecture "$arch" \
    --created "$(date --utc --iso-8601=seconds --date "@$SOURCE_DATE_EPOCH")" \
    --config.user 65532:65532 --config.env PATH=/usr/bin --config.entrypoint /usr/bin/patroni-hush \
    "$label.title=patroni-hush" "$label.licenses=Apache-2.0" \
    "$label.description=Stops Patroni from rewriting its pods every ten seconds"
  umoci gc --layout "$layout"
  archive "$layout" . >"dist/$name.oci.tar"
}

rm -rf "$stage" "$build/image"
mkdir -p "$stage" dist
make_tarball
make_deb
make_image_files
make_image
for file in "$name.tar.gz" "$name.oci.tar" "patroni-hush_${version}_$arch.deb"; do
  (cd dist && sha256sum "$file" >"$file.sha256")
  echo "dist/$file"
done
