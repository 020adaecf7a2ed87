"""Two real Patroni clusters under the same write load: one without the agent, one with it."""

import sys
import time
from contextlib import ExitStack

from e2e.install.release import OPT_IN, Release
from lab import MIB, Cluster, Kubelet, Lab, eventually, in_parallel
from lab.manifests import SCOPE, merged, monitor_secret
from lab.operators import race
from lab.positions import advance, lag_listed_outside

LOOPS, TRIES, BURST = 20, 20, 32 * MIB
AGENT_ENV = {"HUSH_MIN_INTERVAL": "2s", "HUSH_LAG_THRESHOLD": "1MiB"}


class WithLogin(Cluster):
    """Its agents ask PostgreSQL too, as a role with no privileges."""

    def pod_manifest(self, name: str) -> dict:
        self.lab.api.apply(monitor_secret(), self.namespace)
        login = {"metadata": {"annotations": {"patroni-hush/postgres": "secret/monitor"}}}
        return merged(super().pod_manifest(name), login)


def row(label: str, without="", with_agent="", end="\n") -> None:
    print(f"{label:<56}{without!s:>14}{with_agent!s:>14}", end=end, flush=True)


def heading(text: str) -> None:
    print(f"\n{text}", flush=True)


def megabytes(size: int) -> str:
    return f"{size / MIB:.1f} MiB"


def add_services(clusters: list[Cluster]) -> None:
    """Kubernetes mirrors each leader's Endpoints into an EndpointSlice, if it has a Service."""
    lab = clusters[0].lab
    lab.create_namespace(clusters[1].namespace, OPT_IN)
    service = {"metadata": {"name": SCOPE}, "spec": {"ports": [{"port": 5432}]}}
    for cluster in clusters:
        lab.api.create({"apiVersion": "v1", "kind": "Service"} | service, cluster.namespace)
        eventually(lambda c=cluster: lab.api.get(slices_of(c))["items"], "the EndpointSlice")


def slices_of(cluster: Cluster) -> str:
    return f"/apis/discovery.k8s.io/v1/namespaces/{cluster.namespace}/endpointslices"


def show_writes(clusters: list[Cluster]) -> None:
    heading(f"Writes in {LOOPS} of Patroni's loops")
    audit = clusters[0].lab.audit
    mark, commits = audit.mark(), [len(cluster.writer.acknowledged) for cluster in clusters]
    with ExitStack() as watches:
        slices = [watches.enter_context(c.lab.api.watch(slices_of(c))) for c in clusters]
        for loop in range(1, LOOPS + 1):
            eventually(lambda loop=loop: clusters[0].loops(mark) >= loop, "the next loop")
            if sys.stdout.isatty():
                row(f"  loop {loop}", *(len(c.pod_writes(mark)) for c in clusters), end="\r")
    row("  to pods, from the API server's audit log", *(len(c.pod_writes(mark)) for c in clusters))
    row("  to the leader's EndpointSlice, sent to every node", *map(len, slices))
    leases = [audit.writes(mark, namespace=c.namespace, resource="leases") for c in clusters]
    row("  to the agents' Leases", "-", len(leases[1]))
    done = [len(c.writer.acknowledged) - n for c, n in zip(clusters, commits, strict=True)]
    row("  to PostgreSQL", *done)


def show_conflicts(clusters: list[Cluster]) -> None:
    heading("Conflicts (409) for an operator that reads a pod and acts 3 loops later")
    deletes, applies = zip(*in_parallel(lambda c: race(c, TRIES), clusters), strict=True)
    for label, results in {
        "  delete with preconditions, as Crunchy PGO does": deletes,
        "  apply with a version, as StackGres does": applies,
    }.items():
        row(label, *(f"{statuses.count(409)} of {TRIES}" for statuses in results))


def measure_lag(cluster: Cluster) -> list[str]:
    """One cell for each row of `show_lag`."""
    primary, (healthy, paused) = cluster.primary, cluster.replicas
    mark = cluster.lab.audit.mark()
    with paused.replay_paused():
        advance(cluster, BURST)
        cluster.wait_loops(5)
        view, outside = primary.view(), lag_listed_outside(cluster)[healthy.name]
        return [
            megabytes(view[healthy.name]["replay_lag"]),
            outside if outside == "unknown" else megabytes(outside * MIB),
            megabytes(view[paused.name]["replay_lag"]),
            megabytes(primary.position() - paused.replayed()),
            megabytes(int(paused.agent.published()["lagBytes"])) if paused.agent else "-",
            str(len(cluster.pod_writes(mark))),
        ]


def show_lag(clusters: list[Cluster]) -> None:
    heading(f"Lag after {megabytes(BURST)} of WAL, with replay paused on one replica")
    labels = [
        "  the healthy replica, as Patroni shows it",
        "  the healthy replica, to a patronictl outside the pod",
        "  the paused replica, as Patroni shows it",
        "  the paused replica, as PostgreSQL has it",
        "  the paused replica, in its Lease",
        "  writes to pods meanwhile",
    ]
    for cells in zip(labels, *in_parallel(measure_lag, clusters), strict=True):
        row(*cells)


def main() -> None:
    print("Starting etcd and kube-apiserver...", flush=True)
    with Lab() as lab:
        started = time.monotonic()
        print("Installing the chart...", flush=True)
        kubelet = Kubelet(lab)
        lab.control_plane.start_controller_manager()
        lab.control_plane.start_controller_manager("endpointslicemirroring")
        Release(kubelet).install(webhook={"replicas": 1})
        print("Starting two clusters of three Patroni members (loop_wait: 1)...", flush=True)
        clusters = [
            Cluster(kubelet, "without", agent=False),
            WithLogin(kubelet, "with", agent_env=AGENT_ENV),
        ]
        in_parallel(Cluster.start, clusters)
        print("Both are replicating, and a client commits to each five times a second.", flush=True)
        add_services(clusters)
        clusters[1].wait_until_quiet()
        for member in clusters[1].members:
            eventually(lambda m=member: m.agent.metric("probe_up") == 2, "the login to PostgreSQL")

        print()
        row("", "without agent", "with agent")
        show_writes(clusters)
        show_conflicts(clusters)
        show_lag(clusters)
        heading(f"Done in {time.monotonic() - started:.0f} s. Removing the lab...")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. The lab has been removed.")
    except (PermissionError, FileNotFoundError) as error:
        sys.exit(f"demo: {error}")
