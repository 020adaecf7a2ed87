"""`patroni-hush rollout` beside a real scheduler and kubelet. The tests follow one another."""

import pytest

from e2e.rollout.command import Rollout, leases, opt_in
from lab import eventually
from lab.manifests import merged
from node.cluster import CTR, PRIMARY, REPLICA, SLOW, VALUES, Node

MEMBERS = (PRIMARY, REPLICA)
IMAGE = VALUES["image"]["repository"]
TIMELINE = "select substr(pg_walfile_name(pg_current_wal_lsn()), 1, 8)::int"


@pytest.fixture(scope="module")
def node(empty_node):
    opt_in(empty_node.lab, "db", None)
    empty_node.start_stateful_set()
    empty_node.sql(PRIMARY, "create table kept as select 42")
    return empty_node


def roll(node: Node, *arguments, code: int = 0) -> str:
    return Rollout(node.lab).results("-n", "db", *arguments, code=code)["db"]


def images(node: Node) -> list[str]:
    specs = [node.pod(name)["spec"] for name in MEMBERS]
    return [container["image"] for spec in specs for container in spec.get("initContainers", [])]


def starts(node: Node) -> list[str]:
    return [node.sql(name, "select pg_postmaster_start_time()") for name in MEMBERS]


def test_it_goes_in_with_one_switchover(node):
    opt_in(node.lab, "db")
    assert roll(node) == "done"
    assert node.sql(REPLICA, TIMELINE) == "2"
    assert images(node) == 4 * [f"{IMAGE}:test"]
    eventually(lambda: node.quiet(REPLICA), **SLOW)


def test_an_image_that_the_node_lacks_reaches_no_member(node):
    node.guest.type(f"{CTR} images tag {IMAGE}:test {IMAGE}:next")
    node.install_chart(merged(VALUES, {"image": {"tag": "next"}}))
    node.guest.type(f"{CTR} images rm {IMAGE}:next")
    assert "ErrImageNeverPull" in roll(node, code=1)
    assert images(node) == 4 * [f"{IMAGE}:test"]


def test_it_goes_up_with_no_restart_of_postgres(node):
    before = starts(node)
    node.guest.type(f"{CTR} images tag {IMAGE}:test {IMAGE}:next")
    assert roll(node) == "done"
    assert images(node) == 4 * [f"{IMAGE}:next"]
    assert starts(node) == before
    eventually(lambda: node.quiet(REPLICA), **SLOW)


def test_it_goes_out_with_one_switchover(node):
    opt_in(node.lab, "db", None)
    assert roll(node, "--remove") == "done"
    assert node.sql(PRIMARY, TIMELINE) == "3"
    assert node.sql(PRIMARY, "table kept") == "42"
    assert not images(node) and not leases(node.lab, "db")
