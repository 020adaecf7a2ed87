"""From the chart of 0.1.0 to today's, and back."""

import json

import pytest

from e2e.install.release import CHART, NAME, pod_of
from lab import REPOSITORY, eventually
from lab.process import run

pytestmark = pytest.mark.slow

FIRST_RELEASE = "ef97085"
VALUES = {
    "namespaces": ["db"],
    "agent": {"lag-threshold": "64Mi"},
    "networkPolicy": {"enabled": True},
    "webhook": {"replicas": 1},
}


def test_the_values_and_the_certificate_survive(lab, release, tmp_path):
    archive = tmp_path / "chart.tar"
    run("git", "-C", REPOSITORY, "archive", f"--output={archive}", FIRST_RELEASE, "charts")
    run("tar", "-xf", archive, "-C", tmp_path)
    lab.create_namespace("db")
    old = tmp_path / "charts" / NAME
    release.helm("install", NAME, old, "--values=-", input=json.dumps(VALUES))
    release.start()
    secret = f"/api/v1/namespaces/{NAME}/secrets/{NAME}-ca"
    certificate = lab.api.get(secret)["data"]

    for reuse in ("--reuse-values", "--reset-then-reuse-values"):
        release.helm("upgrade", NAME, CHART, reuse)
        release.start()
        [_spare, agent] = release.admit(pod_of("patroni"), "probe")["spec"]["initContainers"]
        assert agent["image"] == "patroni-hush:0.2.0"
        assert {"name": "HUSH_LAG_THRESHOLD", "value": "64Mi"} in agent["env"]
        eventually(lambda: lab.kubectl("get", "rolebinding", "-n", "probe", f"{NAME}-status"))
        assert lab.api.get(secret)["data"] == certificate

        release.helm("rollback", NAME, "1")
        release.start()
        eventually(lambda: not lab.kubectl("get", "rolebindings", "-n", "probe"))
