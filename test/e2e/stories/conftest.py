"""The stories share one lab, with a cluster for each way in which Patroni can use Kubernetes.

They are told once for each store, and only that store's clusters run meanwhile: all at once would
starve two cores, and an agent whose peers are starved rightly passes patches.

Each story leaves its clusters healthy, so any of them can run alone.
"""

import os
from itertools import cycle

import pytest

from lab import Cluster, Kubelet, Setup, in_parallel
from lab.fixtures import lab_for
from lab.images import OLDEST_PATRONI
from lab.manifests import LIBPQ

STORES = ("endpoints", "configmaps")
SETUPS = [Setup(store, bypass) for store in STORES for bypass in (False, True)]
OLDEST = [Setup("endpoints", True, OLDEST_PATRONI), Setup("configmaps", False, OLDEST_PATRONI)]
BETWEEN = [
    Setup(store, version=version)
    for store, version in zip(cycle(STORES), os.environ.get("LAB_MORE_PATRONI", "").split())
]

AGENT_ENV = LIBPQ | {
    "HUSH_LAG_THRESHOLD": "2MiB",
    "HUSH_MIN_INTERVAL": "5s",
    "HUSH_HEARTBEAT": "6s",
}


@pytest.fixture(scope="package")
def kubelet(request):
    with lab_for(request) as lab:
        yield Kubelet(lab)


@pytest.fixture(scope="package", params=STORES, autouse=True)
def store(request):
    return request.param


def running(kubelet, store, name, setups, **options):
    setups = [setup for setup in setups if setup.store == store]
    clusters = [Cluster(kubelet, f"{name}-{setup}", setup, **options) for setup in setups]
    in_parallel(Cluster.start, clusters)
    yield clusters
    in_parallel(Cluster.stop, clusters)


@pytest.fixture(scope="package")
def hushed(kubelet, store):
    yield from running(kubelet, store, "hushed", SETUPS, agent_env=AGENT_ENV)


@pytest.fixture(scope="package")
def older(kubelet, store):
    """Hushed clusters of the oldest supported Patroni, and of those in LAB_MORE_PATRONI."""
    yield from running(kubelet, store, "hushed", OLDEST + BETWEEN, agent_env=AGENT_ENV)


@pytest.fixture(scope="package")
def control(kubelet, store):
    """The same clusters without the agent."""
    yield from running(kubelet, store, "control", SETUPS, agent=False)


@pytest.fixture(scope="module")
def alone(kubelet, store):
    """Clusters of one member, with and without the agent."""
    for with_agent in running(kubelet, store, "hushed-alone", SETUPS, size=1):
        for without in running(kubelet, store, "control-alone", SETUPS, size=1, agent=False):
            yield with_agent + without
