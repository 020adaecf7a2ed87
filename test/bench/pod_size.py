"""The size of a running pod that a StatefulSet has made, and the chart's webhook has injected."""

import json

from bench.alternatives import add_operator_settings
from e2e.install.release import OPT_IN
from lab import in_parallel
from lab.node import Node
from lab.stateful import Chart, StatefulCluster


def size(value: dict) -> int:
    return len(json.dumps(value, separators=(",", ":")))


def measure(lab, say) -> dict:
    say("starting a StatefulSet without the agent, and one with it")
    node = Node(lab)
    Chart(lab).install("1")
    namespaces = [lab.create_namespace("stock"), lab.create_namespace("agent", OPT_IN)]

    def sizes(namespace: str) -> dict:
        cluster = StatefulCluster(
            node,
            namespace,
            "db",
            adjust=lambda spec: add_operator_settings(spec["template"]["spec"]),
        ).start()
        if namespace == "agent":
            cluster.wait_until_hushed()
        pod = cluster.primary.pod.read()
        return {"all": size(pod), "spec": size(pod["spec"]), "status": size(pod["status"])}

    return dict(zip(namespaces, in_parallel(sizes, namespaces), strict=True))
