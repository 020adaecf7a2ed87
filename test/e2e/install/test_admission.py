"""A pod that is admitted without the agent is admitted with the webhook too."""

import base64
import json
import random
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from e2e.install.release import OPT_IN, has_agent, pod_of
from lab import BINARY, eventually
from lab.api import ApiError
from lab.manifests import merged

OPT_OUT = {"metadata": {"labels": {"patroni-hush/inject": "false"}}}
BURSTABLE = {"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"cpu": 1, "memory": "1Gi"}}


@pytest.fixture(scope="module", autouse=True)
def installed(release):
    release.install(webhook={"replicas": 1})


def pod_with(resources: dict, /, **spec) -> dict:
    pod = merged(pod_of("patroni"), {"spec": spec})
    pod["spec"]["containers"][0]["resources"] = resources
    return pod


def limit(lab, namespace: str, *limits: dict, labels=OPT_IN) -> None:
    lab.create_namespace(namespace, labels)
    kind = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "limits"}}
    lab.api.create(kind | {"spec": {"limits": limits}}, namespace)


def test_a_ratio_is_kept_by_the_webhook_and_by_hand(lab, release):
    ratio = {"type": "Container", "maxLimitRequestRatio": {"cpu": 10}}
    limit(lab, "ratio", ratio)
    limit(lab, "by-hand", ratio, labels=None)

    def requests() -> list[str]:
        sidecars = release.admit(pod_with(BURSTABLE), "ratio")["spec"]["initContainers"]
        return [each["resources"]["requests"]["cpu"] for each in sidecars]

    eventually(lambda: requests() == ["25m", "25m"])
    words = ["inject", "-f", "-", "-o", "json", "--api-ip", lab.control_plane.cluster_ip]
    by_hand = lab.run(BINARY, *words, input=json.dumps(pod_with(BURSTABLE))).stdout
    assert has_agent(release.admit(json.loads(by_hand), "by-hand"))


def random_limits(pick) -> dict:
    amounts = {
        "min": {"cpu": ["50m", "300m"], "memory": ["64Mi", "256Mi"], "ephemeral-storage": ["1Mi"]},
        "max": {"cpu": [1, "1100m", 4], "memory": ["1Gi", "1100Mi", "8Gi"]},
        "maxLimitRequestRatio": {"cpu": [1, 2, 3.3, 10], "memory": [1, 1.5, 2]},
        "default": {"cpu": ["500m"], "memory": ["512Mi"], "ephemeral-storage": ["1Gi"]},
        "defaultRequest": {"cpu": ["300m", "500m"], "memory": ["256Mi", "512Mi"]},
    }
    limits = {"type": pick(["Container", "Pod"])}
    for key, choices in amounts.items():
        if limits["type"] == "Container" or not key.startswith("default"):
            limits[key] = {
                name: pick(each) for name, each in choices.items() if pick(range(4)) == 0
            }
    return limits


def test_no_limit_range_refuses_a_pod_because_of_the_agent(lab, release):
    pods = [
        pod_with({}),
        pod_with(BURSTABLE),
        pod_with({"limits": BURSTABLE["limits"]}),
        pod_with({"requests": BURSTABLE["requests"]}),
        pod_with({"limits": {"memory": "1Gi", "ephemeral-storage": "1Gi"}}),
        pod_with({}, resources=BURSTABLE),
        pod_with(BURSTABLE, resources={"limits": {"cpu": 1, "memory": "1100Mi"}}),
    ]
    pick, ranges = random.Random(1).choice, {}
    for number in range(60):
        limits = list(
            {each["type"]: each for each in (random_limits(pick), random_limits(pick))}.values()
        )
        try:
            limit(lab, f"random-{number}", *limits)
            ranges[f"random-{number}"] = limits
        except ApiError as error:
            assert error.status == 422  # It contradicts itself.
    # A watch keeps the order, so the webhook knows all the others once it knows this one.
    limit(lab, "last", {"type": "Container", "max": {"memory": "1Mi"}})
    eventually(lambda: not has_agent(release.admit(pod_with({}), "last")))

    injected, refused = 0, []
    for namespace, limits in ranges.items():
        path = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
        for pod in pods:
            plain = lab.api.request("POST", path, merged(pod, OPT_OUT))
            if plain.status != 201:
                continue
            ours = lab.api.request("POST", path, pod)
            if ours.status != 201:
                refused.append((limits, pod["spec"], ours.json()["message"]))
                continue
            assert ours.json()["status"]["qosClass"] == plain.json()["status"]["qosClass"]
            injected += has_agent(ours.json())
            if not has_agent(ours.json()):
                assert (
                    "limit_range" in ours.json()["metadata"]["annotations"]["patroni-hush/skipped"]
                )
    assert refused == []
    assert injected > 100


def test_a_sandboxed_pod_gets_no_sysctl_unless_its_owner_allows_it(lab, release):
    kind = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runsc"}
    lab.kubectl("create", "-f", "-", input=json.dumps(kind | {"metadata": {"name": "sandbox"}}))
    pod = pod_with({}, runtimeClassName="sandbox")
    skipped = release.admit(pod, "probe")
    assert skipped["metadata"]["annotations"]["patroni-hush/skipped"].startswith("runtime_class: ")
    assert "sysctls" not in skipped["spec"]["securityContext"]
    allowed = {"metadata": {"annotations": {"patroni-hush/runtime-class": "sandbox"}}}
    assert has_agent(release.admit(merged(pod, allowed), "probe"))


class OldWebhook(BaseHTTPRequestHandler):
    """Built for a Kubernetes that had no native sidecars, it drops the field that makes one."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["request"]
        patch = [{"op": "add", "path": "/metadata/labels/old", "value": "called"}] + [
            {"op": "remove", "path": f"/spec/initContainers/{index}/restartPolicy"}
            for index, each in enumerate(request["object"]["spec"].get("initContainers", []))
            if "restartPolicy" in each
        ]
        response = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch"}
        response["patch"] = base64.b64encode(json.dumps(patch).encode()).decode()
        kind = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
        body = json.dumps(kind | {"response": response}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def old_webhook(lab):
    """Yields its clientConfig."""
    ca, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(tls)
    with lab.network.hub.entered():
        server = ThreadingHTTPServer(("127.0.0.1", 0), OldWebhook)
    server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    bundle = base64.b64encode(ca.cert_pem.bytes()).decode()
    with server:
        try:
            yield {"url": f"https://127.0.0.1:{server.server_port}", "caBundle": bundle}
        finally:
            server.shutdown()


@pytest.mark.parametrize("reinvocation", ["Never", "IfNeeded"])
def test_a_later_webhook_that_drops_the_restart_policy_does_no_harm(lab, release, reinvocation):
    namespace = lab.create_namespace(reinvocation.lower(), OPT_IN)
    pods = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods"],
    }
    with old_webhook(lab) as client:
        webhook = {
            "name": "old.example.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "reinvocationPolicy": reinvocation,
            "clientConfig": client,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [pods],
        }
        kind = {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "MutatingWebhookConfiguration",
        }
        lab.api.create(kind | {"metadata": {"name": f"zz-{namespace}"}, "webhooks": [webhook]})
        plain = merged(pod_of("patroni"), OPT_OUT)
        eventually(lambda: "old" in release.admit(plain, namespace)["metadata"]["labels"])
        sidecars = release.admit(pod_of("patroni"), namespace)["spec"]["initContainers"]
    assert [each["restartPolicy"] for each in sidecars] == ["Always", "Always"]
