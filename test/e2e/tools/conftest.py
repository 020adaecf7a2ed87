import re

import pytest

from e2e.tools.tool import Tool


@pytest.fixture(scope="module")
def hush(lab) -> Tool:
    return Tool(lab)


@pytest.fixture
def namespace(lab, request) -> str:
    """Named after the test."""
    name = request.node.name.removeprefix("test_")
    return lab.create_namespace(re.sub("[^a-z0-9]", "-", name)[:50].strip("-"))
