"""The command asks the database first, and loses only what the user has accepted by name."""

import json
import shlex
import signal
import time
from contextlib import ExitStack

import pytest

from e2e.rollout.clients import following_slot, read_slot, run_against
from e2e.rollout.command import costs, opt_in
from e2e.rollout.site import DELAYED, Site
from lab import BINARY, MIB, Setup, eventually
from lab.images import OLDEST_PATRONI
from lab.stateful import StatefulCluster

pytestmark = pytest.mark.slow


def dynamic(postgresql: dict | None = None, **others) -> dict:
    logical = {"parameters": {"wal_level": "logical"}}
    return {"bootstrap": {"dcs": {"postgresql": logical | (postgresql or {})} | others}}


def named_costs(site: Site, *arguments, code: int = 1) -> dict[str, str]:
    result = site.rollout("--yes", "-o", "json", *arguments)
    assert result.returncode == code, result.stdout + result.stderr
    found: dict[str, str] = {}
    for cost in json.loads(result.stdout)["clusters"][0]["costs"]:
        found[cost["name"]] = found.get(cost["name"], "") + cost["text"]
    return found


def test_slots_that_patroni_does_not_manage_and_a_consumer_that_hangs(new_cluster):
    site = new_cluster(shape=Site)
    parameters = {"wal_level": "logical", "wal_sender_timeout": 0}
    cluster = site.cluster(config=dynamic({"use_slots": False, "parameters": parameters}))
    primary = cluster.primary
    primary.sql("select pg_create_logical_replication_slot('cdc', 'test_decoding')")
    primary.sql("select pg_create_physical_replication_slot('archive', true)")

    with costs([cluster], switchovers=0):
        preview = site.plan()
        assert "if it were opted in" in preview and "switch over from" in preview
        assert "cost lost-slot: the slot cdc would be lost" in preview
        assert preview.count("A switchover ends all sessions") == 1
        preflight = site.lab.run(BINARY, "doctor", "--preflight", "-n", site.namespace, check=False)
        site.opt_in()
        [(name, text)] = named_costs(site).items()
        assert name == "lost-slot" and "slot archive" in text and "use_slots is off" in text

        admin = site.rollout
        site.use_the_jobs_rights(without="pods/exec")
        assert "you may not use pods/exec" in named_costs(site)["unasked-database"]
        site.rollout = admin

    with read_slot(primary, "cdc", "-") as consumer, costs([cluster], switchovers=1):
        eventually(lambda: primary.sql("select active from pg_replication_slots where datoid > 0"))
        assert "pg_recvlogical" in named_costs(site, "--accept=lost-slot")["replication-client"]
        consumer.send_signal(signal.SIGSTOP)
        process = site.rollout.spawn("--accept=lost-slot", "--accept=replication-client")
        line = next(line for line in process.stderr if "waits for the client" in line)
        assert f"no member takes writes, because {primary.name} waits" in line
        assert "pg_recvlogical" in line
        site.lab.run(*shlex.split(line.split("`")[1]))
        assert site.rollout.finish(process) == 0
    assert not cluster.primary.rows("select 1 from pg_replication_slots")
    assert "the slot cdc would be lost" in " ".join(preflight.stdout.split())


def make_a_slot_that_is_copied(cluster: StatefulCluster) -> None:
    """By PostgreSQL itself if it can, and else by Patroni."""
    if int(cluster.primary.sql("show server_version_num")) < 170000:
        slot = {"type": "logical", "database": "postgres", "plugin": "test_decoding"}
        cluster.configure({"slots": {"cdc": slot, "archive": {"type": "physical"}}})
        return
    syncing = {"sync_replication_slots": "on", "hot_standby_feedback": "on"}
    cluster.configure({"postgresql": {"parameters": syncing}})
    eventually(lambda: cluster.replicas[0].sql("show sync_replication_slots") == "on")
    create = "select pg_create_logical_replication_slot('cdc', 'test_decoding', failover => true)"
    cluster.primary.sql(create)


def test_the_consumer_of_a_slot_that_survives_reads_every_change(new_cluster):
    site = new_cluster(shape=Site)
    cluster = site.cluster(config=dynamic())
    site.opt_in()
    ready = "select confirmed_flush_lsn from pg_replication_slots where slot_name = 'cdc'"

    with ExitStack() as consumer:
        with costs([cluster], switchovers=1):
            make_a_slot_that_is_copied(cluster)
            eventually(lambda: cluster.primary.sql(ready))
            first = len(cluster.writer.acknowledged) + 1
            changes = consumer.enter_context(following_slot(cluster, "cdc"))
            eventually(changes)
            accepted = named_costs(site, "--accept=replication-client", code=0)
        assert accepted.keys() == {"replication-client"}
        committed = set(cluster.writer.acknowledged[first:])
        eventually(lambda: max(changes()) >= max(committed))
        assert len(committed) > 20 and committed <= changes()


def test_backups_on_either_member(new_cluster):
    site = new_cluster(shape=Site)
    cluster = site.cluster()
    site.opt_in()
    [replica], target = cluster.replicas, site.lab.folder / f"{site.namespace}-backup"
    options = ["--checkpoint=fast", "--max-rate=32k", f"--pgdata={target}"]
    with (
        costs([cluster], switchovers=0),
        run_against(replica, "pg_basebackup", "--wal-method=none", *options) as backup,
        cluster.primary.connect() as session,
    ):
        session.execute("set application_name = 'nightly'")
        session.execute("select pg_backup_start('nightly', true)")
        eventually(
            lambda: replica.sql("select pid from pg_stat_replication where state = 'backup'")
        )
        [(name, text)] = named_costs(site).items()
        assert name == "backup"
        assert f"{replica.name} by pg_basebackup" in text
        assert f"{cluster.primary.name} by nightly" in text
        assert backup.poll() is None
        session.execute("select pg_backup_stop(false)")


def test_a_paused_and_delayed_replica_before_patroni_4(new_cluster):
    site = new_cluster(shape=Site)
    cluster = site.cluster(setup=Setup(version=OLDEST_PATRONI), size=3, configs={2: DELAYED})
    site.opt_in()
    delayed = cluster.members[2]
    # From PostgreSQL 14, Patroni itself resumes replay in its next loop.
    cluster.configure({"loop_wait": 100, "ttl": 200})

    def stays_paused() -> bool:
        delayed.sql("select pg_wal_replay_pause()")
        time.sleep(3)
        return delayed.sql("select pg_is_wal_replay_paused()")

    eventually(stays_paused)
    with costs([cluster], switchovers=0):
        found = named_costs(site)
    assert found.keys() == {"paused-replay", "delayed-replica"}
    assert all("db-2" in text for text in found.values())
    assert delayed.sql("select pg_is_wal_replay_paused()")


def test_a_synchronous_pair_with_restarts_to_come(new_cluster):
    site = new_cluster(shape=Site)
    cluster = site.cluster(config=dynamic(synchronous_mode=True))
    site.opt_in()
    [replica] = cluster.replicas
    cluster.configure({"postgresql": {"parameters": {"shared_buffers": "17MB"}}})
    eventually(lambda: replica.rest("/patroni").json()["pending_restart"])
    replica.rest("/restart", "POST", {"schedule": "2099-01-01T00:00:00+00:00"})
    plan = site.plan()
    assert "it applies a pending restart, for shared_buffers it drops a scheduled restart" in plan
    with costs([cluster], switchovers=0):
        assert "no synchronous standby" in named_costs(site)["unprotected-commits"]
    with costs([cluster], switchovers=1):
        assert site.result("--accept", "unprotected-commits") == "done"


def test_a_delayed_replica_goes_last_and_resumes(new_cluster):
    site = new_cluster(shape=Site)
    little_wal = {"wal_keep_size": "16MB", "max_wal_size": "4MB", "min_wal_size": "2MB"}
    cluster = site.cluster(size=3, configs={2: DELAYED}, config=dynamic({"parameters": little_wal}))
    cluster.not_streaming = {"db-2"}
    site.opt_in()
    with costs([cluster], switchovers=1):
        result = site.rollout("--yes", "-o", "json")
    assert json.loads(result.stdout)["clusters"][0]["taken"][-1]["member"] == "db-2"
    assert site.result() == "up_to_date"

    # More than the primary would keep without a slot.
    delayed, primary = cluster.members[2], cluster.primary
    end = primary.write_wal(32 * MIB)
    primary.sql("checkpoint")
    primary.sql("checkpoint")
    assert not delayed.upstream()

    def has_caught_up() -> bool:
        """In place of waiting for an hour. Patroni puts the delay back in its next loop."""
        delayed.sql("alter system set recovery_min_apply_delay = 0")
        delayed.sql("select pg_reload_conf()")
        return delayed.position() >= end

    eventually(has_caught_up)
    assert delayed.upstream() == primary.pod.ip


def test_under_a_quota_with_no_room_for_another_member(new_cluster):
    def sized(spec: dict) -> None:
        spec["template"]["spec"]["containers"][0]["resources"] = {"requests": {"memory": "1Gi"}}

    site = new_cluster(shape=Site)
    cluster = site.cluster(adjust=sized)
    site.opt_in()
    path = f"/api/v1/namespaces/{site.namespace}/resourcequotas/db"

    def allow(memory: str) -> None:
        spec = {"hard": {"requests.memory": memory, "pods": "2"}}
        quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "db"}}
        site.lab.api.apply(quota | {"spec": spec}, site.namespace)
        eventually(lambda: site.lab.api.get(path)["status"]["hard"] == spec["hard"])
        eventually(lambda: site.lab.api.get(path)["status"]["used"]["pods"] == "2")

    allow("2Gi")
    assert "would not fit the quota db; raise requests.memory by" in site.result(code=1)
    allow("2560Mi")
    with costs([cluster], switchovers=1):
        assert site.result() == "done"
    allow(site.lab.api.get(path)["status"]["used"]["requests.memory"])
    assert site.result() == "up_to_date"
    assert "still opted in" in site.result("--remove", code=1)
    opt_in(site.lab, site.namespace, None)
    eventually(lambda: site.result("--remove", "--dry-run") == "planned")
    with costs([cluster], switchovers=1):
        assert site.result("--remove") == "done"
    assert not cluster.agent_images()
