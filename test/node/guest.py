"""A QEMU guest that joins the lab's cluster as a real node."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from lab import REPOSITORY, Lab, eventually
from lab.paths import installed
from lab.process import run

PREPARED = REPOSITORY / "build/node"
# Emulation works everywhere. Under some hypervisors KVM opens, but never runs the guest.
ACCELERATOR = os.environ.get("NODE_ACCELERATOR", "tcg")
CPU = "Westmere"
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    # Only the lab can reach it.
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "resolvConf": "",
    "makeIPTablesUtilChains": False,
    "evictionHard": {"memory.available": "50Mi"},
}


class Guest:
    def __init__(self, lab: Lab):
        if not (PREPARED / "guest.ext4").exists():
            raise FileNotFoundError(f"run test/node/prepare.sh {PREPARED}")
        self._lab = lab
        self.name = str(lab.network.hosts[256])
        lab.network.hub.configure("tuntap add tap0 mode tap", "link set tap0 master bridge0 up")
        self._qemu = lab.spawn(
            "qemu-system-x86_64",
            *("-accel", ACCELERATOR, "-cpu", CPU, "-smp", "2", "-m", "4G"),
            *("-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"),
            *("-kernel", PREPARED / "vmlinuz", "-initrd", PREPARED / "initrd.img"),
            *("-append", "root=/dev/vda rw init=/init console=ttyS0 net.ifnames=0 panic=-1 quiet"),
            *("-drive", f"file={PREPARED / 'guest.ext4'},format=raw,if=virtio,snapshot=on"),
            *("-drive", f"file={self._second_disk()},format=raw,if=virtio,readonly=on"),
            *("-netdev", "tap,id=lab,ifname=tap0,script=no,downscript=no"),
            *("-device", "virtio-net-pci,netdev=lab,romfile=", "-device", "virtio-rng-pci"),
            name="guest",
            stdin=subprocess.PIPE,
        )
        eventually(self._ready, "the node to be ready", timeout=600, every=1)
        lab.api.patch(f"/api/v1/nodes/{self.name}", {"spec": {"taints": None}})

    def _second_disk(self) -> Path:
        lab, here = self._lab, Path(__file__).parent
        network, folder = lab.network, lab.folder / "guest"
        folder.mkdir()
        for file in (
            here / "init.sh",
            here / "containerd.toml",
            lab.control_plane.ca_file,
            installed("kubernetes") / "bin/kubelet",
        ):
            shutil.copy(file, folder)
        addresses = {"subnet": str(network.hosts), "rangeStart": str(network.hosts[257])}
        routes = [{"dst": str(network.services), "gw": network.hub.address}]
        ipam = {"type": "host-local", "ranges": [[addresses]], "routes": routes}
        plugins = [{"type": "bridge", "bridge": "cni0", "ipam": ipam}]
        for name, text in {
            "network.env": f"ADDRESS={self.name}/{network.hosts.prefixlen}\n",
            "cni.conflist": json.dumps({"cniVersion": "1.0.0", "name": "lab", "plugins": plugins}),
            "kubelet.json": json.dumps(KUBELET),
            "kubeconfig": lab.kubectl("config", "view", "--raw", "--flatten"),
        }.items():
            (folder / name).write_text(text)
        disk = lab.folder / "guest.ext4"
        run("mke2fs", "-q", "-t", "ext4", "-d", folder, disk, "1G")
        return disk

    def _ready(self) -> bool:
        if self._qemu.poll() is not None:
            raise RuntimeError(f"the guest stopped:\n{self._qemu.output()[-3000:]}")
        conditions = self._lab.api.get(f"/api/v1/nodes/{self.name}")["status"]["conditions"]
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

    def type(self, command: str) -> None:
        """Has the guest run a shell command, and does not wait for it."""
        self._qemu.stdin.write(command.encode() + b"\n")
        self._qemu.stdin.flush()
