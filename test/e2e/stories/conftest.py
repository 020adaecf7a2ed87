"""The stories share one lab, with a cluster for each way in which Patroni can use Kubernetes.

Each story leaves its clusters healthy, so any of them can run alone.
"""

import os

import pytest

from lab import Cluster, Kubelet, Setup, in_parallel
from lab.fixtures import lab_for
from lab.images import OLDEST_PATRONI
from lab.manifests import LIBPQ

SETUPS = [Setup(store, bypass) for store in ("endpoints", "configmaps") for bypass in (False, True)]
OLDEST = [Setup("endpoints", True, OLDEST_PATRONI), Setup("configmaps", False, OLDEST_PATRONI)]
BETWEEN = [Setup(version=version) for version in os.environ.get("LAB_MORE_PATRONI", "").split()]

AGENT_ENV = LIBPQ | {
    "HUSH_LAG_THRESHOLD": "2MiB",
    "HUSH_MIN_INTERVAL": "5s",
    "HUSH_HEARTBEAT": "6s",
}


@pytest.fixture(scope="package")
def kubelet(request):
    with lab_for(request) as lab:
        yield Kubelet(lab)


def running(kubelet, name, setups, **options):
    clusters = [Cluster(kubelet, f"{name}-{setup}", setup, **options) for setup in setups]
    in_parallel(Cluster.start, clusters)
    yield clusters
    in_parallel(Cluster.stop, clusters)


@pytest.fixture(scope="package")
def hushed(kubelet):
    yield from running(kubelet, "hushed", SETUPS, agent_env=AGENT_ENV)


@pytest.fixture(scope="package")
def older(kubelet):
    """Hushed clusters of the oldest supported Patroni, and of those in LAB_MORE_PATRONI."""
    yield from running(kubelet, "hushed", OLDEST + BETWEEN, agent_env=AGENT_ENV)


@pytest.fixture(scope="package")
def control(kubelet):
    """The same clusters without the agent."""
    yield from running(kubelet, "control", SETUPS, agent=False)


@pytest.fixture(scope="module")
def alone(kubelet):
    """Clusters of one member, with and without the agent."""
    for with_agent in running(kubelet, "hushed-alone", SETUPS, size=1):
        for without in running(kubelet, "control-alone", SETUPS, size=1, agent=False):
            yield with_agent + without
