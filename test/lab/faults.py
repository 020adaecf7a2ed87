"""What every fault must leave intact."""

import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from lab.cluster import Cluster
from lab.positions import expect_true_positions, shown
from lab.waiting import NOT_YET, eventually, sampling

# What the rows have measured, for pytest's summary.
measurements: list[str] = []

FAILSAFE = {"bootstrap": {"dcs": {"failsafe_mode": True}}}

with_and_without_agent = pytest.mark.parametrize("agent", [True, False], ids=["agent", "control"])


def measured(cluster: Cluster, what: str, seconds: float) -> None:
    kind = "agent" if cluster.has_agent else "control"
    measurements.append(f"{cluster} ({kind}): {what} after {seconds:.1f} s")


@contextmanager
def recovering(cluster: Cluster):
    """After the block the pods fall quiet, with true positions, every commit and every Patroni."""
    cluster.wait_until_quiet()
    yield
    ended, mark = datetime.now(UTC), cluster.lab.audit.mark()
    cluster.wait_until_healthy()
    cluster.wait_until_quiet()
    if cluster.has_agent:
        last = max([ended, *(write.received for write in cluster.pod_writes(mark))])
        measured(cluster, "quiet", (last - ended).total_seconds())
    with cluster.unwritten():
        expect_true_positions(cluster)
    assert cluster.writer.lost_on(cluster.primary) == set()
    assert all(member.patroni.running and member.patroni.starts == 1 for member in cluster.members)


def never_ahead(cluster: Cluster):
    """Samples, all through the block, the replicas' shown positions and their slots."""
    primary, replicas = cluster.primary, cluster.replicas

    def shown_positions() -> list[dict]:
        views = []
        with suppress(*NOT_YET):
            for replica in replicas:
                views.append(shown(primary, replica))
                for holder in replicas:
                    if holder is not replica and holder.slot_position(replica) > replica.position():
                        raise RuntimeError(f"{holder}'s slot for {replica} is ahead of it")
        assert views
        return views

    return sampling(shown_positions)


@contextmanager
def harmless(cluster: Cluster):
    with cluster.no_demotion(), never_ahead(cluster), recovering(cluster):
        yield


def longest_gap(cluster: Cluster, since: int) -> float:
    """Seconds between two renewals of the lock."""
    times = sorted(renewal.received for renewal in cluster.renewals(since))
    return max((after - before).total_seconds() for before, after in pairwise(times))


def outlast_the_lock(cluster: Cluster) -> None:
    """Waits for as many renewals as the lock would last without any."""
    cluster.wait_loops(cluster.primary.rest("/config").json()["ttl"])


def seconds_until(check, what: str) -> float:
    started = time.monotonic()
    eventually(check, what, every=0.1)
    return time.monotonic() - started
