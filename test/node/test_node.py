"""The built image, the chart and two Patroni pods on a real kubelet and containerd.

These settle what the lab's own kubelet only imitates. The tests follow one another.
"""

import json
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


def test_the_dockerfile_makes_the_image_that_the_kubelet_has_pulled(node):
    def config(image: str) -> dict:
        shown = node.registry.skopeo("inspect", "--config", image)
        found = json.loads(shown)["config"]
        found["Labels"].pop("io.buildah.version", None)
        return found

    pulled = node.container(PRIMARY, CONTAINER)["imageID"]
    assert pulled.startswith(f"{node.registry.image}@sha256:")
    built = PREPARED / "images/patroni-hush.tar"
    assert config(f"docker://{pulled}") == config(f"docker-archive:{built}")


def test_the_cluster_goes_quiet(node):
    eventually(node.quiet, **SLOW)
    eventually(lambda: node.metric(PRIMARY, "probe_up", source="postgres") == 1, **SLOW)
    assert node.lab.api.get("/apis/coordination.k8s.io/v1/namespaces/db/leases/db-0-hush")


def test_the_sidecars_are_confined_under_the_default_seccomp_profile(node):
    for container in node.pod(PRIMARY)["spec"]["initContainers"]:
        assert container["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    abi = node.metric(PRIMARY, "landlock_abi")
    assert abi >= 1
    assert f"Landlock ABI {abi:.0f}" in node.lab.kubectl("logs", "-n", "db", PRIMARY, "-c", SPARE)
    measurements.append(f"the guest's kernel has Landlock ABI {abi:.0f}")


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

    # Had `wait` not held it back, Patroni would have found no CA and no token.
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
def harmless(node: Node):
    """The primary keeps running and stays in its Service, and the cluster falls quiet again."""
    uptime = "select pg_postmaster_start_time()"
    started = node.sql(PRIMARY, uptime)
    with node.staying_ready(PRIMARY):
        yield
        eventually(lambda: node.metric(PRIMARY, "spare_up"), **SLOW)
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

    with harmless(node):
        node.guest.type(f"{CTR} tasks pause {agent}")
        spare_log = ["logs", "-n", "db", PRIMARY, "-c", SPARE]
        eventually(lambda: "the agent is silent" in node.lab.kubectl(*spare_log), **SLOW)
        mark = node.lab.audit.mark()
        eventually(lambda: node.renewals(mark) >= 15, "more than the lock's life", **SLOW)
        node.guest.type(f"{CTR} tasks resume {agent}")


@pytest.mark.parametrize("container", [CONTAINER, SPARE])
def test_a_container_is_killed(node, container):
    with harmless(node), restarted(node, container) as identity:
        node.guest.type(f"{CTR} tasks kill --all --signal KILL {identity}")


def test_the_agents_container_runs_out_of_memory(node):
    """This is its second death, so the kubelet waits before it starts another."""
    with harmless(node), restarted(node, CONTAINER) as identity:
        cgroup = f"$(find /sys/fs/cgroup -type d -name '*{identity}*')"
        node.guest.type(f"echo 0 > {cgroup}/memory.max")
    assert node.container(PRIMARY, CONTAINER)["lastState"]["terminated"]["reason"] == "OOMKilled"


@pytest.mark.parametrize("container", [CONTAINER, SPARE])
def test_a_container_gets_a_new_image(node, container):
    image = node.registry.tag("next")

    with harmless(node), restarted(node, container):
        node.lab.kubectl("set", "image", "-n", "db", f"pod/{PRIMARY}", f"{container}={image}")
    assert node.container(PRIMARY, container)["lastState"]["terminated"]["exitCode"] == 0


def test_while_the_agent_cannot_be_pulled_only_the_database_counts(node):
    def set_image(image: str) -> None:
        node.lab.kubectl("set", "image", "-n", "db", f"pod/{REPLICA}", f"{CONTAINER}={image}")

    def wait_until(in_service: bool, what: str) -> None:
        eventually(lambda: node.in_service(REPLICA) == in_service, what, **SLOW)

    def cannot_be_pulled() -> bool:
        """The status of an init container that has ended well goes on saying just that."""
        events = node.lab.kubectl("events", "-n", "db", f"--for=pod/{REPLICA}")
        return "ErrImagePull" in events and not node.container(REPLICA, CONTAINER)["ready"]

    working = node.container(REPLICA, CONTAINER)["image"]
    with node.staying_ready(REPLICA):
        set_image(f"{node.registry.image}:missing")
        eventually(cannot_be_pulled, **SLOW)

    node.set_gate(REPLICA, False)
    wait_until(False, "a closed readiness gate to count")
    node.set_gate(REPLICA, True)
    wait_until(True, "an open readiness gate to count")

    with node.lab.api.watch(PODS) as events:
        node.guest.type(f"{CTR} tasks kill --all -s KILL {node.container_id(REPLICA, 'patroni')}")
        eventually(lambda: node.container(REPLICA, "patroni")["restartCount"] == 1, **SLOW)
        eventually(lambda: node.sql(REPLICA, "select pg_is_in_recovery()") == "t", **SLOW)
    wait_until(True, "the restarted Patroni to count")
    for pod in (each["object"] for each in events):
        ready = {each["type"]: each["status"] for each in pod["status"]["conditions"]}["Ready"]
        assert ready == str(container_statuses(pod)["patroni"]["ready"])

    node.guest.type("kill -STOP $(cat /run/kubelet.pid)")
    wait_until(False, "the loss of the node to count")
    node.guest.type("kill -CONT $(cat /run/kubelet.pid)")
    wait_until(True, "the node to be back")

    assert not node.container(REPLICA, CONTAINER)["ready"]
    set_image(working)
    eventually(node.quiet, **SLOW)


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
