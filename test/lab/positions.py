"""Checks of what Patroni shows against what PostgreSQL says."""

import json

from lab.cluster import Cluster
from lab.member import MIB, Member
from lab.waiting import eventually

# The client writes a few kilobytes a second. The checks below move positions by megabytes.
NEAR_ZERO = MIB // 4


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


def listed_lag(observer: Member) -> dict[str, int]:
    """The replicas' lag in megabytes, from `patronictl list` in a member's container."""
    rows = json.loads(observer.patronictl("list", "--format", "json"))
    return {
        row["Member"]: row.get("Replay Lag", row.get("Lag in MB"))
        for row in rows
        if row["Role"] != "Leader"
    }
