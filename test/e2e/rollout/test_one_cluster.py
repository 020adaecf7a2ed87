"""One cluster goes in, up and out. Each test starts where the one before has ended."""

import os
import pty

import pytest

from e2e.rollout.command import costs, leases, opt_in
from lab.stateful import CHART, RELEASE, StatefulCluster


@pytest.fixture(scope="module")
def cluster(node, chart):
    node.lab.create_namespace("db")
    chart.install("1", namespaces=["db"], agent={"min-interval": "1s"})
    return StatefulCluster(node, "db", "main").start()


def test_nothing_changes_without_consent(lab, cluster, rollout):
    assert rollout.results("-A") == {"main": "not_opted_in"}
    mark = lab.audit.mark()
    planned = rollout("-n", "db", "--dry-run")
    assert planned.returncode == 0
    assert f"switch over from {cluster.primary.name}" in planned.stdout
    opt_in(lab, "db")

    with cluster.primary.connect() as session:
        session.execute("select pg_backup_start('nightly', true)")
        assert rollout.results("-n", "db", code=1)["main"].endswith("`--accept backup`")
    assert "is not a cost; use lost-slot" in rollout("--accept=all").stderr
    assert "add --yes" in rollout("-n", "db").stderr
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    declined = rollout("-n", "db", stdin=terminal)
    os.close(keyboard)
    os.close(terminal)
    assert (declined.returncode, "Go ahead?" in declined.stderr) == (1, True)
    assert (
        'no Patroni cluster "mian" in namespace db; found main'
        in rollout("mian", "-n", "db").stderr
    )

    assert not [
        w
        for w in lab.audit.writes(mark)
        if w.user_agent.startswith("patroni-hush/") and w.user == "admin"
    ]


def test_the_charts_job_takes_it_in_with_nothing_to_accept(lab, chart, cluster):
    job = ["--reuse-values", "--set=rollout.enabled=true,rollout.inPlaceOnly=false"]
    with costs([cluster], switchovers=1):
        chart.helm("upgrade", RELEASE, CHART, *job, timeout=240)
    events = lab.api.get("/api/v1/namespaces/db/events?fieldSelector=source=patroni-hush")["items"]
    reasons = sorted(event["reason"] for event in events)
    assert reasons == ["RolloutReplace", "RolloutReplace", "RolloutSwitchover"]
    cluster.wait_until_hushed()


def test_an_upgrade_leaves_postgres_running_and_admits_no_second_run(cluster, chart, rollout):
    # This returns while the old webhook still answers.
    values = ["--reuse-values", "--set-string=image.tag=2", "--set-string=agent.heartbeat=7s"]
    chart.helm("upgrade", RELEASE, CHART, *values, "--no-hooks", "--wait")
    with costs([cluster], switchovers=0):
        first = rollout.start("-n", "db")
        assert "another run is working on it" in rollout.results("-n", "db", code=1)["main"]
        assert rollout.finish(first) == 0
    assert cluster.agent_images() == {"patroni-hush:2"}
    cluster.primary.agent.wait_for_status(heartbeatSeconds=7)
    cluster.wait_until_hushed()
    assert rollout.results("-n", "db") == {"main": "up_to_date"}


@pytest.mark.slow
def test_removal_leaves_nothing_behind(lab, cluster, rollout):
    if not cluster.agent_images():  # The tests above were not selected.
        opt_in(lab, "db")
        assert rollout.results("-n", "db") == {"main": "done"}
    assert "still opted in" in rollout.results("-n", "db", "--remove", code=1)["main"]
    opt_in(lab, "db", None)
    orphan = {"name": "old-0-hush", "labels": {"app.kubernetes.io/managed-by": "patroni-hush"}}
    lab.api.create(
        {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": orphan}, "db"
    )
    with costs([cluster], switchovers=1):
        assert rollout.results("-n", "db", "--remove") == {"main": "done"}
    assert not cluster.agent_images()
    assert not leases(lab, "db")
