import pytest

from e2e.rollout.command import Rollout
from lab.stateful import Chart


@pytest.fixture(scope="module")
def chart(node):
    """Not yet installed."""
    return Chart(node.lab)


@pytest.fixture(scope="module")
def kubelet(node, chart):
    """What the tests that take `new_cluster` run on."""
    chart.install("1", agent={"min-interval": "1s", "heartbeat": "10s"})
    return node


@pytest.fixture(scope="module")
def rollout(lab):
    return Rollout(lab)
