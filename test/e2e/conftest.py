import pytest

from lab import Kubelet
from lab.faults import measurements
from lab.fixtures import KEPT_LOGS, SideBySide, lab_for
from lab.node import Node


@pytest.fixture(scope="module")
def lab(request):
    """A fresh control plane for each test file."""
    with lab_for(request) as lab:
        yield lab


@pytest.fixture(scope="module")
def kubelet(lab):
    return Kubelet(lab)


@pytest.fixture(scope="module")
def node(lab):
    return Node(lab)


@pytest.fixture(scope="module")
def new_cluster(kubelet, request):
    return SideBySide(kubelet, request)


def pytest_pyfunc_call(pyfuncitem):
    if side_by_side := pyfuncitem.funcargs.get("new_cluster"):
        side_by_side.wait_for(pyfuncitem)
        return True
    return None


def pytest_terminal_summary(terminalreporter, config):
    if config.option.verbose > 0:
        for line in measurements:
            terminalreporter.write_line(line)
    for folder in config.stash.get(KEPT_LOGS, []):
        terminalreporter.write_line(f"The lab's logs are in {folder}")
