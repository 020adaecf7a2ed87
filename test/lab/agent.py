"""A member's agent, seen from outside."""

import json

from prometheus_client.parser import text_string_to_metric_families

from lab.network import Response
from lab.pod import Pod

CONTAINER = "patroni-hush"
METRICS_PORT, PEER_PORT = 9547, 9548


class Agent:
    def __init__(self, pod: Pod):
        self._pod = pod
        self.container = pod.containers[CONTAINER]
        leases = f"/apis/coordination.k8s.io/v1/namespaces/{pod.namespace}/leases"
        self.lease_path = f"{leases}/{pod.name}-hush"

    def get(self, path: str) -> Response:
        return self._pod.lab.http("GET", self._pod.url(METRICS_PORT, path), timeout=10)

    def samples(self, name: str) -> list:
        name = name if name.startswith("process_") else f"patroni_hush_{name}"
        families = text_string_to_metric_families(self.get("/metrics").text)
        return [sample for family in families for sample in family.samples if sample.name == name]

    def metric(self, name: str, **labels: str) -> float:
        """The sum of the series that have these labels. The name goes without its prefix."""
        return sum(s.value for s in self.samples(name) if labels.items() <= s.labels.items())

    def hushed(self) -> bool:
        return self.metric("hushed") == 1

    def why_not_hushed(self) -> str | None:
        return next((s.labels["reason"] for s in self.samples("not_hushed") if s.value), None)

    def published(self) -> dict:
        """The status in the member's Lease."""
        lease = self._pod.lab.api.get(self.lease_path)
        return json.loads(lease["metadata"]["annotations"]["patroni-hush/status"])

    def worker(self) -> int:
        """The worker's process ID. Raises LookupError while there is none."""
        return self.container.children()[0]
