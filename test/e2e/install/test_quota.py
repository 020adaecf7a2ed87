"""A Guaranteed pod's sidecars, held to their CPU limits by the kernel."""

import os
import signal
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from lab import Cluster, eventually
from lab.faults import longest_gap, measurements, outlast_the_lock

pytestmark = pytest.mark.slow

PERIOD = 100_000  # microseconds, as the kubelet sets it


class Quota:
    """A control group with a CPU quota, in version 1 or 2 of the hierarchy."""

    def __init__(self, name: str, millicores: int):
        root = Path("/sys/fs/cgroup")
        unified = (root / "cgroup.controllers").exists()
        self.folder = (root if unified else root / "cpu") / f"patroni-hush-lab-{os.getpid()}-{name}"
        self.folder.mkdir()
        quota = PERIOD * millicores // 1000
        (self.folder / ("cpu.max" if unified else "cpu.cfs_quota_us")).write_text(str(quota))

    def throttled(self) -> int:
        lines = (self.folder / "cpu.stat").read_text().splitlines()
        return int(dict(line.split() for line in lines)["nr_throttled"])

    def remove(self) -> None:
        eventually(lambda: self.folder.rmdir() or True, "the control group to be empty")


class Guaranteed(Cluster):
    def pod_manifest(self, name: str) -> dict:
        pod = super().pod_manifest(name)
        pod["spec"]["containers"][0]["resources"] = {"limits": {"cpu": 2, "memory": "4Gi"}}
        return pod


@contextmanager
def cpu_limits_applied(kubelet, monkeypatch):
    """Starts each sidecar inside a control group with its own limit. Yields the groups."""
    quotas: dict[str, Quota] = {}
    spawn = kubelet.lab.spawn

    def limited(*command, name="", **options):
        if not name.endswith(("patroni-hush", "patroni-hush-spare")):
            return spawn(*command, name=name, **options)
        if name not in quotas:
            [pod] = [each for each in kubelet.pods if each.host is options["host"]]
            limit = pod.containers[name.split(".")[-1]].spec["resources"]["limits"]["cpu"]
            quotas[name] = Quota(name, int(limit.removesuffix("m")))
            cleanup.callback(quotas[name].remove)
        join = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', quotas[name].folder / "cgroup.procs"]
        return spawn(*join, *command, name=name, **options)

    monkeypatch.setattr(kubelet.lab, "spawn", limited)
    with ExitStack() as cleanup:
        yield quotas


def test_the_lock_holds_under_the_default_cpu_limits(lab, kubelet, monkeypatch):
    with (
        cpu_limits_applied(kubelet, monkeypatch) as quotas,
        Guaranteed(kubelet, "limited") as cluster,
        Cluster(kubelet, "control", size=1, agent=False) as control,
    ):
        cluster.wait_until_quiet()
        primary = cluster.primary

        def compare(since: int, what: str) -> None:
            ours, plain = (longest_gap(each, since) for each in (cluster, control))
            measurements.append(
                f"{what}: renewals {ours:.2f} s apart at most, control {plain:.2f} s"
            )

        with cluster.no_demotion():
            mark, throttled = lab.audit.mark(), sum(each.throttled() for each in quotas.values())
            with cluster.unwritten():
                outlast_the_lock(cluster)
            compare(mark, "at rest")
            throttled = sum(each.throttled() for each in quotas.values()) - throttled
            measurements.append(f"at rest: the six sidecars were throttled in {throttled} periods")

            mark = lab.audit.mark()
            primary.agent.replace_worker(signal.SIGKILL)
            cluster.wait_until_quiet()
            primary.agent.container.kill()
            cluster.wait_loops(5)
            primary.pod.restart(primary.agent.container)
            cluster.wait_until_quiet()
            compare(mark, "across a new worker, the spare and a new agent")

        successor = cluster.replicas[0]
        primary.patronictl("switchover", "--force", "--candidate", successor.name)
        eventually(lambda: cluster.primary is successor)
        cluster.wait_until_healthy()
        cluster.wait_until_quiet()
        assert cluster.writer.lost_on(successor) == set()
        assert len(quotas) == 6
        assert all(each.throttled() for each in quotas.values()), "a quota never took effect"
