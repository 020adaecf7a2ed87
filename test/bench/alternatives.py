"""Real clusters side by side: stock Patroni, two workarounds, and the agent."""

import json
import random
import re
import statistics
import time
from contextlib import ExitStack

from bench.admission import Admission
from bench.meters import conflict_rate, etcd_writes, percentile, quarters
from lab import Cluster, Kubelet, eventually, in_parallel
from lab.paths import POSTGRES_BIN

# Time runs ten times as fast as by default, for Patroni and the agent alike.
SECONDS = 72
DSN = {"HUSH_POSTGRES_DSN": "host=127.0.0.1 user=postgres"}
TENFOLD = DSN | {"HUSH_HEARTBEAT": "12s", "HUSH_MIN_INTERVAL": "1s"}


def add_operator_settings(pod_spec: dict) -> None:
    filler = [{"name": f"OPERATOR_SETTING_{n}", "value": "v" * 45} for n in range(28)]
    pod_spec["containers"][0]["env"] += filler


class Realistic(Cluster):
    """Pods of about 10 KB, as operators make them, with pgbench for a client."""

    def pod_manifest(self, name: str) -> dict:
        manifest = super().pod_manifest(name)
        add_operator_settings(manifest["spec"])
        return manifest

    def pgbench(self, *arguments) -> list:
        dsn = f"host={self.primary.pod.ip} user=postgres dbname=postgres"
        return [f"{POSTGRES_BIN}/pgbench", *arguments, dsn]

    def prepare(self, loop_wait: int) -> None:
        self.start()
        self.writer.paused = True
        self.lab.run(*self.pgbench("--initialize", "--quiet"))
        upstream, cascading = self.replicas
        self.reconfigure(cascading, {"tags": {"replicatefrom": upstream.name}})
        eventually(lambda: cascading.upstream() == upstream.pod.ip, "the replica to cascade")
        self.wait_until_healthy()
        self.configure({"loop_wait": loop_wait, "ttl": 20 + loop_wait})

    def load(self, rate: int):
        command = self.pgbench("--no-vacuum", f"--rate={rate}", "--time=900")
        return self.lab.spawn(*command, name=f"pgbench-{self}")


def lag_errors(cluster: Realistic, seconds: float) -> list[int]:
    """How far the lag in the primary's GET /cluster is from the truth, at random moments."""
    primary, replica = cluster.primary, cluster.replicas[0]
    errors, end = [], time.monotonic() + seconds
    with primary.connect() as session:
        truth = """select pg_current_wal_lsn() - flush_lsn
            from pg_stat_replication where application_name = %s"""
        while time.monotonic() < end:
            time.sleep(random.uniform(0, 0.4))
            shown = primary.view()[replica.name]["lag"]
            [(true,)] = session.execute(truth, [replica.name])
            errors.append(abs(shown - int(true)))
    return errors


def lag_error(errors: list[int]) -> dict:
    by_quarter = [percentile(errors[part], 0.95) for part in quarters(len(errors))]
    return {"lag_error": percentile(errors, 0.95), "lag_error_by_quarter": by_quarter}


def under_load(cluster: Realistic, admission: Admission) -> dict:
    lab, primary = cluster.lab, cluster.primary
    paths = [member.pod.path for member in cluster.members]
    mark, calls, start = lab.audit.mark(), admission.calls[cluster.namespace], primary.position()
    with lab.api.watch(cluster.pods_path) as events:
        (conflicts, tries), errors = in_parallel(
            lambda measure: measure(),
            [lambda: conflict_rate(lab, paths, 0.5, SECONDS), lambda: lag_errors(cluster, SECONDS)],
        )
    requests = lab.audit.requests(mark, user=f"system:serviceaccount:{cluster.namespace}:patroni")
    return {
        "versions": len(events),
        "watch_bytes": sum(len(json.dumps(event, separators=(",", ":"))) for event in events),
        "writes": sum(r.verb == "patch" and r.resource in ("pods", "leases") for r in requests),
        "requests": len(requests),
        "admissions": admission.calls[cluster.namespace] - calls,
        "conflicts": conflicts,
        "tries": tries,
        **lag_error(errors),
        "lag_error_mean": statistics.mean(errors),
        "wal_written": primary.position() - start,
        "wal_kept": primary.position() - primary.slot_position(cluster.replicas[1]),
    }


def throughput(clusters: list[Realistic]) -> dict[str, list[float]]:
    """One cluster at a time, in turns, so that each meets the same noise."""
    rates = {cluster.namespace: [] for cluster in clusters}
    for _ in range(16):
        for cluster in random.sample(clusters, len(clusters)):
            output = cluster.lab.run(*cluster.pgbench("--no-vacuum", "--time=2")).stdout
            rates[cluster.namespace].append(float(re.search(r"tps = ([\d.]+)", output)[1]))
    return rates


def failover_seconds(cluster: Realistic) -> float:
    """From the loss of the primary's node, just after a renewal, to a promotion."""
    primary, survivors = cluster.primary, cluster.replicas
    cluster.wait_loops(1)
    lost = time.monotonic()
    primary.pod.kill()
    promoted = "select not pg_is_in_recovery()"
    eventually(
        lambda: any(member.sql(promoted) for member in survivors), "a failover", 90, every=0.1
    )
    return time.monotonic() - lost


def record(lab) -> dict:
    """What the stand-in replays."""
    cluster = Realistic(Kubelet(lab), "recorded", agent=False)
    cluster.prepare(10)
    primary, replica = cluster.primary, cluster.replicas[0]
    recording = {
        "pod": cluster.pod_manifest("db-0"),
        "admitted": {key: primary.pod.read()[key] for key in ("apiVersion", "kind", "spec")},
        "containers": primary.pod.read()["status"]["containerStatuses"],
        "lock": cluster.leader_object()["metadata"]["annotations"],
        "config": primary.rest("/config").json(),
        "status": {"primary": primary.annotation(), "replica": replica.annotation()},
        "rest": {
            "primary": primary.rest("/patroni").json(),
            "replica": replica.rest("/patroni").json(),
        },
    }
    cluster.stop()
    return recording


def measure(lab, say) -> dict:
    kubelet = Kubelet(lab)
    loops = {
        Realistic(kubelet, "stock", agent=False): 1,
        Realistic(kubelet, "tripled", agent=False): 3,
        Realistic(kubelet, "reverted", agent=False): 1,
        Realistic(kubelet, "agent", agent_env=TENFOLD): 1,
        Realistic(kubelet, "stock-10", agent=False): 10,
        Realistic(kubelet, "agent-10", agent_env=DSN): 10,
    }
    *compared, slow_stock, slow_agent = loops
    say("starting six clusters")
    in_parallel(lambda cluster: cluster.prepare(loops[cluster]), loops)
    admission = Admission(lab, [cluster.namespace for cluster in compared], reverts_in="reverted")
    for cluster in (slow_stock, slow_agent):
        cluster.load(rate=5)

    with ExitStack() as loads:
        for cluster in compared:
            loads.enter_context(cluster.load(rate=50))
        slow_stock.wait_loops(1)
        say(f"measuring them under pgbench for {SECONDS} s")
        with etcd_writes(lab) as stored:
            results = in_parallel(lambda cluster: under_load(cluster, admission), compared)

    say(f"sampling the lag at the default loop_wait for {SECONDS} s")
    errors = in_parallel(lambda cluster: lag_errors(cluster, SECONDS), [slow_stock, slow_agent])

    say("comparing throughput, then failing over")
    rates = throughput(compared)
    failovers = in_parallel(failover_seconds, compared)
    admission.remove()
    for cluster in loops:
        cluster.stop()
    for cluster, result, failover in zip(compared, results, failovers, strict=True):
        name = cluster.namespace
        result["etcd_bytes"] = stored["pods", name] + stored["leases", name]
        result["tps"], result["tps_deviation"] = (
            statistics.mean(rates[name]),
            statistics.stdev(rates[name]),
        )
        result["failover"] = failover
    return {
        "seconds": SECONDS,
        "clusters": {c.namespace: result for c, result in zip(compared, results, strict=True)},
        "default_lag_error": [lag_error(each) for each in errors],
    }
