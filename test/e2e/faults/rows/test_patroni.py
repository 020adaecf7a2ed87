"""Patroni and PostgreSQL in their less common states."""

import json
import time
from contextlib import ExitStack

import psycopg
import pytest

from lab import MIB, eventually, in_parallel
from lab.faults import harmless, recovering
from lab.manifests import LIBPQ
from lab.positions import advance, expect_lag, expect_true_positions, is_bare
from lab.spare import WithoutSpare

slow = pytest.mark.slow


def test_somebody_else_edits_the_label_and_the_status(new_cluster):
    cluster = new_cluster(size=2)
    api, [replica] = cluster.lab.api, cluster.replicas

    def edit(**metadata) -> None:
        api.patch(replica.pod.path, {"metadata": metadata})

    with harmless(cluster):
        edit(labels={"role": "primary"})
        eventually(lambda: cluster.roles()[replica.name] == "replica", "Patroni to repair it")

        for status in (json.dumps(replica.annotation() | {"state": "odd"}), "{", None):
            cluster.wait_until_hushed()
            edit(annotations={"status": status})
            cluster.wait_loops(3)
            assert replica.annotation()["state"] == "running"


def test_an_idle_clusters_pods_get_their_last_status_when_absorbing_stops(new_cluster):
    cluster = new_cluster(size=2)
    cluster.wait_until_quiet()
    position = advance(cluster)
    cluster.writer.paused = True
    cluster.wait_loops(3)
    assert all(map(is_bare, cluster.members))

    cluster.primary.annotate("mode", "observe")

    # PostgreSQL writes a record of its own every 15 s, so waiting longer would prove nothing.
    cluster.wait_loops(4)
    assert all(member.annotation()["xlog_location"] >= position for member in cluster.members)


@slow
def test_the_loop_keeps_its_pace_while_get_cluster_is_called_without_pause(new_cluster):
    def renewals_in_20_s(cluster) -> int:
        primary, mark = cluster.primary, cluster.lab.audit.mark()
        deadline = time.monotonic() + 20
        with cluster.no_demotion():
            while time.monotonic() < deadline:
                assert len(primary.view()) == 3
            return cluster.loops(mark)

    clusters = [new_cluster(agent=agent) for agent in (True, False)]
    with_agent, without = in_parallel(renewals_in_20_s, clusters)

    assert with_agent >= without - 1


@slow
def test_patronictl_asks_about_another_cluster(new_cluster):
    cluster = new_cluster(size=2)
    other = cluster.pod_manifest("other-0")
    other["metadata"]["labels"]["cluster-name"] = "other"
    other["metadata"]["annotations"] = {"status": json.dumps({"state": "stopped"})}
    cluster.lab.api.create(other)

    with harmless(cluster), cluster.unwritten():
        listed = json.loads(cluster.primary.patronictl("list", "other", "--format", "json"))
        assert [row["Member"] for row in listed] == ["other-0"]
        assert set(cluster.primary.view()) == {"db-0", "db-1"}


@slow
def test_postgresql_is_down_in_pause_mode(new_cluster):
    cluster = new_cluster(size=2, agent_env=LIBPQ)
    [replica] = cluster.replicas

    with cluster.no_demotion(), recovering(cluster):
        cluster.primary.patronictl("pause", "--wait")
        cluster.wait_until_quiet()
        replica.patroni.exec("pg_ctl", "stop", "-D", "/var/lib/postgresql/data", "-m", "immediate")
        eventually(lambda: replica.annotation()["state"] == "stopped")
        replica.agent.wait_for_status(state="stopped", replayLsn=None)
        cluster.wait_until_quiet()
        cluster.primary.patronictl("resume", "--wait")

    replica.agent.wait_for_status(state="running")


@slow
def test_postgresql_takes_long_to_start(new_cluster):
    hold = {"restore_command": "while [ -e /tmp/hold ]; do sleep 0.2; done; false"}
    cluster = new_cluster(size=2, agent_env=LIBPQ, config={"postgresql": {"recovery_conf": hold}})
    primary, [replica] = cluster.primary, cluster.replicas

    with cluster.no_demotion(), recovering(cluster):
        replica.patroni.exec("touch", "/tmp/hold")
        replica.patroni.exec("pg_ctl", "stop", "-D", "/var/lib/postgresql/data", "-m", "immediate")
        replica.agent.wait_for_status(state="starting", replayLsn=None)
        cluster.wait_until_quiet()
        assert primary.view()[replica.name]["lag"] == "unknown"
        replica.patroni.exec("rm", "/tmp/hold")

    replica.agent.wait_for_status(state="running")


@slow
def test_postgresql_is_out_of_connections(new_cluster):
    cluster = new_cluster(size=2, agent_env=LIBPQ)
    primary, [replica] = cluster.primary, cluster.replicas

    with harmless(cluster), cluster.unwritten(), ExitStack() as sessions:
        first = sessions.enter_context(replica.connect())
        with pytest.raises(psycopg.OperationalError, match="too many clients"):
            for _ in range(200):
                sessions.enter_context(replica.connect())
        first.execute(
            "select pg_terminate_backend(pid) from pg_stat_activity where usename = 'monitor'"
        )

        eventually(lambda: replica.agent.metric("probe_up", source="postgres") == 0)
        position = primary.write_wal(MIB)
        eventually(lambda: replica.agent.metric("wal_position_bytes", kind="replayed") >= position)

    eventually(lambda: replica.agent.metric("probe_up", source="postgres") == 1)


@slow
def test_pending_restart_reaches_the_pod_as_patroni_wrote_it(new_cluster):
    cluster = new_cluster(size=2)

    def flagged(member) -> bool:
        # Crunchy PGO looks for this very text.
        return '"pending_restart":true' in member.pod.read()["metadata"]["annotations"]["status"]

    with harmless(cluster):
        cluster.configure({"postgresql": {"parameters": {"max_connections": 120}}})
        eventually(lambda: all(flagged(member) for member in cluster.members))


@pytest.mark.parametrize("mode", [True, pytest.param("quorum", marks=slow)], ids=["sync", "quorum"])
def test_a_synchronous_primary_is_lost(new_cluster, mode):
    cluster = new_cluster(config={"bootstrap": {"dcs": {"synchronous_mode": mode}}})
    old = cluster.primary
    eventually(lambda: any("standby" in member["role"] for member in old.view().values()))
    cluster.wait_until_quiet()
    expect_true_positions(cluster)

    old.pod.kill()
    eventually(lambda: cluster.primary is not old, "the failover")
    old.pod.start()

    cluster.wait_until_healthy()
    cluster.wait_until_quiet()
    assert cluster.writer.lost_on(cluster.primary) == set()


@slow
def test_a_delayed_replica_across_a_change_of_primary(new_cluster):
    cluster = new_cluster()
    old, (new, delayed) = cluster.primary, cluster.replicas
    delay = {"recovery_conf": {"recovery_min_apply_delay": "1h"}}
    cluster.reconfigure(delayed, {"postgresql": delay, "tags": {"nofailover": True}})
    eventually(lambda: delayed.sql("show recovery_min_apply_delay") == "1h")

    with recovering(cluster):
        advance(cluster, 4 * MIB)
        old.rest("/switchover", "POST", {"leader": old.name, "candidate": new.name})
        eventually(lambda: new.rest("/primary").status == 200 and old.upstream() == new.pod.ip)

        lag = advance(cluster) - delayed.replayed()
        assert lag > 6 * MIB
        expect_lag(cluster, delayed, lag, "replay_lag")
        assert new.slot_position(delayed) <= delayed.position()
        cluster.reconfigure(delayed, {})


def test_patronictl_in_a_bypassed_members_pod_proves_nothing(new_cluster):
    cluster = new_cluster(shape=WithoutSpare, size=2)
    primary, [replica] = cluster.primary, cluster.replicas
    cluster.wait_until_quiet()
    primary.agent.container.kill()
    cluster.wait_loops(3)
    primary.pod.restart(primary.agent.container)
    primary.agent.wait_for_reason("bypassed")

    def keep_listing() -> None:
        primary.patroni.exec("timeout", "14", "patronictl", "list", "-w", "1", check=False)

    def keep_checking() -> None:
        for _ in range(12):
            cluster.wait_loops(1)
            assert primary.agent.why_not_hushed() == "bypassed"
            assert not replica.agent.hushed()

    in_parallel(
        lambda job: job(), [keep_listing, keep_checking, lambda: expect_true_positions(cluster)]
    )
    assert "patroni_hush_check" not in json.dumps(primary.pod.read())


@slow
def test_endpoint_slices_follow_a_leader_whose_pod_has_a_numbered_version(new_cluster):
    cluster = new_cluster(size=2)
    api, old, [new] = cluster.lab.api, cluster.primary, cluster.replicas
    service = {"metadata": {"name": "db"}, "spec": {"ports": [{"port": 5432}]}}
    api.create({"apiVersion": "v1", "kind": "Service"} | service, cluster.namespace)
    slices = f"/apis/discovery.k8s.io/v1/namespaces/{cluster.namespace}/endpointslices"
    cluster.wait_until_quiet()

    with cluster.lab.control_plane.start_controller_manager("endpointslicemirroring"):
        old.patronictl("switchover", "--force", "--candidate", new.name)

        def mirrored() -> dict:
            [endpoint] = api.get(slices)["items"][0]["endpoints"]
            assert endpoint["addresses"] == [new.pod.ip]
            return endpoint

        assert len(eventually(mirrored)["targetRef"]["resourceVersion"]) > 10
