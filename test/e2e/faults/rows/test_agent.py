"""Faults of the agent itself."""

import errno
import os
import random
import re
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from signal import SIGKILL, SIGSTOP, SIGTERM

import pytest
import trustme

from lab import REPOSITORY, Cluster, eventually, in_parallel
from lab.agent import agent_of
from lab.faults import (
    harmless,
    longest_gap,
    measured,
    outlast_the_lock,
    seconds_until,
)
from lab.faulty_api import BehindFaultyApi
from lab.positions import expect_true_positions
from lab.spare import WithoutSpare


@pytest.mark.parametrize("kills", [3, pytest.param(100, marks=pytest.mark.slow)])
def test_the_worker_is_killed_at_random_moments(new_cluster, kills):
    cluster, moments = new_cluster(), random.Random(kills)
    agent = cluster.primary.agent

    with harmless(cluster):
        for _ in range(kills):
            time.sleep(moments.uniform(0, 2))
            agent.replace_worker(SIGKILL)

    assert agent.metric("worker_restarts_total") == kills


def test_the_worker_is_in_a_crash_loop(new_cluster):
    cluster = new_cluster(size=2)
    agent = cluster.primary.agent

    with harmless(cluster):
        mark, deadline = cluster.lab.audit.mark(), time.monotonic() + 60
        while cluster.loops(mark) < 21:
            assert time.monotonic() < deadline, "the lock is not being renewed"
            agent.replace_worker(SIGKILL)


@pytest.mark.slow
@pytest.mark.parametrize("retry_timeout", [3, 10])
def test_the_worker_keeps_dying_while_get_cluster_is_called(new_cluster, retry_timeout):
    """Two threads then wait for Patroni's caches, and the wrong one may get the wake-up."""
    cluster, moments = new_cluster(size=2), random.Random(retry_timeout)
    primary, done = cluster.primary, threading.Event()
    cluster.configure({"retry_timeout": retry_timeout})

    def keep_asking() -> None:
        while not done.wait(0.02):
            primary.rest("/cluster")

    with harmless(cluster):
        mark, asker = cluster.lab.audit.mark(), threading.Thread(target=keep_asking)
        asker.start()
        try:
            for _ in range(40):
                time.sleep(moments.uniform(0, 2))
                primary.agent.replace_worker(SIGKILL)
            assert asker.is_alive()
        finally:
            done.set()
            asker.join()
    measured(cluster, "the latest renewal", longest_gap(cluster, mark))


def test_all_workers_die_at_once_and_then_all_hang(new_cluster):
    cluster = new_cluster()

    for how in (SIGKILL, SIGSTOP):
        with harmless(cluster):
            in_parallel(lambda member, how=how: member.agent.replace_worker(how), cluster.members)


@pytest.mark.slow
def test_the_worker_is_out_of_descriptors(new_cluster):
    cluster = new_cluster(size=2)
    agent = cluster.primary.agent

    with harmless(cluster):
        status = Path(f"/proc/{agent.worker()}/status").read_text()
        pid_in_container = re.search(r"NSpid:.*\s(\d+)\n", status)[1]
        agent.container.exec("/usr/bin/prlimit", "--pid", pid_in_container, "--nofile=3")
        cluster.configure({"ttl": 22})  # Makes Patroni open new connections.
        outlast_the_lock(cluster)

    assert re.search("Too many open files|no descriptor is left", agent.container.log())


@pytest.mark.parametrize(
    ("setting", "complaint", "reason"),
    [
        pytest.param(
            {"HUSH_UPSTREAM": "127.0.0.1:1"}, "127.0.0.1:1", "no_api", id="upstream-refuses"
        ),
        pytest.param(
            {"HUSH_UPSTREAM": "127.0.0.1:443"},
            "the gate's own address",
            "no_worker",
            id="upstream-is-the-gate",
            marks=pytest.mark.slow,
        ),
        pytest.param(
            {"HUSH_UPSTREAM": "127.0.0.1:9547"},
            "relayed unopened: TLS",
            "no_api",
            id="upstream-is-no-api",
            marks=pytest.mark.slow,
        ),
        pytest.param({"HUSH_HEARTBEAT": "often"}, "often", "no_worker", id="bad-value"),
    ],
)
def test_misconfigured(new_cluster, setting, complaint, reason):
    cluster = new_cluster(size=2, agent_env=setting)
    agent = cluster.primary.agent

    with cluster.no_demotion():
        expect_true_positions(cluster)
        assert cluster.pod_writes_during(loops=5)

    assert agent.get("/readyz").status == 200
    assert agent.metric("relaying") == 1
    assert [sample.value for sample in agent.samples("hushed")] == [0]
    assert agent.why_not_hushed() == reason
    assert complaint in agent.container.log()


class WithSmallTrustDir(Cluster):
    def injected(self, manifest):
        manifest = super().injected(manifest)
        [trust] = [v for v in manifest["spec"]["volumes"] if v["name"] == "patroni-hush-trust"]
        trust["emptyDir"] = {"medium": "Memory", "sizeLimit": "64Ki"}
        return manifest


@pytest.mark.slow
def test_the_trust_dir_is_full_when_the_ca_changes(new_cluster):
    cluster = new_cluster(shape=WithSmallTrustDir, size=2)
    agent = cluster.primary.agent
    trust = agent.volume("trust").path
    before = (trust / "ca.crt").read_text()
    another = trustme.CA().cert_pem.bytes().decode()

    with harmless(cluster):
        with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            (trust / "filler").write_bytes(bytes(2**20))
        cluster.publish_ca(cluster.lab.control_plane.ca_file.read_text() + another)
        agent.replace_worker(SIGKILL)
        eventually(lambda: "No space left" in agent.container.log(), "a complaint")
        assert (trust / "ca.crt").read_text() == before

        (trust / "filler").unlink()
        eventually(lambda: another in (trust / "ca.crt").read_text(), "the new CA")


@pytest.mark.parametrize(
    ("shape", "agent"),
    [
        pytest.param(Cluster, True, id="agent"),
        pytest.param(WithoutSpare, True, id="no-spare", marks=pytest.mark.slow),
        pytest.param(Cluster, False, id="control"),
    ],
)
def test_sigterm_to_all_while_postgresql_takes_20_s_to_stop(new_cluster, shape, agent):
    config = {"bootstrap": {"dcs": {"ttl": 120}}}
    cluster = new_cluster(shape=shape, size=2, agent=agent, config=config)
    old, [new] = cluster.primary, cluster.replicas
    cluster.wait_until_quiet()
    checkpointer = old.sql("select pid from pg_stat_activity where backend_type = 'checkpointer'")

    with old.frozen(checkpointer):
        for container in old.pod.containers.values():
            container.signal(SIGTERM)
        time.sleep(20)
        assert old.patroni.running
        if agent:
            assert old.agent.container.running or (old.agent.spare and old.agent.spare.running)

    # Half the lock's life at most: so it was released, and did not run out.
    measured(cluster, "a new leader", seconds_until(lambda: cluster.primary is new, "the release"))
    eventually(lambda: not any(c.running for c in old.pod.containers.values()), timeout=20)
    assert all(container.process.returncode == 0 for container in old.pod.containers.values())
    assert cluster.writer.lost_on(new) == set()


class BehindFaultyApiWithoutSpare(BehindFaultyApi, WithoutSpare):
    pass


def test_an_agent_with_no_spare_is_killed_and_the_runbooks_remedy_works(new_cluster):
    cluster = new_cluster(shape=BehindFaultyApiWithoutSpare, size=2)
    primary = cluster.primary

    with harmless(cluster):
        primary.agent.container.kill()
        cluster.wait_loops(3)
        primary.pod.restart(primary.agent.container)
        primary.agent.wait_for_reason("bypassed")
        assert primary.agent.samples("spare_up") == []

        # A new ttl moves Patroni's requests. Its watch follows when the API server ends it,
        # which a real one does within the hour.
        cluster.configure({"ttl": 22})
        cluster.wait_loops(3)
        cluster.proxy.expire_watches()


class WithFakeClock(Cluster):
    """The agents' wall clock is off by `offset`, from the next `reconfigure` of their member."""

    offset = timedelta()

    def files(self, name, config):
        return super().files(name, config) | {"offset": f"{self.offset.total_seconds():+.0f}\n"}

    def injected(self, manifest):
        self.agent_env["LD_PRELOAD"] = "/usr/local/wall_clock.so"
        self.agent_env["PGSYSCONFDIR"] = "/config"  # so that Landlock lets the agent read it
        manifest = super().injected(manifest)
        sidecar = agent_of(manifest)
        sidecar["volumeMounts"].append({"name": "config", "mountPath": "/config"})
        library = self.kubelet.image(sidecar["image"]).files["/usr/local"] / "wall_clock.so"
        if not library.exists():
            self.lab.run(
                "cc", "-shared", "-fPIC", "-o", library, REPOSITORY / "test/lab/wall_clock.c"
            )
            library.chmod(0o755)
        return manifest


@pytest.mark.slow
def test_the_wall_clock_jumps_a_year_ahead_and_a_year_back(new_cluster):
    env = {"HUSH_HEARTBEAT": "2s", "HUSH_MIN_INTERVAL": "1s"}
    cluster = new_cluster(shape=WithFakeClock, size=2, agent_env=env)
    primary = cluster.primary

    def reports_by_the_wrong_clock() -> bool:
        reported = datetime.fromisoformat(primary.agent.published()["reportedAt"])
        return abs(reported - datetime.now(UTC) - cluster.offset) < timedelta(minutes=1)

    with harmless(cluster):
        for days in (365, -365):
            cluster.offset = timedelta(days=days)
            with cluster.unwritten():
                cluster.reconfigure(primary, {})
                eventually(reports_by_the_wrong_clock)
                expect_true_positions(cluster)
                assert primary.agent.metric("position_age_seconds") < 5
        assert primary.agent.metric("worker_restarts_total") == 0

        primary.agent.replace_worker(SIGKILL)  # New links, while every certificate looks too new.
