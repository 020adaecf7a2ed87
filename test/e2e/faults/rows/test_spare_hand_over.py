"""Whatever cuts Patroni's connections by choice: a hand-over, SIGTERM, and the mode off."""

import time
from signal import SIGKILL, SIGTERM

import pytest

from lab import Cluster, Setup, eventually
from lab.agent import held
from lab.faults import harmless, measured, outlast_the_lock, seconds_until
from lab.faulty_api import BehindFaultyApi
from lab.manifests import rule
from lab.positions import expect_true_positions
from lab.spare import direct_connections, in_every_setup, listening, restart_every_patroni

WAITS = "leaving Patroni's connections as they are"


def lists_of(resource: str):
    return lambda request: f"/{resource}?" in request.path and "watch=" not in request.path


def refused(request) -> None:
    request.refuse(429)


def forbidden(request) -> None:
    request.refuse(403)


def slow(request) -> None:
    time.sleep(6)
    request.relay()


class MayListBothStores(BehindFaultyApi):
    def patroni_rules(self):
        return [*super().patroni_rules(), rule("endpoints", "list"), rule("configmaps", "list")]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("store", "resource", "how"),
    [
        ("endpoints", "pods", refused),
        ("endpoints", "endpoints", slow),
        ("endpoints", "endpoints", forbidden),
        ("configmaps", "pods", slow),
        ("configmaps", "configmaps", refused),
    ],
)
def test_hand_back_waits_for_lists(new_cluster, store, resource, how):
    cluster = new_cluster(Setup(store), shape=MayListBothStores, size=2)
    primary, agent = cluster.primary, cluster.primary.agent

    with harmless(cluster):
        agent.container.kill()
        cluster.wait_loops(3)
        with cluster.proxy.misbehaving(lists_of(resource), how):
            primary.pod.restart(agent.container)
            outlast_the_lock(cluster)
            assert agent.metric("relaying") == 1
            assert WAITS in agent.container.log()


@pytest.mark.slow
def test_a_pod_that_starts_checks_no_lists(new_cluster):
    cluster = new_cluster(size=2)
    cluster.wait_until_quiet()

    def trial_lists() -> list:
        lists = cluster.lab.audit.requests(namespace=cluster.namespace, verb="list")
        ours = [request for request in lists if request.user_agent.startswith("patroni-hush/")]
        return [request for request in ours if request.resource != "pods"]

    assert trial_lists() == []
    with harmless(cluster):
        cluster.primary.agent.replace_worker(SIGKILL)
    assert {request.resource for request in trial_lists()} == {"endpoints", "configmaps"}


@pytest.mark.slow
def test_sigterm_ends_the_agent_at_once_unless_lists_fail(new_cluster):
    cluster = new_cluster(shape=BehindFaultyApi, size=2)
    pod, container = cluster.primary.pod, cluster.primary.agent.container

    with harmless(cluster):
        container.signal(SIGTERM)
        measured(cluster, "exited", seconds_until(lambda: not container.running, "the exit"))
        pod.restart(container)

    with harmless(cluster):
        with cluster.proxy.misbehaving(lists_of("pods"), refused):
            container.signal(SIGTERM)
            cluster.wait_loops(15)
            assert container.running
        eventually(lambda: not container.running, "the exit", timeout=20)
        pod.restart(container)


@in_every_setup(quick=Setup("endpoints", False))
def test_off_then_paused(new_cluster, setup):
    cluster = new_cluster(setup, size=2)
    primary, agent = cluster.primary, cluster.primary.agent
    cluster.wait_until_quiet()

    with cluster.no_demotion():
        primary.annotate("mode", "off")
        agent.wait_for_status(mode="off", reason="off")
        eventually(lambda: len(direct_connections(primary)) >= 3, "Patroni to leave loopback")
        assert not listening(primary)
        eventually(lambda: agent.samples("listening")[0].value == agent.metric("relaying") == 0)
        with held([*agent.processes(), agent.spare.pid]):
            cluster.wait_loops(15)
            expect_true_positions(cluster)
    assert agent.metric("worker_restarts_total") == 0


@pytest.mark.slow
def test_off_outlasts_restarts_and_ends_with_a_restart_of_patroni(new_cluster):
    cluster = new_cluster(size=2, agent_env={"HUSH_HEARTBEAT": "2s", "HUSH_MIN_INTERVAL": "1s"})
    [replica] = cluster.replicas
    agent = replica.agent
    cluster.wait_until_quiet()

    with cluster.no_demotion():
        cluster.configure({"hush": {"mode": "off"}})
        eventually(lambda: not any(listening(member) for member in cluster.members), "closed ports")
        agent.kill_with_spare()
        for container in (agent.spare, agent.container, agent.spare):
            replica.pod.restart(container)
            for _ in range(2):
                assert not listening(replica)
                cluster.wait_loops(1)
        mark = cluster.lab.audit.mark()
        eventually(lambda: agent.lease_writes(mark), "a status")

        cluster.configure({"hush": None})
        for member in cluster.members:
            member.agent.wait_for_reason("bypassed")
            assert listening(member)

    restart_every_patroni(cluster)


@pytest.mark.slow
def test_off_from_the_start(new_cluster):
    cluster = new_cluster(Setup(bypass=True), size=2, agent_env={"HUSH_MODE": "off"})

    for member in cluster.members:
        member.agent.wait_for_status(mode="off")
        eventually(lambda m=member: direct_connections(m) and not listening(m))


@pytest.mark.slow
def test_off_waits_for_lists(new_cluster):
    cluster = new_cluster(shape=BehindFaultyApi, size=2)
    primary = cluster.primary
    cluster.wait_until_quiet()

    with cluster.no_demotion():
        with cluster.proxy.misbehaving(lists_of("endpoints"), refused):
            primary.annotate("mode", "off")
            cluster.wait_loops(15)
            assert listening(primary)
            assert WAITS in primary.agent.container.log()
        eventually(lambda: not listening(primary), "the port to close")


class WithoutFallback(Cluster):
    """As where the API server is known by a name only."""

    def injected(self, manifest):
        manifest = super().injected(manifest)
        del manifest["spec"]["hostAliases"][1:]
        return manifest


@pytest.mark.slow
def test_off_keeps_the_port_open_if_patroni_has_no_other_way(new_cluster):
    cluster = new_cluster(shape=WithoutFallback, size=1)
    primary = cluster.primary

    with cluster.no_demotion():
        primary.annotate("mode", "off")
        eventually(lambda: "no other way" in primary.agent.container.log(), "a complaint")
        cluster.wait_loops(5)
        assert primary.agent.metric("listening") == 1


@pytest.mark.slow
def test_a_worker_that_grows_is_replaced(new_cluster):
    cluster = new_cluster(size=2, agent_env={"HUSH_MEMORY_LIMIT": "8Mi"})
    agent, api = cluster.primary.agent, cluster.lab.api
    labels = {"application": "patroni", "cluster-name": "db"}
    spec = {"serviceAccountName": "patroni", "containers": [{"name": "c", "image": "i"}]}
    ballast = {"ballast": "x" * 250_000}

    with harmless(cluster):
        for number in range(40):
            metadata = {"name": f"large-{number}", "labels": labels, "annotations": ballast}
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
            api.create(pod, cluster.namespace)
        eventually(lambda: "grew past its memory limit" in agent.container.log(), "the limit")
        for number in range(40):
            api.delete(f"{cluster.pods_path}/large-{number}")
        # The next worker may have found the list too large. It then tries again in five minutes,
        # to which each pod adds up to a quarter.
        eventually(agent.hushed, "the next list", timeout=300 * 1.25 + 15, every=1)
    assert agent.container.starts == 1
