"""After the first day, a fleet follows the chart while its clients notice nothing."""

import json
from contextlib import ExitStack

import pytest

from e2e.rollout.clients import ServiceClient
from e2e.rollout.command import costs, opt_in
from e2e.rollout.fleet import NAMESPACES, five_clusters
from lab import eventually, in_parallel
from lab.stateful import RELEASE, StatefulCluster

pytestmark = pytest.mark.slow


def test_a_setting_an_image_and_relay_and_back(lab, node, chart, rollout):
    def install(tag: str, **values) -> None:
        chart.install(tag, namespaces=NAMESPACES, **values)
        lab.kubectl("-n", RELEASE, "rollout", "status", "deployment", RELEASE)

    def bring(tag: str, **values) -> set[str]:
        install(tag, **values)
        return set(rollout.results("-A", "--in-place-only", "--parallel=5").values())

    def restarts() -> list[int]:
        return [c.starts for member in members for c in member.pod.containers.values()]

    fleet = five_clusters(node)
    for namespace in NAMESPACES:
        opt_in(lab, namespace)
    install("1")
    in_parallel(StatefulCluster.start, fleet)
    members = [member for cluster in fleet for member in cluster.members]
    names = sorted(member.name for member in members)
    clients = in_parallel(ServiceClient, fleet)
    slices = "/apis/discovery.k8s.io/v1/endpointslices"
    for cluster in fleet:
        cluster.wait_until_hushed()

    with ExitStack() as stack:
        stack.enter_context(costs(fleet, switchovers=0))
        events = stack.enter_context(lab.api.watch(slices))
        for client in clients:
            stack.callback(client.stop)

        before, mark = restarts(), lab.audit.mark()
        assert bring("1", agent={"lag-threshold": "16MiB"}) == {"up_to_date"}
        assert bring("1", agent={"heartbeat": "90s"}) == {"done"}
        writes = lab.audit.writes(mark, resource="pods", user="admin")
        assert sorted(w.name for w in writes if w.user_agent.startswith("patroni-hush/")) == names
        for member in members:
            member.agent.wait_for_status(heartbeatSeconds=90)

        assert bring("1", agent={"mode": "relay"}) == {"done"}
        for member in members:
            member.agent.wait_for_reason("relay")
            eventually(lambda m=member: "xlog_location" in m.annotation())
        assert bring("1") == {"done"}
        for cluster in fleet:
            cluster.wait_until_hushed()
        assert restarts() == before

        assert bring("2") == {"done"}
        for cluster in fleet:
            assert cluster.agent_images() == {"patroni-hush:2"}
            cluster.wait_until_hushed()

        assert bring("2", spare={"enabled": False}) == {"left_for_later"}
        plan = " ".join(rollout("-A", "--dry-run").stdout.split())
        assert plan.count("the container patroni-hush-spare") == len(members)

    assert [(client.errors, client.commits > 20) for client in clients] == 5 * [([], True)]
    # The lab's node withdraws no route, so the slices say whether a client would have been refused.
    for changed in (event["object"] for event in events):
        if changed["metadata"]["labels"]["kubernetes.io/service-name"].endswith("-rw"):
            assert [each["conditions"]["ready"] for each in changed["endpoints"]] == [True]
    recorded = json.loads(lab.kubectl("get", "events", "-A", "-o", "json"))["items"]
    for reason, times in {"RolloutSettings": 3, "RolloutUpgrade": 2}.items():
        pods = [each["involvedObject"]["name"] for each in recorded if each["reason"] == reason]
        assert sorted(pods) == sorted(times * names)
