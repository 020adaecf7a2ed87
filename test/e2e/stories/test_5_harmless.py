"""An agent that dies or hangs costs churn, never a failover."""

from signal import SIGKILL, SIGSTOP

from lab.fixtures import in_every
from lab.positions import expect_true_positions, wait_until_bare


def lose_the_primarys_worker(cluster, how) -> None:
    agent = cluster.primary.agent
    restarts = agent.metric("worker_restarts_total")

    with cluster.no_demotion():
        agent.replace_worker(how)
        cluster.wait_loops(5)
        mark = cluster.lab.audit.mark()
        expect_true_positions(cluster)
        wait_until_bare(cluster, timeout=5)

    # Patroni writes no more. An agent may still have had to take the last positions out.
    late = cluster.pod_writes(mark)
    assert all(write.user_agent.startswith("patroni-hush/") for write in late), late
    assert len({write.name for write in late}) == len(late), late
    assert agent.metric("worker_restarts_total") == restarts + 1


@in_every("hushed", "older")
def test_a_killed_worker_causes_no_demotion_and_five_loops_later_all_is_quiet(cluster):
    lose_the_primarys_worker(cluster, SIGKILL)


@in_every("hushed", "older")
def test_a_frozen_worker_causes_no_demotion_and_five_loops_later_all_is_quiet(cluster):
    lose_the_primarys_worker(cluster, SIGSTOP)


@in_every("hushed", "older")
def test_killing_the_agent_and_the_spare_causes_no_demotion(cluster):
    primary = cluster.primary

    with cluster.no_demotion():
        primary.agent.kill_with_spare()
        expect_true_positions(cluster)
        assert primary.name in {write.name for write in cluster.pod_writes_during(loops=3)}

        # Patroni has fallen back to the real address, and the agent that comes back says so.
        primary.agent.restart_with_spare()
        primary.agent.wait_for_reason("bypassed")

        # It comes back to the gate when its direct connections break.
        direct = f'meta skuid {primary.patroni.uid} oifname "eth0" tcp dport {{ 443, 6443 }}'
        with primary.pod.host.filtered(outgoing=f"{direct} reject with tcp reset"):
            cluster.wait_until_quiet()
