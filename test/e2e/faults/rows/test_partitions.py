"""The primary cannot reach the API server, and then it can again."""

import time
from datetime import UTC, datetime
from signal import SIGKILL

import pytest

from lab import Setup, eventually, in_parallel
from lab.faults import FAILSAFE, harmless, measured, recovering

slow = pytest.mark.slow


def cut_off(member):
    """Drops all packets between a pod and the API server, by its Service or directly."""
    return member.pod.host.filtered(
        incoming='iifname "eth0" tcp sport { 443, 6443 } drop',
        outgoing='oifname "eth0" tcp dport { 443, 6443 } drop',
    )


@slow
@pytest.mark.parametrize("setup", [Setup("endpoints"), Setup("configmaps", True)], ids=str)
def test_partitioned_a_primary_demotes_no_later_than_the_control(new_cluster, setup):
    def seconds_from_the_last_renewal(cluster) -> float:
        primary = cluster.primary
        with recovering(cluster), cut_off(primary):
            demoted = eventually(lambda: primary.logged("demoting self"), "the demotion")[0]
            renewed = [r.received for r in cluster.renewals(0) if r.received < demoted][-1]
            # Through the gate too, new connections fail at Patroni's shorter, connect timeout.
            eventually(lambda: primary.logged("timeout=2.5)"), "a connection to time out")
            eventually(lambda: cluster.primary is not primary, "the failover")
        seconds = (demoted - renewed).total_seconds()
        measured(cluster, "demoted", seconds)
        return seconds

    clusters = [new_cluster(setup, size=2, agent=agent) for agent in (True, False)]
    with_agent, without = in_parallel(seconds_from_the_last_renewal, clusters)

    assert with_agent < without + 1  # Patroni's pauses between retries are random, up to a second.


@pytest.mark.parametrize("agent", [True, pytest.param(False, marks=slow)], ids=["agent", "control"])
def test_partitioned_in_failsafe_mode_a_primary_stays(new_cluster, agent):
    cluster = new_cluster(size=2, agent=agent, config=FAILSAFE)
    primary = cluster.primary

    with harmless(cluster), cut_off(primary):
        eventually(lambda: primary.patroni.log().count("failsafe mode is enabled") >= 3)


def undelivered(member) -> set[str]:
    """The ports of the pod's sockets that hold a request for the API server."""
    sockets = map(str.split, member.pod.host.sockets("dport = 443 and not dst 127.0.0.1"))
    # A SYN or a FIN counts as a byte.
    return {local.rpartition(":")[2] for _, _, queued, local, *_ in sockets if int(queued) > 100}


@pytest.mark.parametrize("carrier", ["gate", "dying-worker", "relay"])
def test_a_write_that_patroni_gave_up_on_never_arrives(new_cluster, carrier):
    """A late renewal makes Patroni's next attempt to take the lock meet a 409, and it demotes."""
    no_worker = {"HUSH_HEARTBEAT": "often"} if carrier == "relay" else {}
    cluster = new_cluster(size=2, config=FAILSAFE, agent_env=no_worker)
    primary, audit = cluster.primary, cluster.lab.audit
    if carrier != "relay":
        cluster.wait_until_quiet()

    def failures() -> int:
        return len(primary.logged("Request to server"))

    with cluster.no_demotion():
        with cut_off(primary):
            mark, failed = audit.mark(), failures()
            stuck = eventually(lambda: undelivered(primary), "a request to be stuck")
            if carrier == "dying-worker":
                primary.agent.replace_worker(SIGKILL)
            eventually(lambda: failures() > failed, "Patroni to give up")

            given_up, ports = datetime.now(UTC), ", ".join(stuck)
            primary.pod.host.nft(f"""
                insert rule inet fault outgoing tcp sport {{ {ports} }} accept
                insert rule inet fault incoming tcp dport {{ {ports} }} accept""")
            eventually(lambda: not stuck & undelivered(primary), "it to be sent or discarded")
            healed = datetime.now(UTC)
        cluster.wait_loops(2)

    writes = audit.writes(mark, namespace=cluster.namespace, source=primary.pod.ip)
    patronis = [write for write in writes if write.user_agent.startswith("Patroni/")]
    assert patronis
    assert [write for write in patronis if given_up < write.received < healed] == []


@slow
@pytest.mark.parametrize("carrier", ["gate", "spare", "control"])
def test_watches_outlast_a_partition_that_a_long_ttl_allows(new_cluster, carrier):
    """A watch that ends needs a list, which an API server that is just back may refuse."""
    cluster = new_cluster(
        size=1,
        agent=carrier != "control",
        config={"bootstrap": {"dcs": {"ttl": 120, "retry_timeout": 55}}},
    )
    primary, audit = cluster.primary, cluster.lab.audit
    # Patroni knows its ttl before it connects only when it starts on existing data.
    primary.pod.kill()
    primary.pod.start()
    cluster.wait_until_healthy()
    cluster.wait_until_quiet()
    cluster.wait_loops(3)
    if carrier == "spare":
        primary.agent.container.kill()
    cluster.wait_loops(3)

    with cluster.no_demotion():
        mark = audit.mark()
        with cut_off(primary):
            time.sleep(40)
        cluster.wait_loops(3)

    assert audit.requests(mark, namespace=cluster.namespace, verb="list") == []
