import pytest

from lab import Kubelet
from lab.fixtures import KEPT_LOGS, lab_for


@pytest.fixture(scope="module")
def lab(request):
    """A fresh control plane for each test file."""
    with lab_for(request) as lab:
        yield lab


@pytest.fixture(scope="module")
def kubelet(lab):
    return Kubelet(lab)


def pytest_terminal_summary(terminalreporter, config):
    for folder in config.stash.get(KEPT_LOGS, []):
        terminalreporter.write_line(f"The lab's logs are in {folder}")
