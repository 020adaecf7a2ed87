"""Faults between the agents."""

import hashlib
import json
import shutil
import ssl
from contextlib import suppress
from signal import SIGKILL

import pytest
import trustme

from lab import MIB, eventually
from lab.agent import PEER_PORT
from lab.faults import harmless, recovering
from lab.positions import advance, expect_lag, expect_true_positions


@pytest.mark.parametrize(
    "rules",
    [
        pytest.param({"incoming": f"tcp dport {PEER_PORT} drop"}, id="dropped-one-way"),
        pytest.param(
            {"incoming": f"tcp dport {PEER_PORT} drop", "outgoing": f"tcp dport {PEER_PORT} drop"},
            id="dropped",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {"incoming": f"tcp dport {PEER_PORT} reject with tcp reset"},
            id="refused",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_the_peer_port_is(new_cluster, rules):
    cluster = new_cluster()
    primary, (replica, _) = cluster.primary, cluster.replicas

    with harmless(cluster), primary.pod.host.filtered(**rules):
        replica.agent.wait_for_reason("peer_unreachable", "peer_timeout")
        expect_true_positions(cluster)
        with replica.receiver_stopped():
            expect_lag(cluster, replica, advance(cluster, 3 * MIB) - replica.position())


def tls_with_a_key_of_its_own() -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    trustme.CA().issue_cert("db-1").configure_cert(tls)
    return tls


def offer(version: int, member, status: dict) -> bytes:
    """A frame of proto/peer.proto, in a member's name, that extends its annotation."""

    def field(number: int, value: bytes) -> bytes:
        size = len(value)
        length = [size] if size < 128 else [size & 127 | 128, size >> 7]
        return bytes([number << 3 | 2, *length]) + value

    annotation = member.pod.read()["metadata"]["annotations"]["status"].encode()
    body = field(1, json.dumps(status).encode()) + field(2, hashlib.sha256(annotation).digest())
    update = bytes([8, version, 16, 1]) + field(3, member.pod.uid.encode()) + field(4, body)
    return len(update).to_bytes(4) + update


@pytest.mark.slow
def test_offers_of_an_unknown_version_from_the_wrong_key_or_too_large_are_refused(new_cluster):
    cluster = new_cluster(size=2)
    primary, [replica] = cluster.primary, cluster.replicas
    unknown_version, mismatch = b"\x02", b"\x03"

    def verdict_on(frame: bytes, tls: ssl.SSLContext) -> bytes:
        plain = cluster.lab.network.hub.connect(primary.pod.ip, PEER_PORT, timeout=15)
        with suppress(ConnectionError), tls.wrap_socket(plain) as link:
            link.sendall(frame)
            return link.recv(100)[-1:]
        return b""

    with harmless(cluster), cluster.unwritten():
        far_ahead = replica.annotation() | {"xlog_location": 2**40}
        stranger, announced = tls_with_a_key_of_its_own(), tls_with_a_key_of_its_own()
        announced.load_cert_chain(primary.agent.volume("state").path / "peer.pem")
        assert verdict_on(offer(1, replica, far_ahead), stranger) == b""
        assert verdict_on(offer(2, replica, far_ahead), stranger) == b""
        # The key of one member does not speak for another.
        assert verdict_on(offer(2, replica, far_ahead), announced) == unknown_version
        assert verdict_on(offer(1, replica, far_ahead), announced) == mismatch
        assert verdict_on((2**30).to_bytes(4), announced) == b""
        expect_lag(cluster, replica, 0)


@pytest.mark.slow
def test_a_pod_is_lost_and_created_again_with_the_same_name_and_no_data(new_cluster):
    cluster = new_cluster()
    primary, (bystander, lost) = cluster.primary, cluster.replicas

    with cluster.no_demotion(), recovering(cluster):
        advance(cluster, 4 * MIB)
        lost.pod.kill()
        bystander.agent.wait_for_reason("peer_unreachable")
        shutil.rmtree(lost.pod.volumes["data"].path)
        successor = cluster.replace(lost)

    assert successor.pod.uid != lost.pod.uid
    assert primary.view()[lost.name]["host"] == successor.pod.ip != lost.pod.ip
    [owner] = cluster.lab.api.get(successor.agent.lease_path)["metadata"]["ownerReferences"]
    assert owner["uid"] == successor.pod.uid


@pytest.mark.slow
def test_a_stranger_is_turned_away(new_cluster):
    cluster = new_cluster(size=2)
    pod = cluster.primary.pod
    tls = tls_with_a_key_of_its_own()

    with harmless(cluster), cluster.unwritten():
        for wrap in (tls.wrap_socket, lambda plain: plain):
            with (
                suppress(ssl.SSLError, ConnectionError),
                wrap(cluster.lab.network.hub.connect(pod.ip, PEER_PORT, timeout=15)) as stranger,
            ):
                stranger.sendall(b"hello, this is db-1")
                # At most a TLS alert comes before the connection is closed.
                assert len(stranger.makefile("rb").read()) < 10


@pytest.mark.slow
def test_another_clusters_agent_answers_on_a_peers_address(new_cluster):
    cluster, other = new_cluster(size=2), new_cluster(size=2)
    primary, [replica] = cluster.primary, cluster.replicas

    with harmless(cluster), harmless(other), other.unwritten():
        replica.pod.host.nft(f"""table ip reused {{ chain out {{
            type nat hook output priority -100;
            ip daddr {primary.pod.ip} tcp dport {PEER_PORT} dnat to {other.primary.pod.ip}
        }}; }}""")
        replica.agent.replace_worker(SIGKILL)
        replica.agent.wait_for_reason("peer_unreachable")
        advance(cluster, 8 * MIB)
        expect_true_positions(cluster)
        assert replica.agent.why_not_hushed() == "peer_unreachable"
        replica.pod.host.nft("delete table ip reused")


@pytest.mark.slow
def test_a_rollout_from_no_agents_to_all_and_back(new_cluster):
    cluster = new_cluster(agent=False)

    def roll(agent: bool) -> None:
        for replica in cluster.replicas:
            cluster.replace(replica, agent)
            expect_true_positions(cluster)
        cluster.replace(cluster.primary, agent)
        commits = len(cluster.writer.acknowledged)
        eventually(lambda: len(cluster.writer.acknowledged) > commits, "the client to reconnect")
        expect_true_positions(cluster)

    roll(agent=True)
    cluster.wait_until_hushed()
    assert cluster.pod_writes_during(loops=5) == []

    roll(agent=False)
    assert cluster.pod_writes_during(loops=3)
    assert cluster.writer.lost_on(cluster.primary) == set()
