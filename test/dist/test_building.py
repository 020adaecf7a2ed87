"""What someone meets who builds on a system that will not do."""

import shutil

from lab import REPOSITORY
from lab.process import run


def test_gcc_12_is_refused(tmp_path):
    configure = ["cmake", "-S", REPOSITORY, "-B", tmp_path, "-G", "Ninja"]
    refused = run(*configure, env={"CXX": "g++-12"}, check=False)
    assert refused.returncode != 0
    assert "miscompiles coroutines" in " ".join(refused.stderr.split())


def test_without_apt_the_first_line_says_what_is_missing(tmp_path):
    for name in ("make", "nproc", "curl"):
        (tmp_path / name).symlink_to(shutil.which(name))
    refused = run("make", "demo", cwd=REPOSITORY, env={"PATH": str(tmp_path)}, check=False)

    assert (refused.returncode, refused.stdout) == (2, "")
    label, *missing = refused.stderr.splitlines()[0].split()
    assert label == "Missing:"
    assert {"clang-19", "cmake", "etcd-server"} <= set(missing)
    assert not {"make", "curl", "nginx-light", "clang-tidy-22", "libgtest-dev"} & set(missing)
