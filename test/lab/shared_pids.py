"""`shareProcessNamespace`: one set of process IDs for all containers of a pod."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from lab.lab import Lab
from lab.network import Host
from lab.waiting import eventually


class SharedPids:
    """The pod's pause process. It has the ID 1, so no container's first process has."""

    def __init__(self, lab: Lab, host: Host):
        command = ("unshare", "--pid", "--kill-child", "tini", "--", "sleep", "infinity")
        self._process = lab.spawn(*command, name="pause", host=host)
        children = Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children")
        pause = int(eventually(children.read_text, "the pause process", every=0.01))
        self.namespace = Path(f"/proc/{pause}/ns/pid")
        self._pids = self.namespace.stat()
        self._mounts: dict[str, BinaryIO] = {}

    def track(self, container: str, pid: int) -> None:
        """With no cgroup, a container's processes are known by their mount namespace."""
        with suppress(FileNotFoundError, ProcessLookupError):  # It has exited already.
            # While this file is open, no other namespace can get the same number.
            self._mounts[container] = Path(f"/proc/{pid}/ns/mnt").open("rb")  # noqa: SIM115

    def kill_rest_of(self, container: str) -> None:
        """Kills what a container's first process has left behind, as a container runtime does."""
        if mounts := self._mounts.pop(container, None):
            with mounts:
                namespaces = {"pid": self._pids, "mnt": os.fstat(mounts.fileno())}
                eventually(lambda: not _kill_in(namespaces), f"{container} to end", every=0.01)

    def close(self) -> None:
        for container in list(self._mounts):
            self.kill_rest_of(container)
        self._process.stop()


def _kill_in(namespaces: dict[str, os.stat_result]) -> int:
    """Kills the processes that are in all of these namespaces, and returns their number."""
    count = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            own = {kind: (process / "ns" / kind).stat() for kind in namespaces}
            if all(os.path.samestat(own[kind], namespaces[kind]) for kind in namespaces):
                os.kill(int(process.name), signal.SIGKILL)
                count += 1
    return count
