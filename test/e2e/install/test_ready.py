"""Our containers do not count: a selector Service, under Kubernetes' own controller."""

from contextlib import contextmanager

import pytest

from e2e.install.release import OPT_IN
from lab import eventually
from lab.agent import CONTAINER, SPARE
from lab.conditions import STRATEGIC_MERGE
from lab.node import MISSING
from lab.pod_worker import STATUS_SYNC
from lab.stateful import RELEASE, StatefulCluster

GATE = "example.test/balanced"
POD = "/api/v1/namespaces/db/pods/main-0"
SLICES = "/apis/discovery.k8s.io/v1/namespaces/db/endpointslices"


@pytest.fixture(scope="module")
def started(lab, node, chart):
    def with_a_gate(spec: dict) -> None:
        spec["template"]["spec"]["readinessGates"] = [{"conditionType": GATE}]

    lab.create_namespace("db", OPT_IN)
    spec = {"selector": {"cluster-name": "main", "role": "primary"}, "ports": [{"port": 5432}]}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "rw"}, "spec": spec}
    lab.api.create(service, "db")
    cluster = StatefulCluster(node, "db", "main", size=1, adjust=with_a_gate)
    cluster.create()
    eventually(lambda: set_condition(lab, GATE, "True"))
    cluster.start_writing()
    return cluster


@pytest.fixture
def cluster(lab, started):
    eventually(lambda: is_served(lab) and status_of(lab, CONTAINER)["ready"])
    eventually(lambda: status_of(lab, SPARE)["ready"])
    started.wait_until_hushed()
    return started


def set_condition(lab, kind: str, status: str) -> dict:
    patch = {"status": {"conditions": [{"type": kind, "status": status}]}}
    return lab.api.call("PATCH", f"{POD}/status", patch, STRATEGIC_MERGE)


def status_of(lab, name: str) -> dict:
    status = lab.api.get(POD)["status"]
    listed = status["initContainerStatuses"] + status["containerStatuses"]
    return {each["name"]: each for each in listed}[name]


def is_served(lab) -> bool:
    endpoints = [e for each in lab.api.get(SLICES)["items"] for e in each["endpoints"] or []]
    return any(each["conditions"]["ready"] for each in endpoints)


def calls(lab) -> int:
    lines = lab.api.request("GET", "/metrics").text.splitlines()
    name = "apiserver_admission_webhook_admission_duration_seconds_count"
    return sum(int(x.split()[-1]) for x in lines if x.startswith(name) and 'name="ready.' in x)


def crashing(node, name: str):
    return node.crashing(lambda each: (each.pod.namespace, each.name) == ("db", name))


def wait_for_back_off(lab, name: str, reason: str) -> None:
    eventually(lambda: status_of(lab, name)["state"]["waiting"]["reason"] == reason)


@contextmanager
def agent_cannot_be_pulled(lab, node):
    def set_image(image: str) -> None:
        patch = {"spec": {"initContainers": [{"name": CONTAINER, "image": image}]}}
        lab.api.call("PATCH", POD, patch, STRATEGIC_MERGE)

    with node.bad_image("patroni-hush:gone", MISSING):
        set_image("patroni-hush:gone")
        try:
            eventually(lambda: "terminated" in status_of(lab, CONTAINER)["state"])
            yield
        finally:
            set_image("patroni-hush:1")


def test_the_primary_stays_in_its_service_while_a_sidecar_is_down(lab, node, cluster):
    with lab.api.watch(SLICES) as events:
        for name in (SPARE, CONTAINER):
            with crashing(node, name):
                wait_for_back_off(lab, name, "CrashLoopBackOff")
                status = status_of(lab, name)
                assert status["restartCount"] >= 1
                assert status["lastState"]["terminated"]["exitCode"] == 1
            eventually(lambda name=name: status_of(lab, name)["ready"])
            cluster.primary.agent.wait_for_spare()

        with agent_cannot_be_pulled(lab, node):
            # The kubelet keeps trying to say otherwise, and that changes nothing.
            before, status = calls(lab), lab.api.get(POD)["status"]
            eventually(lambda: calls(lab) >= before + 2)
            assert lab.api.get(POD)["status"] == status
            assert not status_of(lab, CONTAINER)["ready"]
    assert events == []
    cluster.assert_nothing_lost()


def test_an_exited_patroni_leaves_the_service_and_is_restarted_beside_a_dead_agent(
    lab, node, cluster
):
    with agent_cannot_be_pulled(lab, node):
        with crashing(node, "patroni"):
            eventually(lambda: not is_served(lab))
        eventually(lambda: is_served(lab))
        cluster.assert_nothing_lost()


@pytest.mark.slow
def test_a_closed_gate_and_a_lost_node_stand(lab, node, cluster):
    before = calls(lab)
    set_condition(lab, GATE, "False")
    eventually(lambda: not is_served(lab))
    set_condition(lab, GATE, "True")
    eventually(lambda: is_served(lab))
    assert calls(lab) == before, "the webhook was called although our containers were up"

    with agent_cannot_be_pulled(lab, node):
        set_condition(lab, GATE, "False")
        eventually(lambda: not is_served(lab))
        before = calls(lab)
        eventually(lambda: calls(lab) > before)
        assert not is_served(lab)
        set_condition(lab, GATE, "True")
        eventually(lambda: is_served(lab))

        with node.lost(cluster.primary.pod):
            eventually(lambda: not is_served(lab))
            set_condition(lab, "DisruptionTarget", "True")
            node.stopped.wait(STATUS_SYNC)
            assert not is_served(lab)
        eventually(lambda: is_served(lab))


@pytest.mark.slow
def test_a_hung_webhook_does_not_keep_the_kubelets_report_out(lab, node, cluster):
    """Each of Patroni's writes makes the API server call it again, and wait again."""
    [webhook] = [pod for pod in node.pods if pod.namespace == RELEASE]
    cluster.configure({"loop_wait": 3, "ttl": 30})
    with webhook.host.filtered(incoming="tcp dport 8443 drop"), agent_cannot_be_pulled(lab, node):
        eventually(lambda: not is_served(lab))
    cluster.configure({"loop_wait": 1})


@pytest.mark.slow
def test_without_the_webhook_or_its_rule_a_dead_sidecar_counts(lab, node, chart, cluster):
    with agent_cannot_be_pulled(lab, node):
        assert is_served(lab)
        chart.scale(0)
        eventually(lambda: not is_served(lab))
        chart.scale(1)
    eventually(lambda: is_served(lab))

    chart.install("1", webhook={"keepPodsReady": False})
    with agent_cannot_be_pulled(lab, node):
        eventually(lambda: not is_served(lab))
