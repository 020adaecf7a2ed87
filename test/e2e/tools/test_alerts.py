"""The alert rules on their own, and as the chart ships them."""

import json
from pathlib import Path

import pytest
import yaml

from lab import REPOSITORY
from lab.paths import installed
from lab.process import run

CHART = REPOSITORY / "charts/patroni-hush"
RULE_FILE = CHART / "monitoring/alerts.yaml"
RULES = yaml.safe_load(RULE_FILE.read_text())["groups"][0]["rules"]
CASES = Path(__file__).with_name("alerts_test.yaml")


def render(template: str, *values: str) -> dict:
    helm = installed("kubernetes") / "bin/helm"
    arguments = ["--show-only", f"templates/{template}.yaml", "--set", ",".join(values)]
    return yaml.safe_load(run(helm, "template", CHART, *arguments).stdout)


def test_rules_pass_promtool():
    assert f"SUCCESS: {len(RULES)} rules" in run("promtool", "check", "rules", RULE_FILE).stdout
    assert "SUCCESS" in run("promtool", "test", "rules", CASES).stdout


def test_each_alert_has_a_case_that_fires_and_a_runbook_entry():
    groups = yaml.safe_load(CASES.read_text())["tests"]
    cases = [case for group in groups for case in group["alert_rule_test"]]
    fired = {case["alertname"] for case in cases if case.get("exp_alerts")}
    runbook = (REPOSITORY / "docs/runbook.md").read_text()
    for rule in RULES:
        name = rule["alert"]
        assert name in fired
        assert f"\n## {name}\n" in runbook
        assert rule["annotations"]["runbook_url"] == f"docs/runbook.md#{name.lower()}"


def test_the_chart_ships_the_rules_and_the_dashboard_unchanged():
    assert render("prometheusrule", "alerts.enabled=true")["spec"]["groups"][0]["rules"] == RULES
    shipped = render("dashboard", "dashboard.enabled=true")["data"]["patroni-hush.json"]
    assert json.loads(shipped) == json.loads((CHART / "monitoring/dashboard.json").read_text())


def test_an_alert_can_be_tuned_or_turned_off_alone():
    manifest = render(
        "prometheusrule",
        "alerts.enabled=true",
        "alerts.runbookUrl=https://wiki.example/hush",
        "alerts.rules.PatroniHushNotHushed.enabled=false",
        "alerts.rules.PatroniHushLagHigh.threshold=268435456",
        "alerts.rules.PatroniHushLagHigh.severity=critical",
    )
    rules = {rule["alert"]: rule for rule in manifest["spec"]["groups"][0]["rules"]}
    assert {rule["alert"] for rule in RULES} - rules.keys() == {"PatroniHushNotHushed"}
    lag = rules["PatroniHushLagHigh"]
    assert lag["expr"].endswith(") > 268435456")
    assert lag["labels"] == {"severity": "critical"}
    assert lag["annotations"]["runbook_url"] == "https://wiki.example/hush#patronihushlaghigh"
    with pytest.raises(ChildProcessError, match="PatroniHushTypo"):
        render("prometheusrule", "alerts.rules.PatroniHushTypo.enabled=false")
