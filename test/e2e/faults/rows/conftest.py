import pytest

from lab import Kubelet
from lab.fixtures import SideBySide, lab_for


@pytest.fixture(scope="package")
def new_cluster(request):
    with lab_for(request) as lab:
        yield SideBySide(Kubelet(lab), request)
