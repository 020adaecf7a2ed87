"""`--remove` frees a cluster whatever state our containers are in."""

import json
import time
from contextlib import ExitStack

import pytest

from e2e.install.other_webhook import other_webhook
from e2e.rollout.command import costs
from e2e.rollout.site import Site, ordered
from lab import eventually
from lab.stateful import StatefulCluster

pytestmark = pytest.mark.slow


def wait_for_crash_loops(cluster: StatefulCluster, count: int) -> None:
    def looping() -> int:
        statuses = [
            pod["status"].get("initContainerStatuses", []) for pod in cluster.pods().values()
        ]
        return sum("CrashLoopBackOff" in json.dumps(each) for each in statuses)

    eventually(lambda: looping() == count, "our containers to crash")


def assert_free(cluster: StatefulCluster) -> None:
    cluster.wait_until_healthy()
    assert not cluster.agent_images()
    cluster.assert_nothing_lost()


@pytest.mark.parametrize("ready", [True, False], ids=["ready", "unready"])
def test_a_broken_primary_steps_down_first_if_it_is_not_ready(new_cluster, ready):
    site = new_cluster(shape=Site)
    site.opt_in()
    cluster = site.cluster(adjust=ordered)
    primary = cluster.primary
    if not ready:  # Without the label, the webhook does not keep this pod Ready.
        site.lab.api.patch(primary.pod.path, {"metadata": {"labels": {"patroni-hush/agent": None}}})
    with site.crashing_agents(primary):
        wait_for_crash_loops(cluster, 1)
        site.opt_in("false")
        with (
            costs([cluster], switchovers=1 if ready else 2),
            site.lab.api.watch(f"/api/v1/namespaces/{site.namespace}/pods") as events,
        ):
            result = site.rollout("--remove", "--yes", "-o", "json")
            assert result.returncode == 0, result.stderr
    taken = json.loads(result.stdout)["clusters"][0]["taken"]
    assert taken[0]["action"] == ("replace" if ready else "switchover")
    made = [event["object"]["spec"] for event in events if event["type"] == "ADDED"]
    assert made
    assert "patroni-hush:" not in json.dumps(made)


def test_every_agent_is_broken(new_cluster):
    site = new_cluster(shape=Site)
    site.opt_in()
    cluster = site.cluster(size=3, adjust=ordered)
    with site.crashing_agents():
        wait_for_crash_loops(cluster, 3)
        site.opt_in(None)
        assert site.result("--remove") == "done"
    assert_free(cluster)


def test_no_new_pod_gets_past_our_container(new_cluster):
    site = new_cluster(shape=Site)
    cluster = site.cluster(adjust=ordered)
    site.opt_in()
    with site.crashing_agents():
        # One by one and the primary last, so that no commit is lost before the command runs.
        for member in [*cluster.replicas, cluster.primary]:
            site.lab.api.delete(member.pod.path)
            eventually(lambda m=member: m.pod.uid not in cluster.uids())
        eventually(
            lambda: all(
                "status" not in pod["metadata"]["annotations"] for pod in cluster.pods().values()
            )
            and cluster.pods()
        )
        assert "still opted in" in site.result("--remove", code=1)
        site.opt_in(None)
        assert site.result("--remove") == "done"
    assert_free(cluster)


def test_patroni_has_never_run(new_cluster):
    def cut_off(pod: dict) -> None:
        if "initContainers" in pod["spec"]:
            closed = {"name": "KUBERNETES_SERVICE_PORT", "value": "1"}
            pod["spec"]["containers"][0].setdefault("env", []).append(closed)

    site = new_cluster(shape=Site)
    site.opt_in()
    cluster = site.define()
    with other_webhook(site.lab, site.namespace, "after", "Never", cut_off):
        cluster.create()
        eventually(
            lambda: [p["status"]["phase"] for p in cluster.pods().values()] == 2 * ["Running"]
        )
    site.opt_in(None)
    assert site.result("--remove") == "done"
    cluster.start_writing()
    assert_free(cluster)


def test_patroni_cannot_start_again(new_cluster):
    """The pods keep the status, and the lock the leader, of Patroni's last life."""
    site = new_cluster(shape=Site)
    site.opt_in()
    cluster = site.cluster()
    with ExitStack() as stack:
        for member in cluster.members:
            stack.enter_context(member.pod.host.filtered(outgoing="tcp dport 443 reject"))
        cluster.writer.paused = True
        eventually(lambda: not cluster.writer.lost_on(cluster.replicas[0]))
        for member in cluster.members:
            member.patroni.kill()
        site.opt_in(None)
        assert site.result("--remove") == "done"
    cluster.writer.paused = False
    assert_free(cluster)


def test_a_primary_that_serves_behind_a_firewall_is_not_taken_for_dead(new_cluster):
    site = new_cluster(shape=Site)
    site.opt_in()
    cluster = site.cluster(config={"bootstrap": {"dcs": {"failsafe_mode": True}}})
    lock = f"/api/v1/namespaces/{site.namespace}/endpoints/db"
    eventually(
        lambda: site.lab.api.get(lock)["metadata"]["annotations"]["failsafe"].count("db-") == 2
    )
    site.opt_in(None)
    hub = site.lab.network.hub.address
    rules = {
        "incoming": f"ip saddr {hub} tcp dport 8008 reject with tcp reset",
        "outgoing": f"ip daddr {site.lab.control_plane.cluster_ip} reject",
    }
    uids = cluster.uids()
    with ExitStack() as stack:
        for member in cluster.members:
            stack.enter_context(member.pod.host.filtered(**rules))
        time.sleep(22)  # The lock's ttl.
        assert "takes writes, but does not renew" in site.result("--remove", code=1)
        cluster.assert_nothing_lost()
    assert cluster.uids() == uids


def test_opted_out_agents_raise_no_alarm_and_are_not_needed(new_cluster):
    """Nor can the command reach Patroni, so at first it knows no member's position."""
    site = new_cluster(shape=Site)
    site.opt_in()
    cluster = site.cluster()
    cluster.wait_until_hushed()
    agents = [member.agent for member in cluster.members]
    for agent in agents:
        agent.wait_for_status(hushed=True)
    before = [agent.metric("publish_errors_total", cause="forbidden") for agent in agents]
    site.opt_in(None)
    eventually(lambda: all(a.metric("publish_errors_total", cause="withdrawn") for a in agents))
    assert [a.metric("publish_errors_total", cause="forbidden") for a in agents] == before

    site.lab.kubectl("-n", site.namespace, "delete", "leases", "--all")
    site.use_the_jobs_rights(without="pods/proxy")
    with costs([cluster], switchovers=1):
        assert site.result("--remove", "--timeout=60s") == "done"
