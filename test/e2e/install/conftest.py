import pytest

from e2e.install.release import Release
from lab.stateful import Chart


@pytest.fixture(scope="module")
def release(kubelet):
    """Not yet installed."""
    kubelet.lab.control_plane.start_controller_manager()
    return Release(kubelet)


@pytest.fixture(scope="module")
def chart(lab, node):
    """Installed, with its pods run by the node."""
    chart = Chart(lab)
    chart.install("1")
    return chart
