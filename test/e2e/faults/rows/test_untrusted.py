"""Patroni does not trust the gate, or somebody else does not."""

import ssl

import pytest

from lab import Cluster, Setup, eventually
from lab.faults import harmless
from lab.images import OLDEST_PATRONI
from lab.positions import expect_true_positions

WARNING = "Patroni rejects the gate's certificate"


class WithOwnCaFile(Cluster):
    """Patroni's file names a copy of the cluster's CA, which no injector can see."""

    own_ca = True

    def files(self, name, config):
        if self.own_ca:
            config["kubernetes"]["cacert"] = "/etc/patroni/ca.crt"
        return super().files(name, config) | {"ca.crt": self.lab.control_plane.ca_file.read_text()}


def local_ends(member, way: str) -> set[str]:
    """Those of Patroni's connections that go this way."""
    sockets = member.pod.host.sockets("-p", "state", "established", way)
    return {line.split()[2] for line in sockets if '"patroni"' in line}


@pytest.mark.parametrize(
    "setup",
    [
        Setup(),
        pytest.param(Setup("configmaps", bypass=True), marks=pytest.mark.slow),
        pytest.param(Setup(version=OLDEST_PATRONI), marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_the_gate_steps_aside_remembers_and_comes_back(new_cluster, setup):
    cluster = new_cluster(setup, shape=WithOwnCaFile, size=2)
    primary, [replica] = cluster.primary, cluster.replicas
    for member in cluster.members:
        member.agent.wait_for_status(reason="untrusted")
        assert member.agent.container.log().count(WARNING) == 1
        assert "Can not get cluster from dcs" not in member.patroni.log()

    with cluster.no_demotion():
        expect_true_positions(cluster)
        primary.agent.container.kill()
        cluster.wait_loops(3)
        rejections = primary.patroni.log().count("CERTIFICATE_VERIFY_FAILED")
        # With bypass_api_service it has read the servers' addresses, and dials them as stock does.
        way = "dport = :6443" if setup.bypass else "dport = :443 and dst 127.0.0.1"
        before = local_ends(primary, way)
        assert len(before) >= 3, "two watches, and the renewals"
        primary.pod.restart(primary.agent.container)
        cluster.wait_loops(8)
        assert primary.agent.why_not_hushed() == "untrusted"
        assert primary.patroni.log().count("CERTIFICATE_VERIFY_FAILED") == rejections
        assert before <= local_ends(primary, way)

    cluster.own_ca = False
    cluster.reconfigure(replica, {})
    replica.patroni.kill()
    eventually(lambda: "offered the gate again" in replica.agent.container.log(), "a new try")
    replica.pod.restart(replica.patroni)
    replica.agent.wait_for_reason("peer_refused")


def reject_the_gate(member, times: int) -> None:
    for _ in range(times):
        with member.pod.host.connect("127.0.0.1", 443) as plain, pytest.raises(ssl.SSLError):
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(plain, server_hostname="kubernetes")


def test_a_strangers_failed_handshakes_change_nothing(new_cluster):
    cluster = new_cluster(size=2)
    [replica] = cluster.replicas

    with harmless(cluster), cluster.unwritten():
        for _ in range(4):
            reject_the_gate(cluster.primary, times=10)
            cluster.wait_loops(1)

    replica.patroni.kill()
    cluster.wait_loops(2)
    reject_the_gate(replica, times=2)
    replica.pod.restart(replica.patroni)
    cluster.wait_until_healthy()
    cluster.wait_until_quiet()
    assert not any(WARNING in member.agent.container.log() for member in cluster.members)
