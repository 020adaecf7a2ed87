"""While only positions change, the pods are not written at all."""

from collections import Counter

from lab.fixtures import in_every
from lab.operators import race


@in_every("hushed", "older", "control", "alone")
def test_no_pod_changes_in_sixty_loops(cluster):
    cluster.wait_until_quiet()
    before = cluster.versions()
    ended_watches = [m.agent.metric("relists_total") for m in cluster.members if m.agent]

    with cluster.lab.api.watch(cluster.pods_path) as events:
        writes = cluster.pod_writes_during(loops=60)
    after = cluster.versions()

    if cluster.has_agent:
        assert writes == []
        assert events == []
        assert after == before
        assert [m.agent.metric("relists_total") for m in cluster.members] == ended_watches
        assert all(m.agent.metric("patches_absorbed_total") > 50 for m in cluster.members)
    else:
        assert len(writes) > 50 * cluster.size
        assert len(events) > 50 * cluster.size
        assert all(after[name] != before[name] for name in before)


@in_every("hushed", "older", "control")
def test_neither_a_delete_with_preconditions_nor_a_forced_apply_meets_a_conflict(cluster):
    deletes, applies = map(Counter, race(cluster, tries=50))

    if cluster.has_agent:
        assert deletes == {200: 50}
        assert applies == {200: 50}
    else:
        assert deletes[409] > 40
        assert applies[409] > 40
