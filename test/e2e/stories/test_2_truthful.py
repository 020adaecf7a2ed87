"""Every Patroni sees the positions that it would see without the agent."""

from lab import MIB, eventually
from lab.fixtures import in_every
from lab.positions import advance, expect_lag, expect_true_positions, lag_listed_outside, listed_lag


def expect_health_checks(replica, statuses: dict[str, int]) -> None:
    """Compares the answers of the load balancers' checks, for each limit on the lag."""

    def as_expected() -> bool:
        for path in ("/replica", "/async"):
            assert {lag: replica.rest(f"{path}?lag={lag}").status for lag in statuses} == statuses
        return True

    eventually(as_expected, timeout=20)


def expect_listed(cluster, lag_in_mb: dict[str, int]) -> None:
    for observer in cluster.members:
        assert listed_lag(observer) == lag_in_mb, f"in {observer}"


@in_every("hushed", "older", "control")
def test_lag_is_near_zero_for_a_healthy_replica_and_grows_for_one_that_receives_nothing(cluster):
    healthy, stopped = cluster.replicas

    with cluster.unwritten(), stopped.receiver_stopped():
        for bursts in (1, 2):
            lag = advance(cluster, 3 * MIB) - stopped.position()
            assert lag >= bursts * 3 * MIB
            expect_lag(cluster, stopped, lag)
            expect_lag(cluster, healthy, 0)

        expect_listed(cluster, {healthy.name: 0, stopped.name: 6})
        outside = ("unknown", "unknown") if cluster.has_agent else (0, 6)
        assert lag_listed_outside(cluster) == {healthy.name: outside[0], stopped.name: outside[1]}
        expect_health_checks(healthy, {"1MB": 200})
        expect_health_checks(stopped, {"1MB": 503, "5MB": 503, "7MB": 200})

    expect_lag(cluster, stopped, 0)
    expect_health_checks(stopped, {"1MB": 200})


@in_every("hushed", "control")
def test_replay_lag_grows_for_a_replica_whose_replay_is_paused(cluster):
    healthy, paused = cluster.replicas

    with cluster.unwritten(), paused.replay_paused():
        for bursts in (1, 2):
            lag = advance(cluster, 3 * MIB) - paused.replayed()
            assert lag >= bursts * 3 * MIB
            expect_lag(cluster, paused, lag, "replay_lag")
            expect_lag(cluster, paused, 0, "receive_lag")
            expect_lag(cluster, healthy, 0, "replay_lag")

        expect_listed(cluster, {healthy.name: 0, paused.name: 6})
        expect_health_checks(paused, {"1MB": 503, "5MB": 503, "7MB": 200})

    expect_lag(cluster, paused, 0, "replay_lag")


@in_every("hushed")
def test_the_slot_of_a_cascading_replica_follows_it_and_never_passes_it(cluster):
    primary, (middle, leaf) = cluster.primary, cluster.replicas
    cluster.reconfigure(leaf, {"tags": {"replicatefrom": middle.name}})
    eventually(lambda: leaf.upstream() == middle.pod.ip, "the cascade")
    cluster.wait_until_healthy()
    cluster.wait_until_quiet()

    def slot() -> int:
        position = primary.slot_position(leaf)
        if position > leaf.position():
            raise RuntimeError("the slot has given up WAL that its replica still needs")
        return position

    def expect_slot_at(position: int) -> None:
        eventually(lambda: slot() >= position, "the slot to advance", timeout=20)

    with cluster.unwritten():
        for _ in range(2):
            expect_slot_at(primary.write_wal(2 * MIB))

        with leaf.receiver_stopped():
            target = advance(cluster)
            expect_slot_at(leaf.position())
            cluster.wait_loops(3)
            assert slot() < target - MIB

        expect_slot_at(target)

    cluster.reconfigure(leaf, {})
    eventually(lambda: leaf.upstream() == primary.pod.ip, "the cascade to end")
    cluster.wait_until_quiet()


@in_every("hushed", "older")
def test_a_member_with_no_agent_sees_true_lag(cluster):
    other, newcomer = cluster.replicas
    newcomer = cluster.replace(newcomer, agent=False)
    other.agent.wait_for_reason("peer_no_agent")
    other.agent.wait_for_status(reason="peer_no_agent", reasonPeer=newcomer.name)

    expect_true_positions(cluster)
    with other.receiver_stopped():
        expect_lag(cluster, other, advance(cluster, 3 * MIB) - other.position())
        assert listed_lag(newcomer) == {other.name: 3, newcomer.name: 0}

    cluster.replace(newcomer)
    cluster.wait_until_quiet()
