"""A pod that is admitted without the agent is admitted with the webhook too."""

import base64
import json
import random
import uuid

import pytest

from e2e.install.other_webhook import other_webhook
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

    eventually(lambda: requests() == ["25m"] * 3)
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


ORDERS = [(place, again) for place in ("before", "after") for again in ("Never", "IfNeeded")]


def sidecars_of(pod: dict) -> list[dict]:
    return pod["spec"].get("initContainers", [])


def beside(release, place: str, reinvocation: str, change, pod: dict | None = None) -> dict:
    """The pod as it is admitted by our webhook and another."""
    namespace = release.lab.create_namespace(f"beside-{uuid.uuid4().hex[:8]}", OPT_IN)
    with other_webhook(release.lab, namespace, place, reinvocation, change):
        return release.admit(pod or pod_with(BURSTABLE), namespace)


def stamp(pod: dict) -> str:
    return pod["metadata"]["annotations"]["patroni-hush/stamp"]


@pytest.mark.parametrize(("place", "reinvocation"), ORDERS)
def test_a_webhook_that_drops_the_restart_policy_does_no_harm(release, place, reinvocation):
    def built_before_native_sidecars(pod: dict) -> None:
        for each in sidecars_of(pod):
            each.pop("restartPolicy", None)

    pod = beside(release, place, reinvocation, built_before_native_sidecars)
    assert [each.get("restartPolicy") for each in sidecars_of(pod)] == ["Always", "Always", None]


@pytest.mark.parametrize(("place", "reinvocation"), ORDERS)
def test_what_another_webhook_sets_in_our_containers_stays(release, place, reinvocation):
    def mirror_and_policies(pod: dict) -> None:
        for each in sidecars_of(pod) + pod["spec"]["containers"]:
            each["image"] = "mirror.test/" + each["image"].removeprefix("mirror.test/")
            each["resources"] = {"requests": {"cpu": "7m"}}
            each["securityContext"] = {"runAsUser": 1234}

    pod = beside(release, place, reinvocation, mirror_and_policies)
    # One that is called once, before ours, never sees our containers.
    seen = (place, reinvocation) != ("before", "Never")
    assert len(sidecars_of(pod)) == 3
    # The third takes Patroni's resources where those are smaller.
    for each in sidecars_of(pod)[:2]:
        assert each["image"].startswith("mirror.test/") == seen
        assert (each["resources"] == {"requests": {"cpu": "7m"}}) == seen
        assert (each["securityContext"] == {"runAsUser": 1234}) == seen
    assert stamp(pod) == stamp(beside(release, place, reinvocation, mirror_and_policies))


def test_our_containers_follow_a_later_webhook_that_changes_only_patronis(release):
    def make_guaranteed(pod: dict) -> None:
        amounts = BURSTABLE["limits"]
        pod["spec"]["containers"][0]["resources"] = {"requests": amounts, "limits": amounts}

    assert beside(release, "after", "Never", make_guaranteed)["status"]["qosClass"] == "Guaranteed"


def test_a_guaranteed_pod_reserves_little_and_its_spare_has_no_token(release):
    pod = release.admit(pod_with({"limits": {"cpu": 2, "memory": "4Gi"}}), "probe")
    spare, agent, wait = sidecars_of(pod)
    assert pod["status"]["qosClass"] == "Guaranteed"
    assert spare["resources"]["requests"] == {"cpu": "25m", "memory": "32Mi"}
    assert agent["resources"]["requests"] == {"cpu": "75m", "memory": "64Mi"}

    def volumes(word: str) -> set[str]:
        return {each["name"] for each in pod["spec"]["volumes"] if word in json.dumps(each)}

    tokens = volumes("serviceAccountToken")
    assert tokens & {mount["name"] for mount in agent["volumeMounts"]}
    assert not tokens & {mount["name"] for mount in spare["volumeMounts"] + wait["volumeMounts"]}
    evictable = pod["metadata"]["annotations"][
        "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
    ]
    assert set(evictable.split(",")) == volumes("emptyDir")


def test_the_sidecars_alone_get_no_storage_limit(lab, release, tmp_path):
    storage = {"requests": {"ephemeral-storage": "16Mi"}, "limits": {"ephemeral-storage": "64Mi"}}
    (tmp_path / "config").write_text(json.dumps({"resources": storage}))
    words = ["inject", "-f", "-", "-o", "json", "--config", tmp_path / "config"]
    pod = json.dumps(pod_with({"limits": {"cpu": 2, "memory": "4Gi"}}))
    by_hand = lab.run(BINARY, *words, "--api-ip", lab.control_plane.cluster_ip, input=pod).stdout
    admitted = release.admit(json.loads(by_hand), lab.create_namespace("storage"))
    assert admitted["status"]["qosClass"] == "Guaranteed"
    assert [set(each["resources"]["limits"]) for each in sidecars_of(admitted)] == [
        {"cpu", "memory"}
    ] * 3


def test_a_preview_shows_the_pod_although_a_quota_is_full(lab, release):
    namespace = lab.create_namespace("full", OPT_IN)
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}}
    lab.api.create(quota | {"spec": {"hard": {"pods": 0}}}, namespace)
    usage = {"status": {"hard": {"pods": 0}, "used": {"pods": 0}}}
    lab.api.patch(f"/api/v1/namespaces/{namespace}/resourcequotas/none/status", usage)
    path = f"/api/v1/namespaces/{namespace}/pods?dryRun=All"
    eventually(lambda: lab.api.request("POST", path, pod_with({})).status == 403)

    asking = merged(pod_with({}), {"metadata": {"annotations": {"patroni-hush/preview": "true"}}})
    message = lab.api.request("POST", path, asking).json()["message"]
    preview = json.loads(base64.b64decode(message.partition("preview:")[2]))
    assert stamp(preview) == stamp(release.admit(pod_with({}), "probe"))


def test_a_drain_takes_the_pod_with_the_documented_flag(lab):
    lab.api.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "drained"}})
    namespace = lab.create_namespace("drained", OPT_IN)
    assert has_agent(lab.api.create(pod_with({}, nodeName="drained"), namespace))
    drain = ["kubectl", "drain", "drained", "--force", "--dry-run=server"]
    assert "--delete-emptydir-data" in lab.run(*drain, check=False).stderr
    assert "evicting pod drained/" in lab.run(*drain, "--delete-emptydir-data").stdout


def test_a_named_default_ca_and_a_spilo_with_hidden_variables_are_injected(release):
    named = pod_with({})
    ca = "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt"
    named["spec"]["containers"][0]["env"].append({"name": "PATRONI_KUBERNETES_CACERT", "value": ca})
    assert has_agent(release.admit(named, "probe"))

    variables = [{"name": "SCOPE", "value": "ledger"}, {"name": "PGROOT", "value": "/data"}]
    spilo = {
        "name": "ledger",
        "image": "ledger",
        "env": variables,
        "envFrom": [{"configMapRef": {"name": "a"}}],
    }
    admitted = release.admit(pod_with({}, containers=[spilo]), "probe")
    assert admitted["metadata"]["annotations"]["patroni-hush/injected"] == "spilo"


def test_always_pull_images_admits_the_pod(lab, release):
    """The last test of this file, because the plugin stays on."""
    lab.control_plane.restart_with("--enable-admission-plugins=AlwaysPullImages")
    eventually(release.injects)

    def change_what_is_asked_for(pod: dict) -> None:
        pod["metadata"]["annotations"] = {"patroni-hush/peer-port": "7000"}

    for pod in (
        release.admit(pod_with({}), "probe"),
        beside(release, "after", "Never", change_what_is_asked_for),
    ):
        assert [each["imagePullPolicy"] for each in sidecars_of(pod)] == ["Always"] * 3
