"""A namespace of its own for each test that runs side by side: `new_cluster(shape=Site)`."""

from e2e.install.release import objects
from e2e.rollout.command import Rollout, opt_in
from lab import Member, eventually
from lab.manifests import grant
from lab.node import Node
from lab.stateful import RELEASE, StatefulCluster


class Site:
    def __init__(self, node: Node, namespace: str):
        self.node, self.lab, self.namespace = node, node.lab, namespace
        self.rollout = Rollout(self.lab, "-n", namespace)
        self._clusters: list[StatefulCluster] = []

    def start(self) -> "Site":
        self.lab.create_namespace(self.namespace)
        return self

    def stop(self) -> None:
        for cluster in self._clusters:
            if cluster.writer:
                cluster.writer.stop()
            self.lab.api.request("DELETE", cluster.path)

    def define(self, name: str = "db", **options) -> StatefulCluster:
        self._clusters.append(StatefulCluster(self.node, self.namespace, name, **options))
        return self._clusters[-1]

    def cluster(self, name: str = "db", **options) -> StatefulCluster:
        """It runs, and a client commits to it."""
        return self.define(name, **options).start()

    def opt_in(self, value: str | None = "true") -> None:
        """Returns once the API server goes by the new label."""
        opt_in(self.lab, self.namespace, value)
        pod = {
            "metadata": {"name": "probe", "labels": {"application": "patroni"}},
            "spec": {"containers": [{"name": "patroni", "image": "patroni"}]},
        }
        path = f"/api/v1/namespaces/{self.namespace}/pods?dryRun=All"
        eventually(
            lambda: ("initContainers" in self.lab.api.call("POST", path, pod)["spec"])
            == (value == "true")
        )

    def result(self, *arguments, code: int = 0) -> str:
        return self.rollout.results(*arguments, code=code)["db"]

    def plan(self, *arguments) -> str:
        """As a person reads it, on one line."""
        return " ".join(self.rollout("--dry-run", *arguments).stdout.split())

    def use_the_jobs_rights(self, without: str = "") -> None:
        """From now on the command runs with all of the chart's Job's rights, in this namespace."""
        roles = objects("ClusterRole", rollout={"enabled": True, "inPlaceOnly": False})
        [rules] = [role["rules"] for role in roles if role["metadata"]["name"].endswith("-rollout")]
        rules = [rule | {"resources": list({*rule["resources"]} - {without})} for rule in rules]
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "rollout"}}
        allowed = [rule for rule in rules if rule["resources"]]
        for manifest in (account, *grant("rollout", (self.namespace, "rollout"), allowed)):
            self.lab.api.apply(manifest, self.namespace)
        kubeconfig = self.lab.folder / f"{self.namespace}.kubeconfig"
        token = self.lab.token(self.namespace, "rollout")
        self.lab.control_plane.write_kubeconfig(kubeconfig, token)
        self.rollout = Rollout(self.lab, "-n", self.namespace, "--kubeconfig", kubeconfig)

    def crashing_agents(self, *members: Member):
        """Those of these members, or else all in the namespace."""
        names = {member.name for member in members}
        return self.node.crashing(
            lambda c: c.pod.namespace == self.namespace
            and c.name == RELEASE
            and (not names or c.pod.name in names)
        )

    def crashing_patroni(self, name: str):
        return self.node.crashing(
            lambda c: (c.pod.namespace, c.pod.name, c.name) == (self.namespace, name, "patroni")
        )


def ordered(spec: dict) -> None:
    """Kubernetes' default, under which an unready pod keeps later ones from being made."""
    spec["podManagementPolicy"] = "OrderedReady"


DELAYED = {
    "tags": {"nofailover": True},
    "postgresql": {"recovery_conf": {"recovery_min_apply_delay": "1h"}},
}
