"""The tools take what one would type for kubectl, and bear what kubectl bears on the way."""

import itertools
import json
import time

import pytest
import yaml

from lab import eventually, in_parallel
from lab.faulty_api import FaultyApi
from lab.manifests import config_map


@pytest.fixture(scope="module")
def shop(lab) -> str:
    """Two pods, a Service and its Endpoints."""
    namespace = lab.create_namespace("shop")
    containers = [{"name": "main", "image": "main"}]
    for kind, name, rest in [
        ("Pod", "web", {"spec": {"containers": containers, "nodeName": "one"}}),
        ("Pod", "cache", {"spec": {"containers": containers}}),
        ("Service", "web", {"spec": {"ports": [{"port": 80}]}}),
        ("Endpoints", "web", {}),
    ]:
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}
        lab.api.create(manifest | rest, namespace)
    return namespace


def annotate(lab, path: str, value) -> None:
    lab.api.patch(path, {"metadata": {"annotations": {"note": str(value)}}})


def test_churn_sees_the_objects_that_kubectl_gets(lab, hush, shop):
    def compare(line: str) -> None:
        expected = lab.kubectl(*line.replace("VERB", "get").split(), "-o", "name").split()
        report = hush.json(*line.replace("VERB", "churn").split(), "--for", "1s")
        assert report["objectsSeen"] == len(expected) > 0

    in_parallel(
        compare,
        [
            "VERB pod web -n shop",
            "VERB po -nshop web cache",
            "VERB pods,endpoints -n=shop",
            "VERB pod,svc web --namespace shop",
            "VERB pod/cache service/web --namespace=shop",
            "VERB all -n shop",
            "-n shop VERB pods --field-selector spec.nodeName=one",
            "--context lab --request-timeout=5s -n shop VERB Pod",
            "VERB pods.v1. -A --field-selector=metadata.namespace=shop,metadata.name!=web",
        ],
    )


def test_objects_of_one_name_are_told_apart(lab, hush, shop):
    with hush.churn("pods,endpoints", "-n", shop, output="wide") as watch:
        for resource in ("pods", "endpoints"):
            annotate(lab, f"/api/v1/namespaces/{shop}/{resource}/web", 1)
        printed = watch.end(writes=2)
    assert "2 writes to 2 of 3 objects" in printed
    assert "\npods/shop/web " in printed
    assert "\nendpoints/shop/web " in printed


@pytest.mark.parametrize("command", ["status", "doctor", "version", "rollout"])
def test_yaml_holds_what_json_holds(hush, shop, command):
    assert yaml.safe_load(hush("-n", shop, command, "-oyaml").stdout) == hush.json(
        command, "-n", shop
    )


def test_version_needs_no_cluster(hush):
    assert hush("version", env={"KUBECONFIG": ""}).stdout == hush("--version").stdout != ""


class TestOnTheWay:
    @pytest.fixture(scope="class")
    def api(self, lab) -> FaultyApi:
        return FaultyApi(lab)

    @pytest.fixture
    def flags(self, api, namespace) -> tuple:
        return ("--server", f"https://{api.cluster_ip}", "-n", namespace)

    @pytest.fixture
    def path(self, lab, namespace) -> str:
        lab.api.create(config_map("settings", {}), namespace)
        return f"/api/v1/namespaces/{namespace}/configmaps/settings"

    def test_a_429_is_waited_out(self, hush, api, flags):
        times: list[float] = []

        def first_list(request) -> bool:
            if "/leases" in request.path:
                times.append(time.monotonic())
            return len(times) == 1

        with api.misbehaving(first_list, lambda each: each.refuse(429, **{"Retry-After": 2})):
            assert hush.json("status", *flags)["members"] == []
        assert times[1] - times[0] >= 2

    def test_a_429_that_never_ends_is_named(self, hush, api, flags):
        with api.misbehaving(lambda _: True, lambda each: each.refuse(429, **{"Retry-After": 0})):
            result = hush("doctor", *flags)
        assert result.returncode == 1
        assert "answered 429" in result.stderr
        assert "try again later" in result.stderr

    def test_a_watch_that_is_shed_does_not_pass_for_quiet(self, lab, hush, api, flags, path):
        with (
            api.misbehaving(lambda each: "watch=" in each.path, lambda each: each.refuse(429)),
            hush.start("churn", "cm", *flags, "--for", "2s", "-o", "json") as process,
        ):
            annotate(lab, path, 1)
            report = json.loads(process.communicate()[0])
        assert (report["writes"], report["gaps"], process.returncode) == (1, 1, 0)

    def test_no_write_is_lost_when_a_proxy_cuts_the_watch(self, lab, hush, api, flags, path):
        notes = itertools.count()
        with hush.churn("cm", *flags) as watch:
            for writes in (2, 4):
                eventually(lambda: api.watches)
                api.cut_watches()
                annotate(lab, path, next(notes))
                annotate(lab, path, next(notes))
                watch.wait_for(writes)
            report = watch.report(writes=4)
        assert (report["writes"], report["complete"]) == (4, True)
