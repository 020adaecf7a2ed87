import json
import re

import pytest

from e2e.tools.examination import VALUES, Examination
from e2e.tools.tool import Tool
from lab.stateful import Chart


@pytest.fixture(scope="module")
def hush(lab) -> Tool:
    return Tool(lab)


@pytest.fixture(scope="module")
def chart(node):
    chart = Chart(node.lab)
    chart.install("1", **VALUES)
    return chart


@pytest.fixture
def exam(hush, cluster) -> Examination:
    """Each test starts from a database that is well, so its own fault is what the tools find."""
    exam = Examination(hush, "db")
    exam.is_well()
    return exam


@pytest.fixture
def namespace(lab, request) -> str:
    """Named after the test."""
    name = request.node.name.removeprefix("test_")
    return lab.create_namespace(re.sub("[^a-z0-9]", "-", name)[:50].strip("-"))


@pytest.fixture
def kubeconfig(lab, tmp_path):
    """Writes a kubeconfig with this user, and returns the flags that select it."""

    def write(user: dict, **cluster) -> tuple:
        config = json.loads(lab.control_plane.kubeconfig.read_text())
        config["users"][0]["user"] = user
        config["clusters"][0]["cluster"] |= {k.replace("_", "-"): v for k, v in cluster.items()}
        (tmp_path / "config").write_text(json.dumps(config))
        return ("--kubeconfig", tmp_path / "config")

    return write
