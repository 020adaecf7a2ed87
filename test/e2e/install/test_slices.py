"""The leader's EndpointSlice, under Kubernetes' own mirroring controller."""

from datetime import datetime

import pytest

from e2e.install.release import OPT_IN
from lab import Cluster, eventually, in_parallel
from lab.control_plane import mutating_policies
from lab.faults import measurements
from lab.manifests import SCOPE

# In seconds, beyond what the control takes at the same time.
LONGEST_DELAY = 1.0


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
    # The chart's pods are never started: the policy needs no webhook.
    release.upgrade()
    pair = [Cluster(kubelet, name, size=2, agent=False) for name in ("quiet", "control")]
    in_parallel(Cluster.start, pair)
    lab.create_namespace("quiet", OPT_IN)
    for cluster in pair:
        add_service(lab, cluster.namespace)
    eventually(lambda: is_bare(lab, "quiet"))
    return pair


def test_renewals_make_no_event_and_the_lock_is_untouched(lab, clusters):
    quiet, control = clusters
    quiet.wait_loops(3)
    with (
        lab.api.watch(slices_path("quiet")) as events,
        lab.api.watch(slices_path("control")) as noise,
    ):
        in_parallel(lambda cluster: cluster.wait_loops(10), [quiet, control])
    assert events == []
    assert len(noise) >= 7
    assert {"leader", "renewTime", "optime"} <= quiet.leader_object()["metadata"][
        "annotations"
    ].keys()


def move_the_leader(cluster: Cluster, how: str) -> float:
    """Returns the seconds from the taking of the lock to the slice's new address."""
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
    measurements.append(f"{cluster}: {how} in the slice after {seconds:.2f} s")
    if how == "crash":
        old.pod.start()
    cluster.wait_until_healthy()
    return seconds


@pytest.mark.parametrize(
    "how", ["switchover", *(pytest.param(x, marks=pytest.mark.slow) for x in ("failover", "crash"))]
)
def test_a_new_leader_reaches_the_slice_as_soon_as_without_us(lab, clusters, how):
    ours, control = in_parallel(lambda cluster: move_the_leader(cluster, how), clusters)
    assert ours < control + LONGEST_DELAY
    assert is_bare(lab, "quiet")


def test_only_patronis_lock_is_taken_out(lab, clusters):
    namespace = lab.create_namespace("by-hand", OPT_IN)
    add_service(lab, namespace)

    def mirrored(**annotations: str) -> set[str]:
        subsets = [{"addresses": [{"ip": "192.0.2.1"}], "ports": [{"port": 5432}]}]
        metadata = {"name": SCOPE, "annotations": annotations}
        endpoints = {"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata}
        lab.api.apply(endpoints | {"subsets": subsets}, namespace)

        def copied() -> dict:
            found = slice_of(lab, namespace)["metadata"]["annotations"]
            assert found["team"] == annotations["team"]
            return found

        return {key for key in eventually(copied) if "/" not in key}

    assert mirrored(team="a", leader="x", ttl="1") == {"team", "leader", "ttl"}
    lock = dict.fromkeys(["acquireTime", "renewTime", "transitions", "ttl", "leader", "slots"], "1")
    assert mirrored(team="b", **lock) == {"team"}


@pytest.mark.slow
def test_without_the_beta_the_chart_installs_and_says_so(lab, release, clusters):
    """The last test of this file, because the beta stays off."""
    release.helm("uninstall", "patroni-hush")
    lab.control_plane.restart_with(*mutating_policies("false"))
    assert "has no MutatingAdmissionPolicy" in release.upgrade()
    eventually(lambda: not is_bare(lab, "quiet"))
