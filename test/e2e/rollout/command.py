"""Runs `patroni-hush rollout`, and checks what a run has cost."""

import json
import re
import subprocess
from contextlib import ExitStack, contextmanager

from lab import BINARY, Lab
from lab.stateful import RunningCluster

STEP = re.compile(r"^\S+ \S+: (replace|upgrade|switch over) ")


class Rollout:
    def __init__(self, lab: Lab, *flags):
        """Every run gets `flags`."""
        self.lab, self._command = lab, (BINARY, "rollout", *flags)

    def __call__(self, *arguments, **options) -> subprocess.CompletedProcess:
        result = self.lab.run(*self._command, *arguments, check=False, timeout=300, **options)
        print(result.stderr, result.stdout[:2000] if "json" not in arguments else "")
        with (self.lab.logs / "rollout.log").open("a") as log:
            log.write(result.stderr)
        return result

    def results(self, *arguments, code: int = 0) -> dict[str, str]:
        """Each cluster's result and reason."""
        result = self(*arguments, "--yes", "-o", "json")
        assert result.returncode == code, result.stderr + result.stdout
        clusters = json.loads(result.stdout)["clusters"]
        return {c["cluster"]: f"{c['result']}: {c['reason']}".removesuffix(": ") for c in clusters}

    def spawn(self, *arguments) -> subprocess.Popen:
        command = (*self._command, "--yes", *arguments)
        return self.lab.spawn(*command, name="rollout", stderr=subprocess.PIPE, text=True)

    def start(self, *arguments) -> subprocess.Popen:
        """Returns once it has taken its first step, or has ended."""
        process = self.spawn(*arguments)
        for line in process.stderr:
            print(line, end="")
            if STEP.match(line):
                break
        return process

    @staticmethod
    def finish(process: subprocess.Popen) -> int:
        print(process.communicate(timeout=300)[1], end="")
        return process.returncode


def opt_in(lab: Lab, namespace: str, value: str | None = "true") -> None:
    labels = {"patroni-hush/inject": value}
    lab.api.patch(f"/api/v1/namespaces/{namespace}", {"metadata": {"labels": labels}})


def leases(lab: Lab, namespace: str) -> list[str]:
    found = lab.api.get(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases")["items"]
    return [lease["metadata"]["name"] for lease in found]


@contextmanager
def costs(clusters: list[RunningCluster], switchovers: int):
    """No commit is lost, and no two members are down. With no switchover, no pod is replaced."""

    def state(cluster: RunningCluster):
        started = [m.sql("select pg_postmaster_start_time()") for m in cluster.members]
        return cluster.timeline(), cluster.uids(), started

    before = [state(cluster) for cluster in clusters]
    with ExitStack() as stack:
        for cluster in clusters:
            stack.enter_context(cluster.never_two_down())
        yield
    for cluster, (timeline, uids, started) in zip(clusters, before, strict=True):
        cluster.wait_until_healthy()
        if switchovers:
            assert cluster.timeline() == timeline + switchovers, cluster
            assert not cluster.uids() & uids, cluster
        else:
            assert state(cluster) == (timeline, uids, started), cluster
        cluster.assert_nothing_lost()
