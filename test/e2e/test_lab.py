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
import json, signal
from lab import Cluster, Kubelet, Lab

with Lab() as lab, Cluster(Kubelet(lab), "db", size=1, agent=False) as cluster:
    hosts = [lab.network.hub, cluster.primary.pod.host]
    pids = "".join(lab.run("ip", "netns", "pids", host.name).stdout for host in hosts).split()
    print(json.dumps({"pids": pids, "folders": [str(lab.folder), str(lab.logs)]}), flush=True)
    signal.pause()
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=["ctrl-c", "terminated"])
def test_an_interrupted_lab_leaves_nothing_behind(how):
    command, env = [sys.executable, "-c", A_LAB_THAT_WAITS], {"PYTHONPATH": REPOSITORY / "test"}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as program:
        made = json.loads(program.stdout.readline())
        program.send_signal(how)

    assert len(made["pids"]) > 5
    eventually(lambda: not any(Path("/proc", pid).exists() for pid in made["pids"]), timeout=10)
    with LOCK.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert not any(Path(folder).exists() for folder in made["folders"])
        assert list(Path("/run/netns").glob("hush-lab*")) == []
