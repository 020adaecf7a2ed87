"""The agent's container or the spare's is killed, paused or given a new image."""

import time
from datetime import UTC, datetime

import pytest

from lab import Setup, eventually
from lab.agent import held
from lab.faults import harmless, longest_gap, measured, outlast_the_lock
from lab.positions import expect_true_positions
from lab.spare import (
    direct_connections,
    in_every_setup,
    never_bypassed,
    sessions_kept,
)


def expect_quiet_within_10_s(cluster, returned: datetime, mark: int) -> None:
    cluster.wait_until_quiet()
    last = max([returned, *(write.received for write in cluster.pod_writes(mark))])
    measured(cluster, "quiet from the agent's return", (last - returned).total_seconds())
    assert (last - returned).total_seconds() < 10


def lose_the_agent(cluster, seconds: float) -> None:
    primary = cluster.primary
    with harmless(cluster), never_bypassed(primary):
        primary.agent.wait_for_spare()
        primary.agent.container.kill()
        time.sleep(seconds)
        returned, mark = datetime.now(UTC), cluster.lab.audit.mark()
        primary.pod.restart(primary.agent.container)
        expect_quiet_within_10_s(cluster, returned, mark)
    assert "the agent is gone" in primary.agent.spare.log()
    assert primary.agent.metric("relaying") == 0


@in_every_setup(quick=Setup("endpoints", True))
def test_agent_killed_for_2_s(new_cluster, setup):
    lose_the_agent(new_cluster(setup, size=2), 2)


@in_every_setup()
def test_agent_killed_for_5_min(new_cluster, setup):
    lose_the_agent(new_cluster(setup, size=2), 300)


@in_every_setup(quick=Setup("configmaps", False))
def test_agents_paused(new_cluster, setup):
    """A replica whose watch stayed with its paused agent would take the lock to have run out."""
    cluster = new_cluster(setup, size=2)
    primary, [replica] = cluster.primary, cluster.replicas

    with harmless(cluster), never_bypassed(primary):
        mark, logged = cluster.lab.audit.mark(), len(replica.patroni.log())
        cluster.wait_loops(1)
        with held(primary.agent.processes() + replica.agent.processes()):
            outlast_the_lock(cluster)
            expect_true_positions(cluster)
        measured(cluster, "the latest renewal", longest_gap(cluster, mark))
        expect_quiet_within_10_s(cluster, datetime.now(UTC), cluster.lab.audit.mark())
    assert "Lock owner: None" not in replica.patroni.log()[logged:]


@pytest.mark.slow
def test_agent_paused_with_the_shortest_retry_timeout(new_cluster):
    cluster = new_cluster(size=2, config={"bootstrap": {"dcs": {"retry_timeout": 3}}})

    for _ in range(3):
        with harmless(cluster), held(cluster.primary.agent.processes()):
            cluster.wait_loops(5)


@in_every_setup(quick=Setup("configmaps", True))
def test_spare_killed_and_paused(new_cluster, setup):
    cluster = new_cluster(setup, size=2)
    primary, agent = cluster.primary, cluster.primary.agent

    with harmless(cluster), cluster.unwritten():
        logged = len(primary.patroni.log())
        agent.spare.kill()
        agent.wait_for_spare(up=False)
        cluster.wait_loops(2)
        primary.pod.restart(agent.spare)
        agent.wait_for_spare()
        with held([agent.spare.pid]):
            agent.wait_for_spare(up=False)
            cluster.wait_loops(3)
        agent.wait_for_spare()
        cluster.wait_loops(2)
    assert "ERROR" not in primary.patroni.log()[logged:]
    assert "Retrying" not in primary.patroni.log()[logged:]
    assert agent.metric("upstream_errors_total") == 0


def give_new_images(cluster, turns: int) -> None:
    pod, agent = cluster.primary.pod, cluster.primary.agent

    with harmless(cluster), sessions_kept(cluster), never_bypassed(cluster.primary):
        for turn in range(turns):
            for container in (agent.container, agent.spare):
                agent.wait_for_spare()
                stopped = container.process
                pod.set_image(container, f"patroni-hush:{turn % 2}")
                assert stopped.returncode == 0


def test_new_images_in_turn_twice(new_cluster):
    give_new_images(new_cluster(size=2), turns=2)


@in_every_setup()
def test_new_images_in_turn_20_times(new_cluster, setup):
    give_new_images(new_cluster(setup, size=2), turns=20)


@in_every_setup(quick=Setup("endpoints", True))
def test_patroni_restarts_beside_the_spare(new_cluster, setup):
    cluster = new_cluster(setup, size=2)
    [replica] = cluster.replicas
    cluster.wait_until_quiet()

    with cluster.no_demotion():
        replica.agent.container.kill()
        cluster.wait_loops(2)
        replica.pod.restart(replica.patroni)
        eventually(lambda: replica.rest("/replica").status == 200, "the replica to run")
        assert direct_connections(replica) == []
        replica.pod.restart(replica.agent.container)
        cluster.wait_until_healthy()
        cluster.wait_until_quiet()
        with cluster.unwritten():
            expect_true_positions(cluster)
    assert ("was refused the API servers' addresses" in replica.agent.spare.log()) == setup.bypass


@in_every_setup(quick=Setup("configmaps", False))
def test_both_containers_killed(new_cluster, setup):
    cluster = new_cluster(setup, size=2)
    primary = cluster.primary
    cluster.wait_until_quiet()

    with cluster.no_demotion():
        primary.agent.kill_with_spare()
        expect_true_positions(cluster)
        assert direct_connections(primary)
        primary.agent.restart_with_spare()
        primary.agent.wait_for_reason("bypassed")
        primary.agent.wait_for_spare()
