"""Supervisor and worker both stand still, while the kernel goes on accepting for the gate."""

import ctypes
import os
from contextlib import contextmanager
from signal import SIGSTOP

import pytest

from lab import eventually
from lab.faults import harmless, longest_gap, measured, recovering, seconds_until

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207


@contextmanager
def held(pids: list[int]):
    """Holds processes as a debugger does. As under the cgroup freezer, SIGCONT has no effect."""
    libc = ctypes.CDLL(None, use_errno=True)

    def ptrace(request: int, pid: int) -> None:
        assert libc.ptrace(request, pid, None, None) == 0, os.strerror(ctypes.get_errno())

    for pid in pids:
        ptrace(PTRACE_SEIZE, pid)
        ptrace(PTRACE_INTERRUPT, pid)
    try:
        yield
    finally:
        for pid in reversed(pids):
            ptrace(PTRACE_DETACH, pid)


def test_both_processes_are_stopped_by_a_signal(new_cluster):
    cluster = new_cluster(size=2)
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
    cluster = new_cluster(size=2, config={"bootstrap": {"dcs": {"failsafe_mode": True}}})
    primary = cluster.primary

    with harmless(cluster), held(primary.agent.processes()):
        eventually(lambda: len(primary.logged("failsafe mode is enabled")) >= 3)


@pytest.mark.slow
def test_both_processes_are_held_and_the_primary_demotes_as_in_a_partition(new_cluster):
    cluster = new_cluster(size=2)
    primary = cluster.primary

    with recovering(cluster), held(primary.agent.processes()):
        demoted = seconds_until(lambda: primary.logged("demoting self"), "the demotion")
        measured(cluster, "demoted", demoted)
        assert cluster.primary is primary, "it must step down before its lock runs out"
        eventually(lambda: cluster.primary is not primary, "the failover")
