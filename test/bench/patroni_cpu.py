"""What Patroni itself spends, with and without the agent, among few pods and among many."""

import statistics
import time
from pathlib import Path

from bench.alternatives import DSN, Realistic
from bench.meters import CpuMeter, family
from lab import Kubelet, in_parallel

PODS = (3, 300)
LOOP_WAIT, LOOPS_IN_A_QUARTER = 2, 10
# Or the leader would try in each loop to make a replication slot for every one of those pods.
NO_SLOTS = {"bootstrap": {"dcs": {"postgresql": {"use_slots": False}}}}


def patroni_meter(cluster: Realistic) -> CpuMeter:
    everyone = [pid for member in cluster.members for pid in family(member.patroni.pid)]
    return CpuMeter(*(p for p in everyone if "postgres" not in Path(f"/proc/{p}/comm").read_text()))


def prepare(cluster: Realistic, pods: int) -> None:
    cluster.prepare(LOOP_WAIT)
    cluster.writer.paused = False
    for number in range(pods - cluster.size):
        cluster.lab.api.create(cluster.pod_manifest(f"other-{number}"))
    cluster.wait_until_quiet()


def measure(lab, say) -> dict:
    """Seconds of processor time for each member in each loop, by the number of pods."""
    say("measuring Patroni's own CPU")
    kubelet = Kubelet(lab)
    clusters = {
        (pods, kind): Realistic(
            kubelet, f"{kind}-among-{pods}", agent=kind == "agent", agent_env=DSN, config=NO_SLOTS
        )
        for pods in PODS
        for kind in ("stock", "agent")
    }
    in_parallel(lambda key: prepare(clusters[key], key[0]), clusters)
    time.sleep(3 * LOOP_WAIT)

    spent = {key: [] for key in clusters}
    for _ in range(4):
        meters = {key: patroni_meter(cluster) for key, cluster in clusters.items()}
        time.sleep(LOOP_WAIT * LOOPS_IN_A_QUARTER)
        for key, meter in meters.items():
            spent[key].append(meter.seconds() / LOOPS_IN_A_QUARTER / clusters[key].size)
    for cluster in clusters.values():
        assert not cluster.has_agent or all(member.agent.hushed() for member in cluster.members)
        cluster.stop()
    return {
        pods: {
            kind: {"cpu": statistics.mean(each), "cpu_by_quarter": each}
            for (among, kind), each in spent.items()
            if among == pods
        }
        for pods in PODS
    }
