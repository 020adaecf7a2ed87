"""The soak. Its file sorts first, so that the other rows run beside it."""

import pytest

from lab import MIB
from lab.faults import harmless, measurements
from lab.manifests import LIBPQ

MINUTES = 30


@pytest.mark.slow
def test_memory_and_descriptors_stay_flat(new_cluster):
    env = LIBPQ | {
        "HUSH_HEARTBEAT": "10s",
    }
    cluster = new_cluster(agent_env=env)

    def usage_during_a_minute() -> tuple[int, int]:
        """The largest worker's memory and descriptors, at their lowest: connections come and go."""
        memory, descriptors = [], []
        for _ in range(6):
            cluster.wait_loops(10)
            agents = [member.agent for member in cluster.members]
            memory.append(max(agent.metric("process_resident_memory_bytes") for agent in agents))
            descriptors.append(max(agent.metric("process_open_fds") for agent in agents))
        return int(min(memory)), int(min(descriptors))

    with harmless(cluster):
        mark = cluster.lab.audit.mark()
        minutes = [usage_during_a_minute() for _ in range(MINUTES)]
        writes = len(cluster.pod_writes(mark))

    measurements.append(f"{cluster}: {writes} pod writes; bytes and descriptors: {minutes}")
    (warm_memory, warm_descriptors), (memory, descriptors) = minutes[2], minutes[-1]
    assert memory < warm_memory + MIB
    assert descriptors <= warm_descriptors
    assert all(member.agent.metric("worker_restarts_total") == 0 for member in cluster.members)
