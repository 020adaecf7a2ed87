"""Checks of what Patroni shows against what PostgreSQL says."""

import json

from lab.cluster import Cluster
from lab.member import MIB, Member
from lab.paths import installed
from lab.waiting import eventually

# The client writes a few kilobytes a second. The checks below move positions by megabytes.
NEAR_ZERO = MIB // 4
POSITIONS = {"xlog_location", "receive_lsn", "replay_lsn"}


def parse_lsn(text: str) -> int:
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)


def advance(cluster: Cluster, size: int = 2 * MIB) -> int:
    """Writes WAL, and waits until the leader object, from which lag is measured, includes it."""
    target = cluster.primary.write_wal(size)

    def recorded() -> bool:
        return int(cluster.leader_object()["metadata"]["annotations"]["optime"]) >= target

    eventually(recorded, "the leader to record its position")
    cluster.wait_loops(1)
    return target


def shown(observer: Member, replica: Member) -> dict:
    """One Patroni's view of a replica. A position ahead of the truth fails at once."""
    view = observer.view()[replica.name]
    truth = replica.position()
    for key in ("lsn", "receive_lsn", "replay_lsn"):
        if view.get(key, "unknown") != "unknown" and parse_lsn(view[key]) > truth:
            raise RuntimeError(f"{observer} shows {view}, but {replica} is only at {truth:X}")
    return view


def expect_lag(cluster: Cluster, replica: Member, lag: int, key: str = "lag") -> None:
    """Every member's `GET /cluster` comes to show this lag for the replica."""

    def all_agree() -> bool:
        for observer in cluster.members:
            view = shown(observer, replica)
            assert view[key] != "unknown", f"{observer} shows {view}"
            assert abs(view[key] - lag) < NEAR_ZERO, f"{observer} shows {view}"
        return True

    eventually(all_agree, f"a {key} of {lag} for {replica}", every=0.5)


def expect_true_positions(cluster: Cluster) -> None:
    """After a burst of WAL, every member sees that every replica has kept up."""
    advance(cluster)
    for replica in cluster.replicas:
        expect_lag(cluster, replica, 0)


def is_bare(member: Member) -> bool:
    """Whether the pod's annotation holds no position."""
    return not POSITIONS & set(member.annotation())


def wait_until_bare(cluster: Cluster, **patience) -> None:
    eventually(lambda: all(map(is_bare, cluster.members)), "the positions to go", **patience)


def _lag_in(listing: str) -> dict[str, int | str]:
    def lag(row: dict) -> int | str:
        if "Lag in MB" in row:
            return row["Lag in MB"]
        # Since 4.1, patronictl says "unknown" for the position, and gives no lag beside it.
        return row["Replay LSN"] if row.get("Replay Lag", "") == "" else row["Replay Lag"]

    return {row["Member"]: lag(row) for row in json.loads(listing) if row["Role"] != "Leader"}


def listed_lag(observer: Member) -> dict[str, int | str]:
    """The replicas' lag in megabytes, from `patronictl list` in a member's container."""
    return _lag_in(observer.patronictl("list", "--format", "json"))


def lag_listed_outside(cluster: Cluster) -> dict[str, int | str]:
    """The same from a `patronictl` with a kubeconfig, as on an administrator's own machine."""
    lab, folder = cluster.lab, cluster.lab.folder / f"patronictl-{cluster}"
    server = {"server": lab.api.url, "certificate-authority": str(lab.control_plane.ca_file)}
    store = {"use_endpoints": cluster.setup.store == "endpoints", "namespace": cluster.namespace}
    selection = {"context": "lab", "labels": {"application": "patroni"}}
    files = {
        "kubeconfig": {
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "clusters": [{"name": "lab", "cluster": server}],
            "users": [{"name": "lab", "user": {"token": lab.api.token}}],
        },
        "config": {"scope": "db", "kubernetes": store | selection},
    }
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    patronictl = installed(f"patroni-{cluster.setup.version}") / "bin/patronictl"
    command = [patronictl, "-c", folder / "config", "list", "--format", "json"]
    return _lag_in(lab.run("nice", *command, env={"KUBECONFIG": str(folder / "kubeconfig")}).stdout)
