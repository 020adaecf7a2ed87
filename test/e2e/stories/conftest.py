"""The stories share one lab, with a cluster for each way in which Patroni can use Kubernetes.

They are told in two rounds, and only that round's clusters run meanwhile: all at once would starve
two cores, and an agent whose peers are starved rightly passes patches. Each round has both stores,
and `bypass_api_service` on and off. The second has the combinations that the first lacks.

Each story leaves its clusters healthy, so any of them can run alone.
"""

import os

import pytest

from lab import Cluster, Kubelet, Setup, in_parallel
from lab.fixtures import lab_for
from lab.images import OLDEST_PATRONI
from lab.manifests import LIBPQ

MORE = os.environ.get("LAB_MORE_PATRONI", "").split()
NEWEST = {
    "first": [Setup("endpoints", False), Setup("configmaps", True)],
    "second": [Setup("endpoints", True), Setup("configmaps", False)],
}
OLDER = {
    "first": [Setup("endpoints", True, OLDEST_PATRONI)]
    + [Setup("endpoints", version=version) for version in MORE[::2]],
    "second": [Setup("configmaps", False, OLDEST_PATRONI)]
    + [Setup("configmaps", version=version) for version in MORE[1::2]],
}

AGENT_ENV = LIBPQ | {
    "HUSH_LAG_THRESHOLD": "2MiB",
    "HUSH_MIN_INTERVAL": "5s",
    "HUSH_HEARTBEAT": "6s",
}


@pytest.fixture(scope="package")
def kubelet(request):
    with lab_for(request) as lab:
        yield Kubelet(lab)


@pytest.fixture(
    scope="package", params=["first", pytest.param("second", marks=pytest.mark.slow)], autouse=True
)
def telling(request):
    return request.param


def running(kubelet, name, setups, **options):
    clusters = [Cluster(kubelet, f"{name}-{setup}", setup, **options) for setup in setups]
    in_parallel(Cluster.start, clusters)
    yield clusters
    in_parallel(Cluster.stop, clusters)


@pytest.fixture(scope="package")
def hushed(kubelet, telling):
    yield from running(kubelet, "hushed", NEWEST[telling], agent_env=AGENT_ENV)


@pytest.fixture(scope="package")
def older(kubelet, telling):
    """Hushed clusters of the oldest supported Patroni, and of those in LAB_MORE_PATRONI."""
    yield from running(kubelet, "hushed", OLDER[telling], agent_env=AGENT_ENV)


@pytest.fixture(scope="package")
def control(kubelet, telling):
    """The same clusters without the agent."""
    yield from running(kubelet, "control", NEWEST[telling], agent=False)


@pytest.fixture(scope="module")
def alone(kubelet, telling):
    """Clusters of one member, with and without the agent."""
    for with_agent in running(kubelet, "hushed-alone", NEWEST[telling], size=1):
        for without in running(kubelet, "control-alone", NEWEST[telling], size=1, agent=False):
            yield with_agent + without
