"""Crunchy PGO. Each test starts where the one before has ended."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from e2e.rollout.command import costs, leases, opt_in
from lab import eventually
from lab.images import NEWEST_PATRONI
from lab.stateful import RunningCluster
from operators.controller import ACCOUNT, deletions, given_path, kubeconfig_of_operator

GROUP = "postgres-operator.crunchydata.com"
RESOURCE = f"/apis/{GROUP}/v1beta1/namespaces/db/postgresclusters/hippo"
SIZE = 2


def add_database_image(node) -> None:
    """The lab's Patroni, as user 26. Any library can stand in for PGO's nss_wrapper."""
    if not Path("/usr/lib/postgresql/15/lib/pgaudit.so").exists():
        raise FileNotFoundError("PGO needs pgAudit: install the package postgresql-15-pgaudit")
    folder = node.lab.folder / "lib64"
    shutil.copytree("/usr/lib64", folder, symlinks=True)
    shutil.copy(next(Path("/usr/lib").glob("*-linux-gnu/libdl.so.2")), folder / "libnss_wrapper.so")
    image = node.image(f"patroni:{NEWEST_PATRONI}")
    # There is no archive, but replicas look in it, and stop if the program is missing.
    (image.files["/usr/local"] / "bin/pgbackrest").symlink_to("/usr/bin/false")
    # PGO runs patronictl between reading a pod and deleting it. It sticks if that outlasts a loop.
    script = image.files["/usr/local"] / "bin/patronictl"
    slowly = "import time; time.sleep(1.5)\nimport "
    script.write_text(script.read_text().replace("import ", slowly, 1))
    node.add_image("postgres", replace(image, uid=26, files=image.files | {"/usr/lib64": folder}))


@pytest.fixture(scope="module")
def cluster(lab, node, chart):
    binary, config = given_path("PGO_BINARY"), given_path("PGO_MANIFESTS")
    add_database_image(node)
    lab.kubectl("apply", "--server-side", "-f", config / "crd/bases")
    lab.kubectl("wait", "--for=condition=Established", "crd", "--all")
    lab.kubectl("apply", "-f", config / "rbac/cluster/role.yaml")
    lab.kubectl("create", "serviceaccount", ACCOUNT)
    binding = (f"--clusterrole={ACCOUNT}", f"--serviceaccount=default:{ACCOUNT}")
    lab.kubectl("create", "clusterrolebinding", ACCOUNT, *binding)
    env = {"KUBECONFIG": kubeconfig_of_operator(lab), "PGO_NAMESPACE": "default"}
    # It insists on an image for backups, although this cluster has none.
    env |= {
        "RELATED_IMAGE_PGBACKREST": "unused",
        "OTEL_SDK_DISABLED": "true",
        "CRUNCHY_DEBUG": "true",
    }
    lab.spawn(binary, name="operator", env=env)

    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    # A spread checkpoint would hold the first base backup up for minutes.
    parameters = {"fsync": "off", "checkpoint_completion_target": "0"}
    postgresql = {"pg_hba": ["host all postgres all trust"], "parameters": parameters}
    spec = {
        "image": "postgres",
        "postgresVersion": 15,
        "instances": [{"name": "a", "replicas": SIZE, "dataVolumeClaimSpec": claim}],
        "patroni": {
            "syncPeriodSeconds": 1,
            "leaderLeaseDurationSeconds": 21,
            "dynamicConfiguration": {"postgresql": postgresql},
        },
    }
    kind = {"apiVersion": f"{GROUP}/v1beta1", "kind": "PostgresCluster"}
    lab.api.create(kind | {"metadata": {"name": "hippo"}, "spec": spec}, "db")
    cluster = RunningCluster(node, "db", {f"{GROUP}/patroni": "hippo-ha"}, SIZE)
    cluster.start_writing()
    return cluster


def updated_replicas(lab) -> int:
    return lab.api.get(RESOURCE)["status"]["instances"][0].get("updatedReplicas", 0)


def ask_for_rollout(lab, word: str) -> None:
    lab.api.patch(RESOURCE, {"spec": {"metadata": {"annotations": {"restarted": word}}}})


def test_without_the_agent_its_rollout_meets_conflicts(lab, cluster):
    mark = lab.audit.mark()
    ask_for_rollout(lab, "once")
    eventually(lambda: deletions(lab, mark).count(409) >= 5, "five conflicts", timeout=120)
    print("PGO's deletions:", deletions(lab, mark))
    assert updated_replicas(lab) < SIZE


def test_rollout_takes_a_stuck_cluster_in_once_pgo_is_paused(lab, cluster, rollout):
    opt_in(lab, "db")
    assert "set spec.paused" in rollout.results("-n", "db", "--dry-run", code=1)["hippo-ha"]
    lab.api.patch(RESOURCE, {"spec": {"paused": True}})
    paused = ("--for=condition=Progressing=False", "postgrescluster/hippo")
    lab.kubectl("-n", "db", "wait", *paused)
    cluster.wait_until_healthy()
    with costs([cluster], switchovers=1):
        assert rollout.results("-n", "db") == {"hippo-ha": "done"}
    lab.api.patch(RESOURCE, {"spec": {"paused": None}})
    eventually(lambda: updated_replicas(lab) == SIZE, "updatedReplicas to fill")
    cluster.wait_until_hushed()


def test_with_the_agent_its_rollout_meets_none(lab, cluster):
    mark, before = lab.audit.mark(), cluster.uids()
    with costs([cluster], switchovers=1):
        ask_for_rollout(lab, "twice")
        eventually(lambda: not cluster.uids() & before, "PGO to replace every pod", timeout=120)
    eventually(lambda: updated_replicas(lab) == SIZE, "updatedReplicas to fill")
    print("PGO's deletions:", deletions(lab, mark))
    assert 409 not in deletions(lab, mark)


def test_rollout_upgrades_and_removes_beside_the_running_controller(lab, chart, cluster, rollout):
    mark = lab.audit.mark()
    chart.install("2", namespaces=["db"])
    with costs([cluster], switchovers=0):
        assert rollout.results("-n", "db") == {"hippo-ha": "done"}
    assert cluster.agent_images() == {"patroni-hush:2"}

    opt_in(lab, "db", None)
    with costs([cluster], switchovers=1):
        assert rollout.results("-n", "db", "--remove") == {"hippo-ha": "done"}
    assert not cluster.agent_images() and not leases(lab, "db")
    assert not deletions(lab, mark)
