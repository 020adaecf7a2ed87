"""The Lease is written when there is news, and otherwise once per heartbeat."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

from lab import MIB, eventually
from lab.fixtures import in_every

# As conftest.py starts the agents.
LOOP, MIN_INTERVAL, HEARTBEAT = (timedelta(seconds=seconds) for seconds in (1, 5, 6))
THRESHOLD = 2 * MIB


def next_heartbeat(agent) -> None:
    beats = agent.metric("publishes_total", reason="heartbeat")
    eventually(lambda: agent.metric("publishes_total", reason="heartbeat") > beats, every=0.5)


@in_every("hushed")
def test_a_healthy_replica_costs_one_write_per_heartbeat(cluster):
    primary, replica = cluster.primary, cluster.replicas[0]
    next_heartbeat(replica.agent)
    mark, start = cluster.lab.audit.mark(), primary.position()

    # Far more WAL than the threshold: it is lag that counts, not distance.
    for _ in range(20):
        primary.write_wal(THRESHOLD // 4)
        cluster.wait_loops(1)

    writes = replica.agent.lease_writes(mark)
    assert len(writes) >= 2
    for earlier, later in pairwise(writes):
        # The jitter is a tenth, and a write can be a loop late.
        assert 0.9 * HEARTBEAT - LOOP < later.received - earlier.received < 1.1 * HEARTBEAT + LOOP
    status = replica.agent.published()
    assert int(status["replayLsn"]) > start + THRESHOLD
    assert int(status["lagBytes"]) < THRESHOLD
    assert replica.agent.metric("publish_errors_total") == 0


@in_every("hushed")
def test_a_replica_is_published_when_it_falls_behind_and_when_it_has_caught_up(cluster):
    replica = cluster.replicas[0]
    agent = replica.agent
    replica.annotate("heartbeat", "1h")
    agent.wait_for_status(heartbeatSeconds=3600)
    cluster.wait_loops(2)
    mark = cluster.lab.audit.mark()

    with replica.replay_paused():
        cluster.primary.write_wal(2 * THRESHOLD)
        fell_behind = datetime.now(UTC)
        eventually(lambda: int(agent.published()["lagBytes"]) >= THRESHOLD, "the lag")
        behind = eventually(lambda: agent.lease_writes(mark))[-1]
        assert behind.received - fell_behind < MIN_INTERVAL

        # Sampling takes up to a loop, and the next write may not follow at once.
        cluster.wait_loops(2)
        position = cluster.primary.position()
    eventually(lambda: replica.replayed() >= position)
    caught_up = datetime.now(UTC)

    eventually(lambda: int(agent.published()["lagBytes"]) < THRESHOLD, "the recovery")
    eventually(lambda: agent.lease_writes(mark)[-1] != behind)
    recovered = agent.lease_writes(mark)[-1]
    assert recovered.received - caught_up < MIN_INTERVAL
    assert recovered.received - behind.received > MIN_INTERVAL - LOOP

    replica.annotate("heartbeat", None)
    agent.wait_for_status(heartbeatSeconds=HEARTBEAT.seconds)


@in_every("hushed")
def test_a_lease_that_is_deleted_or_edited_heals_without_a_conflict(cluster):
    api, (deleted, edited) = cluster.lab.api, cluster.replicas
    mark = cluster.lab.audit.mark()

    api.delete(deleted.agent.lease_path)
    api.patch(edited.agent.lease_path, {"metadata": {"annotations": {"patroni-hush/status": "{}"}}})

    for member in (deleted, edited):
        member.agent.wait_for_status(member=member.name, role="replica", formatVersion=1)
        [owner] = api.get(member.agent.lease_path)["metadata"]["ownerReferences"]
        assert (owner["kind"], owner["uid"]) == ("Pod", member.pod.uid)
    assert [write.status for write in deleted.agent.lease_writes(mark) if write.status != 200] == [
        404,
        201,
    ]
    assert {write.status for write in edited.agent.lease_writes(mark)} == {200}
    assert "managedFields" not in api.get(edited.agent.lease_path)["metadata"]
