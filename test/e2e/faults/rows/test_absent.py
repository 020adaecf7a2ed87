"""A broken member does not bring the churn back, and is not lied to."""

import re
from contextlib import contextmanager

import pytest

from lab import BINARY, MIB, Setup, eventually
from lab.agent import PEER_PORT
from lab.positions import NEAR_ZERO, advance, expect_true_positions, is_bare, parse_lsn, shown
from lab.spare import in_every_setup

HEARTBEAT = 8
QUICK = {"HUSH_HEARTBEAT": f"{HEARTBEAT}s", "HUSH_MIN_INTERVAL": "1s"}


def wait_until_absent(absent, others) -> None:
    for member in others:
        member.agent.wait_for_status(absentPeers=[absent.name], hushed=True)


@in_every_setup(quick=Setup("configmaps", bypass=True))
def test_a_replicas_patroni_is_in_a_crash_loop(new_cluster, setup):
    cluster = new_cluster(setup)
    primary, (bystander, crashing) = cluster.primary, cluster.replicas
    cluster.wait_until_quiet()

    with cluster.no_demotion(), cluster.unwritten(primary, bystander):
        for loops_up in (1, 2, 4):
            crashing.patroni.kill()
            crashing.pod.report_status()
            cluster.wait_loops(6)
            crashing.pod.restart(crashing.patroni)
            cluster.wait_loops(loops_up)
        cluster.wait_until_healthy()
        expect_true_positions(cluster)

    cluster.wait_until_quiet()


@in_every_setup(quick=Setup("endpoints"))
def test_a_replicas_node_is_gone(new_cluster, setup):
    cluster = new_cluster(setup, agent_env=QUICK)
    primary, (bystander, gone) = cluster.primary, cluster.replicas
    cluster.wait_until_quiet()

    with cluster.no_demotion():
        with gone.pod.host.filtered(incoming="drop", outgoing="drop"):
            gone.pod.kill()
            gone.pod.report_status()
            wait_until_absent(gone, [primary, bystander])
            eventually(lambda: is_bare(primary) and is_bare(bystander), "the positions to go")
            assert cluster.pod_writes_during(loops=2 * HEARTBEAT + 2) == []
            assert primary.view()[gone.name]["lag"] != "unknown"

        gone.pod.start()
        cluster.wait_until_healthy()
        cluster.wait_until_quiet()
        expect_true_positions(cluster)


@in_every_setup()
def test_the_absent_member_was_alive_and_comes_back(new_cluster, setup):
    cluster = new_cluster(setup, agent_env=QUICK)
    primary, (bystander, absent) = cluster.primary, cluster.replicas
    cluster.wait_until_quiet()
    rule = f"tcp dport {PEER_PORT} reject with tcp reset"
    not_ready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}

    def sees(position: int) -> bool:
        return parse_lsn(shown(absent, bystander)["lsn"]) >= position - NEAR_ZERO

    # It receives no WAL, so its status stands still.
    with cluster.no_demotion(), absent.receiver_stopped():
        with absent.pod.host.filtered(incoming=rule, outgoing=rule):
            cluster.lab.api.patch(f"{absent.pod.path}/status", not_ready)
            wait_until_absent(absent, [primary, bystander])
            position = advance(cluster)
            eventually(lambda: absent.view()[bystander.name]["lag"] == "unknown", "no stale lag")
            assert cluster.pod_writes_during(loops=HEARTBEAT + 1) == []
        cluster.wait_loops(2)
        assert sees(position)

    absent.pod.report_status()
    cluster.wait_until_quiet()


@pytest.mark.parametrize("absorbing", ["goes-on", pytest.param("stops", marks=pytest.mark.slow)])
def test_a_hung_replicas_last_position_stays_on_show(new_cluster, absorbing):
    cluster = new_cluster(size=2)
    primary, [replica] = cluster.primary, cluster.replicas
    cluster.wait_until_quiet()
    position = advance(cluster, 8 * MIB)
    expect_true_positions(cluster)
    assert is_bare(replica)

    with cluster.no_demotion(), replica.hung():
        if absorbing == "stops":
            primary.annotate("mode", "observe")
        for _ in range(12):
            cluster.wait_loops(1)
            assert parse_lsn(shown(primary, replica)["lsn"]) >= position
        if absorbing == "stops":
            assert replica.annotation()["xlog_location"] >= position

    primary.annotate("mode", None)
    cluster.wait_until_quiet()


@contextmanager
def dead(member):
    member.patroni.kill()
    yield
    member.pod.restart(member.patroni)


@pytest.mark.parametrize("patroni", ["dead", pytest.param("hung", marks=pytest.mark.slow)])
def test_a_silent_replicas_position_is_unknown_once_every_agent_has_lost_it(new_cluster, patroni):
    cluster = new_cluster(size=2)
    primary, [replica] = cluster.primary, cluster.replicas
    cluster.wait_until_quiet()
    advance(cluster, 8 * MIB)
    expect_true_positions(cluster)
    assert is_bare(replica)

    with cluster.no_demotion(), dead(replica) if patroni == "dead" else replica.hung():
        for member in (replica, primary):
            member.agent.container.kill()
        for member in (replica, primary):
            member.pod.restart(member.agent.container)
        cluster.wait_loops(3)
        for _ in range(6):
            cluster.wait_loops(1)
            assert primary.view()[replica.name]["lag"] == "unknown"

    cluster.wait_until_quiet()


@pytest.mark.slow
def test_the_tools_name_an_absent_pod(new_cluster):
    cluster = new_cluster(size=2, agent_env=QUICK)
    lab, primary, [gone] = cluster.lab, cluster.primary, cluster.replicas
    gone.pod.kill()
    # With its node gone, nobody reports on the pod's containers.
    not_ready = {"status": {"conditions": [{"type": "Ready", "status": "False"}]}}
    lab.api.patch(f"{gone.pod.path}/status", not_ready)
    wait_until_absent(gone, [primary])

    status = lab.run(BINARY, "status", "-n", cluster.namespace).stdout
    doctor = lab.run(BINARY, "doctor", "-n", cluster.namespace, "--for=1s", check=False).stdout

    for output in (status, doctor):
        assert re.search(rf"{gone.name}.*not Ready", output), output
    assert "absent" in status
    assert str(PEER_PORT) not in doctor
