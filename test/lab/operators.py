"""The two optimistic writes with which operators lose races against Patroni."""

import time

from lab.api import APPLY_PATCH
from lab.cluster import Cluster
from lab.waiting import eventually


def _path(cluster: Cluster, pod: dict) -> str:
    return f"{cluster.pods_path}/{pod['metadata']['name']}"


def delete_as_pgo(cluster: Cluster, pod: dict) -> int:
    """Crunchy PGO's rollout, as a dry run. Returns the HTTP status."""
    preconditions = {key: pod["metadata"][key] for key in ("uid", "resourceVersion")}
    options = {"preconditions": preconditions, "dryRun": ["All"]}
    return cluster.lab.api.request("DELETE", f"{_path(cluster, pod)}?dryRun=All", options).status


def apply_as_stackgres(cluster: Cluster, pod: dict) -> int:
    """A forced server-side apply of the whole pod, with the version that was read."""
    pod = pod | {"metadata": pod["metadata"] | {"managedFields": None}}
    path = f"{_path(cluster, pod)}?fieldManager=StackGres&force=true"
    return cluster.lab.api.request("PATCH", path, pod, APPLY_PATCH).status


def race(cluster: Cluster, tries: int) -> tuple[list[int], list[int]]:
    """Each try reads a pod, waits three loops, and writes in both ways. The tries overlap.

    Returns the HTTP statuses of the deletes, and those of the applies.
    """
    members = cluster.members
    # A manager's first apply records it in the pod, which would spoil the tries under way.
    for member in members:
        eventually(lambda member=member: apply_as_stackgres(cluster, member.pod.read()) == 200)

    waiting, deletes, applies = [], [], []
    deadline = time.monotonic() + 120
    while len(applies) < tries:
        assert time.monotonic() < deadline, "the leader has stopped renewing its lock"
        if (started := len(waiting) + len(applies)) < tries:
            pod = members[started % len(members)].pod.read()
            waiting.append((pod, cluster.lab.audit.mark()))
        while waiting and cluster.loops(since=waiting[0][1]) >= 3:
            pod, _ = waiting.pop(0)
            deletes.append(delete_as_pgo(cluster, pod))
            applies.append(apply_as_stackgres(cluster, pod))
        time.sleep(0.1)
    return deletes, applies
