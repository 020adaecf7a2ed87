"""A fleet goes in, up and out while things break. The tests run in order, or alone."""

import signal

import pytest

from e2e.rollout.command import Rollout, costs, leases, opt_in
from e2e.rollout.fleet import NAMESPACES, five_clusters
from lab import MIB, eventually, in_parallel
from lab.images import NEWEST_PATRONI
from lab.node import BROKEN, CRASHING, MISSING
from lab.stateful import StatefulCluster

pytestmark = pytest.mark.slow

EVERYTHING = ("-A", "--parallel", "5")


@pytest.fixture(scope="module")
def fleet(node, chart):
    clusters = five_clusters(node)
    chart.install("1", namespaces=NAMESPACES)
    in_parallel(StatefulCluster.start, clusters)
    for namespace in NAMESPACES:
        opt_in(node.lab, namespace)
    return clusters


@pytest.fixture(scope="module")
def injected(fleet, rollout):
    """The fleet with the agent, which it has already if the test of going in has run."""
    if not all(cluster.agent_images() for cluster in fleet):
        with costs(fleet, switchovers=1):
            assert set(rollout.results(*EVERYTHING).values()) == {"done"}
    return fleet


def interrupt_at_each_step(rollout: Rollout, *arguments) -> int:
    """Runs the command until it ends well. Returns how often it was interrupted."""
    for runs in range(40):
        process = rollout.start(*EVERYTHING, *arguments)
        process.send_signal(signal.SIGINT)
        code = rollout.finish(process)
        if code == 0:
            return runs
        assert code == 130
    pytest.fail("the rollout makes no progress")


def test_no_pod_is_touched_that_would_not_come_back(lab, node, chart, fleet, rollout):
    with costs(fleet, switchovers=0):
        for fault, words in {MISSING: "ImagePullBackOff", BROKEN: "does not run"}.items():
            with node.bad_image("patroni-hush:1", fault):
                first, *others = rollout.results("-A", code=1).values()
            assert first.startswith("failed") and words in first
            assert set(others) == {"not_started"}

        lab.kubectl("cordon", "lab")
        assert "no pod can be scheduled" in rollout.results("b", "-A", code=1)["b"]
        lab.kubectl("uncordon", "lab")

        budget = ("-n", "east", "poddisruptionbudget", "b")
        lab.kubectl("create", *budget, "--selector=cluster-name=b", "--min-available=2")
        assert "disruption budget" in rollout.results("b", "-A", "--timeout=8s", code=1)["b"]
        lab.kubectl("delete", *budget)

        fleet[1].configure({"pause": True})
        assert rollout.results("b", "-A", code=1) == {"b": "skipped: Patroni is paused"}
        fleet[1].configure({"pause": None})

        lagging = next(member for member in fleet[2].replicas if member.rest("/sync").status != 200)
        with lagging.replay_paused():
            fleet[2].primary.write_wal(4 * MIB)
            result = rollout.results("c", "-A", "--max-lag=1MiB", "--timeout=3s", code=1)["c"]
        assert result.startswith(f"skipped: it is not healthy: {lagging.name}: the standby is 4")


def test_it_goes_in(node, chart, fleet, rollout):
    with costs(fleet, switchovers=1):
        # A replica does not come back.
        others = [cluster.uids() for cluster in fleet[1:]]
        with node.bad_image(f"patroni:{NEWEST_PATRONI}", BROKEN):
            results = rollout.results("-A", "--timeout=10s", code=1)
        assert results["a"].startswith("failed: after 10s")
        assert [cluster.uids() for cluster in fleet[1:]] == others
        fleet[0].wait_until_healthy()

        # The webhook goes down in the middle of a run.
        process = rollout.start("c", "-A")
        chart.scale(0)
        assert rollout.finish(process) == 1
        assert all(
            "the webhook does not answer" in r for r in rollout.results("-A", code=1).values()
        )
        chart.scale(1)

        assert interrupt_at_each_step(rollout) >= 3
    for cluster in fleet:
        cluster.wait_until_hushed()
    assert fleet[0].primary.name != "a-1"


def test_it_goes_up(node, chart, injected, rollout):
    chart.install("2", namespaces=NAMESPACES)
    with costs(injected, switchovers=0):
        with node.bad_image("patroni-hush:2", CRASHING):
            assert "set back to patroni-hush:1" in rollout.results("-A", code=1)["a"]
            injected[0].wait_until_healthy()
        assert interrupt_at_each_step(rollout) >= 6
    for cluster in injected:
        assert cluster.agent_images() == {"patroni-hush:2"}
        cluster.wait_until_hushed()


def test_a_bypassed_replica_is_replaced(node, injected, rollout):
    cluster = injected[1]
    [replica], primary = cluster.replicas, cluster.primary.pod.uid
    [image] = cluster.agent_images()
    with node.bad_image(image, MISSING):
        for name in ("patroni-hush", "patroni-hush-spare"):
            replica.pod.containers[name].kill()
        mark = node.lab.audit.mark()
        eventually(
            lambda: [
                w
                for w in node.lab.audit.writes(mark, name=replica.name)
                if w.source == replica.pod.ip
            ]
        )
    eventually(lambda: replica.agent.published()["reason"] == "bypassed", timeout=120)
    cluster.wait_until_healthy()
    assert rollout.results("b", "-A") == {"b": "done"}
    assert cluster.uids() & {primary, replica.pod.uid} == {primary}
    cluster.wait_until_hushed()


def test_it_goes_out_after_a_crash(lab, chart, injected, rollout):
    chart.helm("uninstall", "patroni-hush")
    with costs(injected, switchovers=1):
        process = rollout.start(*EVERYTHING, "--remove")
        process.kill()
        process.wait()
        assert set(rollout.results(*EVERYTHING, "--remove").values()) == {"done"}
    assert not any(cluster.agent_images() for cluster in injected)
    assert not leases(lab, "east") + leases(lab, "west")
