import pytest

from e2e.install.release import Release


@pytest.fixture(scope="module")
def release(kubelet):
    """Not yet installed."""
    kubelet.lab.control_plane.start_controller_manager()
    return Release(kubelet)
