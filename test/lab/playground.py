"""A shell beside a control plane, the chart, and a Patroni cluster that has no agent yet."""

import os
import signal
import subprocess
import sys

from lab import BINARY, REPOSITORY, Lab
from lab.manifests import MONITOR_ROLE, monitor_secret
from lab.node import Node
from lab.stateful import Chart, StatefulCluster

WELCOME = """
The namespace db has the cluster "main": three members, and a client that commits. Try:

  patroni-hush churn --for 10s
  kubectl label namespace db patroni-hush/inject=true
  patroni-hush rollout
  patroni-hush churn --for 10s

test/README.md has more. Leave the shell to remove everything.
"""


def main() -> int:
    print("Starting etcd and kube-apiserver...", flush=True)
    with Lab() as lab:
        node = Node(lab)
        lab.create_namespace("db")
        print("Installing the chart...", flush=True)
        Chart(lab).install("1", namespaces=["db"], postgres="secret/monitor")
        print("Starting Patroni...", flush=True)
        cluster = StatefulCluster(node, "db", "main", size=3).start()
        for statement in MONITOR_ROLE:
            cluster.primary.sql(statement)
        lab.api.apply(monitor_secret(), "db")
        lab.kubectl("config", "set-context", "--current", "--namespace=db")
        print(WELCOME, flush=True)

        env = lab.env | {
            "PATH": f"{BINARY.parent}:{lab.env['PATH']}",
            "TERM": os.environ.get("TERM", "dumb"),
            "LANG": "C.UTF-8",
            "PS1": "playground$ ",
        }
        # From here on Ctrl-C is for what runs in the shell.
        signal.signal(signal.SIGINT, lambda *_: None)
        shell = [*lab.network.hub.enter, "bash", "--norc", *sys.argv[1:]]
        return subprocess.run(shell, env=env, cwd=REPOSITORY).returncode


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. The lab has been removed.")
    except (PermissionError, FileNotFoundError) as error:
        sys.exit(f"playground: {error}")
