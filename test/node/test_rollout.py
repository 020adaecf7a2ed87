"""`patroni-hush rollout` beside a real scheduler and kubelet. The tests follow one another."""

import re

import pytest

from e2e.rollout.command import Rollout, leases, opt_in
from lab import eventually
from lab.manifests import merged
from node.cluster import CTR, PRIMARY, REPLICA, SLOW, VALUES, Node, container_statuses

MEMBERS = (PRIMARY, REPLICA)
TIMELINE = "select substr(pg_walfile_name(pg_current_wal_lsn()), 1, 8)::int"


@pytest.fixture(scope="module")
def node(empty_node):
    opt_in(empty_node.lab, "db", None)
    empty_node.start_stateful_set()
    empty_node.sql(PRIMARY, "create table kept as select 42")
    return empty_node


def roll(node: Node, *arguments, code: int = 0) -> str:
    return Rollout(node.lab).results("-n", "db", *arguments, code=code)["db"]


def tags(node: Node) -> list[str]:
    specs = [node.pod(name)["spec"] for name in MEMBERS]
    ours = [container for spec in specs for container in spec.get("initContainers", [])]
    return [container["image"].rpartition(":")[2] for container in ours]


def starts(node: Node) -> list[str]:
    return [node.sql(name, "select pg_postmaster_start_time()") for name in MEMBERS]


def test_it_goes_in_with_one_switchover(node):
    opt_in(node.lab, "db")
    assert roll(node) == "done"
    assert node.sql(REPLICA, TIMELINE) == "2"
    assert tags(node) == 6 * [node.registry.version]
    eventually(lambda: node.quiet(REPLICA), **SLOW)


def test_an_image_that_cannot_be_pulled_reaches_no_member(node):
    image = node.registry.image
    node.guest.type(f"{CTR} images tag {image}:{node.registry.version} {image}:next")
    node.install_chart(merged(VALUES, {"image": {"tag": "next"}}))
    node.guest.type(f"{CTR} images rm {image}:next")
    assert re.search("ErrImagePull|ImagePullBackOff", roll(node, code=1))
    assert tags(node) == 6 * [node.registry.version]


def test_it_goes_up_with_no_restart_of_postgres(node):
    before = starts(node)
    node.registry.tag("next")
    with node.staying_ready(PRIMARY), node.staying_ready(REPLICA):
        assert roll(node, "--in-place-only") == "done"
    assert tags(node) == 6 * ["next"]
    assert starts(node) == before
    eventually(lambda: node.quiet(REPLICA), **SLOW)


def test_a_setting_restarts_nothing(node):
    def restarts() -> list[int]:
        statuses = [container_statuses(node.pod(name)).values() for name in MEMBERS]
        return [status["restartCount"] for each in statuses for status in each]

    before = restarts()
    node.install_chart(merged(VALUES, {"image": {"tag": "next"}, "agent": {"mode": "observe"}}))
    assert roll(node, "--in-place-only") == "done"
    eventually(lambda: all(node.metric(n, "mode", mode="observe") for n in MEMBERS), **SLOW)
    assert restarts() == before


def test_it_goes_out_with_one_switchover(node):
    opt_in(node.lab, "db", None)
    assert roll(node, "--remove") == "done"
    assert node.sql(PRIMARY, TIMELINE) == "3"
    assert node.sql(PRIMARY, "table kept") == "42"
    assert not tags(node) and not leases(node.lab, "db")
