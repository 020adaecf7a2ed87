"""One cause gives one finding, and `status` and `doctor` agree on it."""

import re

import pytest

from e2e.tools.examination import VALUES, Examination, paste
from lab import MIB, Setup, eventually
from lab.stateful import RELEASE, StatefulCluster

AGENT, SPARE = "patroni-hush", "patroni-hush-spare"


@pytest.fixture(scope="module")
def cluster(lab, node, chart):
    """main-2 never leads, and the other standby is synchronous."""
    lab.create_namespace("db", {"patroni-hush/inject": "true"})
    config = {"bootstrap": {"dcs": {"synchronous_mode": True}}}
    tags = {2: {"nofailover": True}}
    return StatefulCluster(node, "db", "main", Setup(), size=3, config=config, tags=tags).start()


def problems(hush) -> list[dict]:
    checks = hush.json("doctor", "main", "-n", "db", "--for", "3s")["checks"]
    issues = [issue | {"check": each["id"]} for each in checks for issue in each["issues"]]
    return [issue for issue in issues if issue["result"] != "ok"]


def test_status_shows_present_lag_and_doctor_a_paused_replay(hush, cluster, exam):
    primary, standby = cluster.primary, cluster.members[2]

    def row() -> str:
        return re.search("main-2 .*", hush("status", "-n", "db").stdout)[0]

    with standby.replay_paused():
        primary.write_wal(8 * MIB)
        eventually(lambda: re.search(r" [89]\.\d MiB +streaming ", row()))
        assert hush("status", "-n", "db").stdout.count("streaming (sync)") == 1
        with primary.pod.host.filtered(incoming="tcp dport 8008 iifname != lo reject"):
            assert " under 16 MiB " in row()

        primary.write_wal(32 * MIB)
        exam.finds("warn db/main-2: The standby is 4", "MiB behind", code=0)
        exam.lists("main-2: The standby is 4")

    # Unless it is paused itself, Patroni resumes the replay of PostgreSQL 14 and later.
    primary.rest("/config", "PATCH", {"pause": True})
    try:
        eventually(lambda: standby.annotation()["pause"])
        standby.sql("select pg_wal_replay_pause()")
        exam.finds("db/main-2: The standby's replay is paused", "pg_wal_replay_resume", code=0)
    finally:
        primary.rest("/config", "PATCH", {"pause": None})


def test_a_crashing_agent_is_one_finding_with_a_fix_for_its_pod(hush, node, cluster, exam):
    victim = cluster.members[2]

    def only_the_crash() -> dict:
        issue, *others = problems(hush)
        assert not others, others
        assert "The agent's container is not running" in issue["problem"]
        return issue

    with node.crashing(lambda each: each.name == AGENT and each.pod.name == victim.name):
        issue = eventually(only_the_crash)
        exam.finds("FAIL db/main-2: The agent's container")
        exam.lists("no: agent_down")
    assert (issue["check"], issue["subject"]) == ("agents-running", "db/main-2")
    assert "namespace" not in issue["fix"] and "rollout" not in issue["fix"]
    paste(node.lab, issue["fix"], "delete pod main-2")
    cluster.wait_until_healthy()


@pytest.mark.slow
def test_a_firewall_is_no_dead_patroni(cluster, exam):
    closed = {"incoming": "tcp dport 8008 iifname != lo reject with tcp reset"}
    first, second, third = (member.pod.host for member in cluster.members)
    with first.filtered(**closed), second.filtered(**closed), third.filtered(**closed):
        exam.is_well()


@pytest.mark.slow
@pytest.mark.parametrize("kept", [(), ("--keep-labels", "--keep-annotations")], ids=len)
def test_a_copy_for_debugging_is_a_remark(lab, hush, cluster, exam, kept):
    container = cluster.members[2].patroni.name
    copy = ("debug", "main-2", "--copy-to=copy", f"--container={container}", "--profile=general")
    lab.kubectl("-n", "db", *copy, *kept, "--", "sleep", "600")
    try:
        lab.kubectl("-n", "db", "wait", "--for=condition=Ready", "pod/copy", "--timeout=60s")
        remark = "copy: The pod looks like Patroni's, but is a member of no cluster."
        assert f"note db/{remark}" in exam.finds("All is well.", code=0)
        exam.finds(remark, "3 members in 1 cluster: 3 hushed", code=0, command=("status",))
    finally:
        lab.kubectl("-n", "db", "delete", "pod", "copy", "--grace-period=1")


@pytest.mark.slow
def test_a_spare_that_keeps_crashing_is_found_while_it_is_up(lab, cluster, exam):
    def spare() -> dict:
        statuses = cluster.pods()["main-2"]["status"]["initContainerStatuses"]
        return next(each for each in statuses if each["name"] == SPARE)

    for count in (1, 2, 3):
        cluster.members[2].pod.containers[SPARE].kill()
        eventually(lambda n=count: spare()["restartCount"] == n and "running" in spare()["state"])
    exam.finds("db/main-2: The spare's container runs, but has restarted 3 times", "--previous")
    exam.lists("has restarted 3 times")
    lab.kubectl("-n", "db", "delete", "pod", "main-2")


@pytest.mark.slow
def test_doctor_takes_a_clusters_name(hush, exam):
    exam.finds("All is well.", code=0, command=("doctor", "main", "--for", "1s"))
    result = hush("doctor", "other", "-n", "db")
    assert (result.returncode, result.stdout) == (1, "")
    assert 'no member of "other"' in result.stderr


@pytest.mark.slow
def test_the_webhooks_configuration_is_deleted_and_the_fix_works(lab, exam):
    lab.kubectl("delete", "mutatingwebhookconfiguration", RELEASE)
    text = exam.finds("The chart is installed, but its MutatingWebhookConfiguration is gone")
    assert "Install" not in text
    get, apply = re.search(r"`(helm .*?) \| (kubectl .*?)`", text).groups()
    lab.run(*apply.split(), input=lab.run(*get.split()).stdout)
    exam.is_well()


@pytest.mark.slow
def test_pods_that_differ_from_what_the_chart_would_inject(chart, exam):
    try:
        chart.install("1", agent=VALUES["agent"] | {"log-level": "debug"})
        exam.finds(
            "would inject now: log-level=debug.", "rollout main -n db --in-place-only", code=0
        )
        chart.install("1", spare={"enabled": False}, **VALUES)
        exam.finds("needs a new pod: ", "the container patroni-hush-spare", code=0)
    finally:
        chart.install("1", **VALUES)


@pytest.mark.slow
@pytest.mark.parametrize("label", ["patroni-hush/inject-", "patroni-hush/inject=false"])
def test_no_advice_undoes_an_opt_out(lab, hush, exam, label):
    lab.kubectl("label", "namespace", "db", label, "--overwrite")
    try:
        text = exam.finds("is no longer opted in", "rollout main -n db --remove", code=0)
        assert "inject=" not in text
        assert {issue["check"] for issue in problems(hush)} == {"up-to-date"}
    finally:
        lab.kubectl("label", "namespace", "db", "patroni-hush/inject=true", "--overwrite")


@pytest.mark.slow
def test_a_refused_login_is_named(lab, cluster, exam):
    dsn = {"patroni-hush/postgres-dsn": "host=127.0.0.1 user=nobody dbname=postgres"}
    path = cluster.members[2].pod.path
    lab.api.patch(path, {"metadata": {"annotations": dsn}})
    try:
        exam.finds("db/main-2: PostgreSQL refuses the agent's login", code=0)
    finally:
        lab.api.patch(path, {"metadata": {"annotations": dict.fromkeys(dsn)}})


@pytest.mark.slow
def test_a_standby_that_is_delayed_in_its_own_configuration_is_well(lab, hush, node, chart):
    lab.create_namespace("late")
    delay = {"postgresql": {"recovery_conf": {"recovery_min_apply_delay": "1h"}}}
    own = {"tags": {1: {"nofailover": True}}, "configs": {1: delay}}
    cluster = StatefulCluster(node, "late", "main", **own).start()
    cluster.primary.write_wal(40 * MIB)

    exam = Examination(hush, "late")
    eventually(lambda: re.search(r" 4\d MiB streaming ", exam.run("status")[1]))
    assert "behind" not in exam.run("status")[1]
    exam.is_well()
