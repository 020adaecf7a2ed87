"""`doctor --preflight`, before anything is installed."""

import pytest

from lab import Setup, eventually
from lab.manifests import merged, pod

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
    assert events == []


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
    assert "need 192 MiB of requests.memory, and this quota has 64 MiB left" in failures["quota"]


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
