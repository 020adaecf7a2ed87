"""The chart and a Patroni cluster on the guest's kubelet."""

import json
import time
from contextlib import contextmanager
from itertools import pairwise

from prometheus_client.parser import text_string_to_metric_families

from e2e.install.release import CHART, NAME, OPT_IN
from lab import Lab, Setup, eventually, manifests
from lab.faults import measurements
from lab.manifests import grant, merged
from lab.waiting import sampling
from node.guest import Guest

PODS = "/api/v1/namespaces/db/pods"
PRIMARY, REPLICA = "db-0", "db-1"
CTR = "ctr --namespace k8s.io"
# Under emulation everything takes many times as long.
SLOW = {"timeout": 120, "every": 1}
VALUES = {
    "image": {"repository": "localhost/patroni-hush", "tag": "test", "pullPolicy": "Never"},
    "namespaces": ["db"],
    "webhook": {"replicas": 1, "timeoutSeconds": 30},
    # As with PGO, the socket is in a folder of a volume that does not exist at first.
    "presets": [
        {"name": "node", "match": [{"container": "patroni"}], "socketDirectory": "/tmp/postgres"}
    ],
}


def container_statuses(pod: dict) -> dict[str, dict]:
    status = pod["status"]
    return {c["name"]: c for c in status["initContainerStatuses"] + status["containerStatuses"]}


class Node:
    def __init__(self, lab: Lab):
        self.lab = lab
        lab.control_plane.start_controller_manager()
        kubeconfig = f"--kubeconfig={lab.control_plane.kubeconfig}"
        lab.spawn("kube-scheduler", kubeconfig, "--leader-elect=false", "--secure-port=0")
        self.guest = Guest(lab)

    def install(self) -> None:
        lab = self.lab
        lab.create_namespace(NAME, {"pod-security.kubernetes.io/enforce": "restricted"})
        lab.create_namespace("db", OPT_IN | {"pod-security.kubernetes.io/enforce": "baseline"})
        self.install_chart(VALUES)
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "patroni"}}
        for each in [
            account,
            *grant("patroni", ("db", "patroni"), manifests.patroni_rules(Setup())),
        ]:
            lab.api.apply(each, "db")

    def install_chart(self, values: dict) -> None:
        """Or upgrades it."""
        lab = self.lab
        words = ["upgrade", "--install", NAME, CHART, "-n", NAME, "--values=-", "--wait"]
        lab.run("helm", *words, input=json.dumps(values), timeout=SLOW["timeout"])
        pods = lab.api.get(f"/api/v1/namespaces/{NAME}/pods")["items"]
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
        self.lab.api.create(self.pod_manifest(name))
        self.wait_until_running(name)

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

    def ready(self, name: str) -> bool:
        conditions = self.pod(name)["status"]["conditions"]
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

    @contextmanager
    def timing_unreadiness(self, name: str, fault: str):
        """Measures for how long the pod's Ready condition is false during the block."""
        with sampling(lambda: (self.ready(name), time.monotonic()), every=0.1) as samples:
            yield
        assert len(samples) > 1, "the pod could not be read"
        spans = [end - start for (ready, start), (_, end) in pairwise(samples) if not ready]
        measurements.append(f"{fault}: the pod was unready for {sum(spans):.1f} s")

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
