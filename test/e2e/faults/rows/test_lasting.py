"""A cause that lasts ends in a repair, or in quiet relaying with a reason."""

import gzip
import os
from signal import SIGKILL

import pytest

from lab import Cluster, eventually
from lab.agent import Agent
from lab.faults import harmless
from lab.faulty_api import BehindFaultyApi


def lists_of_pods(cluster, mark: int) -> int:
    requests = cluster.lab.audit.requests(mark, namespace=cluster.namespace, resource="pods")
    return sum(each.verb == "list" and each.user != "admin" for each in requests)


@pytest.mark.parametrize(
    ("fillers", "env"),
    [
        pytest.param(4, {"HUSH_MEMORY_LIMIT": "20MiB"}, id="for-its-memory"),
        pytest.param(14, {}, id="over-16-mib", marks=pytest.mark.slow),
    ],
)
def test_the_list_of_pods_is_too_large(new_cluster, fillers, env):
    cluster = new_cluster(size=1, agent_env=env)
    agent = cluster.primary.agent
    for number in range(fillers):
        filler = cluster.pod_manifest(f"filler-{number}")
        filler["spec"]["containers"][0]["command"] = ["v" * 1_300_000]
        cluster.lab.api.create(filler)

    with cluster.no_demotion():
        agent.replace_worker(SIGKILL)
        agent.wait_for_reason("mirror_down")
        eventually(lambda: agent.metric("relaying") == 0, "the hand-over")
        cluster.wait_loops(5)
        mark = cluster.lab.audit.mark()
        assert cluster.pod_writes_during(loops=15)

    assert lists_of_pods(cluster, mark) == 0
    assert agent.metric("worker_restarts_total") == 1
    assert agent.container.log().count("their list is larger than") == 1


def test_the_worker_keeps_passing_its_memory_limit(new_cluster):
    cluster = new_cluster(size=1, agent_env={"HUSH_MEMORY_LIMIT": "256KiB"})
    agent = cluster.primary.agent

    with cluster.no_demotion():
        assert cluster.pod_writes_during(loops=10)

    assert agent.why_not_hushed() == "no_worker"
    assert agent.metric("worker_restarts_total") == 2
    assert agent.container.log().count("five minutes") == 1


NAMES = ["gate-127.0.0.1.pem", "peer.pem", "worker-pulse", "bypass-api-service", "off", "untrusted"]
DAMAGE = {
    "garbage": lambda path: path.write_bytes(b"\x00\xff(not, what) it=was\r\n" * 50),
    "pipes": os.mkfifo,
    "folders": lambda path: (path / "inside").mkdir(parents=True),
}


@pytest.mark.parametrize(
    "damage", ["garbage", *(pytest.param(d, marks=pytest.mark.slow) for d in ("pipes", "folders"))]
)
def test_every_file_in_the_state_dir_is_damaged(new_cluster, damage):
    cluster = new_cluster(size=2)
    primary, agent = cluster.primary, cluster.primary.agent
    state = agent.volume("state").path
    owner = (state / "peer.pem").stat().st_uid

    with harmless(cluster):
        agent.container.kill()
        for name in NAMES:
            (state / name).unlink(missing_ok=True)
            DAMAGE[damage](state / name)
            os.chown(state / name, owner, -1)
        primary.pod.restart(agent.container)

    assert "discarding the damaged file" in agent.container.log()
    assert all((state / name).is_file() for name in NAMES[:3])
    assert not any((state / name).exists() for name in NAMES[3:])


def test_a_proxy_compresses_lists(new_cluster):
    cluster = new_cluster(shape=BehindFaultyApi, size=2)

    def compress(request) -> None:
        with request.forwarded() as reply:
            body = gzip.compress(reply.read())
            request.begin(reply.status, {"Content-Length": len(body), "Content-Encoding": "gzip"})
            request.wfile.write(body)

    def no_watch(request) -> bool:
        return request.command == "GET" and "watch=" not in request.path

    with cluster.proxy.misbehaving(no_watch, compress), harmless(cluster):
        cluster.primary.agent.replace_worker(SIGKILL)


class WithWrongClusterIp(Cluster):
    def injected(self, manifest):
        manifest = super().injected(manifest)
        for alias in manifest["spec"]["hostAliases"]:
            if alias["ip"] == self.kubelet.api_ip:
                alias["ip"] = str(self.lab.network.services[999])
        return manifest


def test_off_is_not_reported_as_done_while_patroni_is_proxied(new_cluster):
    cluster = new_cluster(shape=WithWrongClusterIp, size=1, agent_env={"HUSH_MIN_INTERVAL": "1s"})
    agent = cluster.primary.agent

    with cluster.no_demotion():
        cluster.primary.annotate("mode", "off")
        agent.wait_for_status(mode="off", reason="switching_off")
        eventually(lambda: "until lists work" in agent.container.log(), "the cause")

    assert (agent.why_not_hushed(), agent.metric("listening")) == ("switching_off", 1)


@pytest.mark.slow
def test_silence_is_no_evidence_of_another_store(new_cluster):
    cluster = new_cluster(size=1)
    manifest = cluster.injected(cluster.pod_manifest("silent-0"))
    manifest["metadata"]["labels"]["cluster-name"] = "silent"
    manifest["spec"]["containers"][0] |= {"command": ["sleep"], "args": ["infinity"]}
    manifest["spec"]["volumes"][0]["configMap"]["name"] = "db-0-files"
    pod = cluster.kubelet.run(manifest)
    try:
        cluster.wait_loops(35)  # Three of the loops that an agent assumes.
        assert Agent(pod).why_not_hushed() == "starting"
    finally:
        pod.kill()
