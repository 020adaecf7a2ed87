"""From `helm install` to a quiet cluster, and back. The tests follow one another."""

import json

import pytest

from e2e.install.operators import Pgo, Spilo
from e2e.install.release import NAME
from lab import Cluster, eventually, in_parallel
from lab.manifests import monitor_secret


@pytest.fixture(scope="module")
def clusters(lab, kubelet, release):
    for namespace, opt_in in {"pgo": "true", "spilo": "annotated"}.items():
        lab.create_namespace(namespace)
        lab.kubectl("label", "namespace", namespace, f"patroni-hush/inject={opt_in}")
    lab.kubectl("label", "namespace", "pgo", "pod-security.kubernetes.io/enforce=restricted")
    lab.api.apply(monitor_secret(), "spilo")
    release.install(namespaces=["pgo", "spilo"], postgres="socket", agent={"log-format": "json"})
    started = in_parallel(Cluster.start, [Pgo(kubelet, "pgo"), Spilo(kubelet, "spilo")])
    return {cluster.namespace: cluster for cluster in started}


@pytest.mark.parametrize("operator", ["pgo", "spilo"])
def test_the_cluster_goes_quiet_and_both_probes_work(clusters, operator):
    cluster = clusters[operator]
    cluster.wait_until_quiet()
    assert cluster.pod_writes_during(loops=5) == []
    for member in cluster.members:
        eventually(lambda m=member: [s.value for s in m.agent.samples("probe_up")] == [1, 1])
        eventually(lambda m=member: m.agent.published()["hushed"])
        # The chart's settings hold from the first line.
        assert json.loads(member.agent.container.log().splitlines()[0])["level"]


def test_the_agent_can_read_no_private_key_of_the_pod(clusters):
    member = clusters["pgo"].primary
    member.patroni.exec("cp", "/etc/patroni/~postgres-operator/patroni.crt+key", "/tmp/tls.key")
    shown = ["/run/patroni-hush/rest", "/run/patroni-hush/postgres"]
    found = member.agent.container.exec(
        "/bin/grep", "-rlD", "skip", "PRIVATE KEY", *shown, check=False
    )
    assert (found.returncode, found.stdout) == (1, "")
    assert "CERTIFICATE" in member.agent.container.exec("/bin/cat", f"{shown[0]}/ca.crt").stdout


def test_a_scrubbed_patroni_finds_its_way_round_a_dead_agent(clusters):
    cluster = clusters["spilo"]
    with cluster.no_demotion():
        cluster.primary.agent.kill_with_spare()
        cluster.wait_loops(4)


def test_with_the_webhook_down_a_pod_starts_without_the_agent(release, clusters):
    cluster = clusters["pgo"]
    release.stop()
    with cluster.no_demotion():
        assert cluster.replace(cluster.replicas[0]).agent is None
        eventually(lambda: cluster.primary.agent.why_not_hushed() == "peer_no_agent")

        release.start()
        assert cluster.replace(cluster.replicas[0]).agent is not None
        cluster.wait_until_quiet()


def test_databases_carry_on_after_helm_uninstall(release, clusters):
    cluster = clusters["pgo"]
    with cluster.no_demotion():
        release.helm("uninstall", NAME)
        release.stop()
        assert cluster.pod_writes_during(loops=5) == []
    cluster.wait_until_healthy()
