"""Large and unusual traffic, through the gate and at the agent's other ports."""

import json
from contextlib import ExitStack, suppress
from functools import partial

import pytest

from lab import MIB, Cluster, Setup, eventually, in_parallel
from lab.agent import METRICS_PORT, PEER_PORT
from lab.api import MERGE_PATCH
from lab.faults import harmless, longest_gap, measured
from lab.manifests import config_map


def test_large_and_chunked_requests_pass_whole_and_a_long_list_is_streamed(new_cluster):
    cluster = new_cluster(Setup("configmaps"), size=2)
    agent = cluster.primary.agent
    gate, path = agent.gate(), f"/api/v1/namespaces/{cluster.namespace}/configmaps"
    headers = {"Authorization": f"Bearer {gate.token}", "Content-Type": "application/json"}
    data = {"text": "0123456789" * 100_000}

    with harmless(cluster), cluster.unwritten():
        for number in range(10):
            assert (
                gate.create(config_map(f"large-{number}", data), cluster.namespace)["data"] == data
            )
        body = json.dumps(config_map("large-chunked", data)).encode()
        chunks = (body[at : at + 70_000] for at in range(0, len(body), 70_000))
        reply = gate.host.http("POST", gate.url + path, chunks, headers=headers, tls=gate.tls)
        assert reply.json()["data"] == data

        memory = agent.metric("process_resident_memory_bytes")
        reader = gate.host.send("GET", gate.url + path, None, headers, gate.tls).getresponse()
        start = reader.read(1000)
        cluster.wait_loops(3)
        assert agent.metric("process_resident_memory_bytes") < memory + 4 * MIB
        items = json.loads(start + reader.read())["items"]
        assert [item.get("data") for item in items].count(data) == 11


def test_the_gate_lends_its_token_to_no_one(new_cluster):
    cluster = new_cluster(size=1)
    member = cluster.primary
    gate = member.agent.gate()
    cluster.wait_until_quiet()
    status = member.annotation() | {"xlog_location": member.position() + MIB}
    patch = {"metadata": {"annotations": {"status": json.dumps(status)}}}
    patronis_list = f"{cluster.pods_path}?labelSelector=application%3Dpatroni%2Ccluster-name%3Ddb"
    assert gate.request("GET", patronis_list).status == 200

    for gate.token, refusal in {
        "wrong": 401,
        cluster.lab.token(cluster.namespace, "default"): 403,
    }.items():
        assert gate.request("GET", patronis_list).status == refusal
        assert gate.request("PATCH", member.pod.path, patch, MERGE_PATCH).status == refusal


def answer_to(host, address: str, port: int, request: bytes) -> bytes:
    """All that comes back before the connection is closed, which must happen within 15 s."""
    answer = b""
    with host.connect(address, port, timeout=15) as connection, suppress(ConnectionError):
        connection.sendall(request)
        while piece := connection.recv(4096):
            answer += piece
    return answer


def test_clients_past_the_limits_of_the_other_ports_are_refused_and_delay_nothing(new_cluster):
    cluster = new_cluster(size=2)
    hub, member = cluster.lab.network.hub, cluster.primary
    ask = partial(answer_to, hub, member.pod.ip)
    head = b"GET /metrics HTTP/1.1\r\nHost: agent\r\n"

    with harmless(cluster), cluster.unwritten(), ExitStack() as idle:
        memory = member.agent.metric("process_resident_memory_bytes")
        assert b" 431 " in ask(METRICS_PORT, head + b"Filler: " + b"x" * 20_000 + b"\r\n\r\n")
        assert b" 413 " in ask(METRICS_PORT, head + b"Content-Length: 1000000000\r\n\r\n")
        assert b" 400 " in ask(METRICS_PORT, b"\x00 no HTTP\r\n\r\n")

        for port in (METRICS_PORT, PEER_PORT):
            for _ in range(200):
                idle.enter_context(hub.connect(member.pod.ip, port))
        assert member.agent.get("/healthz").status == 200
        assert member.agent.metric("process_open_fds") < 150
        assert member.agent.metric("process_resident_memory_bytes") < memory + 16 * MIB

        # A client that never finishes is not waited for.
        assert in_parallel(lambda port: ask(port, b""), [METRICS_PORT, PEER_PORT]) == [b"", b""]

    assert member.agent.metric("worker_restarts_total") == 0


@pytest.mark.slow
def test_scrapes_and_handshakes_come_without_pause(new_cluster):
    cluster = new_cluster(size=2)
    lab, pod, agent = cluster.lab, cluster.primary.pod, cluster.primary.agent
    scrapes = ["curl", "--silent", "--parallel", "--parallel-max", 20]
    scrapes += ["--output", "/dev/null", pod.url(METRICS_PORT, "/metrics?[1-9999999]")]
    handshakes = ["openssl", "s_time", "-new", "-time", 300, "-connect", f"{pod.ip}:{PEER_PORT}"]

    with harmless(cluster), cluster.unwritten(), ExitStack() as running:
        mark, used = lab.audit.mark(), agent.metric("process_cpu_seconds_total")
        floods = [
            running.enter_context(lab.spawn("nice", *command, name=f"{cluster}.{command[0]}"))
            for command in (scrapes, handshakes)
        ]
        eventually(lambda: agent.metric("process_cpu_seconds_total") > used + 3, "load", 120)
        cluster.wait_loops(5)
        assert [flood.poll() for flood in floods] == [None, None]
        measured(cluster, "the latest renewal", longest_gap(cluster, mark))

    assert agent.metric("worker_restarts_total") == 0


@pytest.mark.slow
def test_a_pod_with_long_annotations_and_an_unreadable_status_pass(new_cluster):
    cluster = new_cluster(size=2)
    [replica] = cluster.replicas
    gate = replica.agent.gate()

    with harmless(cluster):
        for annotations in ({"filler": "x" * 250_000}, {"status": "{no JSON"}):
            mark = cluster.lab.audit.mark()
            pod = gate.patch(replica.pod.path, {"metadata": {"annotations": annotations}})
            assert annotations.items() <= pod["metadata"]["annotations"].items()
            eventually(lambda mark=mark: cluster.pod_writes(mark), "the API server to have seen it")


class WithHugePods(Cluster):
    def pod_manifest(self, name):
        manifest = super().pod_manifest(name)
        # etcd takes 1.5 MiB. In JSON, each "<" becomes six bytes.
        filler = {"exec": {"command": ["v" * 1_300_000, "<" * 50_000]}}
        manifest["spec"]["containers"][0]["readinessProbe"] = filler
        return manifest


@pytest.mark.slow
def test_pods_as_large_as_etcd_takes_fall_quiet(new_cluster):
    cluster = new_cluster(shape=WithHugePods, size=2)
    assert len(cluster.lab.api.request("GET", cluster.primary.pod.path).body) > 1.5 * MIB

    with harmless(cluster):
        cluster.reconfigure(cluster.primary, {"tags": {"news": "yes"}})
        eventually(lambda: "tags" in cluster.replicas[0].view()[cluster.primary.name])

    assert cluster.primary.agent.metric("process_resident_memory_bytes") < 64 * MIB


@pytest.mark.slow
def test_an_upgraded_connection_passes_in_both_directions(new_cluster):
    cluster = new_cluster(size=2)
    gate = cluster.primary.agent.gate()
    request = (
        f"GET /api/v1/namespaces/{cluster.namespace}/endpoints?watch=true HTTP/1.1\r\n"
        f"Host: kubernetes\r\nOrigin: https://kubernetes\r\nAuthorization: Bearer {gate.token}\r\n"
        "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
    )
    ping, pong = b"\x89\x85\x00\x00\x00\x00hello", b"\x8a\x05hello"

    def read_until(wanted: bytes) -> None:
        received = b""
        while wanted not in received:
            assert len(received) < 100_000
            piece = websocket.recv(4096)
            assert piece, f"closed after {received}"
            received += piece

    plain = gate.host.connect("127.0.0.1", 443)
    with (
        harmless(cluster),
        cluster.unwritten(),
        gate.tls.wrap_socket(plain, server_hostname="kubernetes") as websocket,
    ):
        websocket.sendall(request.encode())
        read_until(b"101 Switching Protocols")
        read_until(b'"type":"MODIFIED"')
        websocket.sendall(ping)
        read_until(pong)
