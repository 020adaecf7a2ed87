"""A member's agent, seen from outside."""

import ctypes
import json
import os
import signal
import ssl
from contextlib import contextmanager
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from lab.api import Api
from lab.audit import Request
from lab.network import Response
from lab.pod import Pod
from lab.volumes import Volume
from lab.waiting import eventually

CONTAINER, SPARE, WAIT = "patroni-hush", "patroni-hush-spare", "patroni-hush-wait"
METRICS_PORT, PEER_PORT = 9547, 9548
PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


def agent_of(pod: dict) -> dict:
    """The agent's container in a pod or a template. It is empty if there is none."""
    return next((c for c in pod["spec"].get("initContainers", []) if c["name"] == CONTAINER), {})


@contextmanager
def held(pids: list[int]):
    """Holds processes as a debugger does. As under the cgroup freezer, SIGCONT has no effect."""
    libc = ctypes.CDLL(None, use_errno=True)

    def ptrace(request: int, pid: int) -> None:
        assert libc.ptrace(request, pid, None, None) == 0, os.strerror(ctypes.get_errno())

    for pid in pids:
        ptrace(PTRACE_SEIZE, pid)
        ptrace(PTRACE_INTERRUPT, pid)
    try:
        yield
    finally:
        for pid in reversed(pids):
            ptrace(PTRACE_DETACH, pid)


class Agent:
    def __init__(self, pod: Pod):
        self._pod = pod
        self.container = pod.containers[CONTAINER]
        self.spare = pod.containers.get(SPARE)
        leases = f"/apis/coordination.k8s.io/v1/namespaces/{pod.namespace}/leases"
        self.lease_path = f"{leases}/{pod.name}-hush"

    def get(self, path: str) -> Response:
        return self._pod.lab.http("GET", self._pod.url(METRICS_PORT, path), timeout=10)

    def samples(self, name: str) -> list:
        name = name if name.startswith("process_") else f"patroni_hush_{name}"
        families = text_string_to_metric_families(self.get("/metrics").text)
        return [sample for family in families for sample in family.samples if sample.name == name]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels. The name goes without its prefix."""
        return sum(s.value for s in self.samples(name) if labels.items() <= s.labels.items())

    def hushed(self) -> bool:
        return self.metric("hushed") == 1

    def why_not_hushed(self) -> str | None:
        return next((s.labels["reason"] for s in self.samples("not_hushed") if s.value), None)

    def published(self) -> dict:
        """The status in the member's Lease."""
        lease = self._pod.lab.api.get(self.lease_path)
        return json.loads(lease["metadata"]["annotations"]["patroni-hush/status"])

    def lease_writes(self, since: int) -> list[Request]:
        lease = {"namespace": self._pod.namespace, "name": f"{self._pod.name}-hush"}
        writes = self._pod.lab.audit.writes(since, resource="leases", **lease)
        return [write for write in writes if write.user != "admin"]

    def wait_for_reason(self, *reasons: str) -> None:
        def reported() -> bool:
            assert self.why_not_hushed() in reasons
            return True

        eventually(reported, f"{self._pod} to report {' or '.join(reasons)}")

    def wait_for_status(self, **fields) -> dict:
        def published() -> dict:
            status = self.published()
            assert {name: status.get(name) for name in fields} == fields
            return status

        return eventually(published, f"{self._pod} to publish {fields}")

    def volume(self, folder: str) -> Volume:
        """The volume at one of the agent's folders: trust, state or serviceaccount."""
        path = f"/run/patroni-hush/{folder}"
        [name] = [m["name"] for m in self.container.spec["volumeMounts"] if m["mountPath"] == path]
        return self._pod.volumes[name]

    def gate(self) -> Api:
        """A client inside the pod that has what Patroni has: the trust dir and the token."""
        tls = ssl.create_default_context(cafile=self.volume("trust").path / "ca.crt")
        tls.verify_flags |= ssl.VERIFY_X509_STRICT
        token = (self.volume("serviceaccount").path / "token").read_text()
        return Api(self._pod.host, "https://127.0.0.1", tls, token)

    def replace_worker(self, how: signal.Signals) -> None:
        """Signals the worker, and returns as soon as the supervisor has started another."""
        worker = eventually(self.worker, "a worker", every=0.02)
        os.kill(worker, how)
        eventually(lambda: self.worker() != worker, "a new worker", every=0.02)

    def kill_with_spare(self) -> None:
        """Leaves nothing on Patroni's port."""
        for container in filter(None, [self.spare, self.container]):
            container.kill()

    def restart_with_spare(self) -> None:
        for container in filter(None, [self.spare, self.container]):
            self._pod.restart(container)

    def wait_for_spare(self, up: bool = True) -> None:
        eventually(
            lambda: [sample.value for sample in self.samples("spare_up")] == [up],
            f"{self._pod}'s spare to be {'up' if up else 'down'}",
        )

    def processes(self) -> list[int]:
        """Supervisor and worker."""
        return [self.container.pid, self.worker()]

    def worker(self) -> int:
        """The worker's process ID. Raises LookupError while there is none."""
        states = {pid: Path(f"/proc/{pid}/stat").read_text() for pid in self.container.children()}
        living = [pid for pid, stat in states.items() if ") Z " not in stat]
        return living[0]
