"""`doctor --preflight`, before anything is installed."""

import json
import re

import pytest

from e2e.install.other_webhook import other_webhook
from e2e.tools.examination import use_mirror
from lab import Setup, eventually
from lab.manifests import config_map, merged, pod

RESOURCES = {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"memory": "2Gi"}}


@pytest.fixture
def namespace(lab, namespace) -> str:
    """With three Patroni pods and one other."""
    for number in range(3):
        manifest = pod(Setup(), namespace, f"db-{number}", False)
        manifest["spec"]["containers"][0]["resources"] = RESOURCES
        lab.api.create(merged(manifest, {"spec": {"serviceAccountName": "default"}}))
    web = {"containers": [{"name": "web", "image": "web"}]}
    lab.api.create(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": web}, namespace
    )
    return namespace


def test_passes_and_changes_nothing(lab, hush, namespace):
    with lab.api.watch(f"/api/v1/namespaces/{namespace}/pods") as events:
        result = hush("doctor", "--preflight", "-n", namespace)
    assert result.returncode == 0, result
    assert "ok    The agent can be added to 3 Patroni pods" in result.stdout
    assert "The sidecars would reserve 60m of CPU and 192 MiB of memory in all" in result.stdout
    assert "--delete-emptydir-data" in result.stdout
    assert events == []


def test_finds_a_wrong_address_for_the_api_server(hush, namespace):
    failures = hush.doctor("--preflight", "-n", namespace, "--api-ip", "10.9.9.9")
    assert failures.keys() == {"api-address"}


def test_status_lists_pods_whose_patroni_has_never_run(hush, namespace):
    members = hush.json("status", "-n", namespace)["members"]
    assert {each["member"]: each["reason"] for each in members} == dict.fromkeys(
        ["db-0", "db-1", "db-2"], "no_agent"
    )


def test_finds_a_quota_that_the_last_pod_would_break(lab, hush, namespace):
    """Each agent and each spare asks for 32Mi. No quota here has room for a fourth database pod."""
    lab.control_plane.start_controller_manager("resourcequota")
    path = f"/api/v1/namespaces/{namespace}/resourcequotas/budget"

    def preflight_with(limit: str) -> dict:
        quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "budget"}}
        lab.api.apply(quota | {"spec": {"hard": {"requests.memory": limit}}}, namespace)
        status = {"hard": {"requests.memory": limit}, "used": {"requests.memory": "3Gi"}}
        eventually(lambda: lab.api.get(path)["status"] == status)
        return hush.doctor("--preflight", "-n", namespace)

    assert preflight_with("3264Mi") == {}
    failures = preflight_with("3136Mi")
    assert failures.keys() == {"quota"}
    assert "the quota budget; raise requests.memory by 128 MiB" in failures["quota"]


def test_finds_a_policy_against_the_agents_image(lab, hush, namespace):
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "mirror"}}
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    here = {"matchLabels": {"kubernetes.io/metadata.name": namespace}}
    expression = (
        "object.spec.?initContainers.orValue([]).all(c, c.image.startsWith('mirror.test/'))"
    )
    policy = {
        "matchConstraints": {
            "resourceRules": [pods | {"operations": ["CREATE"]}],
            "namespaceSelector": here,
        },
        "validations": [{"expression": expression, "message": "images come from the mirror"}],
    }
    binding = {"policyName": "mirror", "validationActions": ["Deny"]}
    lab.api.create(common | {"kind": "ValidatingAdmissionPolicy", "spec": policy})
    lab.api.create(common | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})

    refusal = eventually(lambda: hush.doctor("--preflight", "-n", namespace)["admitted"])
    assert "Refused with the agent" in refusal
    assert "images come from the mirror" in refusal
    assert hush.doctor("--preflight", "-n", namespace, "--image", "mirror.test/hush:1") == {}


def test_tells_a_refusal_that_is_not_the_agents_doing(lab, hush, namespace):
    lab.kubectl("label", "namespace", namespace, "pod-security.kubernetes.io/enforce=restricted")
    refusal = eventually(lambda: hush.doctor("--preflight", "-n", namespace)["admitted"])
    assert "Refused even without the agent: violates PodSecurity" in refusal


def test_names_a_pod_that_would_be_skipped(lab, hush, namespace):
    lab.kubectl("annotate", "-n", namespace, "pod/db-1", "patroni-hush/mode=loud")
    failures = hush.doctor("--preflight", "-n", namespace)
    assert failures["injectable"].startswith(f"{namespace}/db-1: Would not be injected (bad_annot")


def test_finds_a_limit_range_that_leaves_no_room(lab, hush, namespace):
    limits = [{"type": "Pod", "max": {"memory": "2Gi"}}]
    kind = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "tight"}}
    lab.api.create(kind | {"spec": {"limits": limits}}, namespace)
    failures = eventually(lambda: hush.doctor("--preflight", "-n", namespace))
    assert "LimitRange" in " ".join(failures.values())


def test_finds_a_sandbox(lab, hush, namespace):
    kind = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass"}
    path = "/apis/node.k8s.io/v1/runtimeclasses"
    lab.api.call("POST", path, kind | {"metadata": {"name": "safe"}, "handler": "runsc"})
    spec = {"serviceAccountName": "default", "runtimeClassName": "safe"}
    eventually(
        lambda: lab.api.create(merged(pod(Setup(), namespace, "db-3", False), {"spec": spec}))
    )
    [failure] = hush.doctor("--preflight", "-n", namespace).values()
    assert failure.startswith(f"{namespace}/db-3: ")
    assert "runtime class safe" in failure


@pytest.mark.parametrize(
    ("exempt", "words"),
    [({"NO_PROXY": "10.96.0.1"}, []), ({"no_proxy": "*"}, ["star"]), ({}, ["into the image"])],
    ids=["list", "star", "none"],
)
def test_looks_at_a_proxy(lab, hush, namespace, exempt, words):
    variables = {"https_proxy": "http://proxy.test:3128"} | exempt
    lab.api.create(config_map("proxy", variables), namespace)
    manifest = pod(Setup(), namespace, "db-3", False)
    manifest["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": "proxy"}}]
    lab.api.create(merged(manifest, {"spec": {"serviceAccountName": "default"}}))
    issues = hush.advice("proxy", "--preflight", "-n", namespace)
    assert len(issues) == len(words), issues
    assert all(word in issue["problem"] for word, issue in zip(words, issues, strict=True))


def test_finds_a_webhook_that_strips_the_restart_policy(lab, hush, namespace):
    def strip(pod: dict) -> None:
        for container in pod["spec"].get("initContainers", []):
            container.pop("restartPolicy", None)

    with other_webhook(lab, namespace, "after", "Never", strip):
        refusal = hush.doctor("--preflight", "-n", namespace)["admitted"]
    assert "takes `restartPolicy: Always` off our containers" in refusal


def test_does_not_trust_a_mirror_that_may_be_called_before_our_webhook(lab, hush, namespace):
    with other_webhook(lab, namespace, "before", "Never", use_mirror):
        printed = hush("doctor", "--preflight", "-n", namespace).stdout
        assert "image.registry" in printed
        assert "All is well" not in printed
        result = hush("doctor", "--preflight", "-n", namespace, "--image", "mirror.test/hush:1")
        assert result.stdout.endswith("All is well.\n")


def apply_fixes(lab, hush, *arguments) -> None:
    """As a person would: the YAML is copied from doctor's text."""
    blocks = re.findall(r"\n(---\n.*?\n)\n", hush("doctor", *arguments).stdout, re.DOTALL)
    lab.kubectl("apply", "-f", "-", input="".join(blocks))


def test_prints_the_policies_that_open_the_peer_port(lab, hush, namespace):
    members = {"matchLabels": {"application": "patroni"}}
    ports = [{"port": 5432}, {"port": 8008}]
    spec = {
        "podSelector": members,
        "ingress": [{"from": [{"podSelector": members}], "ports": ports}],
    }
    spec["egress"] = [{"ports": ports}]
    kind = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"}
    lab.api.create(kind | {"metadata": {"name": "members"}, "spec": spec}, namespace)

    failure = hush.doctor("--preflight", "-n", namespace)["peer-port"]
    for direction in ("ingress", "egress"):
        assert f"members closes TCP port 9548 between the members, for {direction}" in failure
    apply_fixes(lab, hush, "--preflight", "-n", namespace)
    assert hush.doctor("--preflight", "-n", namespace) == {}

    lab.kubectl("delete", "networkpolicy", "members", "-n", namespace)
    assert "the database is cut off" in hush.doctor("--preflight", "-n", namespace)["peer-port"]


def test_prints_the_role_that_is_missing_after_inject_by_hand(lab, hush, namespace):
    manifest = merged(
        pod(Setup(), namespace, "db-3", False), {"spec": {"serviceAccountName": "default"}}
    )
    injected = hush("inject", "-f", "-", "--api-ip", "10.96.0.1", input=json.dumps(manifest))
    lab.kubectl("create", "-f", "-", input=injected.stdout)
    arguments = ("-n", namespace, "--for", "1s")
    assert "create leases and patch leases" in hush.doctor(*arguments)["rbac"]
    apply_fixes(lab, hush, *arguments)
    eventually(lambda: hush.advice("rbac", "-n", namespace) == [], timeout=20)
