"""Patroni's container sometimes restarts as a StackGres pod starts. The agent is not the cause.

In each of its rounds, the cluster controller sends Patroni a SIGHUP if its configuration is new or
PostgreSQL does not yet answer with SSL. Until Python has loaded Patroni, that signal is fatal.
"""

import signal
from collections import Counter

import pytest

from e2e.rollout.command import opt_in
from lab import eventually, in_parallel
from lab.stateful import is_down
from operators.stackgres import StackGresCluster, start_node, start_operator

STARTS = 20
HUNG_UP = 128 + signal.SIGHUP


@pytest.fixture(scope="module")
def node(lab):
    return start_node(lab)


def start_again_and_again(cluster: StackGresCluster) -> Counter:
    """Counts the new pods by the exit codes of Patroni's container before they were ready."""
    seen, outcomes = set(), []

    def new_and_ready() -> bool:
        pods = cluster.pods().values()
        return any(pod["metadata"]["uid"] not in seen and not is_down(pod) for pod in pods)

    for number in range(1, STARTS + 1):
        eventually(new_and_ready, f"start {number} in {cluster}", timeout=120, every=0.5)
        [member] = cluster.members
        assert bool(member.agent) == (cluster.namespace == "db")
        seen.add(member.pod.uid)
        outcomes.append(tuple(member.patroni.exit_codes))
        print(f"{cluster}: start {number} had the exit codes {outcomes[-1]}")
        if number < STARTS:
            cluster.lab.api.delete(member.pod.path, gracePeriodSeconds=1)
    return Counter(outcomes)


def test_the_controllers_sighup_ends_patroni_with_or_without_the_agent(lab, node, chart):
    start_operator(node, controller_period=4)
    opt_in(lab, "db")
    # One on each side: more controllers than that leave Patroni no processor time on two cores.
    sides = ("db", lab.create_namespace("control"))
    clusters = [StackGresCluster(node, side, side, size=1) for side in sides]
    for cluster in clusters:
        cluster.create()
        eventually(cluster.pods, f"the pod of {cluster}", timeout=180, every=0.5)

    with_agent, control = in_parallel(start_again_and_again, clusters)

    print(f"Starts by their exit codes: {with_agent} with the agent, {control} without")
    assert any(control), "no start of the control was interrupted"
    assert {code for codes in with_agent + control for code in codes} == {HUNG_UP}
