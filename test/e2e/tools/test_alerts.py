"""The alert rules under `promtool test rules`, and as the chart ships them."""

import json

import pytest
import yaml

from lab import REPOSITORY
from lab.paths import installed
from lab.process import run

CHART = REPOSITORY / "charts/patroni-hush"
RULE_FILE = CHART / "monitoring/alerts.yaml"
RULES = yaml.safe_load(RULE_FILE.read_text())["groups"][0]["rules"]
ALERTS = [rule for rule in RULES if "alert" in rule]
ALWAYS = "1x1500"
MAIN = {"namespace": "db", "cluster": "main"}


def member(
    pod: str, reason: str = "", cluster: str = "main", role: str = "", **more: str
) -> dict[str, str]:
    """An agent's series, one value a minute. A keyword gives a metric's values, or drops it."""
    metrics = {
        "up": ALWAYS,
        "worker_up": ALWAYS,
        "hushed": "0x1500" if reason else ALWAYS,
        "not_hushed": ALWAYS if reason else "",
        "member_info": ALWAYS,
        "spare_up": ALWAYS,
        "position_age_seconds": "5x1500",
    } | more
    labels = {
        "not_hushed": f', reason="{reason}"',
        "member_info": f', cluster="{cluster}", role="{role}"',
        "peer_link_up": ', peer="pg-0"',
        "publish_errors_total": ', cause="forbidden"',
    }
    target = f'namespace="db", pod="{pod}", container="patroni-hush"'
    prefixes = {name: "" if name == "up" else "patroni_hush_" for name in metrics}
    return {
        f"{prefixes[name]}{name}{{{target}{labels.get(name, '')}}}": values
        for name, values in metrics.items()
        if values
    }


def three(*reasons: str, **more: str) -> dict[str, str]:
    members = [member(f"pg-{n}", each, **more) for n, each in enumerate(reasons or [""] * 3)]
    return {name: values for each in members for name, values in each.items()}


def webhook(*values: str) -> dict[str, str]:
    series = 'up{{namespace="hush", pod="patroni-hush-{}", container="webhook"}}'
    return {series.format(number): each for number, each in enumerate(values)}


def failing(**more: str) -> dict[str, str]:
    """pg-0 stops naming its cluster after two minutes, and its peers cannot reach it."""
    gone = "1 1 stale"
    lost = {"worker_up": gone, "hushed": gone, "member_info": gone, "spare_up": gone}
    peers = member("pg-1", "peer_unreachable") | member("pg-2", "peer_no_agent")
    return member("pg-0", **(lost | more)) | peers


BYSTANDERS = member("other-0", cluster="other") | {
    'up{namespace="db", pod="other-0", container="exporter"}': "0x1500",
    'up{namespace="certs", pod="cert-manager-0", container="webhook"}': "0x1500",
}
CHANGING = member("pg-0", "peer_timeout", not_hushed="1x15 stale")
CHANGING |= member("pg-0", "peer_unreachable", not_hushed="_x16 1x100")
NO_API = {'patroni_hush_not_hushed{namespace="db", pod="pg-0", reason="no_api"}': "_ _ 1x100"}

# The series, the minute, and the one alert that then fires, with its labels.
CASES = {
    "all is well": (three() | webhook(ALWAYS), 1450, None),
    "another store": (three(*["other_store"] * 3, position_age_seconds="0+60x1500"), 1450, None),
    **{
        reason: (three(*[reason] * 3), 31, "NotHushed")
        for reason in ["starting", "mirror_down", "peer_unreachable", "peer_timeout", "newer"]
    },
    "not hushed for a short while": (three(*["peer_timeout"] * 3), 29, None),
    "the reason changes": (CHANGING, 31, "NotHushed"),
    "one is bypassed": (three("bypassed", "peer_refused", "peer_refused"), 60, "Bypassed"),
    "all are bypassed": (three(*["bypassed"] * 3), 11, "Bypassed"),
    "one is not trusted": (three("untrusted", "peer_refused", "peer_refused"), 60, "Untrusted"),
    "the switch to off hangs": (three(*["switching_off"] * 3), 31, "NotHushed"),
    "the primary's spare is gone": (
        member("pg-0", role="primary", spare_up="0x30"),
        20,
        ("PrimaryNotReady", MAIN | {"pod": "pg-0"}),
    ),
    "its pod stays Ready": (
        member("pg-0", role="primary", spare_up="0x30") | webhook(ALWAYS),
        20,
        "SpareDown",
    ),
    "an agent is up between crashes": (member("pg-1", up="1 0 " * 15), 14, "AgentDown"),
    "a spare is up between crashes": (member("pg-1", spare_up="1 0 " * 15), 18, "SpareDown"),
    "one has no agent": (three("peer_no_agent", "peer_no_agent"), 60, "MemberWithoutAgent"),
    "one observes": (three("observe", "peer_refused", "peer_refused"), 1450, "NotHushed"),
    "a trial of some hours": (three(*["observe"] * 3), 600, None),
    "left to observe": (three(*["observe"] * 3), 1450, "SwitchedOff"),
    "left off": (three("off", "relay", "observe"), 1450, "SwitchedOff"),
    "off needs no spare": (three(*["off"] * 3, spare_up="0x100"), 60, None),
    "not scraped for a day": (failing(up="1 1 0x1500"), 1450, "AgentDown"),
    "no worker": (failing(worker_up="1 1 0x100"), 60, "AgentDown"),
    "no API": (failing(hushed="1 1 0x100") | NO_API, 60, "AgentDown"),
    "never had a worker": (
        three(worker_up="0x100", member_info=""),
        6,
        ("AgentDown", {"namespace": "db"}),
    ),
    "one restart": (three(worker_up="1 0 1x30", worker_restarts_total="0 1x30"), 10, None),
    "crash loops": (three(worker_restarts_total="0+1x30"), 20, "WorkerRestarting"),
    "spares are gone": (three(spare_up="0x30"), 11, "SpareDown"),
    "no spare was wanted": (three(spare_up=""), 60, None),
    "a dropped renewal": (
        member("pg-0", lock_requests_dropped_total="0 0 1x30"),
        4,
        "LockRequestsDropped",
    ),
    "that is long past": (member("pg-0", lock_requests_dropped_total="0 0 1x30"), 15, None),
    "Leases are denied": (
        three(publish_errors_total="0+1x30"),
        17,
        ("PublishFailing", MAIN | {"cause": "forbidden"}),
    ),
    "a short outage": (three(publish_errors_total="0 4 9x28"), 17, None),
    "no position": (three(position_age_seconds="0+60x15"), 10, "PositionsStale"),
    "lasting lag": (
        member("pg-1", replication_lag_bytes="2147483648x15"),
        11,
        ("LagHigh", MAIN | {"pod": "pg-1"}),
    ),
    "a burst of lag": (member("pg-1", replication_lag_bytes="2147483648x5 0x10"), 11, None),
    "one webhook pod is left": (webhook("0x30", ALWAYS), 10, None),
    "webhook pods fail": (webhook("0x30", "0x30"), 6, ("WebhookDown", {"namespace": "hush"})),
    "webhook pods are gone": (webhook("1 1 stale"), 1450, ("WebhookDown", {"namespace": "hush"})),
}


def promtool(tmp_path, series: dict[str, str], step: str = "1m", scrape: str = "1m", **checks):
    inputs = [{"series": name, "values": values} for name, values in (series | BYSTANDERS).items()]
    test = {"interval": scrape, "input_series": inputs} | checks
    file = tmp_path / "test.yaml"
    file.write_text(
        json.dumps({"rule_files": [str(RULE_FILE)], "evaluation_interval": step, "tests": [test]})
    )
    assert "SUCCESS" in run("promtool", "test", "rules", file).stdout


def expected(alert) -> list[dict]:
    if not alert:
        return []
    name, labels = (alert, MAIN) if isinstance(alert, str) else alert
    return [labels | {"alertname": f"PatroniHush{name}"}]


@pytest.mark.parametrize("case", CASES)
def test_one_cause_raises_one_alert(tmp_path, case):
    series, minute, alert = CASES[case]
    texts = [",".join(f'{k}="{v}"' for k, v in labels.items()) for labels in expected(alert)]
    check = {
        "expr": 'sum without (alertstate, severity) (ALERTS{alertstate="firing"})',
        "eval_time": f"{minute}m",
        "exp_samples": [{"labels": f"{{{text}}}", "value": 1} for text in texts],
    }
    promtool(tmp_path, series, "5m" if minute > 60 else "1m", promql_expr_test=[check])


@pytest.mark.parametrize(
    ("name", "fault", "description"),
    [
        (
            "AgentDown",
            {"up": "0x30"},
            "these agents cannot be scraped, keep crashing, have no worker, or cannot read their "
            "pod: pg-1.",
        ),
        (
            "LockRequestsDropped",
            {"lock_requests_dropped_total": "0+1x30"},
            "the API server did not answer a request for the leader lock. A primary demotes if "
            "that lasts for retry_timeout. The agent's log has the cause, in: pg-1.",
        ),
        (
            "WorkerRestarting",
            {"worker_restarts_total": "0+1x30"},
            "a worker restarted 15 times in 15 minutes. There were restarts in: pg-1.",
        ),
        (
            "PositionsStale",
            {"position_age_seconds": "0+60x30"},
            "a position was last read 20m 0s ago, so the published lag is out of date. "
            "The oldest is that of pg-1.",
        ),
    ],
)
def test_the_description_names_the_pod(tmp_path, name, fault, description):
    [rule] = [each for each in ALERTS if each["alert"] == f"PatroniHush{name}"]
    alert = {
        "exp_labels": MAIN | rule["labels"],
        "exp_annotations": rule["annotations"] | {"description": f"In db/main, {description}"},
    }
    check = {"eval_time": "20m", "alertname": rule["alert"], "exp_alerts": [alert]}
    promtool(tmp_path, three() | member("pg-1", **fault), alert_rule_test=[check])


def test_no_description_names_an_empty_cluster(tmp_path):
    [rule] = [each for each in ALERTS if each["alert"] == "PatroniHushNotHushed"]
    description = (
        "In db, members are not hushed, so operators may meet conflicts on their pods. "
        'Run "patroni-hush doctor -n db" for the cause.'
    )
    alert = {
        "exp_labels": {"namespace": "db"} | rule["labels"],
        "exp_annotations": rule["annotations"] | {"description": description},
    }
    check = {"eval_time": "31m", "alertname": rule["alert"], "exp_alerts": [alert]}
    promtool(tmp_path, member("pg-0", "starting", cluster=""), alert_rule_test=[check])
    for each in ALERTS:
        assert "{{ $labels.cluster }}" not in each["annotations"]["description"]


def test_each_alert_has_a_case_that_fires_and_a_runbook_entry():
    assert f"SUCCESS: {len(RULES)} rules" in run("promtool", "check", "rules", RULE_FILE).stdout
    fired = {labels["alertname"] for *_, alert in CASES.values() for labels in expected(alert)}
    runbook = (REPOSITORY / "docs/runbook.md").read_text()
    for rule in ALERTS:
        name = rule["alert"]
        assert name in fired
        assert f"\n## {name}\n" in runbook
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"


def render(template: str, *values: str) -> dict:
    helm = installed("kubernetes") / "bin/helm"
    arguments = ["--show-only", f"templates/{template}.yaml", "--set", ",".join(values)]
    return yaml.safe_load(run(helm, "template", CHART, *arguments).stdout)


def shipped_alerts(*values: str) -> dict[str, dict]:
    rules = render("prometheusrule", "alerts.enabled=true", *values)["spec"]["groups"][0]["rules"]
    return {rule["alert"]: rule for rule in rules if "alert" in rule}


def test_the_chart_ships_the_rules_and_the_dashboard_unchanged():
    assert render("prometheusrule", "alerts.enabled=true")["spec"]["groups"][0]["rules"] == RULES
    shipped = render("dashboard", "dashboard.enabled=true")["data"]["patroni-hush.json"]
    assert json.loads(shipped) == json.loads((CHART / "monitoring/dashboard.json").read_text())


def test_the_rules_know_when_the_webhook_does_not_keep_pods_ready():
    shipped = render("prometheusrule", "alerts.enabled=true", "webhook.keepPodsReady=false")
    left_out = [rule for rule in RULES if rule not in shipped["spec"]["groups"][0]["rules"]]
    assert [rule["record"] for rule in left_out] == ["patroni_hush:keeps_pods_ready"]


def test_an_alert_can_be_tuned_or_turned_off_alone():
    rules = shipped_alerts(
        "alerts.runbookUrl=https://wiki.example/hush",
        "alerts.rules.PatroniHushNotHushed.enabled=false",
        "alerts.rules.PatroniHushLagHigh.threshold=268435456",
        "alerts.rules.PatroniHushLagHigh.severity=critical",
    )
    assert {rule["alert"] for rule in ALERTS} - rules.keys() == {"PatroniHushNotHushed"}
    lag = rules["PatroniHushLagHigh"]
    assert lag["expr"].endswith(") > 268435456")
    assert lag["labels"] == {"severity": "critical"}
    assert lag["annotations"]["runbook_url"] == "https://wiki.example/hush#patronihushlaghigh"
    assert shipped_alerts(*[f"alerts.rules.{rule['alert']}.enabled=false" for rule in ALERTS]) == {}
    with pytest.raises(ChildProcessError, match="PatroniHushTypo"):
        render("prometheusrule", "alerts.rules.PatroniHushTypo.enabled=false")
