"""Patroni clusters and the chart on a Node, where controllers make the pods."""

import json
from collections.abc import Callable
from contextlib import contextmanager

from lab import manifests
from lab.agent import CONTAINER, SPARE
from lab.lab import Lab
from lab.manifests import Setup, grant, merged
from lab.member import Member
from lab.node import Node
from lab.paths import REPOSITORY
from lab.waiting import eventually
from lab.writer import Writer

RELEASE = "patroni-hush"
CHART = REPOSITORY / "charts/patroni-hush"


class Chart:
    def __init__(self, lab: Lab):
        self.lab = lab
        self._served = lab.create_namespace(RELEASE)

    def helm(self, *arguments, **options) -> str:
        return self.lab.run("helm", "--namespace", RELEASE, *arguments, **options).stdout

    def install(self, tag: str, **values) -> None:
        """Installs or upgrades, without the hooks. Every tag of the image is this build."""
        values = merged({"image": {"tag": tag}, "webhook": {"replicas": 1}}, values)
        words = ["upgrade", "--install", "--no-hooks", RELEASE, CHART, "--values=-"]
        self.helm(*words, input=json.dumps(values))
        self._served = (values.get("onlyNamespaces") or [RELEASE])[0]
        self._wait_until_injected(f"patroni-hush:{tag}")

    def scale(self, replicas: int) -> None:
        self.lab.kubectl("-n", RELEASE, "scale", "deployment", RELEASE, f"--replicas={replicas}")
        eventually(lambda: bool(self.injected_image()) == bool(replicas), "the webhook")

    def _wait_until_injected(self, image: str) -> None:
        def injected() -> bool:
            webhook = "labelSelector=app.kubernetes.io/name=patroni-hush"
            pods = self.lab.api.get(f"/api/v1/namespaces/{RELEASE}/pods?{webhook}")["items"]
            assert {pod["spec"]["containers"][0]["image"] for pod in pods} == {image}
            return self.injected_image() == image

        eventually(injected, f"the webhook to inject {image}")

    def injected_image(self) -> str | None:
        pod = {
            "metadata": {"name": "probe", "labels": {"patroni-hush/inject": "true"}},
            "spec": {"containers": [{"name": "patroni", "image": "patroni"}]},
        }
        path = f"/api/v1/namespaces/{self._served}/pods?dryRun=All"
        admitted = self.lab.api.call("POST", path, pod)
        return admitted["spec"].get("initContainers", [{}])[-1].get("image")


class RunningCluster:
    """A Patroni cluster whose pods somebody else makes, with a client that commits."""

    def __init__(self, node: Node, namespace: str, labels: dict[str, str], size: int):
        self.node, self.lab, self.namespace = node, node.lab, namespace
        self.labels, self.size = labels, size
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        self.pods_path = f"/api/v1/namespaces/{namespace}/pods?labelSelector={selector}"
        self.writer: Writer | None = None
        # The replicas that are healthy without streaming, by name.
        self.not_streaming: set[str] = set()

    def __repr__(self) -> str:
        return f"{self.namespace}/{next(iter(self.labels.values()))}"

    def start_writing(self) -> None:
        self.wait_until_healthy()
        self.writer = Writer(lambda: self.members)
        self.lab.cleanup.callback(self.writer.stop)
        eventually(lambda: self.writer.acknowledged, "the first commit")

    def pods(self) -> dict[str, dict]:
        return {pod["metadata"]["name"]: pod for pod in self.lab.api.get(self.pods_path)["items"]}

    def uids(self) -> set[str]:
        return {pod["metadata"]["uid"] for pod in self.pods().values()}

    def agent_images(self) -> set[str]:
        containers = [c for p in self.pods().values() for c in p["spec"].get("initContainers", [])]
        return {each["image"] for each in containers if each["name"] in (CONTAINER, SPARE)}

    @property
    def members(self) -> list[Member]:
        return [
            Member(pod)
            for pod in sorted(self.node.pods, key=str)
            if pod.namespace == self.namespace
            and self.labels.items() <= pod.manifest["metadata"].get("labels", {}).items()
        ]

    @property
    def primary(self) -> Member:
        """Raises LookupError while there is none."""
        return [m for m in self.members if not m.sql("select pg_is_in_recovery()")].pop()

    @property
    def replicas(self) -> list[Member]:
        primary = self.primary.name
        return [member for member in self.members if member.name != primary]

    def timeline(self) -> int:
        """Each switchover or failover adds one."""
        return int(self.primary.sql("select pg_walfile_name(pg_current_wal_lsn())")[:8], 16)

    def wait_until_healthy(self, timeout: float = 120) -> None:
        def healthy() -> bool:
            pods = self.pods()
            assert len(pods) == len(self.members) == self.size
            assert not any(map(is_down, pods.values()))
            return all(r.name in self.not_streaming or r.upstream() for r in self.replicas)

        eventually(healthy, f"{self} to be healthy", timeout, every=0.5)

    def wait_until_hushed(self) -> None:
        eventually(lambda: all(m.agent.hushed() for m in self.members), f"{self} to be hushed")

    def assert_nothing_lost(self) -> None:
        commits = len(self.writer.acknowledged)
        eventually(lambda: len(self.writer.acknowledged) > commits, f"a commit in {self}")
        assert not self.writer.lost_on(self.primary)

    @contextmanager
    def never_two_down(self):
        """Replays every change to the cluster's pods during the block."""
        with self.lab.api.watch(f"/api/v1/namespaces/{self.namespace}/pods") as events:
            down = {name: is_down(pod) for name, pod in self.pods().items()}
            yield
        for event in events:
            name = event["object"]["metadata"]["name"]
            if name in down:
                down[name] = event["type"] == "DELETED" or is_down(event["object"])
                assert sum(down.values()) < 2, f"{self} had two members down: {down}"


def is_down(pod: dict) -> bool:
    metadata = pod["metadata"]
    status = json.loads(metadata.get("annotations", {}).get("status", "{}"))
    conditions = {each["type"]: each["status"] for each in pod["status"].get("conditions", [])}
    return (
        "deletionTimestamp" in metadata
        or conditions.get("Ready") != "True"
        or status.get("state") != "running"
    )


class StatefulCluster(RunningCluster):
    """Plain Patroni under a StatefulSet.

    `config` is merged into Patroni's file, and `configs` and `tags` into members' files, by number.
    `files` lie beside those. `adjust` may change the StatefulSet's spec before it is created.
    """

    def __init__(
        self,
        node: Node,
        namespace: str,
        name: str,
        setup: Setup | None = None,
        *,
        size: int = 2,
        config: dict | None = None,
        tags: dict[int, dict] | None = None,
        files: dict[str, str] | None = None,
        configs: dict[int, dict] | None = None,
        adjust: Callable[[dict], None] = lambda _: None,
    ):
        super().__init__(node, namespace, {"cluster-name": name}, size)
        self.name, self.setup = name, setup or Setup()
        self._adjust = adjust
        self.path = f"/apis/apps/v1/namespaces/{namespace}/statefulsets/{name}"
        config = merged(manifests.patroni_config(self.setup, name), config or {}) | {"scope": name}
        self._files = (files or {}) | {"patroni.yml": json.dumps(config)}
        for number in range(size):
            own = {"name": f"{name}-{number}", "tags": (tags or {}).get(number, {})}
            own = merged(config | own, (configs or {}).get(number, {}))
            self._files[f"{name}-{number}.yml"] = json.dumps(own)

    def start(self) -> "StatefulCluster":
        self.create()
        self.start_writing()
        return self

    def create(self) -> None:
        stateful_set = self._stateful_set()
        self._adjust(stateful_set["spec"])
        for manifest in [
            {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": self.name}},
            *grant(self.name, (self.namespace, self.name), manifests.patroni_rules(self.setup)),
            manifests.config_map(f"{self.name}-files", self._files),
            stateful_set,
        ]:
            self.lab.api.apply(manifest, self.namespace)

    def _stateful_set(self) -> dict:
        spec = manifests.pod(self.setup, self.namespace, self.name, ipv6=False)["spec"]
        del spec["nodeName"]
        spec["serviceAccountName"] = self.name
        spec["volumes"] = [volume for volume in spec["volumes"] if volume["name"] != "data"]
        [container] = spec["containers"]
        container["env"] = [each for each in container["env"] if each["name"] != "PATRONI_SCOPE"]
        container["args"] = ["/etc/patroni/$(POD_NAME).yml"]
        container["env"] += [
            {"name": "PATRONI_SCOPE", "value": self.name},
            {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
        ]
        labels = {"application": "patroni"} | self.labels
        claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        return {
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "metadata": {"name": self.name},
            "spec": {
                "replicas": self.size,
                "serviceName": f"{self.name}-pods",
                "podManagementPolicy": "Parallel",
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": spec},
                "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
            },
        }

    def configure(self, changes: dict) -> None:
        self.primary.patroni.exec(
            "patronictl", "edit-config", "--force", "--apply", "-", input=json.dumps(changes)
        )
