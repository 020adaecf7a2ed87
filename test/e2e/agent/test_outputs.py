"""What the agent tells the world: the status object, metrics, health checks and logs."""

import json
from itertools import pairwise

from lab import MIB, Setup, eventually
from lab.manifests import LIBPQ
from lab.shapes import WithoutLeases


def test_the_configmap_store_needs_no_right_to_leases_and_patroni_does_not_see_it(new_cluster):
    env = {"HUSH_STORE": "configmap", "HUSH_HEARTBEAT": "2s", "HUSH_MIN_INTERVAL": "1s"}
    cluster = new_cluster(Setup("configmaps"), shape=WithoutLeases, size=2, agent_env=env)
    api, member = cluster.lab.api, cluster.primary
    config_maps = f"/api/v1/namespaces/{cluster.namespace}/configmaps"
    path = f"{config_maps}/{member.name}-hush"

    def hushed_primary() -> bool:
        status = json.loads(api.get(path)["data"]["status"])
        return status["role"] == "primary" and status["hushed"]

    eventually(hushed_primary)
    assert api.get(path)["metadata"]["ownerReferences"][0]["uid"] == member.pod.uid
    patronis = api.get(f"{config_maps}?labelSelector=application=patroni,cluster-name=db")["items"]
    assert {each["metadata"]["name"] for each in patronis} == {"db-config", "db-leader"}

    api.delete(path)
    eventually(hushed_primary)
    assert member.agent.lease_writes(since=0) == []


def test_pod_refresh_lets_one_patch_through_per_period(new_cluster):
    cluster = new_cluster(size=1, agent_env={"HUSH_POD_REFRESH": "5s"})
    member = cluster.primary
    cluster.wait_until_quiet()
    position = member.write_wal(MIB)

    writes = cluster.pod_writes_during(loops=18)

    assert len(writes) >= 3
    assert all(4.5 < (b.received - a.received).total_seconds() < 8 for a, b in pairwise(writes))
    assert member.annotation()["xlog_location"] >= position
    assert member.agent.metric("patches_passed_total", reason="refresh") >= 3

    member.annotate("pod-refresh", "1h")
    cluster.wait_loops(2)
    assert cluster.pod_writes_during(loops=7) == []


def test_the_heartbeat_and_the_lag_threshold_change_with_no_restart(new_cluster):
    cluster = new_cluster(size=2, agent_env={"HUSH_MIN_INTERVAL": "1s"})
    [replica] = cluster.replicas
    # A write for any other reason would carry the lag too, so those of start-up must be over.
    cluster.wait_until_quiet()
    replica.agent.wait_for_status(hushed=True, state="running", timeline=1, heartbeatSeconds=120)

    with replica.replay_paused():
        cluster.primary.write_wal(3 * MIB)
        cluster.wait_loops(4)
        assert int(replica.agent.published()["lagBytes"]) < 3 * MIB

        cluster.configure({"hush": {"lag_threshold": "2MB"}})
        eventually(lambda: int(replica.agent.published()["lagBytes"]) >= 3 * MIB, timeout=10)

    cluster.configure({"hush": {"heartbeat": "3s"}})
    replica.agent.wait_for_status(heartbeatSeconds=3)
    replica.annotate("heartbeat", "2s")
    replica.agent.wait_for_status(heartbeatSeconds=2)
    assert replica.agent.metric("worker_restarts_total") == 0


def test_the_metrics_are_clean_under_promtool_and_tell_the_truth(new_cluster):
    cluster = new_cluster(size=2, agent_env=LIBPQ)
    primary, [replica] = cluster.primary, cluster.replicas
    position = primary.write_wal(MIB)
    cluster.wait_until_quiet()

    for member, peer, role, kind in [
        (primary, replica, "primary", "current"),
        (replica, primary, "replica", "replayed"),
    ]:
        metric = member.agent.metric
        report = cluster.lab.run(
            "promtool", "check", "metrics", input=member.agent.get("/metrics").text
        )
        assert report.stdout + report.stderr == ""
        assert position <= metric("wal_position_bytes", kind=kind) <= member.position()
        assert metric("member_info", cluster="db", role=role, state="running") == 1
        assert metric("peer_link_up", peer=peer.name) == 1
        assert metric("publishes_total", reason="first") == 1
        assert (metric("worker_up"), metric("relaying"), metric("mirror_live")) == (1, 0, 1)
        assert metric("probe_up") == 2
        assert metric("build_info") == 1
        [relists] = member.agent.samples("relists_total")
        cluster.wait_loops(3)
        assert member.agent.samples("relists_total") == [relists]
        assert 0 < metric("position_age_seconds") < 5
        for name in (
            "patches_absorbed_total",
            "patches_passed_total",
            "upstream_request_duration_seconds_count",
            "process_resident_memory_bytes",
        ):
            assert metric(name) > 0, name


def test_the_agent_is_ready_without_postgresql_and_without_the_api_server(new_cluster):
    member = new_cluster(size=1).primary
    member.patroni.kill()

    with member.pod.host.filtered(outgoing="tcp dport { 443, 6443 } drop"):
        member.pod.restart(member.agent.container)
        eventually(lambda: member.agent.get("/readyz").status == 200)
        assert member.agent.get("/healthz").status == 200
        assert member.agent.get("/nothing").status == 404
        assert not member.agent.hushed()


def test_json_logs_are_quiet_when_all_is_well_and_say_why_absorbing_stops(new_cluster):
    cluster = new_cluster(size=2, agent_env={"HUSH_LOG_FORMAT": "json"})
    primary, [replica] = cluster.primary, cluster.replicas
    log = primary.agent.container.log
    cluster.wait_until_quiet()

    before = log()
    cluster.wait_loops(10)
    assert log() == before

    replica.annotate("mode", "observe")
    eventually(lambda: replica.name in log().removeprefix(before), "the peer to be named")
    stopped = log()
    replica.annotate("mode", None)
    cluster.wait_until_quiet()

    assert len(log().removeprefix(stopped).splitlines()) in (1, 2)
    assert all(isinstance(json.loads(line), dict) for line in log().splitlines())
    assert primary.agent.gate().token not in log()
