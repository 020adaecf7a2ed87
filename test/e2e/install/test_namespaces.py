"""Namespaces come and go, on a real API server. No Patroni runs here."""

import json

import pytest

from e2e.install.release import NAME, OPT_IN, has_agent, objects, pod_of
from lab import eventually
from lab.agent import agent_of
from lab.api import APPLY_PATCH, Api
from lab.manifests import grant, merged, rule

RBAC = "rbac.authorization.k8s.io"
ROLE = f"{NAME}-status"
ONE = {"replicas": 1}
BOTH_WAYS = {"enabled": True, "directions": ["Ingress", "Egress"]}


@pytest.fixture(scope="module", autouse=True)
def installed(lab, release):
    for name in ("listed", "doomed", "outside"):
        lab.create_namespace(name)
    release.install(namespaces=["listed", "doomed"], webhook=ONE)


def client(lab, namespace: str, account: str, **spec) -> Api:
    return Api(lab.api.host, lab.api.url, lab.api.tls, lab.token(namespace, account, **spec))


def rules_of(caller: Api, namespace: str) -> list[dict]:
    path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
    reply = caller.call("POST", path, {"spec": {"namespace": namespace}})
    return sorted(reply["status"]["resourceRules"], key=str)


def agent_in(lab, namespace: str):
    """A function that writes a Lease as the pod `mine` would, and returns the status."""
    pod = merged(pod_of("patroni"), {"metadata": {"name": "mine"}})
    uid = lab.api.create(pod, namespace)["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "Pod", "name": "mine", "uid": uid}
    api = client(lab, namespace, "default", boundObjectRef=owner)

    def write(name: str = "mine-hush", where: str = namespace) -> int:
        labels = {"app.kubernetes.io/managed-by": "patroni-hush"}
        metadata = {"name": name, "labels": labels, "ownerReferences": [owner]}
        lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}
        path = f"/apis/coordination.k8s.io/v1/namespaces/{where}/leases/{name}"
        return api.request("PATCH", f"{path}?fieldManager=test", lease, APPLY_PATCH).status

    return write


def label(lab, namespace: str, value: str | None) -> None:
    changes = {"metadata": {"labels": {"patroni-hush/inject": value}}}
    lab.api.patch(f"/api/v1/namespaces/{namespace}", changes)


def is_bound(lab, namespace: str) -> bool:
    path = f"/apis/{RBAC}/v1/namespaces/{namespace}/rolebindings/{ROLE}"
    return lab.api.request("GET", path).status == 200


@pytest.mark.parametrize(("value", "later"), [("true", None), ("annotated", "false")])
def test_a_label_gives_the_right_and_its_removal_takes_it(lab, value, later):
    namespace = lab.create_namespace(f"label-{value}")
    write = agent_in(lab, namespace)
    assert write() == 403
    label(lab, namespace, value)
    eventually(lambda: write() == 201)
    eventually(lambda: write("other-hush") == 403)
    assert write(where="outside") == 403
    label(lab, namespace, later)
    eventually(lambda: not is_bound(lab, namespace) and write() == 403)


def test_a_service_account_elsewhere_has_no_right(lab):
    eventually(lambda: is_bound(lab, "probe"))
    stranger = client(lab, "outside", "default")
    for namespace in ("outside", "probe", "listed"):
        rules = rules_of(stranger, namespace)
        assert all(name.startswith("selfsubject") for each in rules for name in each["resources"])


def test_a_label_adds_nothing_to_the_webhooks_own_rules(lab):
    eventually(lambda: is_bound(lab, "probe"))
    webhook = client(lab, NAME, NAME)
    assert rules_of(webhook, "probe") == rules_of(webhook, "outside")
    assert not any("leases" in each["resources"] for each in rules_of(webhook, "probe"))


def test_a_deleted_binding_is_put_back(lab):
    eventually(lambda: is_bound(lab, "probe"))
    lab.api.delete(f"/apis/{RBAC}/v1/namespaces/probe/rolebindings/{ROLE}")
    eventually(lambda: is_bound(lab, "probe"))


def test_the_webhook_can_bind_only_its_role_and_only_for_that_namespace(lab):
    webhook = client(lab, NAME, NAME)

    def bind(namespace: str, accounts: str, role: str = ROLE) -> int:
        binding = {
            "apiVersion": f"{RBAC}/v1",
            "kind": "RoleBinding",
            "metadata": {"name": role},
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "Group", "name": f"system:serviceaccounts:{accounts}"}],
        }
        path = f"/apis/{RBAC}/v1/namespaces/{namespace}/rolebindings/{role}"
        query = "?fieldManager=test&force=true&dryRun=All"
        return webhook.request("PATCH", path + query, binding, APPLY_PATCH).status

    eventually(lambda: bind("outside", "outside") == 403)
    assert bind("probe", "probe") in (200, 201)
    assert bind("probe", "outside") == 403
    assert bind("probe", "probe", role="view") == 403


@pytest.mark.parametrize("name", [NAME, f"zzzzzzzz-{NAME}"])
def test_the_webhook_can_change_only_the_ca_bundle_of_its_configurations(lab, name):
    webhook = client(lab, NAME, NAME)
    path = f"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{name}?dryRun=All"
    first = lab.api.get(path)["webhooks"][0]

    def patch(where: str, value=None, op: str = "add") -> int:
        steps = [{"op": op, "path": where, "value": value}]
        assert lab.api.request("PATCH", path, steps, "application/json-patch+json").status == 200
        return webhook.request("PATCH", path, steps, "application/json-patch+json").status

    eventually(lambda: patch("/webhooks/0/objectSelector", {}) == 403)
    assert patch("/webhooks/0/clientConfig/caBundle", "YQ==") == 200
    assert patch("/webhooks/0/failurePolicy", "Fail") == 403
    assert patch("/webhooks/0/rules/0/resources/-", "secrets") == 403
    assert patch("/webhooks/0/matchConditions", [{"name": "a", "expression": "false"}]) == 403
    assert patch("/webhooks/0/clientConfig/service/name", "other") == 403
    assert patch("/webhooks/-", first | {"name": "more.example.test"}) == 403
    assert patch("/webhooks/0", op="remove") == 403
    assert patch("/metadata/finalizers", ["example.test/stay"]) == 403


def test_the_pod_monitor_leads_to_the_webhooks_metrics(lab, release):
    monitors = objects("PodMonitor", podMonitor={"enabled": True})
    [spec] = [each["spec"] for each in monitors if each["metadata"]["name"].endswith("-webhook")]
    selector = ",".join(f"{key}={value}" for key, value in spec["selector"]["matchLabels"].items())
    [pod] = lab.api.get(f"/api/v1/namespaces/{NAME}/pods?labelSelector={selector}")["items"]
    [container] = pod["spec"]["containers"]
    ports = {each["name"]: each["containerPort"] for each in container["ports"]}
    page = lab.http(
        "GET", release.pods[0].url(ports[spec["podMetricsEndpoints"][0]["port"]], "/metrics")
    )
    assert "patroni_hush_webhook_injected_total" in page.text
    # By these the alert knows the webhook.
    assert container["name"] == "webhook" and "patroni-hush" in pod["metadata"]["name"]


def upgrade(release, **values) -> str:
    """Returns the notes. The webhook's pod stays, because `namespaces` does."""
    return release.upgrade(**{"namespaces": ["listed", "doomed"], "webhook": ONE} | values)


def test_network_policies_have_the_chosen_directions_and_namespaces(lab, release):
    def policies() -> dict:
        listed = lab.api.get("/apis/networking.k8s.io/v1/networkpolicies")["items"]
        return {each["metadata"]["namespace"]: each["spec"]["policyTypes"] for each in listed}

    notes = upgrade(release, networkPolicy=BOTH_WAYS)
    assert policies() == {name: ["Ingress", "Egress"] for name in ("listed", "doomed", NAME)}
    assert "WARNING" in notes and "listed: Ingress and Egress" in notes

    chosen = ["probe", {"name": "outside", "directions": ["Egress"]}, "absent"]
    policy = {"enabled": True, "directions": ["Ingress"], "namespaces": chosen, "webhook": False}
    upgrade(release, networkPolicy=policy)
    assert policies() == {"probe": ["Ingress"], "outside": ["Egress"]}


def test_a_deleted_namespace_does_not_fail_an_upgrade_and_may_come_back(lab, release):
    upgrade(release, networkPolicy=BOTH_WAYS)
    # The namespace controller's work, with an upgrade in the middle of it.
    terminating = lab.api.delete("/api/v1/namespaces/doomed")
    lab.kubectl("delete", "roles,rolebindings,networkpolicies", "--all", "-n", "doomed")
    assert "doomed is in the values but does not exist" in upgrade(release)
    terminating["spec"]["finalizers"] = []
    lab.api.call("PUT", "/api/v1/namespaces/doomed/finalize", terminating)
    eventually(lambda: lab.api.request("GET", "/api/v1/namespaces/doomed").status == 404)
    assert "doomed is in the values" in upgrade(release, networkPolicy=BOTH_WAYS)

    write = agent_in(lab, lab.create_namespace("doomed"))
    eventually(lambda: write() == 201)
    assert write("other-hush") == 403


def test_a_controller_with_rights_of_its_own_is_left_alone_where_the_label_grants(lab):
    eventually(lambda: is_bound(lab, "probe"))
    account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "elector"}}
    rules = [rule("leases", "get create patch", "coordination.k8s.io")]
    for manifest in [account, *grant("elector", ("probe", "elector"), rules)]:
        lab.api.apply(manifest, "probe")
    path = "/apis/coordination.k8s.io/v1/namespaces/probe/leases"

    def create(name: str) -> int:
        lease = {"metadata": {"generateName": "election-"}}
        return client(lab, "probe", name).request("POST", path, lease).status

    eventually(lambda: create("elector") == 201)
    assert create("default") == 403


def test_one_value_confines_the_webhook_its_policies_and_its_rights(lab, release):
    lab.create_namespace("labelled", OPT_IN)
    eventually(lambda: is_bound(lab, "labelled"))
    limits = {"limits": [{"type": "Container", "min": {"memory": "200Mi"}}]}
    kind = {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "limits"}}
    lab.api.create(kind | {"spec": limits}, lab.create_namespace("inside", OPT_IN))
    only = ["inside", "probe", "absent"]
    release.install(onlyNamespaces=only, webhook=ONE)

    pod = merged(pod_of("patroni"), {"metadata": {"labels": OPT_IN}})
    eventually(lambda: not has_agent(release.admit(pod, "labelled")))
    assert not has_agent(release.admit(pod_of("patroni"), "labelled"))
    agent = eventually(lambda: agent_of(release.admit(pod, "inside")))
    assert agent["resources"]["requests"]["memory"] == "200Mi"

    eventually(lambda: not is_bound(lab, "labelled"))
    # The API server takes up to a second to act on a changed policy.
    outside, inside = agent_in(lab, "labelled"), agent_in(lab, "inside")
    eventually(lambda: outside() == 403 and inside("other-hush") == 403)
    assert inside() == 201
    rules = rules_of(client(lab, NAME, NAME), "labelled")
    resources = {x for each in rules for x in each["resources"] if not x.startswith("selfsubject")}
    assert resources == {"mutatingwebhookconfigurations"}

    kinds = "mutatingwebhookconfigurations,mutatingadmissionpolicies"
    listed = json.loads(lab.kubectl("get", kinds, "-o", "json"))["items"]
    parts = [p for x in listed for p in x.get("webhooks") or [x["spec"]["matchConstraints"]]]
    confined = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": only}
    assert [confined in p["namespaceSelector"]["matchExpressions"] for p in parts] == [True] * 6


def test_uninstalling_leaves_no_binding(lab, release):
    release.install(webhook=ONE)
    eventually(lambda: is_bound(lab, "probe"))
    release.helm("uninstall", NAME)
    eventually(lambda: not is_bound(lab, "probe"))
