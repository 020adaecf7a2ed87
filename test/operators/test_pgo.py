"""Crunchy PGO. Each test starts where the one before has ended."""

import itertools
import re
from contextlib import nullcontext

import pytest

from e2e.rollout.command import costs, leases, opt_in
from lab import eventually, in_parallel
from lab.audit import Request
from operators.controller import deletions, without_positions
from operators.pgo import PgoCluster, slowed_patronictl, start_controller


@pytest.fixture(scope="module")
def clusters(node, chart):
    start_controller(node)
    node.lab.create_namespace("lone")
    return in_parallel(PgoCluster.start, [PgoCluster(node, "db", 2), PgoCluster(node, "lone", 1)])


@pytest.fixture(scope="module")
def pair(clusters):
    return clusters[0]


@pytest.fixture(scope="module")
def lone(clusters):
    """PGO deletes its primary after a checkpoint, with no switchover."""
    return clusters[1]


@pytest.fixture
def slow_patronictl(node, clusters):
    with slowed_patronictl(node):
        yield


def answers(cluster: PgoCluster, since: int) -> list[int]:
    return [request.status for request in deletions(cluster.lab, since, cluster.namespace)]


def read_and_found(conflict: Request, events: list[dict]) -> list[dict]:
    """A 409 names the version that PGO had read, and the one that it found."""
    versions = {event["object"]["metadata"]["resourceVersion"]: event["object"] for event in events}
    return [versions[each] for each in re.findall(r"\((\d+)\)", conflict.message)]


def over_positions_alone(conflict: Request, events: list[dict]) -> bool:
    read, found = read_and_found(conflict, events)
    return without_positions(read) == without_positions(found)


def test_without_the_agent_positions_make_its_delete_conflict(lab, pair):
    """Whether a delete falls between two of Patroni's writes is chance, so PGO rolls again."""
    mark, words = lab.audit.mark(), itertools.count()

    def conflicted(events: list[dict]) -> bool:
        if pair.updated_replicas() == pair.size:
            pair.ask_for_rollout(str(next(words)))
        conflicts = [each for each in deletions(lab, mark) if each.status == 409]
        return any(over_positions_alone(each, events) for each in conflicts)

    with lab.api.watch("/api/v1/namespaces/db/pods") as events:
        eventually(lambda: conflicted(events), "a conflict over positions", 180, every=2)
    print("PGO's deletions:", answers(pair, mark))


@pytest.mark.usefixtures("slow_patronictl")
def test_without_the_agent_its_rollout_sticks(lab, clusters):
    mark = lab.audit.mark()
    for cluster in clusters:
        cluster.ask_for_rollout("once")
    for cluster in clusters:
        eventually(lambda c=cluster: answers(c, mark).count(409) >= 5, "five conflicts", 120)
        print(f"PGO's deletions in {cluster}:", answers(cluster, mark))
        assert cluster.updated_replicas() < cluster.size


@pytest.mark.usefixtures("slow_patronictl")
def test_rollout_takes_stuck_clusters_in_once_pgo_is_paused(lab, clusters, pair, lone, rollout):
    for cluster in clusters:
        opt_in(lab, cluster.namespace)
    assert "set spec.paused" in rollout.results("-n", "db", "--dry-run", code=1)["hippo-ha"]
    for cluster in clusters:
        cluster.pause()
        cluster.wait_until_healthy()
    with costs([pair], switchovers=1):
        assert rollout.results("-n", "db") == {"hippo-ha": "done"}
    assert rollout.results("-n", "lone", "--allow-downtime") == {"hippo-ha": "done"}
    for cluster in clusters:
        cluster.resume()
        cluster.wait_until_updated()
        cluster.wait_until_hushed()


@pytest.mark.usefixtures("slow_patronictl")
@pytest.mark.parametrize("word", ["twice", "thrice"])
def test_with_the_agent_a_lone_primary_is_deleted_at_the_first_try(lab, lone, word):
    mark = lab.audit.mark()
    lone.roll(word)
    assert answers(lone, mark) == [200]
    lone.wait_until_healthy()
    lone.wait_until_hushed()
    lone.assert_nothing_lost()


@pytest.mark.parametrize("word", ["once more", "and again"])
@pytest.mark.parametrize("slow", [True, False], ids=["slow", "prompt"])
def test_with_the_agent_only_a_real_change_can_stand_in_its_way(lab, node, pair, slow, word):
    """PGO deletes the old primary while that restarts as a replica, which has to reach the pod."""
    mark, old_primary = lab.audit.mark(), pair.primary.name
    with (
        slowed_patronictl(node) if slow else nullcontext(),
        lab.api.watch("/api/v1/namespaces/db/pods") as events,
        costs([pair], switchovers=1),
    ):
        pair.roll(f"{word}, {slow}")
    print("PGO's deletions:", answers(pair, mark))

    conflicts = [request for request in deletions(lab, mark) if request.status == 409]
    assert {request.name for request in conflicts} <= {old_primary}
    assert not [request for request in conflicts if over_positions_alone(request, events)]
    assert answers(pair, mark).count(200) == pair.size
    pair.wait_until_hushed()


def test_rollout_upgrades_and_removes_beside_the_running_controller(lab, chart, pair, rollout):
    mark = lab.audit.mark()
    chart.install("2", namespaces=["db"])
    with costs([pair], switchovers=0):
        assert rollout.results("-n", "db") == {"hippo-ha": "done"}
    assert pair.agent_images() == {"patroni-hush:2"}

    opt_in(lab, "db", None)
    # Under PGO's defaults, Patroni copies no slot to a replica.
    pair.primary.sql("select pg_create_logical_replication_slot('cdc', 'test_decoding')")
    with costs([pair], switchovers=0):
        assert "slot cdc" in rollout.results("-n", "db", "--remove", code=1)["hippo-ha"]
    pair.primary.sql("select pg_drop_replication_slot('cdc')")
    with costs([pair], switchovers=1):
        assert rollout.results("-n", "db", "--remove") == {"hippo-ha": "done"}
    assert not pair.agent_images() and not leases(lab, "db")
    assert not answers(pair, mark)
