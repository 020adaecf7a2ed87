"""Runs cells of the matrix, each from a settled cluster and beside a control."""

import time

from lab import matrix
from lab.faults import never_ahead
from lab.faulty_api import BehindFaultyApi
from lab.positions import expect_true_positions
from lab.waiting import eventually, in_parallel

# Longer than retry_timeout, after which a primary that cannot list or renew demotes.
HOLD = 13


def expect_a_true_view(cluster) -> None:
    primary, [replica] = cluster.primary, cluster.replicas
    tags = {"news": str(time.monotonic())}
    cluster.reconfigure(replica, {"tags": tags})
    eventually(lambda: primary.view()[replica.name].get("tags") == tags, "the news", timeout=20)
    expect_true_positions(cluster)


def run_cell(cluster, condition: matrix.Condition, trigger) -> None:
    cluster.wait_until_quiet()
    if isinstance(cluster, BehindFaultyApi):
        cluster.proxy.close_idle_connections(idle_for=2)
        cluster.wait_loops(2)

    applied = condition.apply(getattr(cluster, "proxy", None))
    with cluster.no_demotion(), never_ahead(cluster), trigger(cluster, applied):
        end = time.monotonic() + HOLD
        if condition.allows_pod_writes:
            expect_a_true_view(cluster)
        while time.monotonic() < end:
            cluster.wait_loops(1)


def run_row(clusters: list, condition: matrix.Condition, triggers: list) -> None:
    for trigger in triggers:
        try:
            in_parallel(lambda c, trigger=trigger: run_cell(c, condition, trigger), clusters)
        except Exception as error:
            error.add_note(f"with the trigger {trigger.__name__}")
            raise
    for cluster in clusters:
        expect_a_true_view(cluster)
        assert cluster.writer.lost_on(cluster.primary) == set()


def with_control(new_cluster) -> list:
    return [new_cluster(shape=BehindFaultyApi, size=2, agent=agent) for agent in (True, False)]
