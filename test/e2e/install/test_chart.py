"""What the chart renders. These need no cluster."""

import json
import re

import pytest
import yaml

from e2e.install.release import CHART, NAME, objects, pod_of, template
from lab import BINARY
from lab.process import run

GROUP = "admissionregistration.k8s.io"


@pytest.mark.parametrize("source", ["self", "cert-manager"])
def test_it_renders_the_same_every_time(source):
    values = {"namespaces": ["a", "b"], "webhook": {"certificate": {"source": source}}}
    assert template(**values).stdout == template(**values).stdout


def test_its_version_is_the_programs():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    [version] = re.findall(r"\d+\.\d+\.\d+", run(BINARY, "--version").stdout)
    assert chart["version"] == chart["appVersion"] == version


def test_cert_manager_fills_the_secret_that_is_mounted():
    values = {"webhook": {"certificate": {"source": "cert-manager"}}}
    [certificate], [issuer] = objects("Certificate", **values), objects("Issuer", **values)
    [deployment] = objects("Deployment", **values)
    configurations = objects("MutatingWebhookConfiguration", **values)
    volumes = deployment["spec"]["template"]["spec"]["volumes"]
    assert volumes[-1]["secret"]["secretName"] == certificate["spec"]["secretName"]
    assert certificate["spec"]["issuerRef"]["name"] == issuer["metadata"]["name"]
    assert certificate["spec"]["dnsNames"] == [f"{NAME}.ops.svc"]
    source = {"cert-manager.io/inject-ca-from": f"ops/{certificate['metadata']['name']}"}
    assert [each["metadata"]["annotations"] for each in configurations] == [source, source]


def test_the_webhook_can_do_with_no_right_at_all():
    webhook = {"grantByLabel": False, "readLimitRanges": False}
    webhook["certificate"] = {"source": "cert-manager"}
    [deployment] = objects("Deployment", webhook=webhook)
    assert not deployment["spec"]["template"]["spec"]["automountServiceAccountToken"]
    assert objects("ClusterRole", webhook=webhook) == []


def test_values_reach_the_injected_pod(tmp_path):
    [deployment] = objects(
        "Deployment",
        image={"registry": "mirror.test/", "tag": 20260101, "pullSecrets": ["pull"]},
        agent={"lag-threshold": 67108864},
        postgres=False,
        presets=[{"name": "mine", "match": [{"container": "timescaledb"}]}],
    )
    annotations = deployment["spec"]["template"]["metadata"]["annotations"]
    (tmp_path / "config.yaml").write_text(annotations["patroni-hush/config"])
    arguments = ["-f", "-", "--api-ip=192.0.2.1", "--config", tmp_path / "config.yaml"]
    result = run(BINARY, "inject", *arguments, input=json.dumps(pod_of("timescaledb-single")))
    pod = yaml.safe_load(result.stdout)
    [_spare, agent, _wait] = pod["spec"]["initContainers"]
    assert pod["metadata"]["annotations"]["patroni-hush/injected"] == "mine"
    assert pod["spec"]["imagePullSecrets"] == [{"name": "pull"}]
    assert agent["image"] == "mirror.test/patroni-hush:20260101"
    assert pod["metadata"]["annotations"]["patroni-hush/settings"] == '{"lag-threshold":"64MiB"}'


def test_directions_can_be_given_for_each_namespace_alone():
    policy = {
        "enabled": True,
        "webhook": False,
        "namespaces": [{"name": "a", "directions": ["Ingress"]}],
    }
    [rendered] = objects("NetworkPolicy", networkPolicy=policy)
    assert rendered["spec"]["policyTypes"] == ["Ingress"]


def test_the_policy_for_slices_has_the_version_that_is_served_or_stated():
    def versions(*served: str, **values) -> list[str]:
        flags = [f"--api-versions={GROUP}/{each}/MutatingAdmissionPolicy" for each in served]
        rendered = yaml.safe_load_all(template(*flags, **values).stdout)
        return [each["apiVersion"] for each in rendered if "MutatingAdmission" in each["kind"]]

    assert versions() == []
    assert versions("v1beta1") == [f"{GROUP}/v1beta1"] * 2
    assert versions("v1beta1", "v1") == [f"{GROUP}/v1"] * 2
    assert versions(apiServer={"mutatingPolicyVersion": "v1"}) == [f"{GROUP}/v1"] * 2
    assert versions("v1", webhook={"quietEndpointSlices": False}) == []


def test_the_rollout_job_is_off_and_may_replace_pods_only_if_told_to():
    def job_and_rights(**rollout) -> tuple[list[str], set[str]]:
        [_check, job] = objects("Job", rollout={"enabled": True} | rollout)
        roles = objects("ClusterRole", rollout={"enabled": True} | rollout)
        [rules] = [each["rules"] for each in roles if each["metadata"]["name"].endswith("rollout")]
        rights = {
            f"{verb} {x}" for rule in rules for verb in rule["verbs"] for x in rule["resources"]
        }
        return job["spec"]["template"]["spec"]["containers"][0]["args"], rights

    assert len(objects("Job")) == 1
    disruptive = {"create pods/eviction", "create pods/exec", "patch endpoints", "patch configmaps"}
    for arguments, rights in (job_and_rights(), job_and_rights(inPlaceOnly=None)):
        assert "--in-place-only" in arguments and not rights & disruptive
    arguments, rights = job_and_rights(inPlaceOnly=False, extraArgs=["--accept=backup"])
    assert "--in-place-only" not in arguments and rights >= disruptive
    assert arguments[-1] == "--accept=backup"


def test_values_that_an_older_release_lacked_can_be_missing():
    missing = {"rollout": None, "onlyNamespaces": None, "webhook": {"keepPodsReady": None}}
    assert "pods/status" in template(**missing).stdout
    assert "pods/status" not in template(webhook={"keepPodsReady": False}).stdout


def test_a_job_has_a_new_name_for_new_values_because_it_cannot_be_changed():
    names = {objects("Job", agent={"heartbeat": x})[0]["metadata"]["name"] for x in ("1m", "2m")}
    assert len(names) == 2


def test_monitors_and_network_policies_are_off_until_asked_for():
    assert objects("PodMonitor") == objects("NetworkPolicy", namespaces=["a"]) == []
    monitors = objects("PodMonitor", podMonitor={"enabled": True, "labels": {"release": "kps"}})
    assert [each["metadata"]["labels"]["release"] for each in monitors] == ["kps", "kps"]


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--set=agent.mode=quiet", "mode"),
        ("--set=agent.lagThreshold=1Mi", "lagThreshold"),
        ("--set=namespace=db", "namespace"),
        ("--set=image.digest=abc", "digest"),
        ("--set=postgres=monitor", "postgres"),
        ("--set=image.tag=a b", "tag"),
        ("--set=apiServer.clusterIP=192.0.2.1:443", "clusterIP"),
        ("--set=apiServer.clusterIP=192.0.2.300", "clusterIP"),
        ("--set=webhook.port=9547", "port"),
        ("--set=networkPolicy.directions={In}", "directions"),
        ("--set=networkPolicy.enabled=true", "networkPolicy.directions is not set"),
        (
            "--set=networkPolicy.enabled=true,networkPolicy.webhook=false,namespaces={db}",
            "for the namespace db",
        ),
        ("--set=onlyNamespaces={a},namespaces={b}", "b is in `namespaces`, but not in"),
        ("--set=apiServer.mutatingPolicyVersion=1.36", "mutatingPolicyVersion"),
        ("--set=webhook.logLevel=loud", "logLevel"),
        ("--set=webhook.certificate.source=secret", "is required when the source is `secret`"),
        ("--kube-version=1.29.0", ">=1.30"),
    ],
)
def test_a_mistake_is_named_before_anything_is_installed(arguments, named):
    result = template(arguments, check=False)
    assert result.returncode != 0
    assert named in result.stderr
