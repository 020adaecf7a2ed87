"""Crunchy PGO's controller, and the clusters that it makes."""

import shutil
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lab import eventually
from lab.images import NEWEST_PATRONI
from lab.node import Node
from lab.stateful import RunningCluster
from operators.controller import ACCOUNT, given_path, kubeconfig_of_operator, wait_for_crds

GROUP = "postgres-operator.crunchydata.com"


def add_database_image(node: Node) -> None:
    """The lab's Patroni, as user 26. Any library can stand in for PGO's nss_wrapper."""
    if not Path("/usr/lib/postgresql/15/lib/pgaudit.so").exists():
        raise FileNotFoundError("PGO needs pgAudit: install the package postgresql-15-pgaudit")
    folder = node.lab.folder / "lib64"
    shutil.copytree("/usr/lib64", folder, symlinks=True)
    shutil.copy(next(Path("/usr/lib").glob("*-linux-gnu/libdl.so.2")), folder / "libnss_wrapper.so")
    image = node.image(f"patroni:{NEWEST_PATRONI}")
    # There is no archive, but replicas look in it, and stop if the program is missing.
    (image.files["/usr/local"] / "bin/pgbackrest").symlink_to("/usr/bin/false")
    node.add_image("postgres", replace(image, uid=26, files=image.files | {"/usr/lib64": folder}))


@contextmanager
def slowed_patronictl(node: Node):
    """PGO runs it between reading a pod and deleting it, and sticks if that outlasts a loop."""
    script = node.image("postgres").files["/usr/local"] / "bin/patronictl"
    stock = script.read_text()
    script.write_text(stock.replace("import ", "import time; time.sleep(1.5)\nimport ", 1))
    yield
    script.write_text(stock)


def start_controller(node: Node) -> None:
    lab = node.lab
    binary, config = given_path("PGO_BINARY"), given_path("PGO_MANIFESTS")
    add_database_image(node)
    lab.kubectl("apply", "--server-side", "-f", config / "crd/bases")
    wait_for_crds(lab)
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


class PgoCluster(RunningCluster):
    def __init__(self, node: Node, namespace: str, size: int):
        super().__init__(node, namespace, {f"{GROUP}/patroni": "hippo-ha"}, size)
        self.path = f"/apis/{GROUP}/v1beta1/namespaces/{namespace}/postgresclusters/hippo"

    def start(self) -> "PgoCluster":
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        # A spread checkpoint would hold the first base backup up for minutes.
        parameters = {"fsync": "off", "checkpoint_completion_target": "0"}
        postgresql = {"pg_hba": ["host all postgres all trust"], "parameters": parameters}
        spec = {
            "image": "postgres",
            "postgresVersion": 15,
            "instances": [{"name": "a", "replicas": self.size, "dataVolumeClaimSpec": claim}],
            "patroni": {
                "syncPeriodSeconds": 1,
                "leaderLeaseDurationSeconds": 21,
                "dynamicConfiguration": {"postgresql": postgresql},
            },
        }
        kind = {"apiVersion": f"{GROUP}/v1beta1", "kind": "PostgresCluster"}
        self.lab.api.create(kind | {"metadata": {"name": "hippo"}, "spec": spec}, self.namespace)
        self.start_writing()
        return self

    def updated_replicas(self) -> int:
        return self.lab.api.get(self.path)["status"]["instances"][0].get("updatedReplicas", 0)

    def wait_until_updated(self) -> None:
        eventually(lambda: self.updated_replicas() == self.size, "updatedReplicas to fill")

    def ask_for_rollout(self, word: str) -> None:
        self.lab.api.patch(self.path, {"spec": {"metadata": {"annotations": {"restarted": word}}}})

    def roll(self, word: str) -> None:
        before = self.uids()
        self.ask_for_rollout(word)
        eventually(lambda: not self.uids() & before, "PGO to replace every pod", timeout=120)
        self.wait_until_updated()

    def pause(self) -> None:
        self.lab.api.patch(self.path, {"spec": {"paused": True}})
        paused = ("--for=condition=Progressing=False", "postgrescluster/hippo")
        self.lab.kubectl("-n", self.namespace, "wait", *paused)

    def resume(self) -> None:
        self.lab.api.patch(self.path, {"spec": {"paused": None}})
