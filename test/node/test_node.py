"""The built image, the chart and two Patroni pods on a real kubelet and containerd.

These settle what the lab's own kubelet only imitates. The tests follow one another.
"""

import json
import tarfile

import pytest
from prometheus_client.parser import text_string_to_metric_families

from e2e.install.release import CHART, NAME, OPT_IN
from lab import Lab, Setup, eventually, manifests
from lab.fixtures import lab_for
from lab.manifests import grant, merged
from node.guest import PREPARED, Guest

PODS = "/api/v1/namespaces/db/pods"
PRIMARY, REPLICA = "db-0", "db-1"
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
# Under emulation everything takes many times as long.
SLOW = {"timeout": 120, "every": 1}
VALUES = {
    "image": {"repository": "localhost/patroni-hush", "tag": "test", "pullPolicy": "Never"},
    "namespaces": ["db"],
    # An agent that is replaced in place serves on for this long.
    "agent": {"shutdown-timeout": "5s"},
    "webhook": {"replicas": 1, "timeoutSeconds": 30},
    # As with PGO, the socket is in a folder of a volume that does not exist at first.
    "presets": [
        {"name": "node", "match": [{"container": "patroni"}], "socketDirectory": "/tmp/postgres"}
    ],
}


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
        words = ["install", NAME, CHART, "-n", NAME, "--values=-", "--wait"]
        lab.run("helm", *words, input=json.dumps(VALUES), timeout=SLOW["timeout"])
        [webhook] = lab.api.get(f"/api/v1/namespaces/{NAME}/pods")["items"]
        service = lab.api.get(f"/api/v1/namespaces/{NAME}/services/{NAME}")["spec"]["clusterIP"]
        lab.network.route_service(service, 443, webhook["status"]["podIP"], 8443)
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "patroni"}}
        for each in [
            account,
            *grant("patroni", ("db", "patroni"), manifests.patroni_rules(Setup())),
        ]:
            lab.api.apply(each, "db")

    def start(self, name: str) -> None:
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
        self.lab.api.create(pod)
        eventually(lambda: self.status(name)["state"] == "running", f"{name} to run", **SLOW)

    def pod(self, name: str) -> dict:
        return self.lab.api.get(f"{PODS}/{name}")

    def status(self, name: str) -> dict:
        return json.loads(self.pod(name)["metadata"]["annotations"]["status"])

    def containers(self, name: str) -> tuple[dict, dict]:
        """The statuses of the agent's container and of Patroni's."""
        status = self.pod(name)["status"]
        return status["initContainerStatuses"][0], status["containerStatuses"][0]

    def exec(self, name: str, *command: str) -> str:
        return self.lab.kubectl("exec", "-n", "db", name, "--", *command)

    def metric(self, name: str, metric: str, **labels: str) -> float:
        text = self.lab.http("GET", f"http://{self.pod(name)['status']['podIP']}:9547/metrics").text
        samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
        named = [sample for sample in samples if sample.name == f"patroni_hush_{metric}"]
        return sum(sample.value for sample in named if labels.items() <= sample.labels.items())

    def renewals(self, since: int) -> int:
        return len(self.lab.audit.writes(since, resource="endpoints", name="db", status=200))

    def quiet(self) -> bool:
        """Whether both members' positions moved, with no write to their pods."""
        mark = self.lab.audit.mark()
        before = {name: self.metric(name, "patches_absorbed_total") for name in (PRIMARY, REPLICA)}
        self.exec(PRIMARY, "psql", "-h", "/tmp/postgres", "-c", "select txid_current()")
        eventually(lambda: self.renewals(mark) >= 3, **SLOW)
        assert not self.lab.audit.writes(mark, resource="pods", namespace="db")
        return all(self.metric(name, "patches_absorbed_total") > before[name] for name in before)


@pytest.fixture(scope="module")
def node(request):
    with lab_for(request) as lab:
        node = Node(lab)
        node.install()
        node.start(PRIMARY)
        node.start(REPLICA)
        yield node


def test_the_image_is_small_and_has_no_other_program():
    with tarfile.open(PREPARED / "images/patroni-hush.tar") as image:
        [manifest] = json.load(image.extractfile("manifest.json"))
        config = json.load(image.extractfile(manifest["Config"]))["config"]
        layers = [tarfile.open(fileobj=image.extractfile(name)) for name in manifest["Layers"]]  # noqa: SIM115
        files = [file for layer in layers for file in layer if not file.isdir()]
    assert config["User"] == "65532:65532"
    assert sum(file.size for file in files) < 40_000_000
    assert [file.name for file in files if "bin/" in file.name] == ["usr/bin/patroni-hush"]


def test_the_cluster_goes_quiet(node):
    eventually(node.quiet, **SLOW)
    eventually(lambda: node.metric(PRIMARY, "probe_up", source="postgres") == 1, **SLOW)
    assert node.lab.api.get("/apis/coordination.k8s.io/v1/namespaces/db/leases/db-0-hush")


def test_the_gate_comes_before_the_api_server(node):
    lookup = (
        "import socket; print(*(a[4][0] for a in socket.getaddrinfo('kubernetes', 443, type=1)))"
    )
    found = node.exec(PRIMARY, "env", "-u", "RESOLV_MULTI", "python3", "-c", lookup)
    assert found.split() == ["127.0.0.1", node.lab.control_plane.cluster_ip]
    assert node.exec(PRIMARY, "cat", "/proc/sys/net/ipv4/ip_unprivileged_port_start") == "0\n"


def test_patroni_follows_the_links_of_another_user(node):
    script = f"id -u; stat -c '%u %F' {ACCOUNT}/token; cat {ACCOUNT}/namespace"
    assert node.exec(PRIMARY, "sh", "-c", script).splitlines() == [
        "999",
        "65532 symbolic link",
        "db",
    ]


def test_the_agent_starts_first(node):
    agent, patroni = node.containers(PRIMARY)
    assert (agent["restartCount"], patroni["restartCount"]) == (0, 0)
    assert agent["state"]["running"]["startedAt"] <= patroni["state"]["running"]["startedAt"]


def test_a_rotated_token_reaches_patroni(node):
    def credential() -> str:
        """The ID of the token with which the leader lock was last renewed."""
        lines = node.lab.audit.path.read_text().splitlines()[:-1]
        renewals = (json.loads(line) for line in reversed(lines) if "/db/endpoints/db" in line)
        return next(renewals)["user"]["extra"]["authentication.kubernetes.io/credential-id"]

    old = credential()
    # A new kubelet asks for new tokens at once, and writes them as it would after 48 minutes.
    node.guest.type("kill $(cat /run/kubelet.pid)")
    eventually(lambda: credential() != old, "Patroni to use a new token", **SLOW)
    eventually(node.quiet, **SLOW)


def test_the_agents_image_is_replaced_in_place_without_a_failover(node):
    uptime = ["psql", "-h", "/tmp/postgres", "-Atc", "select pg_postmaster_start_time()"]
    started = node.exec(PRIMARY, *uptime)
    node.guest.type(
        "ctr -n k8s.io images tag localhost/patroni-hush:test localhost/patroni-hush:next"
    )
    node.lab.kubectl(
        "set", "image", "-n", "db", f"pod/{PRIMARY}", f"{NAME}=localhost/patroni-hush:next"
    )
    eventually(lambda: node.containers(PRIMARY)[0]["restartCount"] == 1, "a new agent", **SLOW)
    eventually(lambda: node.containers(PRIMARY)[0]["started"], **SLOW)

    def accounted_for() -> float:
        """Patroni may have gone round the gate meanwhile. Then the agent must say so."""
        return node.metric(PRIMARY, "hushed") + node.metric(
            PRIMARY, "not_hushed", reason="bypassed"
        )

    eventually(accounted_for, **SLOW)
    assert node.containers(PRIMARY)[1]["restartCount"] == 0
    assert node.exec(PRIMARY, *uptime) == started


def test_the_agent_stops_last_so_the_lock_is_released(node):
    with (
        node.lab.api.watch(PODS) as events,
        node.lab.api.watch("/api/v1/namespaces/db/endpoints") as locks,
    ):
        node.lab.api.delete(f"{PODS}/{PRIMARY}")
        eventually(lambda: any(event["type"] == "DELETED" for event in events), **SLOW)
    [last] = [event["object"]["status"] for event in events if event["type"] == "DELETED"]
    agent, patroni = (
        last[key][0]["state"]["terminated"]
        for key in ("initContainerStatuses", "containerStatuses")
    )
    assert (agent["exitCode"], patroni["exitCode"]) == (0, 0)
    assert patroni["finishedAt"] <= agent["finishedAt"]
    leaders = [
        each["object"]["metadata"] for each in locks if each["object"]["metadata"]["name"] == "db"
    ]
    assert any("leader" not in each["annotations"] for each in leaders)
    eventually(lambda: node.status(REPLICA)["role"] in ("master", "primary"), **SLOW)
