"""`churn`, `status` and Prometheus on real Patroni clusters, with and without the agent."""

import json
import re
import signal
from urllib.parse import urlencode

import pytest
import yaml

from lab import MIB, REPOSITORY, Cluster, Setup, eventually, in_parallel
from lab.agent import METRICS_PORT
from lab.manifests import grant, rule

MONITORING = REPOSITORY / "charts/patroni-hush/monitoring"
QUICK = {"HUSH_MIN_INTERVAL": "1s", "HUSH_HEARTBEAT": "2s", "HUSH_LAG_THRESHOLD": "1Mi"}
# Metrics that the agents of these clusters do not serve.
ELSEWHERE = re.compile("patroni_hush_(webhook_|spare_up|lock_requests)")


@pytest.fixture(scope="module", autouse=True)
def clusters(kubelet) -> list[Cluster]:
    in_config_maps = QUICK | {"HUSH_STORE": "configmap"}
    clusters = [
        Cluster(kubelet, "stock", size=2, agent=False),
        Cluster(kubelet, "hushed", size=2, agent_env=QUICK),
        Cluster(kubelet, "single", Setup("configmaps"), size=1, agent_env=in_config_maps),
    ]
    in_parallel(Cluster.start, clusters)
    in_parallel(Cluster.wait_until_quiet, clusters[1:])
    return clusters


@pytest.fixture
def hushed(clusters) -> Cluster:
    return clusters[1]


def listed(hush, *arguments) -> list[str]:
    members = hush.json("status", "-A", *arguments)["members"]
    return ["{namespace}/{member}".format(**each) for each in members]


def test_churn_names_patroni_on_a_stock_cluster_and_nothing_on_a_hushed_one(hush, hushed):
    commits = len(hushed.writer.acknowledged)
    before, after, locks, config_maps, leases = in_parallel(
        lambda arguments: hush.json("churn", "--for", "5s", *arguments.split()),
        ["-n stock", "-n hushed", "ep/db -n stock", "cm -n single", "leases -n hushed"],
    )
    assert {each["name"] for each in before["objects"]} == {"stock/db-0", "stock/db-1"}
    for each in before["objects"]:
        assert each["managers"].keys() == {"Patroni"}
        assert "annotation status → xlog_location" in each["fields"]
    [finding] = before["findings"]
    assert (finding["pattern"], finding["writes"]) == ("patroni-position", before["writes"])

    [total] = before["patroni"]["clusters"]
    assert (total["name"], total["writes"]) == ("stock/db", before["writes"])
    assert total["removableBytesPerDay"] == total["bytesPerDay"] > 1000 * total["writesPerDay"]

    assert len(hushed.writer.acknowledged) > commits
    assert (after["objectsSeen"], after["objects"], after["findings"]) == (2, [], [])

    assert [each["pattern"] for each in locks["findings"]] == ["renewal"]
    assert [each["pattern"] for each in config_maps["findings"]] == ["renewal", "agent-report"]
    assert [each["pattern"] for each in leases["findings"]] == ["agent-report"]


def test_status_lists_the_fleet_from_both_stores(hush):
    def rows() -> list[list[str]]:
        table = [line.split() for line in hush("status", "-A").stdout.splitlines()]
        return [[*row[:6], row[-1]] for row in table[:4]]

    expected = [
        ["NAMESPACE", "CLUSTER", "MEMBER", "ROLE", "STATE", "TL", "HUSHED"],
        ["hushed", "db", "db-0", "primary", "running", "1", "yes"],
        ["hushed", "db", "db-1", "replica", "running", "1", "yes"],
        ["single", "db", "db-0", "primary", "running", "1", "yes"],
    ]
    eventually(lambda: rows() == expected, timeout=15)
    members = hush.json("status", "-n", "hushed")["members"]
    assert [each["replicationState"] for each in members] == ["", "streaming"]
    assert listed(hush, "db", "-l", "role=replica") == ["hushed/db-1", "stock/db-1"]
    assert listed(hush, "--field-selector", "metadata.namespace=single") == ["single/db-0"]
    assert hush("status", "other", "-A").returncode == 1


def test_status_sums_up_and_names_the_pods_with_no_agent(hush):
    assert listed(hush, "--problems") == ["stock/db-0", "stock/db-1"]
    printed = hush("status", "-A", "--problems").stdout
    assert re.search(r"stock +db +db-0 +primary +running .* no: no_agent\n", printed)
    summary = "5 members in 3 clusters: 3 hushed, 2 without an agent, 2 with problems.\n"
    assert printed.endswith(summary)
    wide = hush("status", "-n", "hushed", "-o", "wide").stdout
    assert re.search(r"db-0 .* hush \(flag\) +yes +up +yes +lab +\S*patroni-hush", wide)


def test_a_report_that_was_left_behind_is_not_hushed(lab, hush, namespace):
    report = lab.api.get("/apis/coordination.k8s.io/v1/namespaces/hushed/leases/db-0-hush")
    kept = {key: report["metadata"][key] for key in ("name", "labels", "annotations")}
    lab.api.create(report | {"metadata": kept}, namespace)
    try:
        status = hush.json("status", "-n", namespace)
    finally:
        lab.api.delete(f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/db-0-hush")
    assert [(each["hushed"], each["reason"]) for each in status["members"]] == [(False, "pod_gone")]
    assert (status["summary"]["members"], status["summary"]["leftoverReports"]) == (0, 1)


def test_status_asks_one_patroni_in_each_cluster_that_has_a_standby(lab, hush):
    mark = lab.control_plane.audit.mark()
    hush("status", "-A")
    requests = lab.control_plane.audit.requests(mark, resource="pods")
    # The audit log has such a request twice: when its answer starts, and when it ends.
    asked = {(each.namespace, each.received) for each in requests if "/proxy/" in each.uri}
    assert sorted(namespace for namespace, _ in asked) == ["hushed", "stock"]


@pytest.mark.slow
def test_unreachable_pods_do_not_hide_a_fault_in_another_cluster(lab, hush, hushed):
    """They are listed first, and their address is that of a member with a port that drops."""
    [replica], namespace = hushed.replicas, lab.create_namespace("far")
    noted = hushed.primary.annotation() | {"api_url": f"http://{replica.pod.ip}:8009/patroni"}
    status = {"podIP": replica.pod.ip, "conditions": [{"type": "Ready", "status": "True"}]}
    for number in range(30):
        metadata = {"name": f"far-{number}", "labels": {"cluster-name": f"far-{number}"}}
        metadata["annotations"] = {"status": json.dumps(noted)}
        spec = {"containers": [{"name": "patroni", "image": "patroni"}]}
        path = f"/api/v1/namespaces/{namespace}/pods"
        lab.api.call("POST", path, {"metadata": metadata, "spec": spec})
        lab.api.patch(f"{path}/far-{number}/status", {"status": status})
    try:
        with replica.pod.host.filtered(incoming="tcp dport 8009 drop"), replica.hung():
            issues = hush.advice("patroni", "-A")
    finally:
        lab.api.delete(path)
    assert [each["subject"] for each in issues] == [str(replica)]
    assert "does not answer on its REST API" in issues[0]["problem"]


def test_status_needs_only_leases(lab, hush, tmp_path):
    rules = [rule("leases", "list", "coordination.k8s.io")]
    for manifest in grant("on-call", ("hushed", "default"), rules):
        lab.api.apply(manifest, "hushed")
    lab.control_plane.write_kubeconfig(tmp_path / "config", lab.token("hushed", "default"))
    flags = ("-n", "hushed", "--kubeconfig", tmp_path / "config")
    assert len(eventually(lambda: hush.json("status", *flags))["members"]) == 2


@pytest.mark.slow
def test_status_watch_shows_lag_as_it_grows(hush, hushed, tmp_path):
    screen = tmp_path / "screen"
    with screen.open("w") as file, hush.start("status", "-wn", "hushed", stdout=file) as process:
        with hushed.replicas[0].replay_paused():
            hushed.primary.write_wal(20 * MIB)
            eventually(lambda: re.search(r"db-1 +replica .* 2\d MiB", screen.read_text()))
        process.send_signal(signal.SIGINT)
        assert process.wait(10) == 0


@pytest.mark.slow
def test_prometheus_answers_every_query(lab, hushed, tmp_path):
    targets = [
        {
            "targets": [f"{member.pod.ip}:{METRICS_PORT}"],
            "labels": {"namespace": "hushed", "pod": member.name, "container": "patroni-hush"},
        }
        for member in hushed.members
    ]
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(MONITORING / "alerts.yaml")],
        "scrape_configs": [{"job_name": "agents", "static_configs": targets}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    flags = [f"--config.file={tmp_path}/prometheus.yml", f"--storage.tsdb.path={tmp_path}/data"]

    def ask(endpoint: str, **parameters) -> dict:
        url = f"http://127.0.0.1:9090/api/v1/{endpoint}?{urlencode(parameters)}"
        response = lab.http("GET", url)
        assert response.status == 200, response.text
        return response.json()["data"]

    def values(query: str) -> list[float]:
        query = re.sub(r"\$__\w+", "1m", query).replace("$namespace", "hushed")
        found = ask("query", query=query.replace("$cluster", "db").replace("$pod", ".*"))["result"]
        return [float(each["value"][1]) for each in found if each["value"][1] != "NaN"]

    dashboard = json.loads((MONITORING / "dashboard.json").read_text())
    panels = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    rules = yaml.safe_load((MONITORING / "alerts.yaml").read_text())["groups"][0]["rules"]

    with lab.spawn("prometheus", *flags, "--web.listen-address=127.0.0.1:9090"):
        eventually(lambda: values("sum(patroni_hush_hushed)") == [2], "the first scrapes")
        eventually(lambda: values('count(patroni_hush:member{cluster="db"})') == [2])
        for each in [each for each in rules if "alert" in each]:
            assert values(each["expr"]) == [], f"{each['alert']} is true of a healthy cluster"

        # Some series exist only while a member is not hushed.
        lab.kubectl("annotate", "-n", "hushed", "pod/db-1", "patroni-hush/mode=observe")
        for query in panels:
            eventually(
                lambda query=query: values(query) or ELSEWHERE.search(query), query, timeout=15
            )
        for variable in dashboard["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            assert values(f"count by ({label}) ({series})")
        for metric in set(re.findall(r"patroni_hush_\w+", " ".join(r["expr"] for r in rules))):
            assert values(metric) or ELSEWHERE.search(metric), f"no agent serves {metric}"

        def pending() -> set:
            alerts = [alert["labels"] for alert in ask("alerts")["alerts"]]
            return {(labels["alertname"], labels["cluster"]) for labels in alerts}

        eventually(lambda: pending() == {("PatroniHushNotHushed", "db")})
        lab.kubectl("annotate", "-n", "hushed", "pod/db-1", "patroni-hush/mode-")
        assert {each["health"] for each in ask("rules")["groups"][0]["rules"]} == {"ok"}
