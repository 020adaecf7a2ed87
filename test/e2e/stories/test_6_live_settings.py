"""The mode changes within two loops, with no restart.

Under writes a member sends one patch in each of its cycles. A change of configuration wakes Patroni
for extra cycles, and a busy machine stretches them. So a member is late only when two cycles and
twice `loop_wait` have both gone by.
"""

from datetime import UTC, datetime, timedelta

from lab import eventually
from lab.fixtures import in_every
from lab.positions import wait_until_bare

TWO_LOOPS = timedelta(seconds=2)


def write_times(cluster) -> dict:
    """For each member, how long from now its pod is written, over the next five loops."""
    now, writes = datetime.now(UTC), cluster.pod_writes_during(loops=5)
    return {m: [w.received - now for w in writes if w.name == m.name] for m in cluster.members}


def expect_patches_back_within_two_loops(cluster) -> None:
    before = {m: m.agent.metric("patches_absorbed_total") for m in cluster.members}

    for member, times in write_times(cluster).items():
        absorbed = member.agent.metric("patches_absorbed_total") - before[member]
        assert times, f"{member} is still quiet"
        assert absorbed <= 2 or times[0] < TWO_LOOPS


def expect_quiet_within_two_loops(cluster) -> None:
    for times in write_times(cluster).values():
        patches = times[:-1]  # The last write takes the positions out of the annotation.
        assert len(patches) <= 2 or patches[-1] < TWO_LOOPS
    cluster.wait_until_hushed()
    wait_until_bare(cluster)


@in_every("hushed", "older")
def test_observe_in_patronis_configuration_brings_the_patches_back_and_hush_stops_them(cluster):
    cluster.primary.patronictl("edit-config", "--force", "--set", "hush.mode=observe")
    expect_patches_back_within_two_loops(cluster)
    for member in cluster.members:
        assert member.agent.why_not_hushed() == "observe"
        assert member.agent.metric("patches_passed_total", reason="observe") > 0

    cluster.configure({"hush": {"mode": "hush"}})
    expect_quiet_within_two_loops(cluster)


@in_every("hushed", "older")
def test_observe_in_an_annotation_does_the_same_and_outranks_the_configuration(cluster):
    member = cluster.replicas[0]
    cluster.configure({"hush": {"mode": "hush"}})

    member.annotate("mode", "observe")
    expect_patches_back_within_two_loops(cluster)
    assert member.agent.why_not_hushed() == "observe"
    cluster.primary.agent.wait_for_reason("peer_refused")

    member.annotate("mode", "hush")
    expect_quiet_within_two_loops(cluster)
    member.annotate("mode", None)


@in_every("hushed")
def test_a_bad_value_is_logged_once_and_ignored(cluster):
    member = cluster.primary

    with cluster.unwritten():
        member.annotate("mode", "whisper")
        cluster.configure({"hush": {"heartbeat": "now and then"}})
        eventually(lambda: "now and then" in member.agent.container.log())
        cluster.wait_loops(3)

    log = member.agent.container.log()
    assert (log.count("whisper"), log.count("now and then")) == (1, 1)
    assert member.agent.published()["heartbeatSeconds"] == 6
    member.annotate("mode", None)
    cluster.configure({"hush": None})
