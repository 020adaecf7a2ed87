"""The annotation is true or silent, and the Patronis behind a gate never notice."""

from collections import Counter

import pytest

from lab import Setup, eventually
from lab.faulty_api import BehindFaultyApi
from lab.images import NEWEST_PATRONI, OLDEST_PATRONI
from lab.positions import advance, is_bare
from lab.waiting import sampling


@pytest.mark.parametrize("version", [NEWEST_PATRONI, OLDEST_PATRONI])
def test_no_patroni_sees_unknown_across_a_change_and_a_switchover(new_cluster, version):
    cluster = new_cluster(Setup(version=version))
    old, (new, bystander) = cluster.primary, cluster.replicas
    cluster.wait_until_quiet()

    def views() -> list[tuple]:
        return [(each.name, row) for each in cluster.members for row in each.view().values()]

    with sampling(views, 0.05) as samples:
        mark = cluster.lab.audit.mark()
        cluster.reconfigure(bystander, {"tags": {"nofailover": True}})
        eventually(lambda: "tags" in bystander.annotation(), "the change")
        cluster.wait_until_quiet()
        assert [write.name for write in cluster.pod_writes(mark)] == [bystander.name]

        old.rest("/switchover", "POST", {"leader": old.name, "candidate": new.name})
        eventually(lambda: cluster.primary is new, "the switchover")
        cluster.wait_until_healthy()
        cluster.wait_until_quiet()

    # While it demotes or starts, Patroni itself reports neither a position nor a timeline.
    rows = [row for sample in samples for row in sample if {"lag", "timeline"} <= set(row[1])]
    assert len(rows) > 100
    assert [row for row in rows if row[1]["lag"] == "unknown"] == []
    assert all(map(is_bare, cluster.members))
    writers = Counter(write.user_agent.split("/")[0] for write in cluster.pod_writes(mark))
    assert set(writers) == {"Patroni"}


@pytest.mark.slow
def test_an_idle_cluster_is_not_written_while_lists_are_slow(new_cluster):
    cluster = new_cluster(shape=BehindFaultyApi, size=2)
    cluster.wait_until_quiet()
    cluster.writer.stop()
    cluster.wait_loops(3)
    versions = cluster.versions()

    def is_list(request) -> bool:
        return "/pods?" in request.path and "watch=" not in request.path

    with cluster.proxy.misbehaving(is_list, lambda request: request.delay(2.5)):
        for member in cluster.members:
            member.patronictl("list")
            cluster.wait_loops(5)
        cluster.proxy.end_watches("/pods?")
        cluster.wait_loops(8)

    assert cluster.proxy.hits >= 4
    assert cluster.versions() == versions


def test_pod_refresh_brings_the_positions_back_at_once(new_cluster):
    cluster = new_cluster(size=1)
    member = cluster.primary
    cluster.wait_until_quiet()
    position = advance(cluster)

    member.annotate("pod-refresh", "1h")
    eventually(lambda: member.annotation()["xlog_location"] >= position, "a position", timeout=10)
    assert cluster.pod_writes_during(loops=4) == []

    member.annotate("pod-refresh", None)
    eventually(lambda: is_bare(member), "the positions to go", timeout=10)


@pytest.mark.slow
def test_a_policy_that_demands_a_position_gets_fresh_ones(new_cluster):
    cluster = new_cluster(size=1, agent_env={"HUSH_MODE": "observe"})
    member, name = cluster.primary, {"metadata": {"name": cluster.namespace}}
    group = {"apiVersion": "admissionregistration.k8s.io/v1"} | name
    rules = {
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": cluster.namespace}},
        "resourceRules": [
            {
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "operations": ["UPDATE"],
                "resources": ["pods"],
            }
        ],
    }
    check = {"expression": "object.metadata.annotations.status.contains('xlog_location')"}
    policy = {"matchConstraints": rules, "validations": [check]}
    binding = {"policyName": cluster.namespace, "validationActions": ["Deny"]}
    cluster.lab.api.create(group | {"kind": "ValidatingAdmissionPolicy", "spec": policy})
    cluster.lab.api.create(group | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
    cluster.wait_loops(3)

    member.annotate("mode", "hush")
    for _ in range(3):
        position = advance(cluster)
        cluster.wait_loops(3)
        assert member.annotation()["xlog_location"] >= position
    assert any(write.status == 422 for write in cluster.pod_writes(0))
