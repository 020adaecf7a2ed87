"""Every test is run by some make target. This needs the build, but neither root nor the lab."""

import json
import re
import shlex
from concurrent.futures import ThreadPoolExecutor

from lab import REPOSITORY
from lab.process import run

PYTEST = ".lab/venv/bin/pytest"
# These need what the repository cannot install, or a guest. `test-all` has to run the rest.
APART = {
    "test-citus": "test/e2e/faults/rows/test_citus.py",
    "test-node": "test/node",
    "test-operators": "test/operators",
}


def commands(target: str, program: str) -> list[list[str]]:
    """The arguments with which the target would run this program."""
    recipes = run("make", "--dry-run", target, cwd=REPOSITORY).stdout.splitlines()
    return [shlex.split(line.partition(program)[2]) for line in recipes if f"{program} " in line]


def collected(arguments: list[str]) -> set[str]:
    listing = run(PYTEST, *arguments, "--collect-only", "--verbosity=-1", cwd=REPOSITORY).stdout
    return {line for line in listing.splitlines() if re.match(r"test/\S+::", line)}


def run_by(target: str) -> set[str]:
    with ThreadPoolExecutor(2) as pool:
        return set().union(*pool.map(collected, commands(target, PYTEST)))


def test_every_python_test_has_a_target():
    left = collected(["test", "-m", ""]) - run_by("test-all")
    for target, path in APART.items():
        own = {test for test in left if test.startswith(path)}
        assert own and own == run_by(target)
        left -= own
    assert not left


def test_pytest_finds_every_file_that_holds_a_test():
    holders = run("git", "grep", "-lE", "^def test_", "*.py", cwd=REPOSITORY).stdout.split()
    assert holders
    assert [file for file in holders if not re.search(r"/test_\w+\.py$", file)] == []


def test_every_unit_test_is_built_and_has_a_target():
    holders = run("git", "grep", "-lE", r"^TEST(_[FP])?\(", "test", cwd=REPOSITORY).stdout.split()
    built = (REPOSITORY / "build/build.ninja").read_text() + "".join(
        unit.read_text() for unit in (REPOSITORY / "build/test").rglob("unity_*.cxx")
    )
    assert holders
    assert [file for file in holders if file not in built] == []

    def listed(*arguments: str) -> set[str]:
        listing = run("ctest", *arguments, "--show-only=json-v1", cwd=REPOSITORY).stdout
        return {test["name"] for test in json.loads(listing)["tests"]}

    [selection] = commands("unit", "ctest")
    everything = listed("--test-dir", "build")
    assert everything and everything == listed(*selection)
    assert [name for name in everything if "DISABLED_" in name] == []
