"""The leader's EndpointSlice, under Kubernetes' own mirroring controller."""

import signal
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from e2e.install.release import OPT_IN
from lab import Cluster, eventually, in_parallel
from lab.faults import measurements
from lab.manifests import SCOPE


def slices_path(namespace: str) -> str:
    return f"/apis/discovery.k8s.io/v1/namespaces/{namespace}/endpointslices"


def slice_of(lab, namespace: str) -> dict:
    items = lab.api.get(slices_path(namespace))["items"]
    serving = [each for each in items if each["endpoints"]]
    return serving[0]


def is_bare(lab, namespace: str) -> bool:
    return "renewTime" not in slice_of(lab, namespace)["metadata"].get("annotations", {})


def add_service(lab, namespace: str) -> None:
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": SCOPE}}
    lab.api.create(service | {"spec": {"ports": [{"port": 5432}]}}, namespace)


@pytest.fixture(scope="module")
def clusters(lab, kubelet, release):
    """One in a namespace that has opted in, and a control. Neither has agents."""
    lab.control_plane.start_controller_manager("endpointslicemirroring")
    release.install(webhook={"replicas": 1})
    pair = [Cluster(kubelet, name, size=2, agent=False) for name in ("quiet", "control")]
    in_parallel(Cluster.start, pair)
    lab.create_namespace("quiet", OPT_IN)
    for cluster in pair:
        add_service(lab, cluster.namespace)
    eventually(lambda: is_bare(lab, "quiet"))
    return pair


@contextmanager
def hung(release):
    webhook = release.pods[0].containers["webhook"]
    webhook.signal(signal.SIGSTOP)
    try:
        yield
    finally:
        webhook.signal(signal.SIGCONT)


def counted(release) -> float:
    text = release.lab.http("GET", release.pods[0].url(9547, "/metrics")).text
    samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
    return sum(s.value for s in samples if "quieted_slice_updates" in s.name)


def calls(lab) -> int:
    """How often the API server has called the webhook for slices, with an answer or without."""
    lines = lab.api.request("GET", "/metrics").text.splitlines()
    counts = [
        line
        for line in lines
        if line.startswith("apiserver_admission_webhook_admission_duration_seconds_count")
    ]
    return sum(int(line.split()[-1]) for line in counts if 'name="slices.' in line)


def test_renewals_make_no_event_and_the_lock_is_untouched(lab, release, clusters):
    quiet, control = clusters
    quiet.wait_loops(3)
    before = counted(release)
    with (
        lab.api.watch(slices_path("quiet")) as events,
        lab.api.watch(slices_path("control")) as noise,
    ):
        in_parallel(lambda cluster: cluster.wait_loops(20), [quiet, control])
    assert events == []
    assert len(noise) >= 15
    assert counted(release) >= before + 15
    assert {"leader", "renewTime", "optime"} <= quiet.leader_object()["metadata"][
        "annotations"
    ].keys()


def move_the_leader(cluster: Cluster, how: str, webhook: str) -> None:
    lab, [successor] = cluster.lab, cluster.replicas
    old = cluster.primary
    if how == "crash":
        old.pod.kill()
    else:
        old.patronictl(how, "--force", "--candidate", successor.name)
    eventually(
        lambda: slice_of(lab, cluster.namespace)["endpoints"][0]["addresses"] == [successor.pod.ip]
    )
    acquired = datetime.fromisoformat(
        cluster.leader_object()["metadata"]["annotations"]["acquireTime"]
    )
    writes = lab.audit.writes(namespace=cluster.namespace, resource="endpointslices")
    arrived = min(
        write.ended for write in writes if write.received > acquired and write.status < 300
    )
    seconds = (arrived - acquired).total_seconds()
    measurements.append(f"{cluster}, webhook {webhook}: {how} in the slice after {seconds:.2f} s")
    if how == "crash":
        old.pod.start()
    cluster.wait_until_healthy()


def test_a_new_leader_reaches_the_slice_even_if_the_webhook_hangs(lab, release, clusters):
    for how in ("switchover", "failover"):
        in_parallel(lambda cluster, how=how: move_the_leader(cluster, how, "up"), clusters)
        eventually(lambda: is_bare(lab, "quiet"))
    with hung(release):
        eventually(lambda: not is_bare(lab, "quiet"))
        move_the_leader(clusters[0], "switchover", "hung")
    eventually(lambda: is_bare(lab, "quiet"))


@pytest.mark.slow
def test_the_same_after_a_crash_and_if_the_webhook_is_dead(lab, release, clusters):
    in_parallel(lambda cluster: move_the_leader(cluster, "crash", "up"), clusters)
    [pod] = release.pods
    pod.containers["webhook"].kill()
    eventually(lambda: not is_bare(lab, "quiet"))
    in_parallel(lambda cluster: move_the_leader(cluster, "switchover", "dead"), clusters)
    pod.restart(pod.containers["webhook"])
    eventually(lambda: is_bare(lab, "quiet"))


def test_only_renewals_call_the_webhook_and_few_while_it_fails(lab, release, clusters):
    for cluster in clusters:
        cluster.stop()
    namespace = lab.create_namespace("by-hand", OPT_IN)
    add_service(lab, namespace)
    start = datetime(2026, 1, 1, tzinfo=UTC)

    def write(address: str, **annotations: str) -> None:
        subsets = [{"addresses": [{"ip": address}], "ports": [{"port": 5432}]}]
        metadata = {"name": SCOPE, "annotations": annotations}
        mark = lab.audit.mark()
        lab.api.apply(
            {"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata, "subsets": subsets},
            namespace,
        )
        eventually(
            lambda: lab.audit.writes(mark, namespace=namespace, resource="endpointslices"),
            every=0.02,
        )

    def renew(address: str, milliseconds: int) -> None:
        now = start + timedelta(hours=1, milliseconds=milliseconds)
        write(
            address,
            acquireTime=start.isoformat(),
            renewTime=now.isoformat(),
            ttl="30",
            transitions="0",
        )

    write("192.0.2.1", team="a")
    before = calls(lab)
    write("192.0.2.1", team="b", renewTime="not Patroni's")
    renew("192.0.2.2", 0)
    assert calls(lab) == before
    with hung(release):
        for milliseconds in range(1, 11):
            renew("192.0.2.2", milliseconds)
    assert calls(lab) == before + 2
    renew("192.0.2.2", 15)
    assert is_bare(lab, namespace)
