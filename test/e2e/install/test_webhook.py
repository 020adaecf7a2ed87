"""The chart and its webhook on a real API server. No Patroni runs here."""

import base64
import json
import ssl

import pytest
import trustme
from prometheus_client.parser import text_string_to_metric_families

from e2e.install.release import NAME, OPT_IN, PRESETS, has_agent, pod_of
from lab import BINARY, eventually
from lab.api import APPLY_PATCH, Api
from lab.manifests import grant, merged, rule

VALUES = {"namespaces": ["db"]}
CONFIGURATION = f"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{NAME}"
SECRET = f"/api/v1/namespaces/{NAME}/secrets/{NAME}-ca"
HOST = f"{NAME}.{NAME}.svc"


@pytest.fixture(scope="module", autouse=True)
def installed(lab, release):
    lab.create_namespace("db")
    lab.create_namespace("all", OPT_IN)
    release.install(**VALUES)


def marked(pod: dict, **metadata) -> dict:
    return merged(pod, {"metadata": metadata})


def trusted_cas(lab) -> str:
    [bundle] = {each["clientConfig"]["caBundle"] for each in lab.api.get(CONFIGURATION)["webhooks"]}
    return base64.b64decode(bundle).decode()


def handshake(pod, ca: str) -> bool:
    with pod.lab.network.hub.connect(pod.ip, 8443) as plain:
        ssl.create_default_context(cadata=ca).wrap_socket(plain, server_hostname=HOST).close()
    return True


def test_a_statefulset_is_never_changed_while_its_pods_are_injected(lab, release):
    pod = marked(pod_of("patroni"), labels=OPT_IN)
    labels = pod["metadata"]["labels"]
    spec = {
        "replicas": 2,
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod["spec"]},
    }
    manifest = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "set"}}

    def apply() -> None:
        lab.kubectl("apply", "-n", "db", "-f", "-", input=json.dumps(manifest | {"spec": spec}))

    def state() -> tuple:
        current = lab.api.get("/apis/apps/v1/namespaces/db/statefulsets/set")
        pods = lab.api.get("/api/v1/namespaces/db/pods")["items"]
        revision = current["status"]["updateRevision"]
        assert [has_agent(pod) for pod in pods] == [True, True]
        assert {pod["metadata"]["labels"]["controller-revision-hash"] for pod in pods} == {revision}
        uids = [pod["metadata"]["uid"] for pod in pods]
        return current["spec"]["template"], current["metadata"]["generation"], revision, uids

    apply()
    before, ca = eventually(state), trusted_cas(lab)
    assert not has_agent(before[0])
    apply()
    apply()
    release.install(**VALUES, image={"registry": "mirror.test", "digest": "sha256:" + "a" * 64})
    apply()
    assert state() == before
    assert trusted_cas(lab) == ca

    # The upgrade reaches a pod only when that is replaced.
    lab.api.delete("/api/v1/namespaces/db/pods/set-1")
    assert eventually(state)[:3] == before[:3]
    pods = lab.api.get("/api/v1/namespaces/db/pods")["items"]
    images = [pod["spec"]["initContainers"][-1]["image"] for pod in pods]
    assert images[0].startswith("patroni-hush:")
    assert images[1] == "mirror.test/patroni-hush@sha256:" + "a" * 64


@pytest.mark.parametrize("preset", PRESETS)
def test_each_operators_pod_is_injected_and_keeps_its_class(release, preset):
    plain, injected = (release.admit(pod_of(preset), namespace) for namespace in ("db", "all"))
    assert has_agent(injected) and not has_agent(plain)
    assert injected["metadata"]["annotations"]["patroni-hush/injected"] == preset
    assert injected["status"]["qosClass"] == plain["status"]["qosClass"]
    assert "patroni-hush" not in json.dumps(injected["spec"]["containers"][1:])

    # What the API server has filled in gives a second injection nothing to change.
    del injected["metadata"]["uid"], injected["metadata"]["managedFields"]
    assert release.admit(injected, "all")["spec"] == injected["spec"]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_pod_injected_by_hand_passes_the_webhook_too(lab, release, preset):
    arguments = ["-f", "-", "-o", "json", "--strict", "--api-ip", lab.control_plane.cluster_ip]
    by_hand = lab.run(BINARY, "inject", *arguments, input=json.dumps(pod_of(preset))).stdout
    once, twice = (release.admit(json.loads(by_hand), namespace) for namespace in ("db", "all"))
    for key in ("initContainers", "containers", "hostAliases", "volumes"):
        assert len(once["spec"][key]) == len(twice["spec"][key])


@pytest.mark.parametrize(
    ("level", "preset"), [("restricted", "pgo"), *(("baseline", each) for each in PRESETS)]
)
def test_the_pod_security_level_is_kept(lab, release, level, preset):
    lab.create_namespace(level, OPT_IN | {"pod-security.kubernetes.io/enforce": level})
    assert eventually(lambda: has_agent(release.admit(pod_of(preset), level)))


@pytest.mark.parametrize(
    ("namespace", "label", "annotation", "injected"),
    [
        (None, None, None, False),
        (None, "true", None, True),
        (None, None, "true", False),
        (None, "true", "false", False),
        ("true", None, None, True),
        ("true", "true", None, True),
        ("true", "false", None, False),
        ("true", None, "false", False),
        ("annotated", None, None, False),
        ("annotated", None, "true", True),
        ("annotated", "true", None, True),
        ("false", "true", "true", False),
    ],
)
def test_opting_in(lab, release, namespace, label, annotation, injected):
    def mark(value: str | None) -> dict:
        return {"patroni-hush/inject": value} if value else {}

    name = lab.create_namespace(f"opt-{namespace}".lower(), mark(namespace))
    pod = marked(pod_of("patroni"), labels=mark(label), annotations=mark(annotation))
    assert has_agent(eventually(lambda: release.admit(pod, name))) == injected


@pytest.mark.parametrize(
    ("reason", "changes"),
    [
        ("host_network", {"spec": {"hostNetwork": True}}),
        ("no_token", {"spec": {"automountServiceAccountToken": False}}),
        ("no_patroni", {"spec": {"containers": [{"name": "web", "image": "nginx"}]}}),
        ("bad_annotation", {"metadata": {"annotations": {"patroni-hush/mode": "obsrve"}}}),
    ],
)
def test_an_unsafe_pod_is_admitted_as_it_was_and_counted(lab, release, reason, changes):
    def count() -> float:
        text = "".join(lab.http("GET", pod.url(9547, "/metrics")).text for pod in release.pods)
        samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
        return sum(sample.value for sample in samples if sample.labels.get("reason") == reason)

    before = count()
    pod = release.admit(merged(pod_of("patroni"), changes), "all")
    assert pod["metadata"]["annotations"]["patroni-hush/skipped"].startswith(f"{reason}: ")
    assert "patroni-hush" not in json.dumps(pod["spec"])
    assert count() == before + 1


def test_a_pod_may_write_its_own_lease_and_no_other(lab):
    def client(account: str, **spec) -> Api:
        return Api(lab.api.host, lab.api.url, lab.api.tls, lab.token("db", account, **spec))

    def write(api: Api, name: str, namespace: str = "db", **changes) -> int:
        labels = {"app.kubernetes.io/managed-by": "patroni-hush"}
        metadata = {"name": name, "labels": labels, "ownerReferences": [owner]} | changes
        lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}
        path = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}"
        return api.request("PATCH", f"{path}?fieldManager=test", lease, APPLY_PATCH).status

    uid = lab.api.create(marked(pod_of("patroni"), name="mine"), "db")["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "mine", "uid": uid}
    lab.api.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "op"}}, "db")
    rules = [rule("leases", "get create update patch", "coordination.k8s.io")]
    for manifest in grant("op", ("db", "op"), rules):
        lab.api.apply(manifest, "db")
    agent, controller = client("default", boundObjectRef=owner), client("op")

    assert eventually(lambda: write(controller, "election") in (200, 201))
    assert [write(agent, "mine-hush") for _ in range(2)] == [201, 200]
    assert write(agent, "election") == 403
    assert write(agent, "other-hush") == 403
    assert write(agent, "mine-hush", labels={}) == 403
    assert write(agent, "mine-hush", ownerReferences=[]) == 403
    assert write(agent, "mine-hush", namespace="all") == 403
    assert write(client("default"), "mine-hush") == 403

    # Some libraries elect a leader with no `update`, and some Roles name their one Lease.
    for name, rules in {
        "patcher": [rule("leases", "get create patch", "coordination.k8s.io")],
        "named": [
            rule("leases", "create", "coordination.k8s.io"),
            rule("leases", "get update patch", "coordination.k8s.io")
            | {"resourceNames": ["named"]},
        ],
    }.items():
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}
        for manifest in [account, *grant(name, ("db", name), rules)]:
            lab.api.apply(manifest, "db")
        own = client(name)
        eventually(lambda: write(own, name, labels={}, ownerReferences=[]) == 201)  # noqa: B023
        assert write(own, name, labels={"again": "1"}, ownerReferences=[]) == 200
        assert write(own, "mine-hush", ownerReferences=[]) == 403


def test_emptying_the_secret_gives_both_replicas_one_new_certificate(lab, release):
    old = lab.api.get(SECRET)["data"]["ca.crt"]
    lab.api.patch(SECRET, {"data": None})
    new = eventually(lambda: lab.api.get(SECRET)["data"]["ca.crt"])
    assert new != old
    for pod in release.pods:
        eventually(lambda pod=pod: handshake(pod, base64.b64decode(new).decode()))
    assert eventually(lambda: base64.b64decode(new).decode() in trusted_cas(lab))
    assert release.injects()


def test_a_mounted_certificate_is_reloaded_and_a_broken_one_ignored(lab, release):
    def store(certificate: trustme.LeafCert, key: trustme.LeafCert) -> None:
        files = {"tls.crt": certificate.cert_chain_pems[0], "tls.key": key.private_key_pem}
        data = {name: base64.b64encode(pem.bytes()).decode() for name, pem in files.items()}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}, "data": data}
        lab.api.apply(secret, NAME)
        for pod in release.pods:
            pod.sync_volumes()

    cas = trustme.CA(), trustme.CA()
    first, second = (ca.issue_cert(HOST) for ca in cas)
    pems = [ca.cert_pem.bytes().decode() for ca in cas]
    store(first, first)
    certificate = {"source": "secret", "secretName": "own", "caBundle": "".join(pems)}
    # The CA bundle passes from the webhook's hands to Helm's.
    release.helm("uninstall", NAME)
    release.install(**VALUES, webhook={"certificate": certificate})
    pod = release.pods[0]

    store(second, key=first)
    eventually(lambda: "cannot refresh the certificate" in pod.containers["webhook"].log())
    assert handshake(pod, pems[0])
    store(second, second)
    assert eventually(lambda: handshake(pod, pems[1]))
    assert release.injects()


def test_the_optional_objects_are_valid(lab, release):
    policy = {
        "enabled": True,
        "directions": ["Ingress", "Egress"],
        "metricsFrom": [{"podSelector": {}}],
    }
    release.install(**VALUES, networkPolicy=policy)
    policies = lab.api.get("/apis/networking.k8s.io/v1/networkpolicies")["items"]
    assert sorted(each["metadata"]["namespace"] for each in policies) == ["db", NAME]
