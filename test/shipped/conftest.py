import platform
import re
import tarfile
from pathlib import Path

import pytest

from lab import REPOSITORY


@pytest.fixture(scope="session")
def version() -> str:
    return re.search(r"patroni-hush VERSION (\S+)", (REPOSITORY / "CMakeLists.txt").read_text())[1]


@pytest.fixture(scope="session")
def tarball(version) -> Path:
    return REPOSITORY / f"dist/patroni-hush-{version}-linux-{platform.machine()}.tar.gz"


@pytest.fixture(scope="session")
def unpacked(tarball, tmp_path_factory) -> Path:
    folder = tmp_path_factory.mktemp("tarball")
    with tarfile.open(tarball) as archive:
        archive.extractall(folder)
    [top] = folder.iterdir()
    return top


@pytest.fixture(scope="session")
def program(unpacked) -> Path:
    return unpacked / "bin/patroni-hush"
