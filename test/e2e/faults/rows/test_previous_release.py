"""The last release's agents work beside today's."""

import json
import tempfile
from pathlib import Path
from signal import SIGKILL

import pytest

from lab import Cluster, eventually
from lab.faults import harmless
from lab.images import agent_image
from lab.paths import installed
from lab.positions import expect_true_positions


class Mixed(Cluster):
    """Only db-1 has today's agent."""

    def injected(self, manifest):
        if manifest["metadata"]["name"] == "db-1":
            return super().injected(manifest)
        program, image = installed("previous") / "bin/patroni-hush", "previous-release:1"
        folder = Path(tempfile.mkdtemp(prefix="image-", dir=self.lab.folder))
        self.kubelet.add_image(image, agent_image(folder, program))
        arguments = ["-f", "-", "-o", "json", "--api-ip", self.kubelet.api_ip, "--image", image]
        return json.loads(
            self.lab.run(program, "inject", *arguments, input=json.dumps(manifest)).stdout
        )


@pytest.mark.slow
def test_a_mixed_cluster_is_quiet_and_true(new_cluster):
    cluster = new_cluster(shape=Mixed)
    old, new, _ = cluster.members
    cluster.wait_until_quiet()
    assert old.agent.published()["agentVersion"] != new.agent.published()["agentVersion"]

    mark = cluster.lab.audit.mark()
    cluster.reconfigure(new, {"tags": {"noloadbalance": True}})
    eventually(lambda: "tags" in new.annotation(), "the change")
    expect_true_positions(cluster)
    cluster.wait_until_quiet()
    assert [write.name for write in cluster.pod_writes(mark)] == [new.name]

    with harmless(cluster):
        old.agent.replace_worker(SIGKILL)
        new.annotate("mode", "relay")
        new.agent.wait_for_reason("relay")
        expect_true_positions(cluster)
        new.annotate("mode", None)

    assert (
        old.rest("/switchover", "POST", {"leader": old.name, "candidate": new.name}).status == 200
    )
    cluster.wait_until_healthy()
    cluster.wait_until_quiet()
    with cluster.unwritten():
        expect_true_positions(cluster)
