"""Every setting is live, and the mode relay can be undone."""

import json

import pytest

from lab import Cluster, Setup, eventually
from lab.faults import harmless, measured, seconds_until
from lab.faulty_api import BehindFaultyApi
from lab.manifests import PASSWORD, grant, rule
from lab.positions import expect_true_positions, is_bare
from lab.spare import direct_connections, never_bypassed, sessions_kept


def set_for_all(cluster, **settings: str) -> None:
    text = json.dumps({name.replace("_", "-"): value for name, value in settings.items()})
    for member in cluster.members:
        member.annotate("settings", text)


def only_relayed(member) -> bool:
    """No socket on Patroni's port belongs to the worker."""
    sockets = member.pod.host.sockets("-ap", "sport = :443")
    return member.agent.metric("relaying") == 1 and not any("hush-worker" in s for s in sockets)


@pytest.mark.parametrize("source", ["annotation", pytest.param("patroni", marks=pytest.mark.slow)])
def test_relay_takes_the_worker_out_of_the_path_and_can_be_undone(new_cluster, source):
    cluster = new_cluster(Setup(bypass=True), size=2)
    primary = cluster.primary

    def set_mode(mode: str) -> None:
        if source == "patroni":
            cluster.configure({"hush": {"mode": mode}})
        else:
            set_for_all(cluster, mode=mode)

    with harmless(cluster), sessions_kept(cluster), never_bypassed(primary):
        set_mode("relay")
        taken = seconds_until(lambda: all(map(only_relayed, cluster.members)), "the relay")
        measured(cluster, "relayed", taken)
        workers = [member.agent.worker() for member in cluster.members]
        writes = cluster.pod_writes_during(loops=5)
        assert {w.name for w in writes if "Patroni" in w.user_agent} == {"db-0", "db-1"}
        assert not any(map(is_bare, cluster.members))
        expect_true_positions(cluster)
        assert [member.agent.why_not_hushed() for member in cluster.members] == ["relay"] * 2
        assert [member.agent.worker() for member in cluster.members] == workers
        set_mode("hush")

    assert primary.agent.metric("worker_restarts_total") == 0


class BornRelaying(Cluster):
    def injected(self, manifest):
        manifest = super().injected(manifest)
        manifest["metadata"]["annotations"]["patroni-hush/settings"] = '{"mode":"relay"}'
        return manifest


@pytest.mark.slow
def test_a_pod_that_starts_in_the_mode_relay_can_leave_it(new_cluster):
    cluster = new_cluster(Setup(bypass=True), shape=BornRelaying, size=2)
    for member in cluster.members:
        eventually(lambda member=member: only_relayed(member), "the relay")
        assert direct_connections(member) == []

    with cluster.no_demotion():
        set_for_all(cluster)
        cluster.wait_until_quiet()


@pytest.mark.slow
def test_relay_waits_while_lists_are_refused(new_cluster):
    cluster = new_cluster(shape=BehindFaultyApi, size=2)
    primary = cluster.primary

    def is_list(request) -> bool:
        return "labelSelector" in request.path and "watch=" not in request.path

    with harmless(cluster):
        worker = primary.agent.worker()
        with cluster.proxy.misbehaving(is_list, lambda request: request.refuse(429)):
            primary.annotate("mode", "relay")
            cluster.wait_loops(13)
            assert primary.agent.worker() == worker
        eventually(lambda: only_relayed(primary), "the relay")
        primary.annotate("mode", None)


def test_every_kind_of_setting_changes_with_no_restart(new_cluster):
    cluster = new_cluster(size=1)
    member, api = cluster.primary, cluster.lab.api
    agent, worker = member.agent, member.agent.worker()
    rules = [rule("configmaps", "create patch")]
    for manifest in grant("reports", (cluster.namespace, "patroni"), rules):
        api.apply(manifest, cluster.namespace)

    def in_config_map() -> dict:
        report = api.get(f"/api/v1/namespaces/{cluster.namespace}/configmaps/{member.name}-hush")
        return json.loads(report["data"]["status"])

    cluster.wait_until_quiet()
    with cluster.unwritten():
        set_for_all(
            cluster,
            store="configmap",
            min_interval="1s",
            lag_threshold="1MiB",
            heartbeat="often",
            log_format="json",
            postgres_dsn=f"host=127.0.0.1 user=monitor password={PASSWORD}",
            patroni_url="http://127.0.0.1:1",
        )
        eventually(lambda: agent.metric("probe_up", source="postgres") == 1, "the login")
        assert agent.metric("probe_up", source="patroni") == 0
        status = eventually(in_config_map)
        assert (status["lagThresholdBytes"], status["heartbeatSeconds"]) == (str(2**20), 120)
        assert ["often" in complaint for complaint in status["ignoredSettings"]] == [True]
        assert PASSWORD not in agent.container.log()

        mark = cluster.lab.audit.mark()
        set_for_all(cluster, log_format="json")
        eventually(lambda: agent.lease_writes(mark), "the Lease")
        eventually(lambda: [s.value for s in agent.samples("probe_up")] == [1], "REST alone")

    assert agent.worker() == worker
    agent.container.kill()
    eventually(lambda: "is gone" in json.loads(agent.spare.log().splitlines()[-1])["message"])


def test_a_refused_login_backs_off_and_is_reported(new_cluster):
    cluster = new_cluster(size=1, agent_env={"HUSH_MIN_INTERVAL": "1s"})
    member = cluster.primary

    def refusal() -> str:
        return member.agent.published()["postgresRefusal"]

    member.annotate("postgres-dsn", "host=127.0.0.1 user=nobody sslmode=disable")
    eventually(lambda: 'role "nobody" does not exist' in refusal(), "the refusal")
    cluster.wait_loops(12)
    assert member.patroni.log().count('role "nobody" does not exist') in (2, 3)

    member.sql("create role nobody login")
    eventually(lambda: refusal() == "", "the next login")
    assert member.agent.metric("probe_up", source="postgres") == 1


@pytest.mark.slow
def test_an_annotation_cannot_send_the_password_to_another_pod(new_cluster):
    cluster = new_cluster(size=2, agent_env={"HUSH_MIN_INTERVAL": "1s", "PGPASSWORD": PASSWORD})
    primary, [replica] = cluster.primary, cluster.replicas

    replica.annotate("postgres-dsn", f"host={primary.pod.ip} user=monitor")

    eventually(lambda: "is not this pod" in replica.agent.published()["postgresRefusal"])
    assert primary.sql("select count(*) from pg_stat_activity where usename = 'monitor'") == 0
