"""Faults of the API server, and of the way to it."""

import re
import time
from signal import SIGKILL

import pytest

from lab import eventually
from lab.faults import (
    harmless,
    longest_gap,
    measured,
    outlast_the_lock,
    recovering,
    seconds_until,
    with_and_without_agent,
)
from lab.faulty_api import BehindFaultyApi, Exchange, FaultyApi
from lab.matrix import is_pod_write
from lab.positions import expect_true_positions

slow = pytest.mark.slow


@slow
@with_and_without_agent
def test_open_connections_go_silent(new_cluster, agent):
    """As when a firewall forgets them. New connections work."""
    cluster = new_cluster(size=2, agent=agent)
    primary, [replica] = cluster.primary, cluster.replicas

    with cluster.no_demotion(), recovering(cluster):
        sockets = "\n".join(primary.pod.host.sockets("dport = 443"))
        ports = ", ".join(re.findall(rf"{primary.pod.ip}:(\d+)", sockets))
        with primary.pod.host.filtered(
            incoming=f"tcp dport {{ {ports} }} drop", outgoing=f"tcp sport {{ {ports} }} drop"
        ):
            cluster.reconfigure(replica, {"tags": {"news": "yes"}})
            seen = seconds_until(lambda: "tags" in primary.view()[replica.name], "a new watch")
            measured(cluster, "watching again", seen)
            cluster.wait_until_quiet()


@slow
def test_an_idle_watch_is_left_alone(new_cluster):
    cluster = new_cluster(size=2)

    with harmless(cluster):
        mark = cluster.lab.audit.mark()
        cluster.wait_loops(90)
        assert cluster.lab.audit.requests(mark, namespace=cluster.namespace, resource="pods") == []


@slow
@with_and_without_agent
def test_a_replica_that_has_long_been_quiet_takes_the_lock_with_no_new_connection(
    new_cluster, agent
):
    cluster = new_cluster(size=2, agent=agent)
    primary, [replica] = cluster.primary, cluster.replicas
    cluster.wait_until_quiet()
    cluster.wait_loops(100)  # longer than the API server leaves an idle connection open

    with replica.pod.host.filtered(
        outgoing='oifname "eth0" tcp dport 443 tcp flags syn / syn,ack drop'
    ):
        primary.patronictl("switchover", "--force", "--candidate", replica.name)
        eventually(lambda: cluster.primary is replica, "the switchover")
    assert cluster.writer.lost_on(replica) == set()


@pytest.mark.parametrize(
    "end",
    [
        pytest.param(FaultyApi.expire_watches, id="with-410"),
        pytest.param(FaultyApi.cut_watches, id="inside-an-event", marks=slow),
    ],
)
def test_watches_end(new_cluster, end):
    cluster = new_cluster(shape=BehindFaultyApi, size=2)
    primary, [replica] = cluster.primary, cluster.replicas

    with harmless(cluster):
        for number in range(3):
            end(cluster.proxy)
            cluster.reconfigure(replica, {"tags": {"round": str(number)}})
            eventually(lambda n=number: primary.view()[replica.name]["tags"] == {"round": str(n)})


@with_and_without_agent
@pytest.mark.parametrize(
    "misbehave",
    [
        pytest.param(lambda e: e.refuse(429, **{"Retry-After": 1}), id="429"),
        pytest.param(lambda e: e.refuse(500), id="500", marks=slow),
        pytest.param(lambda e: e.refuse(503), id="503", marks=slow),
        pytest.param(Exchange.cut_short, id="cut-short", marks=slow),
    ],
)
def test_writes_fail_for_4_s(new_cluster, agent, misbehave):
    cluster = new_cluster(shape=BehindFaultyApi, size=2, agent=agent)

    with harmless(cluster), cluster.proxy.misbehaving(lambda e: e.command != "GET", misbehave):
        time.sleep(4)


@slow
@with_and_without_agent
def test_a_renewal_is_applied_but_never_answered(new_cluster, agent):
    cluster = new_cluster(shape=BehindFaultyApi, size=2, agent=agent)
    proxy = cluster.proxy

    def first_renewal(request: Exchange) -> bool:
        return request.path.endswith("/endpoints/db") and proxy.hits == 0

    with harmless(cluster), proxy.misbehaving(first_renewal, Exchange.apply_and_hang):
        cluster.wait_loops(4)


def test_a_pod_write_is_applied_but_never_answered(new_cluster):
    cluster = new_cluster(shape=BehindFaultyApi, size=2)
    proxy, [replica] = cluster.proxy, cluster.replicas

    with harmless(cluster):
        with proxy.pod_events_held_back():
            with proxy.misbehaving(is_pod_write, Exchange.apply_and_hang):
                cluster.reconfigure(replica, {"tags": {"state": "b"}})
                eventually(lambda: "tags" in replica.annotation())
                cluster.reconfigure(replica, {})
            # The mirror still holds the first state, to which Patroni has now returned.
            eventually(lambda: "tags" not in replica.annotation(), "the pod to follow")
        eventually(lambda: "tags" not in cluster.primary.view()[replica.name])


def test_a_state_goes_from_a_to_b_and_back_while_the_mirror_lags(new_cluster):
    cluster = new_cluster(shape=BehindFaultyApi, size=2)
    [replica] = cluster.replicas

    with harmless(cluster), cluster.proxy.pod_events_held_back():
        cluster.reconfigure(replica, {"tags": {"state": "b"}})
        eventually(lambda: "tags" in replica.annotation(), "B")
        cluster.reconfigure(replica, {})
        eventually(lambda: "tags" not in replica.annotation(), "A again")


@slow
def test_the_mirrors_first_list_hangs(new_cluster):
    cluster = new_cluster(shape=BehindFaultyApi, size=2)
    proxy = cluster.proxy

    def mirrors_list(request: Exchange) -> bool:
        agents = request.headers["User-Agent"].startswith("patroni-hush")
        return agents and "/pods?" in request.path and "watch=" not in request.path

    with harmless(cluster), proxy.misbehaving(mirrors_list, Exchange.hang):
        mark = cluster.lab.audit.mark()
        cluster.primary.agent.replace_worker(SIGKILL)
        outlast_the_lock(cluster)
        gap = longest_gap(cluster, mark)

    measured(cluster, "the latest renewal", gap)
    assert gap < 10, "the HA loop slept for all of retry_timeout"


@slow
def test_a_hung_lease_write_delays_nothing_else(new_cluster):
    env = {"HUSH_HEARTBEAT": "2s", "HUSH_MIN_INTERVAL": "1s"}
    cluster = new_cluster(shape=BehindFaultyApi, size=2, agent_env=env)
    agent = cluster.primary.agent

    with (
        harmless(cluster),
        cluster.unwritten(),
        cluster.proxy.misbehaving(lambda request: "/leases/" in request.path, Exchange.hang),
    ):
        outlast_the_lock(cluster)
        expect_true_positions(cluster)
        eventually(lambda: agent.metric("publish_errors_total", cause="network") > 0)

    mark = cluster.lab.audit.mark()
    eventually(lambda: agent.lease_writes(mark), "the next Lease write")
