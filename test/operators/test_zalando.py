"""Zalando's postgres-operator. Each test starts where the one before has ended."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from e2e.rollout.command import costs, leases, opt_in
from lab import eventually
from lab.images import NEWEST_PATRONI
from lab.stateful import RunningCluster
from operators.controller import deletions, given_path, kubeconfig_of_operator, wait_for_crds

RESOURCE = "/apis/acid.zalan.do/v1/namespaces/db/postgresqls/acid"
SETTINGS = {
    "docker_image": "spilo",
    "watched_namespace": "db",
    "kubernetes_use_configmaps": "true",
    # It would look for the database in cluster DNS, which the lab does not have.
    "enable_database_access": "false",
    "resync_period": "10s",
    "resource_check_interval": "1s",
    # On a busy machine it can drop the event of a pod's deletion. Then its next sync goes on.
    "pod_deletion_wait_timeout": "15s",
}


def add_database_image(node) -> None:
    script = Path(shutil.copy(Path(__file__).with_name("zalando_entrypoint.py"), node.lab.folder))
    script.chmod(0o644)
    image = node.image(f"patroni:{NEWEST_PATRONI}")
    files = image.files | {"/launch.py": script}
    node.add_image("spilo", replace(image, entrypoint=["python3", "/launch.py"], files=files))


@pytest.fixture(scope="module")
def operator(lab, node, chart):
    binary, manifests = given_path("ZALANDO_BINARY"), given_path("ZALANDO_MANIFESTS")
    add_database_image(node)
    for name in ("postgresql.crd", "operator-service-account-rbac", "configmap"):
        lab.kubectl("apply", "--server-side", "-f", manifests / f"{name}.yaml")
    wait_for_crds(lab)
    lab.api.patch("/api/v1/namespaces/default/configmaps/postgres-operator", {"data": SETTINGS})
    return lab.spawn(
        *(binary, "-outofcluster", "-kubeconfig", kubeconfig_of_operator(lab)),
        name="operator",
        env={"OPERATOR_NAMESPACE": "default", "CONFIG_MAP_NAME": "postgres-operator"},
    )


@pytest.fixture(scope="module")
def cluster(lab, node, operator):
    spec = {
        "teamId": "acid",
        "numberOfInstances": 2,
        "volume": {"size": "1Gi"},
        "postgresql": {"version": "15"},
        "patroni": {"loop_wait": 1, "ttl": 21, "retry_timeout": 10},
    }
    kind = {"apiVersion": "acid.zalan.do/v1", "kind": "postgresql"}
    lab.api.create(kind | {"metadata": {"name": "acid"}, "spec": spec}, "db")
    cluster = RunningCluster(node, "db", {"cluster-name": "acid"}, 2)
    cluster.start_writing()
    return cluster


def wait_for_syncs(operator, count: int) -> None:
    def syncs() -> int:
        return operator.output().count("cluster has been synced")

    before = syncs()
    eventually(lambda: syncs() >= before + count, f"{count} syncs", timeout=120)


def assert_no_drift(lab, operator, since: int) -> None:
    wait_for_syncs(operator, 2)
    assert not deletions(lab, since)
    writes = lab.audit.writes(since, namespace="db", resource="statefulsets")
    assert not [write for write in writes if "/status" not in write.uri]


def test_rollout_takes_it_in_and_up_with_no_drift(lab, chart, operator, cluster, rollout):
    wait_for_syncs(operator, 1)
    opt_in(lab, "db")
    mark = lab.audit.mark()
    with costs([cluster], switchovers=1):
        assert rollout.results("-n", "db") == {"acid": "done"}
    chart.install("2", namespaces=["db"])
    with costs([cluster], switchovers=0):
        assert rollout.results("-n", "db") == {"acid": "done"}
        assert_no_drift(lab, operator, mark)
    assert cluster.agent_images() == {"patroni-hush:2"}
    cluster.wait_until_hushed()


def test_pod_annotations_set_the_mode_live(lab, cluster):
    with costs([cluster], switchovers=0):
        lab.api.patch(RESOURCE, {"spec": {"podAnnotations": {"patroni-hush/mode": "observe"}}})
        for member in cluster.members:
            member.agent.wait_for_reason("observe")
        lab.api.patch(RESOURCE, {"spec": {"podAnnotations": {"patroni-hush/mode": "hush"}}})
        cluster.wait_until_hushed()


def test_its_own_rolling_update_keeps_the_agent(lab, cluster, rollout):
    """After its switchover the operator waits for one more write to the new primary's pod."""
    before = cluster.uids()
    change = {"env": [{"name": "RESTARTED", "value": "once"}]}
    with costs([cluster], switchovers=1):
        lab.api.patch(RESOURCE, {"spec": change})
        eventually(lambda: not cluster.uids() & before, "every pod to be replaced", timeout=90)
    cluster.wait_until_hushed()
    assert rollout.results("-n", "db") == {"acid": "up_to_date"}


def test_removal_deletes_the_leases_that_it_orphans(lab, cluster, rollout):
    lease = lab.api.get("/apis/coordination.k8s.io/v1/namespaces/db/leases/acid-0-hush")
    lease["metadata"] = {key: lease["metadata"][key] for key in ("name", "labels", "annotations")}
    opt_in(lab, "db", None)
    before = cluster.uids()
    lab.api.patch(RESOURCE, {"spec": {"env": None}})
    eventually(lambda: not cluster.uids() & before, "every pod to be replaced", timeout=90)
    cluster.wait_until_healthy()
    # An agent that publishes as its pod ends makes the pod the owner again, and the Lease goes too.
    if "acid-0-hush" not in leases(lab, "db"):
        lab.api.create(lease, "db")
    assert leases(lab, "db") and not cluster.agent_images()
    assert rollout.results("-n", "db", "--remove") == {"acid": "up_to_date"}
    assert not leases(lab, "db")
