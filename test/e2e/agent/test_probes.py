"""The agent learns about its member from Patroni's REST API, from PostgreSQL, or from both."""

import ssl

import pytest
import trustme

from lab import MIB, Cluster, eventually
from lab.manifests import LIBPQ, PASSWORD

PROMPT = {"HUSH_LAG_THRESHOLD": "1MiB", "HUSH_MIN_INTERVAL": "1s", "HUSH_HEARTBEAT": "2s"}
BY_SOCKET = {"HUSH_POSTGRES_DSN": "host=/sockets user=monitor dbname=postgres"}
NO_REST = {"HUSH_PATRONI_URL": "http://127.0.0.1:1"}


class WithMounts(Cluster):
    """Both containers see the member's files, a folder for sockets, and a shared WAL archive."""

    def injected(self, manifest):
        spec = (manifest := super().injected(manifest))["spec"]
        spec["volumes"] += [
            {"name": "sockets", "emptyDir": {}},
            {"name": "archive", "persistentVolumeClaim": {"claimName": "archive"}},
        ]
        for container in spec["containers"] + spec["initContainers"]:
            for name in ("sockets", "archive", "config"):
                container["volumeMounts"].append({"name": name, "mountPath": f"/{name}"})
        return manifest


class WithMutualTls(WithMounts):
    """The REST API wants a client certificate, and has one for a name that does not resolve."""

    def start(self):
        self.ca = trustme.CA()
        self.rest_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.rest_tls.check_hostname = False
        self.ca.configure_trust(self.rest_tls)
        self.ca.issue_cert("lab").configure_cert(self.rest_tls)
        return super().start()

    def files(self, name, config):
        files = {"ca.crt": self.ca.cert_pem}
        for side, subject in {"server": "patroni.example", "client": "agent"}.items():
            certificate = self.ca.issue_cert(subject)
            files[f"{side}.crt"] = certificate.cert_chain_pems[0]
            files[f"{side}.key"] = certificate.private_key_pem
        config["restapi"] = {
            "cafile": "/config/ca.crt",
            "certfile": "/config/server.crt",
            "keyfile": "/config/server.key",
            "verify_client": "required",
        }
        return super().files(name, config) | {n: pem.bytes().decode() for n, pem in files.items()}


def sources(member) -> set[str]:
    return {sample.labels["source"] for sample in member.agent.samples("probe_up") if sample.value}


def expect_published_position(member, field: str, at_least: int) -> None:
    eventually(lambda: int(member.agent.published()[field]) >= at_least, f"{member}'s {field}")
    assert int(member.agent.published()[field]) <= member.position()


def expect_lag_to_come_and_go(primary, standby) -> None:
    def lag() -> int:
        return int(standby.agent.published()["lagBytes"])

    with standby.replay_paused():
        primary.write_wal(4 * MIB)
        eventually(lambda: 4 * MIB <= lag() < 5 * MIB, "the lag to be published")
        assert 4 * MIB <= standby.agent.metric("replication_lag_bytes") < 5 * MIB
        eventually(lambda: standby.agent.metric("replication_lag_seconds") >= 2)
    eventually(lambda: lag() < MIB, "the lag to go")


def expect_true_reports(cluster, from_sources: set[str]) -> None:
    primary, [replica] = cluster.primary, cluster.replicas
    for member, role in {primary: "primary", replica: "replica"}.items():
        member.agent.wait_for_status(member=member.name, role=role, state="running", timeline=1)
        eventually(lambda member=member: sources(member) == from_sources, f"{from_sources}")

    position = primary.write_wal(MIB)
    expect_published_position(primary, "currentLsn", position)
    expect_published_position(replica, "receiveLsn", position)
    expect_published_position(replica, "replayLsn", position)
    expect_lag_to_come_and_go(primary, replica)


def test_rest_alone_is_enough(new_cluster):
    expect_true_reports(new_cluster(size=2, agent_env=PROMPT), {"patroni"})


def test_rest_over_https_with_a_ca_and_a_client_certificate(new_cluster):
    tls = {
        "HUSH_PATRONI_CA": "/config/ca.crt",
        "HUSH_PATRONI_CERT": "/config/client.crt",
        "HUSH_PATRONI_KEY": "/config/client.key",
        "HUSH_PATRONI_SERVER_NAME": "patroni.example",
    }
    cluster = new_cluster(shape=WithMutualTls, size=2, agent_env=PROMPT | tls)

    expect_true_reports(cluster, {"patroni"})
    assert cluster.primary.agent.published()["cluster"] == "db"


@pytest.mark.parametrize("way", [LIBPQ, BY_SOCKET], ids=["tcp", "socket"])
def test_postgresql_alone_is_enough_as_an_unprivileged_user(new_cluster, way):
    config = {"postgresql": {"parameters": {"unix_socket_directories": "/sockets"}}}
    cluster = new_cluster(shape=WithMounts, size=2, config=config, agent_env=PROMPT | NO_REST | way)

    expect_true_reports(cluster, {"postgres"})
    by_socket = "select client_addr is null from pg_stat_activity where usename = 'monitor'"
    assert cluster.primary.rows(by_socket) == [(way is BY_SOCKET,)]


def test_with_no_probe_a_replicas_lag_is_true_or_absent(new_cluster):
    cluster = new_cluster(size=2, agent_env=PROMPT | NO_REST)
    primary, [replica] = cluster.primary, cluster.replicas

    def lag() -> list[float]:
        return [sample.value for sample in replica.agent.samples("replication_lag_bytes")]

    for stuck in (replica.replay_paused, replica.hung):
        eventually(lambda: lag()[0] < MIB, "the lag from Patroni's own status")
        assert not sources(replica)
        with stuck():
            primary.write_wal(4 * MIB)
            eventually(lambda: not lag(), "a position that stands still to count no more")
            cluster.wait_loops(3)
            assert not lag()
    eventually(lambda: lag()[0] < MIB, "the lag to be known again")


def test_the_agent_keeps_one_read_only_session_and_reconnects(new_cluster):
    cluster = new_cluster(size=1, agent_env=PROMPT | LIBPQ)
    member = cluster.primary

    def sessions() -> list[int]:
        return [
            pid
            for (pid,) in member.rows("select pid from pg_stat_activity where usename = 'monitor'")
        ]

    [first] = eventually(sessions)
    cluster.wait_loops(5)
    assert sessions() == [first]

    # No view shows another session's settings. So the function that the agent calls is wrapped.
    member.sql("""
        alter function pg_catalog.pg_current_wal_lsn() rename to true_wal_lsn;
        create function pg_catalog.pg_current_wal_lsn() returns pg_lsn language plpgsql as $$ begin
            raise log '% is read-only: %', user, current_setting('transaction_read_only');
            return true_wal_lsn();
        end $$""")
    member.sql("select pg_terminate_backend(%s)", first)

    eventually(lambda: sessions() not in ([], [first]), "a new session")
    eventually(lambda: "monitor is read-only: on" in member.patroni.log())
    assert "monitor is read-only: off" not in member.patroni.log()
    assert len(sessions()) == 1
    assert PASSWORD not in member.agent.container.log()


def test_a_standby_cluster_falls_quiet_and_its_leader_reports_lag(new_cluster):
    source = new_cluster(size=1, agent=False)
    standby = {"standby_cluster": {"host": source.primary.pod.ip, "port": 5432}}
    cluster = new_cluster(size=2, config={"bootstrap": {"dcs": standby}}, agent_env=PROMPT | LIBPQ)
    cluster.writer = source.writer
    leader = cluster.primary

    leader.agent.wait_for_status(role="standby_leader", state="running")
    cluster.wait_until_quiet()
    with cluster.unwritten():
        expect_published_position(leader, "replayLsn", source.primary.write_wal(MIB))
        expect_lag_to_come_and_go(source.primary, leader)


def test_a_replica_in_archive_recovery_reports_its_position(new_cluster):
    postgresql = {
        "parameters": {"archive_mode": "on", "archive_command": "install -m 644 %p /archive/%f"},
        "recovery_conf": {"restore_command": "cp /archive/%f %p"},
    }
    config = {"postgresql": postgresql}
    cluster = new_cluster(shape=WithMounts, size=2, config=config, agent_env=PROMPT | LIBPQ)
    primary, [replica] = cluster.primary, cluster.replicas
    replica.sql("alter system set wal_retrieve_retry_interval = '200ms'")

    cluster.reconfigure(replica, {"tags": {"nostream": True}})
    eventually(lambda: replica.annotation()["replication_state"] == "in archive recovery")
    cluster.wait_until_quiet()

    with cluster.unwritten():
        position = primary.write_wal(3 * MIB)
        primary.sql("select pg_switch_wal()")
        expect_published_position(replica, "replayLsn", position)
    assert replica.agent.published()["role"] == "replica"
    assert sources(replica) == {"patroni", "postgres"}
