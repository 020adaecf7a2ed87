"""The leaders' EndpointSlices of a fleet, under Kubernetes' own mirroring controller."""

import time
from datetime import UTC, datetime

from bench.fleet import CLUSTERS
from bench.meters import CpuMeter, etcd_writes
from bench.standin import LOOP_WAIT
from e2e.install.release import OPT_IN, Release
from lab import Kubelet, eventually

LOOPS = 3


def lock(acquired: str) -> dict:
    """As Patroni writes it."""
    times = {"acquireTime": acquired, "renewTime": datetime.now(UTC).isoformat()}
    rest = {"leader": "db-0", "optime": str(time.monotonic_ns()), "transitions": "0", "ttl": "30"}
    return {"annotations": times | rest}


def renewals(release: Release, namespace: str) -> dict:
    lab, acquired = release.lab, datetime.now(UTC).isoformat()
    names, ports = [f"db{n}" for n in range(CLUSTERS)], [{"port": 5432}]
    slices = f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"
    for n, name in enumerate(names):
        service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}}
        lab.api.create(service | {"spec": {"ports": ports}}, namespace)
        subsets = [{"addresses": [{"ip": f"192.0.2.{n + 1}"}], "ports": ports}]
        leader = {"kind": "Endpoints", "metadata": {"name": name} | lock(acquired)}
        lab.api.create(service | leader | {"subsets": subsets}, namespace)
    eventually(lambda: len(lab.api.get(slices)["items"]) == CLUSTERS, "the slices")

    def renew_each(seconds: float) -> None:
        start = time.monotonic()
        for n, name in enumerate(names, 1):
            path = f"/api/v1/namespaces/{namespace}/endpoints/{name}"
            lab.api.patch(path, {"metadata": lock(acquired)})
            time.sleep(max(0, start + seconds * n / CLUSTERS - time.monotonic()))

    def written(since: int) -> int:
        return len(lab.audit.writes(since, namespace=namespace, resource="endpointslices"))

    def has_caught_up() -> bool:
        mark = lab.audit.mark()
        time.sleep(2)
        return written(mark) == 0

    # The first update of a new slice is stored, also under the policy.
    renew_each(LOOP_WAIT / 2)
    eventually(has_caught_up, "the controller to catch up")

    mark, server = lab.audit.mark(), CpuMeter(lab.control_plane.server.pid)
    with lab.api.watch(slices) as events, etcd_writes(lab) as stored:
        for _ in range(LOOPS):
            renew_each(LOOP_WAIT)
    return {
        "seconds": LOOPS * LOOP_WAIT,
        "renewals": LOOPS * CLUSTERS,
        "writes": written(mark),
        "events": len(events),
        "etcd_bytes": stored["endpointslices", namespace],
        "server_millicores": server.millicores(),
    }


def measure(lab, say) -> dict:
    say(f"renewing {CLUSTERS} locks under the mirroring controller")
    lab.control_plane.start_controller_manager("deployment", "replicaset", "endpointslicemirroring")
    release = Release(Kubelet(lab))
    release.install(webhook={"replicas": 1})
    return {
        name: renewals(release, lab.create_namespace(name, labels))
        for name, labels in {"stock": {}, "policy": OPT_IN}.items()
    }
