"""Supervisor and worker both stand still in a pod with no spare, while the kernel accepts."""

import os
from signal import SIGSTOP

import pytest

from lab import eventually
from lab.agent import held
from lab.faults import FAILSAFE, harmless, longest_gap, measured, recovering, seconds_until
from lab.spare import WithoutSpare


def test_both_processes_are_stopped_by_a_signal(new_cluster):
    cluster = new_cluster(shape=WithoutSpare, size=2)
    agent = cluster.primary.agent

    with harmless(cluster):
        mark = cluster.lab.audit.mark()
        cluster.wait_loops(1)
        for pid in agent.processes():
            os.kill(pid, SIGSTOP)
        eventually(lambda: "stopped responding" in agent.container.log(), "the supervisor to wake")

    measured(cluster, "the latest renewal", longest_gap(cluster, mark))
    assert agent.metric("worker_restarts_total") == 1


@pytest.mark.slow
def test_both_processes_are_held_and_failsafe_mode_keeps_the_primary(new_cluster):
    cluster = new_cluster(shape=WithoutSpare, size=2, config=FAILSAFE)
    primary = cluster.primary

    with harmless(cluster), held(primary.agent.processes()):
        eventually(lambda: len(primary.logged("failsafe mode is enabled")) >= 3)


@pytest.mark.slow
def test_both_processes_are_held_and_the_primary_demotes_as_in_a_partition(new_cluster):
    cluster = new_cluster(shape=WithoutSpare, size=2)
    primary = cluster.primary

    with recovering(cluster), held(primary.agent.processes()):
        demoted = seconds_until(lambda: primary.logged("demoting self"), "the demotion")
        measured(cluster, "demoted", demoted)
        assert cluster.primary is primary, "it must step down before its lock runs out"
        eventually(lambda: cluster.primary is not primary, "the failover")
