"""Tokens and certificates change under a running pod."""

import ssl
from datetime import UTC, datetime, timedelta
from signal import SIGKILL

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from lab import Cluster, Setup, eventually
from lab.faults import harmless
from lab.faulty_api import BehindFaultyApi
from lab.images import NEWEST_PATRONI
from lab.shapes import WithoutLeases


@pytest.mark.slow
def test_the_token_is_rotated(new_cluster):
    cluster = new_cluster(size=2)
    agent = cluster.primary.agent
    old = agent.gate().token

    with harmless(cluster), cluster.unwritten():
        for member in cluster.members:
            member.pod.sync_volumes()
        assert agent.gate().token != old
        cluster.wait_loops(65)  # Patroni reads the file once a minute.


@pytest.mark.slow
def test_the_worker_restarts_while_patroni_still_uses_the_previous_token(new_cluster):
    cluster = new_cluster(size=2)
    primary = cluster.primary

    with harmless(cluster):
        primary.pod.sync_volumes()
        primary.agent.replace_worker(SIGKILL)


def as_patroni(member, token: str, path: str) -> int:
    """The status of the gate's answer to a request that looks like Patroni's."""
    gate = member.agent.gate()
    headers = {"Authorization": f"Bearer {token}", "User-Agent": "Patroni/4"}
    return gate.host.http("GET", gate.url + path, None, headers=headers, tls=gate.tls).status


@pytest.mark.parametrize("version", [NEWEST_PATRONI, "2.1.1"])
def test_the_agent_restarts_while_patroni_uses_a_token_that_it_has_never_seen(new_cluster, version):
    """Patroni 2.1.1 never reads the file again."""
    cluster = new_cluster(Setup(version=version), size=2)

    with harmless(cluster):
        for member in cluster.members:
            member.agent.container.kill()
            member.pod.sync_volumes()
            member.pod.restart(member.agent.container)

    assert not any("(bypassed)" in member.agent.container.log() for member in cluster.members)


@pytest.mark.slow
def test_nothing_is_served_or_absorbed_for_a_token_that_the_api_server_refuses(new_cluster):
    cluster = new_cluster(Setup(version="2.1.1"), size=2)
    api, [replica] = cluster.lab.api, cluster.replicas
    old = replica.agent.gate().token
    pods = f"{cluster.pods_path}?labelSelector=application%3Dpatroni%2Ccluster-name%3Ddb"
    cluster.primary.patronictl("pause", "--wait")  # So that PostgreSQL goes on without a lock.
    replica.pod.sync_volumes()
    cluster.wait_until_quiet()
    with cluster.unwritten():
        cluster.wait_loops(25)
    assert as_patroni(replica, old, pods) == 200
    assert as_patroni(replica, old[:-8] + "A" * 8, pods) == 401

    # A token names its service account's UID.
    api.delete(f"/api/v1/namespaces/{cluster.namespace}/serviceaccounts/patroni")
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "patroni"}}
    api.create(account, cluster.namespace)
    replica.pod.sync_volumes()

    eventually(lambda: as_patroni(replica, old, pods) == 401, "the refusal", timeout=25, every=1)
    absorbed = replica.agent.metric("patches_absorbed_total")
    eventually(lambda: replica.agent.metric("patches_passed_total", reason="token") >= 3)
    assert replica.agent.metric("patches_absorbed_total") == absorbed


def test_the_cluster_ca_is_rotated(new_cluster):
    cluster = new_cluster(shape=BehindFaultyApi, size=2)
    old, new = cluster.lab.control_plane.ca_file.read_text(), trustme.CA()
    pem = new.cert_pem.bytes().decode()

    def expect_trusted(count: int) -> None:
        for member in cluster.members:
            bundle = member.agent.volume("trust").path / "ca.crt"
            eventually(lambda b=bundle: b.read_text().count("BEGIN CERTIFICATE") == count + 1)

    with harmless(cluster):
        cluster.publish_ca(old + pem)
        expect_trusted(2)
        cluster.proxy.serve_certificate_from(new)
        cluster.publish_ca(pem)
        expect_trusted(1)
        cluster.proxy.expire_watches()
        cluster.configure({"ttl": 22})  # Makes Patroni open new connections.
        cluster.wait_loops(3)

    assert cluster.primary.agent.metric("worker_restarts_total") == 0


@pytest.mark.slow
def test_the_ca_file_is_truncated(new_cluster):
    cluster = new_cluster(size=2)
    agent, whole = cluster.primary.agent, cluster.lab.control_plane.ca_file.read_text()

    with harmless(cluster):
        cluster.publish_ca(whole[:200])
        eventually(lambda: "ca.crt" in agent.container.log(), "a complaint")
        cluster.configure({"ttl": 22})
        cluster.wait_loops(3)
        agent.replace_worker(SIGKILL)
        cluster.wait_loops(3)
        assert whole in (agent.volume("trust").path / "ca.crt").read_text()
        cluster.publish_ca(whole)


class WithAnOldCa(BehindFaultyApi):
    """Its CA has no key identifiers, like those of clusters that were made years ago."""

    def start_member(self, name, agent=None):
        if not self.members:
            modern = trustme.CA()
            template = x509.load_pem_x509_certificate(modern.cert_pem.bytes())
            key = serialization.load_pem_private_key(modern.private_key_pem.bytes(), None)
            certificate = x509.CertificateBuilder(
                issuer_name=template.subject,
                subject_name=template.subject,
                public_key=key.public_key(),
                serial_number=1,
                not_valid_before=datetime(2015, 1, 1),
                not_valid_after=datetime(2115, 1, 1),
            ).add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
            pem = certificate.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
            self.proxy.serve_certificate_from(modern)
            self.publish_ca(pem.decode())
        return super().start_member(name, agent)


@pytest.mark.slow
def test_an_old_ca_is_accepted_and_the_gates_certificate_is_strict_and_lasting(new_cluster):
    cluster = new_cluster(shape=WithAnOldCa, size=1)
    member = cluster.primary
    cluster.wait_until_quiet()

    strict = member.agent.gate().tls
    with strict.wrap_socket(
        member.pod.host.connect("127.0.0.1", 443), server_hostname="kubernetes"
    ) as tls:
        expiry = ssl.cert_time_to_seconds(tls.getpeercert()["notAfter"])

    assert datetime.fromtimestamp(expiry, UTC) > datetime.now(UTC) + timedelta(days=9 * 365)


def test_rbac_denies_leases(new_cluster):
    env = {"HUSH_HEARTBEAT": "2s", "HUSH_MIN_INTERVAL": "1s"}
    cluster = new_cluster(shape=WithoutLeases, size=2, agent_env=env)
    agent = cluster.primary.agent

    with harmless(cluster), cluster.unwritten():
        eventually(lambda: agent.metric("publish_errors_total", cause="forbidden") >= 2)

    assert agent.container.log().lower().count("forbidden") == 1
    for manifest in Cluster.agent_rbac(cluster):
        cluster.lab.api.apply(manifest)
    agent.wait_for_status(role="primary", hushed=True)
