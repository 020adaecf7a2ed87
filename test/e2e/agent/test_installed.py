"""What scripts/test-installed.sh runs with each installed program as HUSH_BINARY."""

import pytest

from lab.positions import expect_true_positions


@pytest.mark.slow
def test_a_cluster_falls_quiet_with_true_lag(new_cluster):
    cluster = new_cluster(size=2)
    cluster.wait_until_quiet()

    with cluster.unwritten():
        expect_true_positions(cluster)

    assert all(member.agent.metric("patches_absorbed_total") > 0 for member in cluster.members)
