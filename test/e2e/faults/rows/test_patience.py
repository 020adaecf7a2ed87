"""The agent never ends a connection that works, and is never less patient than Patroni."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from lab import Cluster, Setup, eventually
from lab.agent import held
from lab.faults import harmless, with_and_without_agent
from lab.faulty_api import BehindFaultyApi

# Stock Patroni demotes after retry_timeout without the API server.
LONGER_THAN_RETRY_TIMEOUT = 13

agent_and_slow_control = pytest.mark.parametrize(
    "agent",
    [pytest.param(True, id="agent"), pytest.param(False, id="control", marks=pytest.mark.slow)],
)


def is_list(request) -> bool:
    return "labelSelector" in request.path and "watch=" not in request.path


@agent_and_slow_control
def test_the_api_servers_certificate_expires(new_cluster, agent):
    cluster = new_cluster(shape=BehindFaultyApi, size=2, agent=agent)
    primary, ca, now = cluster.primary, cluster.lab.control_plane.ca, datetime.now(UTC)

    with harmless(cluster):
        cluster.proxy.serve_certificate_from(
            ca, not_before=now - timedelta(days=2), not_after=now - timedelta(days=1)
        )
        cluster.wait_loops(4)
        cluster.proxy.close_idle_connections(idle_for=3)
        if agent:
            primary.annotate("heartbeat", "1s")
            eventually(lambda: "has expired" in primary.agent.container.log(), "a Lease write")
        cluster.wait_loops(LONGER_THAN_RETRY_TIMEOUT)
        cluster.proxy.serve_certificate_from(ca)

    assert not agent or primary.agent.metric("worker_restarts_total") == 0


class WithThreeApiServers(BehindFaultyApi):
    def start(self):
        self.servers = [self.proxy.add_address() for _ in range(3)]
        subset = {
            "addresses": [{"ip": ip} for ip in self.servers],
            "ports": [{"name": "https", "port": 443, "protocol": "TCP"}],
        }
        body = json.dumps({"subsets": [subset]}).encode()

        def answer(request) -> None:
            request.begin(200, {"Content-Length": len(body)})
            request.wfile.write(body)

        self.proxy.faults.append((lambda r: r.path.endswith("/endpoints/kubernetes"), answer))
        return super().start()


@pytest.mark.slow
@with_and_without_agent
def test_three_distant_api_servers_reset_their_connections(new_cluster, agent):
    """A round trip takes 700 ms, and a new connection takes two."""
    cluster = new_cluster(Setup(bypass=True), shape=WithThreeApiServers, size=2, agent=agent)
    proxy, host = cluster.proxy, cluster.primary.pod.host

    with (
        harmless(cluster),
        proxy.misbehaving(lambda r: "/default/" not in r.path, lambda r: r.delay(0.7)),
    ):
        proxy.handshake_takes = 1.4
        proxy.close_connections()
        cluster.wait_loops(LONGER_THAN_RETRY_TIMEOUT)
        assert any(host.sockets("state", "established", f"dst {ip}") for ip in cluster.servers)
        proxy.handshake_takes = 0


class WithSharedProcessIds(Cluster):
    def pod_manifest(self, name):
        manifest = super().pod_manifest(name)
        manifest["spec"]["shareProcessNamespace"] = True
        manifest["spec"]["securityContext"] = {"runAsUser": 999}  # The sidecars take it too.
        return manifest


@agent_and_slow_control
def test_patroni_is_signalled_by_name(new_cluster, agent):
    cluster = new_cluster(shape=WithSharedProcessIds, size=2, agent=agent)
    primary = cluster.primary
    reloads = len(primary.logged("No local configuration items changed"))

    with harmless(cluster), cluster.unwritten():
        primary.patroni.exec("pkill", "-HUP", "patroni")
        eventually(lambda: len(primary.logged("No local configuration items changed")) > reloads)
        named = primary.patroni.exec("pgrep", "--list-name", "patroni").stdout.split()[1::2]
        assert set(named) == {"patroni"}
        for name in ("HUP", "USR1", "USR2", "QUIT") if agent else ():
            # This finds the sidecars by their command line. Patroni would not survive the others.
            signalled = primary.patroni.exec(
                "pkill", f"-{name}", "--count", "--full", "patroni-hush (agent|spare)"
            )
            assert int(signalled.stdout) == 3
        cluster.wait_loops(3)

    if agent:
        assert primary.agent.container.running and primary.agent.spare.running
        assert primary.agent.metric("worker_restarts_total") == 0


@pytest.mark.slow
def test_the_supervisor_alone_stands_still_while_lists_are_refused(new_cluster):
    cluster = new_cluster(shape=BehindFaultyApi, size=2)
    agent = cluster.primary.agent

    with (
        harmless(cluster),
        cluster.unwritten(),
        cluster.proxy.ready_to_misbehave(is_list, lambda request: request.refuse(429)),
        held([agent.container.pid]),
    ):
        cluster.wait_loops(LONGER_THAN_RETRY_TIMEOUT + 4)

    assert "paused container" not in agent.spare.log()
    assert agent.metric("worker_restarts_total") == 0


@pytest.mark.slow
def test_the_worker_is_out_of_descriptors_for_a_while(new_cluster):
    cluster = new_cluster(shape=BehindFaultyApi, size=2)
    agent = cluster.primary.agent
    worker = agent.worker()
    inside = re.search(r"NSpid:.*\s(\d+)\n", Path(f"/proc/{worker}/status").read_text())[1]

    def allow(descriptors: int) -> None:
        agent.container.exec("/usr/bin/prlimit", "--pid", inside, f"--nofile={descriptors}:")

    with harmless(cluster), cluster.proxy.ready_to_misbehave(is_list, lambda r: r.refuse(429)):
        allow(3)
        eventually(lambda: "no descriptor is left" in agent.container.log(), "a complaint")
        cluster.wait_loops(LONGER_THAN_RETRY_TIMEOUT)
        allow(1000)

    assert agent.worker() == worker
