import pytest

from lab.faults import measurements
from lab.fixtures import lab_for
from node.cluster import Node


@pytest.fixture(scope="module")
def empty_node(request):
    """A fresh guest for each test file, with the chart installed."""
    with lab_for(request) as lab:
        node = Node(lab)
        node.install()
        yield node


def pytest_terminal_summary(terminalreporter):
    for line in measurements:
        terminalreporter.write_line(line)
