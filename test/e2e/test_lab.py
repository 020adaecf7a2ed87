"""The lab cleans up after itself."""

import fcntl
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from lab import REPOSITORY, eventually
from lab.lab import LOCK

A_LAB_THAT_WAITS = """
import json, signal, sys, types
from lab import Cluster, Kubelet, Lab, container

with Lab() as lab, Cluster(Kubelet(lab), "db", size=1, agent=False) as cluster:
    hosts = [lab.network.hub, cluster.primary.pod.host]

    def wait(*_):
        pids = "".join(lab.run("ip", "netns", "pids", host.name).stdout for host in hosts).split()
        print(json.dumps({"pids": pids, "folders": [str(lab.folder), str(lab.logs)]}), flush=True)
        signal.pause()

    # Like a container in its first moments, this grandchild does not die with its parent.
    lab.spawn("sh", "-c", "sleep 60 & wait")
    if sys.argv[1] == "starting":
        member = cluster.primary
        container.json = types.SimpleNamespace(loads=wait)  # Before its process ID is known.
        member.pod.restart(member.patroni)
    wait()
"""


@pytest.mark.parametrize(
    ("how", "when"),
    [(signal.SIGINT, "running"), (signal.SIGTERM, "running"), (signal.SIGINT, "starting")],
    ids=["ctrl-c", "terminated", "ctrl-c-while-a-container-starts"],
)
def test_an_interrupted_lab_leaves_nothing_behind(how, when):
    command = [sys.executable, "-c", A_LAB_THAT_WAITS, when]
    env = {"PYTHONPATH": REPOSITORY / "test"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, process_group=0) as program:
        made = json.loads(program.stdout.readline())
        program.send_signal(how)
        try:
            assert program.wait(60) == -signal.SIGINT
        finally:
            program.kill()

    assert len(made["pids"]) > (7 if when == "running" else 5)  # Two are the shell and its child.
    eventually(lambda: not any(Path("/proc", pid).exists() for pid in made["pids"]), timeout=10)
    with LOCK.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert not any(Path(folder).exists() for folder in made["folders"])
        assert list(Path("/run/netns").glob("hush-lab*")) == []
