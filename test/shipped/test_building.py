"""What the build refuses."""

import shutil

import pytest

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


@pytest.mark.parametrize(
    ("file", "line", "complaint"),
    [
        ("tools/terminal/table.hpp", '#include "sidecar/gate/gate.hpp"', "may not have"),
        ("injector/inject/inject.hpp", "#include <libpq-fe.h>", "may not have"),
        ("tools/CMakeLists.txt", "target_link_libraries(hush_churn PUBLIC hush_gate)", "not link"),
        ("kube/CMakeLists.txt", "target_link_libraries(hush_kube PUBLIC pq)", "not link"),
    ],
)
def test_the_tools_and_the_injector_are_kept_from_the_sidecar(tmp_path, file, line, complaint):
    for folder in ("agent", "cmake", "proto"):
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    shutil.copy(REPOSITORY / "CMakeLists.txt", tmp_path)
    with (tmp_path / "agent" / file).open("a") as changed:
        print(line, file=changed)

    build = "cmake -B build -G Ninja -DBUILD_TESTING=OFF && cmake --build build --target layers"
    refused = run("sh", "-c", f"({build}) 2>&1", cwd=tmp_path, check=False)
    assert refused.returncode != 0
    assert complaint in " ".join(refused.stdout.split())
