"""The built image, the chart and two Patroni pods on a real kubelet and containerd.

These settle what the lab's own kubelet only imitates. The tests follow one another.
"""

import json
import tarfile
from contextlib import contextmanager
from datetime import datetime

import pytest

from lab import eventually
from lab.agent import CONTAINER, SPARE
from lab.faults import measurements
from node.cluster import CTR, PODS, PRIMARY, REPLICA, SLOW, Node, container_statuses
from node.guest import PREPARED

ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


@pytest.fixture(scope="module")
def node(empty_node):
    empty_node.start(PRIMARY)
    empty_node.start(REPLICA)
    return empty_node


def test_the_image_is_small_and_has_no_other_program():
    with tarfile.open(PREPARED / "images/patroni-hush.tar") as image:
        [manifest] = json.load(image.extractfile("manifest.json"))
        config = json.load(image.extractfile(manifest["Config"]))["config"]
        layers = [tarfile.open(fileobj=image.extractfile(name)) for name in manifest["Layers"]]  # noqa: SIM115
        files = [file for layer in layers for file in layer if not file.isdir()]
    assert config["User"] == "65532:65532"
    assert sum(file.size for file in files) < 20_000_000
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


def test_the_spare_starts_first_and_patroni_last(node):
    statuses = [node.container(PRIMARY, name) for name in (SPARE, CONTAINER, "patroni")]
    assert [status["restartCount"] for status in statuses] == [0, 0, 0]
    starts = [datetime.fromisoformat(each["state"]["running"]["startedAt"]) for each in statuses]
    assert starts == sorted(starts)
    measurements.append(f"start: Patroni was held back for {(starts[2] - starts[0]).seconds} s")

    # Had the hook not held it back, Patroni would have found no CA and no token.
    log = node.lab.kubectl("logs", "-n", "db", PRIMARY, "-c", "patroni")
    assert "Traceback" not in log
    assert "CERTIFICATE_VERIFY_FAILED" not in log
    assert node.metric(PRIMARY, "spare_up") == 1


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


@contextmanager
def harmless(node: Node, fault: str):
    """PostgreSQL keeps running on the primary, and the cluster falls quiet again by itself."""
    uptime = "select pg_postmaster_start_time()"
    started = node.sql(PRIMARY, uptime)
    with node.timing_unreadiness(PRIMARY, fault):
        yield
        eventually(lambda: node.ready(PRIMARY) and node.metric(PRIMARY, "spare_up"), **SLOW)
        eventually(node.quiet, **SLOW)
    assert node.container(PRIMARY, "patroni")["restartCount"] == 0
    assert node.sql(PRIMARY, uptime) == started


@contextmanager
def restarted(node: Node, container: str):
    """Gives the container's ID, and then waits for the kubelet to have started another."""
    restarts = node.container(PRIMARY, container)["restartCount"]
    yield node.container_id(PRIMARY, container)

    def running_again() -> bool:
        status = node.container(PRIMARY, container)
        return status["restartCount"] == restarts + 1 and "running" in status["state"]

    eventually(running_again, f"a new {container}", **SLOW)


def test_the_agents_container_is_paused(node):
    agent = node.container_id(PRIMARY, CONTAINER)

    with harmless(node, "the agent is paused"):
        node.guest.type(f"{CTR} tasks pause {agent}")
        spare_log = ["logs", "-n", "db", PRIMARY, "-c", SPARE]
        eventually(lambda: "the agent is silent" in node.lab.kubectl(*spare_log), **SLOW)
        mark = node.lab.audit.mark()
        eventually(lambda: node.renewals(mark) >= 15, "more than the lock's life", **SLOW)
        node.guest.type(f"{CTR} tasks resume {agent}")


@pytest.mark.parametrize("container", [CONTAINER, SPARE])
def test_a_container_is_killed(node, container):
    with harmless(node, f"{container} is killed"), restarted(node, container) as identity:
        node.guest.type(f"{CTR} tasks kill --all --signal KILL {identity}")


def test_the_agents_container_runs_out_of_memory(node):
    """This is its second death, so the kubelet's back-off is part of the figure."""
    with harmless(node, "the agent is out of memory"), restarted(node, CONTAINER) as identity:
        cgroup = f"$(find /sys/fs/cgroup -type d -name '*{identity}*')"
        node.guest.type(f"echo 0 > {cgroup}/memory.max")
    assert node.container(PRIMARY, CONTAINER)["lastState"]["terminated"]["reason"] == "OOMKilled"


@pytest.mark.parametrize("container", [CONTAINER, SPARE])
def test_a_container_gets_a_new_image(node, container):
    image = f"localhost/{container}:next"
    node.guest.type(f"{CTR} images tag localhost/patroni-hush:test {image}")

    with harmless(node, f"{container} gets a new image"), restarted(node, container):
        node.lab.kubectl("set", "image", "-n", "db", f"pod/{PRIMARY}", f"{container}={image}")
    assert node.container(PRIMARY, container)["lastState"]["terminated"]["exitCode"] == 0


def test_the_sidecars_stop_last_so_the_lock_is_released(node):
    with (
        node.lab.api.watch(PODS) as events,
        node.lab.api.watch("/api/v1/namespaces/db/endpoints") as locks,
    ):
        node.lab.api.delete(f"{PODS}/{PRIMARY}")
        eventually(lambda: any(event["type"] == "DELETED" for event in events), **SLOW)
    [last] = [container_statuses(e["object"]) for e in events if e["type"] == "DELETED"]
    ends = [last[name]["state"]["terminated"] for name in ("patroni", CONTAINER, SPARE)]
    assert [end["exitCode"] for end in ends] == [0, 0, 0]
    assert all(ends[0]["finishedAt"] <= end["finishedAt"] for end in ends)
    leaders = [
        each["object"]["metadata"] for each in locks if each["object"]["metadata"]["name"] == "db"
    ]
    assert any("leader" not in each["annotations"] for each in leaders)
    eventually(lambda: node.status(REPLICA)["role"] in ("master", "primary"), **SLOW)
