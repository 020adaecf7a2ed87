"""StackGres: its operator and its cluster controller on the JVM, and the clusters that it makes."""

import json
import shutil
import threading
import time
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

from lab import Lab, eventually
from lab.audit import Request
from lab.images import NEWEST_PATRONI, Image
from lab.manifests import merged
from lab.node import Node
from lab.paths import POSTGRES
from lab.process import run
from lab.stateful import RunningCluster
from operators.controller import given_path

RELEASE = "stackgres-operator"
USER = f"system:serviceaccount:stackgres:{RELEASE}"
# A version that StackGres knows. The lab's PostgreSQL 15 runs under this name.
VERSION = "15.17"


def start_node(lab: Lab) -> Node:
    # The watches of StackGres's client would need a newer etcd than Debian 12 has.
    lab.control_plane.restart_with("--feature-gates=WatchList=false")
    return Node(lab)


def _database_image(node: Node) -> Image:
    """The lab's Patroni and PostgreSQL, at the paths where StackGres looks for them."""
    base, folder = node.image(f"patroni:{NEWEST_PATRONI}"), node.lab.folder / "stackgres"
    layer, programs = folder / "layer", base.files["/usr/local"] / "bin"
    postgres = layer / "lib/postgresql" / VERSION
    for path in (folder / "usr", layer / "bin", layer / "share/postgresql" / VERSION / "extension"):
        path.mkdir(parents=True)
    for name in ("bin", "lib"):
        (postgres / "extra" / name).mkdir(parents=True)
        (postgres / name).mkdir()
        for file in (POSTGRES / name).iterdir():
            (postgres / name / file.name).symlink_to(file)
    shutil.copy(programs / "patroni", layer / "bin")
    for name in ("patronictl", f"patronictl-{NEWEST_PATRONI}"):
        shutil.copy(programs / "patronictl", layer / "bin" / name)
    (layer / "bin/sh").symlink_to("bash")
    run("mount", "-t", "overlay", "-o", f"lowerdir={layer}:/usr", "overlay", folder / "usr")
    return replace(base, files={"/usr": folder / "usr"} | base.files)


def _add_images(node: Node, source: Path, period: int) -> None:
    database = _database_image(node)
    node.add_image("lab/ongres/patroni:*", database)
    java = ["/opt/jdk/bin/java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmx768m"]
    java += ['-Dquarkus.log.category."io.stackgres.operator.conciliation".level=DEBUG']
    java += ["-Djava.net.preferIPv4Stack=true", "-jar", "/app/quarkus-run.jar"]
    settings = {
        "operator": {},
        "cluster-controller": {
            "RECONCILIATION_PERIOD": str(period),
            # A class archive is optional. It makes each start of a pod cheaper.
            "JDK_JAVA_OPTIONS": "-XX:SharedArchiveFile=/app/quarkus-run.jsa",
        },
    }
    for module, env in settings.items():
        built = source / "src" / module / "target/quarkus-app"
        if not built.exists():
            raise FileNotFoundError(f"{built} is missing: see test/operators/README.md")
        files = database.files | {"/app": built, "/opt/jdk": given_path("STACKGRES_JDK")}
        image = replace(database, entrypoint=java, files=files, env=database.env | env)
        node.add_image(f"lab/stackgres/{module}:*", image)


def _serve_no_extensions(lab: Lab) -> str:
    """Returns the URL of an empty repository, which takes the place of the public one."""
    folder = lab.folder / "extensions"
    (folder / "v2").mkdir(parents=True)
    (folder / "v2/index.json").write_text(json.dumps({"publishers": [], "extensions": []}))
    with lab.network.hub.entered():
        handler = partial(SimpleHTTPRequestHandler, directory=folder)
        server = ThreadingTCPServer((lab.network.hub.address, 0), handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    lab.cleanup.enter_context(server)
    lab.cleanup.callback(server.shutdown)
    return "http://{}:{}".format(*server.server_address)


def start_operator(node: Node, controller_period: int) -> None:
    """Installs StackGres's own chart, without its console and its collector.

    Patroni's container waits for a round of the pod's controller before it starts. By default
    they are 60 seconds apart, and here `controller_period`.
    """
    lab, source = node.lab, given_path("STACKGRES_SOURCE") / "stackgres-k8s"
    _add_images(node, source, controller_period)
    values = {
        "containerRegistry": "lab",
        "deploy": {"restapi": False, "collector": False},
        "extensions": {"repositoryUrls": [_serve_no_extensions(lab)]},
    }
    lab.create_namespace("stackgres")
    install = ("install", RELEASE, source / "install/helm" / RELEASE, "--no-hooks", "--values=-")
    lab.run("helm", "--namespace=stackgres", *install, input=json.dumps(values))

    def ready() -> bool:
        _require_no_crash(node, "stackgres")
        deployment = lab.api.get(f"/apis/apps/v1/namespaces/stackgres/deployments/{RELEASE}")
        return deployment["status"]["readyReplicas"] == 1

    eventually(ready, "StackGres's operator", timeout=180, every=1)


def _require_no_crash(node: Node, namespace: str) -> None:
    """Raises an error that `eventually` does not wait out."""
    for pod in [pod for pod in list(node.pods) if pod.namespace == namespace]:
        for container in pod.containers.values():
            if container.exit_codes.count(1) > 1:
                raise RuntimeError(f"{pod}: {container.name} crashes:\n{container.log()[-3000:]}")


class StackGresCluster(RunningCluster):
    """Give each its own name: the operator mixes up the pods of clusters that share one."""

    def __init__(self, node: Node, namespace: str, name: str, size: int = 2):
        labels = {"stackgres.io/cluster-name": name, "stackgres.io/cluster": "true"}
        super().__init__(node, namespace, labels, size)
        self.name, self._resources = name, f"/apis/stackgres.io/v1/namespaces/{namespace}"
        self.path = f"{self._resources}/sgclusters/{name}"

    def _create(self, kind: str, plural: str, name: str, spec: dict) -> dict:
        manifest = {"apiVersion": "stackgres.io/v1", "kind": kind, "metadata": {"name": name}}
        return self.lab.api.call("POST", f"{self._resources}/{plural}", manifest | {"spec": spec})

    def create(self, **changes) -> None:
        patroni = {
            "loop_wait": 1,
            "ttl": 21,
            "postgresql": {"pg_hba": ["host all postgres all trust"]},
        }
        unused = ("ConnectionPooling", "MetricsExporter", "PostgresUtil")
        pods = {"persistentVolume": {"size": "1Gi"}} | {f"disable{each}": True for each in unused}
        spec = {
            "instances": self.size,
            "postgres": {"version": VERSION},
            "pods": pods,
            "replication": {"initialization": {"mode": "FromPrimary"}},
            "configurations": {"patroni": {"dynamicConfig": patroni}},
        }
        create = partial(self._create, "SGCluster", "sgclusters", self.name, merged(spec, changes))
        eventually(create, "StackGres's webhooks to admit the cluster", timeout=60, every=1)

    def start(self, **changes) -> "StackGresCluster":
        # With SSL the controller can end Patroni many times over: see test_stackgres_starts.py.
        self.create(postgres={"ssl": {"enabled": False}}, **changes)

        def leads() -> bool:
            _require_no_crash(self.node, self.namespace)
            return bool(self.primary)

        eventually(leads, f"{self} to have a primary", timeout=120, every=1)
        self.start_writing()

        def tagged() -> bool:
            return all("nofailover" in pod["metadata"]["labels"] for pod in self.pods().values())

        eventually(tagged, f"the controllers of {self} to finish their start")
        return self

    def change(self, spec: dict) -> None:
        self.lab.api.patch(self.path, {"spec": spec})

    def dynamic_config(self) -> dict:
        config = self.lab.api.get(
            f"/api/v1/namespaces/{self.namespace}/endpoints/{self.name}-config"
        )
        return json.loads(config["metadata"]["annotations"]["config"])

    def annotate_pods(self, key: str, value: str) -> None:
        """Returns once the operator's `fixPods` has copied the annotation to every pod."""
        self.change({"metadata": {"annotations": {"clusterPods": {key: value}}}})

        def copied() -> bool:
            return all(p["metadata"]["annotations"].get(key) == value for p in self.pods().values())

        eventually(copied, f"{key} to reach the pods of {self}")

    def operator_writes(self, since: int, resource: str, **fields) -> list[Request]:
        fields |= {"namespace": self.namespace, "resource": resource, "user": USER}
        return self.lab.audit.writes(since, **fields)

    def wait_for_reconciliations(self, count: int) -> None:
        """A change to the SGCluster prompts one, and the operator logs the start of each."""
        [pod] = [pod for pod in list(self.node.pods) if pod.namespace == "stackgres"]
        line = f"Checking reconciliation status of SGCluster {self.namespace}.{self.name}"

        def done() -> int:
            return pod.containers[RELEASE].log().count(line)

        def prompt() -> None:
            metadata = {"annotations": {"prompted": str(time.time())}}
            self.lab.api.patch(self.path, {"metadata": metadata})

        goal = done() + count + 1
        eventually(lambda: prompt() or done() >= goal, f"{count} reconciliations", every=2)

    def wait_until_quiet(self) -> None:
        """Waits for five of Patroni's loops, under writes, in which no pod changes."""
        self.wait_until_hushed()
        lock = {"namespace": self.namespace, "resource": "endpoints", "name": self.name}

        def quiet() -> bool:
            mark, before, commits = (
                self.lab.audit.mark(),
                self.pods(),
                len(self.writer.acknowledged),
            )
            eventually(lambda: len(self.lab.audit.writes(mark, **lock)) >= 5, "five loops")
            return self.pods() == before and len(self.writer.acknowledged) > commits

        eventually(quiet, f"{self} to fall quiet")

    def needs_restart(self) -> bool:
        conditions = self.lab.api.get(self.path)["status"]["conditions"]
        return {each["type"]: each["status"] for each in conditions}["PendingRestart"] == "True"

    def restart(self, name: str = "restart") -> None:
        """Returns when an SGDbOps has completed."""
        spec = {"sgCluster": self.name, "op": "restart", "restart": {"method": "InPlace"}}
        self._create("SGDbOps", "sgdbops", name, spec)

        def completed() -> bool:
            status = self.lab.api.get(f"{self._resources}/sgdbops/{name}")["status"]
            assert {c["type"]: c["status"] for c in status["conditions"]}["Completed"] == "True"
            return True

        eventually(completed, f"the restart of {self}", timeout=180, every=1)
