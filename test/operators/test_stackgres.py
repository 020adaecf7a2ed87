"""StackGres. Each test starts where the one before has ended."""

import json
from functools import partial
from operator import call

import pytest

from e2e.rollout.command import costs, leases, opt_in
from lab import eventually, in_parallel
from operators.controller import without_positions
from operators.stackgres import StackGresCluster, start_node, start_operator

CHANGES = 12


@pytest.fixture(scope="module")
def node(lab):
    return start_node(lab)


@pytest.fixture(scope="module")
def clusters(node, chart):
    """The first has opted in with a pod label. The second has no agent yet."""
    start_operator(node, controller_period=10)
    label = {"labels": {"clusterPods": {"patroni-hush/inject": "true"}}}
    starts = [
        partial(StackGresCluster(node, "db", "early").start, metadata=label),
        StackGresCluster(node, node.lab.create_namespace("late"), "late").start,
    ]
    return in_parallel(call, starts)


def test_the_operator_leaves_injected_pods_alone(lab, clusters):
    early = clusters[0]
    early.wait_until_quiet()
    stateful_set = f"/apis/apps/v1/namespaces/db/statefulsets/{early.name}"
    mark, before = lab.audit.mark(), lab.api.get(stateful_set)

    early.wait_for_reconciliations(2)

    assert not early.operator_writes(mark, "pods")
    assert lab.api.get(stateful_set)["spec"] == before["spec"]
    assert not early.needs_restart()


def change_annotations(cluster: StackGresCluster) -> tuple[list[int], int]:
    """Returns the answers to the operator's pod patches, and how often only positions changed."""
    lab = cluster.lab
    mark, last = lab.audit.mark(), cluster.pods()
    with lab.api.watch(f"/api/v1/namespaces/{cluster.namespace}/pods") as events:
        for number in range(CHANGES):
            cluster.annotate_pods("change", str(number))
    over_positions = 0
    for pod in (event["object"] for event in events):
        name = pod["metadata"]["name"]
        before, last[name] = last[name], pod
        differs = pod["metadata"]["annotations"] != before["metadata"]["annotations"]
        over_positions += differs and without_positions(pod) == without_positions(before)
    answers = [each.status for each in cluster.operator_writes(mark, "pods", verb="patch")]
    print(f"{cluster}: {answers.count(409)} of {len(answers)} pod patches got a 409")
    return answers, over_positions


def test_its_pod_patches_conflict_with_positions_only_without_the_agent(clusters):
    (hushed, hushed_changes), (control, control_changes) = in_parallel(change_annotations, clusters)

    assert 409 in control and control_changes
    assert 409 not in hushed and not hushed_changes
    assert len(hushed) >= CHANGES * clusters[0].size


def test_an_sgdbops_keeps_the_agent_and_rollout_adds_it(lab, clusters, rollout):
    """An SGDbOps replaces only pods that are due, as the new annotations have made these."""
    early = clusters[0]
    opt_in(lab, "late")
    with costs(clusters, switchovers=1):
        _, results = in_parallel(call, [early.restart, partial(rollout.results, "-n", "late")])
    assert results == {"late": "done"}
    in_parallel(StackGresCluster.wait_until_quiet, clusters)


def test_rollout_upgrades_and_removes_with_no_drift(lab, chart, clusters, rollout):
    early, late = clusters
    chart.install("2", namespaces=["db"])
    opt_in(lab, "late", None)
    mark = lab.audit.mark()
    with costs([early], switchovers=0), costs([late], switchovers=1):
        commands = [("-n", "db"), ("-n", "late", "--remove")]
        results = in_parallel(lambda command: rollout.results(*command), commands)

    assert results == [{"early": "done"}, {"late": "done"}]
    assert early.agent_images() == {"patroni-hush:2"}
    assert not late.agent_images() and not leases(lab, "late")
    for cluster in clusters:
        assert not cluster.operator_writes(mark, "pods", verb="delete")
    assert not early.needs_restart()


def test_live_settings_from_patronictl_outlast_the_operators_changes(clusters):
    cluster = clusters[0]
    edit = ("patronictl", "edit-config", "--force", "--apply", "-")
    cluster.primary.patroni.exec(*edit, input=json.dumps({"hush": {"mode": "observe"}}))
    for member in cluster.members:
        member.agent.wait_for_reason("observe")

    cluster.change({"configurations": {"patroni": {"dynamicConfig": {"ttl": 22}}}})

    eventually(lambda: cluster.dynamic_config()["ttl"] == 22, "the operator's change")
    assert cluster.dynamic_config()["hush"] == {"mode": "observe"}
