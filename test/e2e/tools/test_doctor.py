"""One installation, from the chart, broken in one way after another."""

import base64
import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
import trustme

from e2e.install.other_webhook import other_webhook
from e2e.install.release import NAME, OPT_IN, Release
from e2e.tools.examination import use_mirror
from lab import Cluster, Setup, eventually
from lab.manifests import grant, merged, pod, rule

CONFIGURATION = f"/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{NAME}"
CA = trustme.CA()
QUICK_REPORTS = {"HUSH_MIN_INTERVAL": "1s"}


def encoded(pem: trustme.Blob) -> str:
    return base64.b64encode(pem.bytes()).decode()


def publish_endpoints(release: Release) -> None:
    """Kubernetes' own controllers pass over pods that have no Node, as these do."""
    metadata = {"name": NAME, "labels": {"kubernetes.io/service-name": NAME}}
    ready = [{"addresses": [each.ip], "conditions": {"ready": True}} for each in release.pods]
    kind = {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4"}
    release.lab.api.apply(kind | {"metadata": metadata, "endpoints": ready}, NAME)

    service = release.lab.api.get(f"/api/v1/namespaces/{NAME}/services/{NAME}")
    ports = [{"name": service["spec"]["ports"][0].get("name"), "port": 8443}]
    subsets = [
        {
            "addresses": [{"ip": each.ip, "targetRef": {"name": each.name, "namespace": NAME}}],
            "ports": ports,
        }
        for each in release.pods
    ]
    kind = {"apiVersion": "v1", "kind": "Endpoints"}
    release.lab.api.apply(kind | {"metadata": {"name": NAME}, "subsets": subsets}, NAME)


@pytest.fixture(scope="module")
def release(lab, kubelet) -> Release:
    """With a certificate of the user's own, so that the webhook does not mend its caBundle."""
    lab.control_plane.start_controller_manager("deployment", "replicaset")
    lab.create_namespace("default")
    release, issued = Release(kubelet), CA.issue_cert(f"{NAME}.{NAME}.svc")
    data = {"tls.crt": encoded(issued.cert_chain_pems[0])}
    data["tls.key"] = encoded(issued.private_key_pem)
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "own"}, "data": data}
    lab.api.create(secret, NAME)
    certificate = {"source": "secret", "secretName": "own"}
    certificate["caBundle"] = CA.cert_pem.bytes().decode()
    release.install(webhook={"replicas": 1, "certificate": certificate})
    publish_endpoints(release)
    return release


@pytest.fixture
def namespace(lab, namespace) -> str:
    return lab.create_namespace(namespace, OPT_IN)


def create_pod(lab, namespace: str, **spec) -> str:
    manifest = merged(pod(Setup(), namespace, "db-0", False), {"spec": spec})
    lab.api.create(merged(manifest, {"spec": {"serviceAccountName": "default"}}))
    return f"/api/v1/namespaces/{namespace}/pods/db-0"


@contextmanager
def trusting(release: Release, ca: trustme.Blob):
    def trust(pem: trustme.Blob) -> None:
        configuration = release.lab.api.get(CONFIGURATION)
        for webhook in configuration["webhooks"]:
            webhook["clientConfig"]["caBundle"] = encoded(pem)
        release.lab.api.call("PUT", CONFIGURATION, configuration)

    trust(ca)
    try:
        eventually(lambda: not release.injects())
        yield
    finally:
        trust(CA.cert_pem)
        eventually(release.injects)


def names(failures: dict[str, str], check: str, *words: str) -> bool:
    assert check in failures, failures
    for word in words:
        assert word in failures[check]
    return True


class TestWebhook:
    def test_not_registered(self, lab, hush, release):
        path = f"{CONFIGURATION}?fieldManager=lab"
        lab.api.patch(path, {"metadata": {"labels": {"app.kubernetes.io/name": "other"}}})
        try:
            assert names(
                hush.doctor(), "webhook-registered", "The chart is installed", "get manifest"
            )
        finally:
            lab.api.patch(path, {"metadata": {"labels": {"app.kubernetes.io/name": NAME}}})

    def test_down_while_a_pod_was_created(self, lab, hush, release, namespace):
        release.stop()
        publish_endpoints(release)
        try:
            create_pod(lab, namespace)
            assert names(hush.doctor(), "webhook-running", "no ready pod", "describe pods")
        finally:
            release.start()
            publish_endpoints(release)
        failures = hush.doctor("-n", namespace)
        assert failures.keys() == {"pods-injected"}, failures
        assert names(failures, "pods-injected", "db-0", "while the webhook was down", "Re-create")

    def test_wrong_ca(self, hush, release):
        with trusting(release, trustme.CA().cert_pem):
            assert names(hush.doctor(), "webhook-certificate", "does not match")

    def test_expired_ca(self, hush, release):
        end = datetime.now(UTC) - timedelta(days=3)
        old = CA.issue_cert("old.test", not_before=end - timedelta(days=1), not_after=end)
        with trusting(release, old.cert_chain_pems[0]):
            assert names(hush.doctor(), "webhook-certificate", "expired 3d ago")

    def test_blocked_by_a_firewall(self, hush, release):
        with release.pods[0].host.filtered(incoming="tcp dport 8443 reject with tcp reset"):
            failures = hush.doctor()
        assert failures.keys() == {"webhook-called"}
        assert names(failures, "webhook-called", "firewalls")
        eventually(release.injects)


class TestPods:
    def test_skipped_by_the_injector(self, lab, hush, release, namespace):
        create_pod(lab, namespace, hostNetwork=True)
        failures = hush.doctor("-n", namespace)
        assert names(failures, "pods-injected", "db-0", "host_network", "off the host's network")

    def test_image_cannot_be_pulled(self, lab, hush, release, namespace):
        """The test reports the failure, as a kubelet would: the lab pulls no images."""
        waiting = {"name": NAME, "image": "typo:1", "imageID": "", "ready": False}
        waiting |= {"restartCount": 0, "state": {"waiting": {"reason": "ImagePullBackOff"}}}
        status = {"status": {"initContainerStatuses": [waiting]}}
        path = create_pod(lab, namespace)
        lab.kubectl("set", "image", "-n", namespace, "pod/db-0", f"{NAME}=typo:1")
        lab.api.patch(f"{path}/status", status)
        assert names(hush.doctor("-n", namespace), "agents-running", "typo:1 cannot be pulled")

    def test_on_an_old_image(self, lab, hush, release, namespace):
        path = create_pod(lab, namespace)
        assert hush.advice("images", "-n", namespace) == []
        lab.kubectl("set", "image", "-n", namespace, "pod/db-0", f"{NAME}=old:1")
        current = lab.api.get(path)["spec"]["initContainers"][0]["image"]
        [issue] = hush.advice("images", "-n", namespace)
        assert issue["problem"] == f"The agent runs the image old:1, but new pods get {current}."

    @pytest.mark.parametrize("reinvocation", ["Never", "IfNeeded"])
    def test_a_mirror_called_before_us(self, lab, hush, release, namespace, reinvocation):
        create_pod(lab, namespace)
        with other_webhook(lab, namespace, "before", reinvocation, use_mirror):
            printed = " ".join(hush("doctor", "--preflight", "-n", namespace).stdout.split())
        assert ("but leaves ours at" in printed) == (reinvocation == "Never")
        assert printed.endswith("All is well.") == (reinvocation == "IfNeeded")

    def test_a_check_that_may_not_be_made_is_not_passed(self, lab, hush, namespace, tmp_path):
        for manifest in grant("reader", (namespace, "default"), [rule("pods", "list")]):
            lab.api.apply(manifest, namespace)
        lab.control_plane.write_kubeconfig(tmp_path / "config", lab.token(namespace, "default"))
        arguments = ("doctor", "-n", namespace, "--kubeconfig", tmp_path / "config")
        printed = eventually(lambda: (result := hush(*arguments)).returncode == 3 and result.stdout)
        assert "?     webhook-registered: Not checked" in printed
        assert "mutatingwebhookconfigurations" in printed


@pytest.mark.slow
class TestAgents:
    @pytest.fixture(scope="class")
    def cluster(self, kubelet, release):
        with Cluster(kubelet, "db", size=2, agent_env=QUICK_REPORTS) as cluster:
            yield cluster

    @pytest.fixture(autouse=True)
    def all_is_well_before(self, hush, cluster):
        eventually(lambda: all(each.agent.published().get("hushed") for each in cluster.members))

    def test_all_is_well(self, hush, cluster):
        cluster.wait_until_quiet()
        result = hush("doctor", "-n", "db", "--for", "3s")
        assert result.returncode == 0
        assert result.stdout.endswith(
            "ok    Pods with an agent are quiet (watched for 3s)\n\nAll is well.\n"
        )

    def test_leases_are_denied(self, lab, hush, cluster):
        role = "/apis/rbac.authorization.k8s.io/v1/namespaces/db/roles/db-patroni-hush-agent"
        rules = lab.api.get(role)["rules"]
        lab.api.patch(role, {"rules": []})
        try:
            words = ("db/patroni", "create leases and patch leases", "`namespaces`")
            eventually(lambda: names(hush.doctor("-n", "db"), "rbac", *words))
        finally:
            lab.api.patch(role, {"rules": rules})

    def test_peer_port_is_blocked(self, lab, hush, cluster):
        """The lab enforces no NetworkPolicy, so a packet filter does what this one says."""
        policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"}
        lab.api.apply(
            policy | {"metadata": {"name": "deny-all"}, "spec": {"podSelector": {}}}, "db"
        )
        first, second = cluster.members
        with second.pod.host.filtered(incoming="tcp dport 9548 drop"):
            eventually(lambda: first.agent.published().get("reasonPeer"))
            failures = hush.doctor("-n", "db", watch=5)
        assert failures.keys() == {"peers"}
        assert names(failures, "peers", "db/db-0: ", "the agent of db-1 on port 9548", "deny-all")

    def test_peer_port_is_blocked_in_observe_mode(self, hush, cluster):
        first, second = cluster.members
        for member in cluster.members:
            member.annotate("mode", "observe")
        try:
            first.agent.wait_for_status(reason="observe")
            with second.pod.host.filtered(incoming="tcp dport 9548 reject with tcp reset"):
                first.agent.wait_for_status(reasonPeer="db-1")
                failures = hush.doctor("-n", "db")
        finally:
            for member in cluster.members:
                member.annotate("mode", None)
        assert names(failures, "peers", "db/db-0: Cannot reach the agent of db-1 on port 9548")

    def test_a_mistyped_mode_and_a_lost_spare(self, hush, cluster):
        [replica] = cluster.replicas
        spare = replica.pod.containers["patroni-hush-spare"]
        replica.annotate("mode", "obsreve")
        spare.kill()
        try:
            assert replica.agent.wait_for_status(spare="down")["ignoredSettings"]
            printed = [
                " ".join(hush(*command, "-n", "db").stdout.split())
                for command in [("status", "--problems"), ("doctor", "--for", "1s")]
            ]
        finally:
            replica.annotate("mode", None)
            replica.pod.restart(spare)
        for text in printed:
            assert f"{replica.name}: The spare's container" in text
            assert '"obsreve" is not a mode' in text
        replica.agent.wait_for_status(spare="up")

    def test_somebody_else_writes_a_pod(self, lab, hush, cluster):
        path = f"{cluster.primary.pod.path}?fieldManager=backup-tool"
        with hush.start("doctor", "-n", "db", "--for", "2s", "-o", "json") as process:
            for number in range(3):
                lab.api.patch(path, {"metadata": {"annotations": {"seen": str(number)}}})
            quiet = json.loads(process.communicate()[0])["checks"][-1]
        assert "backup-tool" in quiet["issues"][0]["problem"]
        assert "annotation seen" in quiet["issues"][0]["problem"]

    def test_patroni_goes_round_its_agent(self, hush, cluster):
        [replica] = cluster.replicas
        replica.agent.kill_with_spare()
        cluster.wait_loops(3)
        replica.agent.restart_with_spare()
        eventually(lambda: replica.agent.published().get("reason") == "bypassed")
        assert names(hush.doctor("-n", "db"), "gate", str(replica), "Restart Patroni")

        cluster.replace(replica)
        eventually(lambda: hush.doctor("-n", "db", watch=2) == {})

    def test_a_member_has_no_agent(self, hush, cluster):
        cluster.start_member("db-2", agent=False)
        words = ("db/db-0: ", "The peer db-2 has no agent")
        eventually(lambda: names(hush.doctor("-n", "db"), "peers", *words))
