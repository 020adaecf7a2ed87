#!/bin/bash
# Usage: prepare.sh FOLDER
# Builds a guest with containerd, and the images that it runs, from Debian's packages. Only the
# Dockerfile's image is built again on a second run. Needs root and `make dist`, but no container engine.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
mkdir -p "$1"
cd "$1"

export BUILDAH_ISOLATION=chroot
images() { buildah --root "$PWD/storage" --runroot "$PWD/run" --storage-driver overlay "$@"; }

debian() { # TARGET OPTION...
  local target=$1
  shift
  # With this machine's proxy and checks.
  apt-config dump Acquire | { grep -iE 'proxy|::check-' || true; } > apt.conf
  mmdebstrap --quiet --variant=apt --aptopt=./apt.conf "$@" bookworm "$target"
}

image_from_debian() { # NAME USER ENTRYPOINT OPTION...
  local name=$1 user=$2 entrypoint=$3 container
  shift 3
  images inspect --type image "localhost/$name:test" > /dev/null 2>&1 && return
  debian "$name.root.tar" "$@"
  container=$(images from scratch)
  images add --quiet "$container" "$name.root.tar" /
  images config --user "$user" --entrypoint "$entrypoint" \
    --env PATH=/usr/lib/postgresql/15/bin:/usr/sbin:/usr/bin:/sbin:/bin "$container"
  images commit --quiet --rm "$container" "localhost/$name:test"
  rm "$name.root.tar"
}

image_from_debian pause 65535 '["/bin/busybox", "sleep", "inf"]' --variant=extract --include=busybox-static
# mmdebstrap expands the hook's $1.
# shellcheck disable=SC2016
image_from_debian patroni 999 '["patroni"]' --include=python3-kubernetes,patroni,postgresql-15 \
  --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
  --dpkgopt='path-exclude=/usr/lib/postgresql/15/lib/bitcode/*' \
  --essential-hook='useradd --prefix "$1" --system --uid 999 --user-group --home-dir /tmp postgres' \
  --customize-hook='rm -rf "$1"/var/lib/postgresql/* "$1"/usr/lib/*/lib{LLVM,z3}* "$1"/etc/patroni/*; : > "$1/etc/host.conf"'

export_image() { # NAME FOLDER
  mkdir -p "$2"
  rm -f "$2/$1.tar"
  images push --quiet "localhost/$1:test" "docker-archive:$2/$1.tar:localhost/$1:test"
}

if [ ! -f guest.ext4 ]; then
  rm -rf guest preload ./*.ext4.new
  debian guest --include=containerd,containernetworking-plugins,iproute2,iptables,kmod,linux-image-cloud-amd64,mount,runc
  cp guest/boot/vmlinuz-* vmlinuz
  cp guest/boot/initrd.img-* initrd.img
  # The rest of the boot comes from the second disk, which each run makes anew.
  printf '#!/bin/sh\nmount -o ro /dev/vdb /mnt && exec /mnt/init.sh\n' > guest/init
  chmod +x guest/init
  mke2fs -q -t ext4 -d guest guest.ext4.new 6G

  # Unpacking an image takes minutes under emulation, so one boot does it for all runs.
  export_image patroni preload/images
  export_image pause preload/images
  cp "$here"/{init.sh,containerd.toml} preload/
  mke2fs -q -t ext4 -d preload preload.ext4.new 1G
  timeout 1800 qemu-system-x86_64 -accel tcg -cpu Westmere -m 2G -nodefaults -display none -no-reboot \
    -serial file:preload.log -device virtio-rng-pci -kernel vmlinuz -initrd initrd.img \
    -append 'root=/dev/vda rw init=/init console=ttyS0 panic=-1 quiet' \
    -drive file=guest.ext4.new,format=raw,if=virtio,cache=unsafe -drive file=preload.ext4.new,format=raw,if=virtio
  grep -q '^The images are loaded' preload.log || { tail -40 preload.log >&2 && exit 1; }
  mv guest.ext4.new guest.ext4
  rm -rf guest preload preload.ext4.new
fi

# The guest pulls the archive of `make dist` from a registry. This is to compare the Dockerfile's image with it.
images build --pull-never --build-context "files=$here/../../build-amd64/image" \
  --tag localhost/patroni-hush:test "$here/../.."
export_image patroni-hush images
