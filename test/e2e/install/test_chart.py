"""What the chart renders. These need no cluster."""

import json
import re

import pytest
import yaml

from e2e.install.release import CHART, NAME, objects, pod_of, template
from lab import BINARY
from lab.process import run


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
    [_spare, agent] = pod["spec"]["initContainers"]
    assert pod["metadata"]["annotations"]["patroni-hush/injected"] == "mine"
    assert pod["spec"]["imagePullSecrets"] == [{"name": "pull"}]
    assert agent["image"] == "mirror.test/patroni-hush:20260101"
    assert {"name": "HUSH_LAG_THRESHOLD", "value": "67108864"} in agent["env"]


def test_directions_can_be_given_for_each_namespace_alone():
    policy = {
        "enabled": True,
        "webhook": False,
        "namespaces": [{"name": "a", "directions": ["Ingress"]}],
    }
    [rendered] = objects("NetworkPolicy", networkPolicy=policy)
    assert rendered["spec"]["policyTypes"] == ["Ingress"]


def test_the_call_for_endpoint_slices_can_be_turned_off():
    assert "endpointslices" in template().stdout
    assert "endpointslices" not in template(webhook={"quietEndpointSlices": False}).stdout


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
        ("--set=webhook.logLevel=loud", "logLevel"),
        ("--set=webhook.certificate.source=secret", "is required when the source is `secret`"),
        ("--kube-version=1.29.0", ">=1.30"),
    ],
)
def test_a_mistake_is_named_before_anything_is_installed(arguments, named):
    result = template(arguments, check=False)
    assert result.returncode != 0
    assert named in result.stderr
