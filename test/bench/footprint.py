"""The sidecars' processor time and memory, in a real cluster with default settings."""

import dataclasses
import time
from contextlib import contextmanager

from bench.alternatives import DSN, SECONDS, Realistic
from bench.meters import CpuMeter, family, memory
from bench.profiles import memory_profile
from lab import BINARY, Kubelet
from lab.agent import CONTAINER


class RunningFromDisk(Kubelet):
    """As on a node. The lab's own copy is on a tmpfs, where code would count as private memory."""

    def image(self, reference: str):
        image = super().image(reference)
        if CONTAINER not in reference:
            return image
        files = image.files | {"/usr/local/bin/patroni-hush": BINARY}
        return dataclasses.replace(image, files=files)


@contextmanager
def measured(lab, say):
    """Yields the results. The cluster works on through the block, and its memory is taken last."""
    say(f"measuring the sidecars of a real cluster for {SECONDS} s")
    cluster = Realistic(RunningFromDisk(lab), "footprint", agent_env=DSN)
    cluster.prepare(loop_wait=10)
    with cluster.load(rate=5):
        cluster.wait_loops(1)
        sidecars = [
            [*family(member.agent.container.pid), member.agent.spare.pid]
            for member in cluster.members
        ]
        meter = CpuMeter(*(pid for pids in sidecars for pid in pids))
        time.sleep(SECONDS)
        results = {"millicores": meter.millicores() / len(sidecars)}
        yield results

        assert all(member.agent.hushed() for member in cluster.members)
        heaviest = max(sidecars, key=lambda pids: memory(pids)["private"])
        results["memory"] = {
            name: memory(pids) | {"memory_parts": memory_profile(pids)}
            for name, pids in {"agent": heaviest[:-1], "with_spare": heaviest}.items()
        }
    cluster.stop()
