#!/bin/sh
# The guest's first process: a node with nothing but containerd and a kubelet. guest.py writes the
# other files of this disk.
set -eu
export PATH=/usr/sbin:/usr/bin:/sbin:/bin

mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared /
modprobe -a overlay bridge veth
mkdir -p /etc/cni/net.d
hostname node
tr -d - < /proc/sys/kernel/random/uuid > /etc/machine-id
ip link set lo up
SSL_CERT_FILE=/mnt/ca.crt containerd --config /mnt/containerd.toml > /var/log/containerd.log 2>&1 &
until ctr version; do sleep 1; done

if [ ! -f /mnt/network.env ]; then
  # This is the first boot, by prepare.sh.
  for image in /mnt/images/*.tar; do ctr --namespace k8s.io images import "$image"; done
  sync
  echo "The images are loaded"
  exit
fi
# shellcheck source=/dev/null
. /mnt/network.env

# Pods join the lab's own bridge, whose host does the job of kube-proxy.
ip link add cni0 address 02:00:00:00:00:03 type bridge
ip link set eth0 master cni0 up
ip address add "$ADDRESS" dev cni0
ip link set cni0 up
cp /mnt/cni.conflist /etc/cni/net.d/

while true; do
  /mnt/kubelet --config /mnt/kubelet.json --kubeconfig /mnt/kubeconfig \
    --hostname-override "${ADDRESS%/*}" --node-ip "${ADDRESS%/*}" &
  echo $! > /run/kubelet.pid
  wait $! || sleep 1
done &

# The test types its commands here.
while read -r command; do sh -c "$command" || true; done
