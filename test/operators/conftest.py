"""The real code of three operators and of Spilo. README.md says how to run these tests."""

import pytest

from e2e.rollout.command import Rollout
from lab.fixtures import lab_for
from lab.node import Node
from lab.stateful import Chart


@pytest.fixture(scope="module")
def lab(request):
    with lab_for(request) as lab:
        yield lab


@pytest.fixture(scope="module")
def node(lab):
    return Node(lab)


@pytest.fixture(scope="module")
def chart(node):
    node.lab.create_namespace("db")
    chart = Chart(node.lab)
    chart.install("1", namespaces=["db"])
    return chart


@pytest.fixture(scope="module")
def rollout(lab):
    return Rollout(lab)
