"""The matrix's row for a restore of etcd, which all clusters of a lab meet together."""

import shutil

import pytest

from lab import Cluster, Setup, in_parallel, matrix
from lab.matrix_cells import expect_a_true_view, run_row


@pytest.mark.slow
def test_every_trigger_after_etcd_is_restored(lab, kubelet):
    # Long enough for the control plane's restarts, or the control would demote as well.
    patient = {"bootstrap": {"dcs": {"ttl": 100, "retry_timeout": 45}}}
    clusters = [
        Cluster(kubelet, name, Setup(), size=2, agent=name == "restored", config=patient)
        for name in ("restored", "restored-control")
    ]
    in_parallel(Cluster.start, clusters)
    clusters[0].wait_until_quiet()
    backup = lab.folder / "backup"
    with lab.control_plane.stopped() as data:
        shutil.copytree(data, backup)
    in_parallel(expect_a_true_view, clusters)
    for number in range(1000):  # so that the versions take minutes to get here again
        lab.api.patch("/api/v1/namespaces/default", {"metadata": {"labels": {"n": str(number)}}})
    in_parallel(expect_a_true_view, clusters)

    with clusters[0].no_demotion(), clusters[1].no_demotion():
        with lab.control_plane.stopped() as data:
            shutil.rmtree(data)
            backup.rename(data)
        in_parallel(expect_a_true_view, clusters)

    assert "versions have gone back" in clusters[0].primary.agent.container.log()
    needs_proxy = (matrix.lost_reply, matrix.mismatch)
    triggers = [t for t in matrix.triggers_for(matrix.NO_CONDITION) if t not in needs_proxy]
    run_row(clusters, matrix.NO_CONDITION, triggers)
