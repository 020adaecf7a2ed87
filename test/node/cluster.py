"""The chart and a Patroni cluster on the guest's kubelet."""

import json
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from e2e.install.release import CHART, NAME, OPT_IN
from lab import Lab, Setup, eventually, manifests
from lab.manifests import grant, merged
from node.guest import Guest
from node.registry import Registry

PODS = "/api/v1/namespaces/db/pods"
PRIMARY, REPLICA = "db-0", "db-1"
GATE = "example.com/open"
SLICE_OF = "kubernetes.io/service-name"
CTR = "ctr --namespace k8s.io"
CONTROLLERS = (
    *("statefulset", "deployment", "replicaset", "job", "garbagecollector"),
    *("endpointslice", "nodelifecycle"),
)
# Under emulation everything takes many times as long.
SLOW = {"timeout": 120, "every": 1}
VALUES = {
    "namespaces": ["db"],
    "webhook": {"replicas": 1, "timeoutSeconds": 30},
    "postgres": "socket",
    # As with PGO, the socket is in a folder of a volume that does not exist at first.
    "presets": [
        {"name": "node", "match": [{"container": "patroni"}], "socketDirectory": "/tmp/postgres"}
    ],
}
SERVICE = {
    "apiVersion": "v1",
    "kind": "Service",
    "metadata": {"name": "members"},
    "spec": {"selector": {"application": "patroni"}, "ports": [{"port": 5432}]},
}


def container_statuses(pod: dict) -> dict[str, dict]:
    status = pod["status"]
    return {c["name"]: c for c in status["initContainerStatuses"] + status["containerStatuses"]}


class Node:
    def __init__(self, lab: Lab):
        self.lab = lab
        lab.control_plane.start_controller_manager(*CONTROLLERS)
        kubeconfig = f"--kubeconfig={lab.control_plane.kubeconfig}"
        lab.spawn("kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0")
        self.registry = Registry(lab)
        self.guest = Guest(lab)

    def install(self) -> None:
        lab = self.lab
        lab.create_namespace(NAME, {"pod-security.kubernetes.io/enforce": "restricted"})
        lab.create_namespace("db", OPT_IN | {"pod-security.kubernetes.io/enforce": "baseline"})
        self.registry.push_as_the_readme_says()
        self.install_chart(VALUES)
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "patroni"}}
        for each in [
            account,
            SERVICE,
            *grant("patroni", ("db", "patroni"), manifests.patroni_rules(Setup())),
        ]:
            lab.api.apply(each, "db")

    def install_chart(self, values: dict) -> None:
        """Or upgrades it."""
        lab = self.lab
        words = ["upgrade", "--install", NAME, CHART, "-n", NAME, "--values=-", "--wait"]
        words.append(f"--set=image.repository={self.registry.image}")
        lab.run("helm", *words, input=json.dumps(values), timeout=300)
        pods = lab.api.get(f"/api/v1/namespaces/{NAME}/pods")["items"]
        pods = [pod for pod in pods if pod["status"]["phase"] == "Running"]
        webhook = max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])
        service = lab.api.get(f"/api/v1/namespaces/{NAME}/services/{NAME}")["spec"]["clusterIP"]
        lab.network.route_service(service, 443, webhook["status"]["podIP"], 8443)

    def pod_manifest(self, name: str) -> dict:
        """Makes the ConfigMap that it mounts."""
        socket = {"postgresql": {"parameters": {"unix_socket_directories": "/tmp/postgres"}}}
        config = merged(manifests.patroni_config(Setup(), name), socket)
        config["bootstrap"]["dcs"]["loop_wait"] = 2
        files = manifests.config_map(f"{name}-files", {"patroni.yml": json.dumps(config)})
        self.lab.api.apply(files, "db")

        pod = manifests.pod(Setup(), "db", name, ipv6=False)
        spec, container = pod["spec"], pod["spec"]["containers"][0]
        # The image's own host.conf is empty, so without the variable only the mounted one is left.
        container["command"] = ["env", "-u", "RESOLV_MULTI", "patroni"]
        container["image"] = "localhost/patroni:test"
        container["securityContext"] = {"seccompProfile": {"type": "RuntimeDefault"}}
        container["volumeMounts"] = [
            {"name": "config", "mountPath": "/etc/patroni"},
            {"name": "data", "mountPath": "/var/lib/postgresql"},
            {"name": "tmp", "mountPath": "/tmp"},
        ]
        spec["volumes"] = [
            spec["volumes"][0],
            *({"name": n, "emptyDir": {}} for n in ("data", "tmp")),
        ]
        spec |= {"nodeName": self.guest.name, "terminationGracePeriodSeconds": 120}
        return pod

    def start(self, name: str) -> None:
        pod = self.pod_manifest(name)
        pod["spec"]["readinessGates"] = [{"conditionType": GATE}]
        self.lab.api.create(pod)
        self.set_gate(name, True)
        self.wait_until_running(name)

    def set_gate(self, name: str, is_open: bool) -> None:
        change = {"status": {"conditions": [{"type": GATE, "status": str(is_open)}]}}
        merge = "application/strategic-merge-patch+json"
        self.lab.api.call("PATCH", f"{PODS}/{name}/status", change, merge)

    def wait_until_running(self, name: str) -> None:
        eventually(lambda: self.status(name)["state"] == "running", f"{name} to run", **SLOW)

    def start_stateful_set(self) -> None:
        pod = self.pod_manifest("db")
        labels, spec = pod["metadata"]["labels"], pod["spec"]
        del spec["nodeName"]
        own_name = {"fieldRef": {"fieldPath": "metadata.name"}}
        spec["containers"][0]["env"].append({"name": "PATRONI_NAME", "valueFrom": own_name})
        template = {"metadata": {"labels": labels}, "spec": spec}
        spec = {"replicas": 2, "selector": {"matchLabels": labels}, "template": template}
        kind = {"apiVersion": "apps/v1", "kind": "StatefulSet"}
        self.lab.api.create(kind | {"metadata": {"name": "db"}, "spec": spec}, "db")
        for name in (PRIMARY, REPLICA):
            self.wait_until_running(name)

    def pod(self, name: str) -> dict:
        return self.lab.api.get(f"{PODS}/{name}")

    def status(self, name: str) -> dict:
        return json.loads(self.pod(name)["metadata"]["annotations"]["status"])

    def container(self, name: str, container: str) -> dict:
        return container_statuses(self.pod(name))[container]

    def container_id(self, name: str, container: str) -> str:
        return self.container(name, container)["containerID"].removeprefix("containerd://")

    def in_service(self, name: str) -> bool:
        """Whether a Service with a selector leads to the pod."""
        slices = "/apis/discovery.k8s.io/v1/namespaces/db/endpointslices"
        [found] = self.lab.api.get(f"{slices}?labelSelector={SLICE_OF}%3Dmembers")["items"]
        ready = [each for each in found["endpoints"] if each["conditions"]["ready"]]
        return name in [each["targetRef"]["name"] for each in ready]

    @contextmanager
    def staying_ready(self, name: str):
        """Fails if any version of the pod that is made during the block is not Ready."""
        with self.lab.api.watch(PODS) as events:
            yield
        pods = [each["object"] for each in events if each["object"]["metadata"]["name"] == name]
        for status in (pod["status"] for pod in [*pods, self.pod(name)]):
            conditions = {each["type"]: each["status"] for each in status["conditions"]}
            assert conditions["Ready"] == "True", status
        assert self.in_service(name)

    def exec(self, name: str, *command: str) -> str:
        return self.lab.kubectl("exec", "-n", "db", name, "--", *command)

    def sql(self, name: str, query: str) -> str:
        return self.exec(name, "psql", "-h", "/tmp/postgres", "-Atc", query).strip()

    def metric(self, name: str, metric: str, **labels: str) -> float:
        text = self.lab.http("GET", f"http://{self.pod(name)['status']['podIP']}:9547/metrics").text
        samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
        named = [sample for sample in samples if sample.name == f"patroni_hush_{metric}"]
        return sum(sample.value for sample in named if labels.items() <= sample.labels.items())

    def renewals(self, since: int) -> int:
        return len(self.lab.audit.writes(since, resource="endpoints", name="db", status=200))

    def quiet(self, primary: str = PRIMARY) -> bool:
        """Whether both members' positions moved, with no write to their pods."""
        mark = self.lab.audit.mark()
        before = {name: self.metric(name, "patches_absorbed_total") for name in (PRIMARY, REPLICA)}
        self.sql(primary, "select txid_current()")
        eventually(lambda: self.renewals(mark) >= 3, **SLOW)
        assert not self.lab.audit.writes(mark, resource="pods", namespace="db")
        return all(self.metric(name, "patches_absorbed_total") > before[name] for name in before)
