from signal import SIGKILL

import pytest

from lab import Cluster, Kubelet, Setup
from lab.faults import harmless
from lab.fixtures import lab_for
from lab.positions import expect_true_positions


@pytest.fixture
def lab(request):
    with lab_for(request, ipv6=True) as lab:
        yield lab


@pytest.mark.slow
def test_ipv6_only(lab):
    with Cluster(Kubelet(lab), "six", Setup(bypass=True), size=2) as cluster:
        agent = cluster.primary.agent
        with harmless(cluster):
            agent.replace_worker(SIGKILL)
        assert agent.metric("probe_up", source="patroni") == 1

        with cluster.no_demotion():
            agent.kill_with_spare()
            expect_true_positions(cluster)
