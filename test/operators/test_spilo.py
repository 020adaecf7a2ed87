"""Spilo, which starts Patroni under runit, with a scrubbed environment."""

import re
from pathlib import Path

import pytest

from lab import MIB, Kubelet, eventually
from lab.positions import advance, expect_lag, listed_lag
from operators.spilo import SpiloCluster, add_image

UNPRIVILEGED = {"runAsUser": 101, "runAsGroup": 103, "fsGroup": 103}


@pytest.fixture(scope="module")
def kubelet(lab):
    kubelet = Kubelet(lab)
    add_image(kubelet)
    return kubelet


def expect_quiet_with_true_lag(cluster: SpiloCluster) -> None:
    [replica] = cluster.replicas
    cluster.wait_until_quiet()
    with cluster.unwritten():
        with replica.receiver_stopped():
            lag = advance(cluster, 3 * MIB) - replica.position()
            assert lag >= 3 * MIB
            expect_lag(cluster, replica, lag)
            assert listed_lag(cluster.primary) == {replica.name: round(lag / MIB)}
        expect_lag(cluster, replica, 0)
        cluster.wait_loops(10)


@pytest.mark.parametrize(
    ("namespace", "store", "security"),
    [("root", "configmaps", {}), ("unprivileged", "endpoints", UNPRIVILEGED)],
    ids=["root", "unprivileged"],
)
def test_it_is_quiet_with_true_lag_across_a_switchover(kubelet, namespace, store, security):
    with SpiloCluster(kubelet, namespace, store, security) as cluster:
        old, [new] = cluster.primary, cluster.replicas
        launcher = Path(f"/proc/{old.patroni.pid}/status").read_text()
        assert re.search(
            rf"Name:\tdumb-init\n.*Uid:\t{security.get('runAsUser', 0)}\t", launcher, re.S
        )
        expect_quiet_with_true_lag(cluster)

        old.patronictl("switchover", "--force", "--candidate", new.name)

        eventually(lambda: cluster.primary is new, "the switchover")
        cluster.wait_until_healthy()
        expect_quiet_with_true_lag(cluster)
        assert not cluster.writer.lost_on(new)
