"""Citus: the groups share one scope, so every member's selector spans them all."""

import json
from functools import partial
from pathlib import Path
from signal import SIGKILL

import pytest

from lab import MIB, Cluster, eventually, in_parallel
from lab.faults import harmless, recovering
from lab.manifests import LIBPQ, SCOPE
from lab.positions import NEAR_ZERO, advance, expect_lag

EXTENSION = Path("/usr/share/postgresql/15/extension/citus.control")


class CitusGroup(Cluster):
    """Group 0, the coordinator, or the first group of workers for a given coordinator."""

    def __init__(self, kubelet, namespace, coordinator: Cluster | None = None, **options):
        self.group = 1 if coordinator else 0
        parameters = {
            "citus.node_conninfo": "sslmode=prefer",
            "citus.enable_create_role_propagation": "off",
        }
        config = {
            "citus": {"group": self.group, "database": "postgres"},
            "postgresql": {"parameters": parameters},
        }
        namespace = coordinator.namespace if coordinator else namespace
        super().__init__(kubelet, namespace, size=2, config=config, **options)
        self.leader_name = f"{SCOPE}-{self.group}"

    def member_name(self, number):
        return f"{SCOPE}-{self.group}-{number}"

    def pod_manifest(self, name):
        manifest = super().pod_manifest(name)
        manifest["metadata"]["labels"]["citus-group"] = str(self.group)
        return manifest


@pytest.mark.slow
@pytest.mark.parametrize("agent", [True, False], ids=["agent", "control"])
def test_citus_groups(new_cluster, agent):
    assert EXTENSION.exists(), "install Citus for PostgreSQL 15, as test/README.md says"
    new_group = partial(new_cluster, shape=CitusGroup, agent=agent, agent_env=LIBPQ)
    coordinator = new_group()
    workers = new_group(coordinator)
    old, [new] = workers.primary, workers.replicas

    def registered_worker() -> str:
        nodes = "select nodename from pg_dist_node where groupid = 1 and noderole = 'primary'"
        return coordinator.primary.sql(nodes)

    def lag_listed_on_the_coordinator() -> int:
        rows = json.loads(coordinator.primary.patronictl("list", "--format", "json"))
        return next(row["Replay Lag"] for row in rows if row["Member"] == new.name)

    eventually(lambda: registered_worker() == old.pod.ip)
    coordinator.primary.sql("create table spread as select generate_series(1, 100) as number")
    coordinator.primary.sql("select create_distributed_table('spread', 'number')")
    in_parallel(Cluster.wait_until_quiet, [coordinator, workers])

    # The workers' WAL gets far ahead of the coordinator's, which must not count as anybody's lag.
    with coordinator.unwritten():
        advance(workers, 32 * MIB)
        expect_lag(workers, new, 0)
        with new.replay_paused():
            lag = advance(workers, 8 * MIB) - new.replayed()
            expect_lag(workers, new, lag, "replay_lag")
            assert lag_listed_on_the_coordinator() == 8
            expect_lag(coordinator, coordinator.replicas[0], 0)
            if agent:
                eventually(lambda: abs(new.agent.metric("replication_lag_bytes") - lag) < NEAR_ZERO)
                assert coordinator.replicas[0].agent.metric("replication_lag_bytes") < NEAR_ZERO

    with harmless(coordinator), recovering(workers):
        if agent:
            coordinator.primary.agent.replace_worker(SIGKILL)
        old.rest("/switchover", "POST", {"leader": old.name, "candidate": new.name})
        eventually(lambda: registered_worker() == new.pod.ip, "the coordinator to follow")

    assert coordinator.primary.sql("select count(*) from spread") == 100
