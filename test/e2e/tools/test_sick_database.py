"""One database under a StatefulSet, broken in one way after another, and mended in between."""

import re
from contextlib import contextmanager

import pytest

from e2e.tools.examination import VALUES, Examination, paste
from lab import MIB, REPOSITORY, Setup, eventually
from lab.images import OLDEST_PATRONI
from lab.node import BROKEN, MISSING
from lab.stateful import CHART, RELEASE, StatefulCluster

pytestmark = pytest.mark.slow

AGENT, SPARE = "patroni-hush", "patroni-hush-spare"
SERVICE = "/api/v1/namespaces/db/services/main"
OPT_IN = {"patroni-hush/inject": "true"}


@pytest.fixture(scope="module")
def cluster(lab, node, chart):
    """With a synchronous standby and a Service that has a selector, as under Zalando's operator."""
    lab.create_namespace("db", OPT_IN)
    config = {"bootstrap": {"dcs": {"synchronous_mode": True}}}
    cluster = StatefulCluster(node, "db", "main", Setup("configmaps"), config=config).start()
    spec = {"selector": {"cluster-name": "main", "role": "primary"}, "ports": [{"port": 5432}]}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "main"}, "spec": spec}
    lab.api.create(service, "db")
    return cluster


def served(lab) -> list[str]:
    slices = lab.api.get("/apis/discovery.k8s.io/v1/namespaces/db/endpointslices")["items"]
    endpoints = [each for one in slices for each in one["endpoints"] or []]
    return [each["targetRef"]["name"] for each in endpoints if each["conditions"]["ready"]]


@contextmanager
def refusing_replication(primary):
    def set_login(word: str) -> None:
        primary.sql(f"set synchronous_commit = local; alter role replicator {word}")

    set_login("nologin")
    primary.sql("select pg_terminate_backend(pid) from pg_stat_replication")
    try:
        yield
    finally:
        set_login("login")


@contextmanager
def service_with(lab, spec: dict):
    before = lab.api.get(SERVICE)["spec"]
    lab.api.patch(SERVICE, {"spec": spec})
    try:
        yield
    finally:
        lab.api.patch(SERVICE, {"spec": {key: before[key] for key in spec}})


@contextmanager
def policy(lab, expression: str):
    """Every new pod in db must meet the expression, and one without labels must not."""
    common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "house-rule"}}
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    constraints = {"resourceRules": [pods | {"operations": ["CREATE"]}]}
    constraints["namespaceSelector"] = {"matchLabels": {"kubernetes.io/metadata.name": "db"}}
    spec = {"matchConstraints": constraints, "validations": [{"expression": expression}]}
    binding = {"policyName": "house-rule", "validationActions": ["Deny"]}
    lab.api.create(common | {"kind": "ValidatingAdmissionPolicy", "spec": spec})
    lab.api.create(common | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
    bare = {"metadata": {"name": "bare"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}

    def status() -> int:
        return lab.api.request("POST", "/api/v1/namespaces/db/pods?dryRun=All", bare).status

    eventually(lambda: status() == 422, "the policy to apply")
    try:
        yield
    finally:
        kinds = "validatingadmissionpolicybinding,validatingadmissionpolicy"
        lab.kubectl("delete", kinds, "house-rule")
        eventually(lambda: status() == 201, "the policy to go")


def test_patroni_is_paused_and_then_the_synchronous_standby_is_stopped(cluster, exam):
    primary, [standby] = cluster.primary, cluster.replicas
    primary.rest("/config", "PATCH", {"pause": True})
    try:
        exam.finds("db/main: Patroni is paused", code=0)
        eventually(lambda: standby.annotation()["pause"])
        standby.patroni.exec(
            "sh", "-c", "kill -INT $(head -1 /var/lib/postgresql/data/postmaster.pid)"
        )
        exam.finds(f"{standby}: PostgreSQL is not running", "no synchronous standby")
        exam.lists(f"{standby.name}: PostgreSQL is not running")
    finally:
        primary.rest("/config", "PATCH", {"pause": None})


def test_the_standby_does_not_stream(cluster, exam):
    [standby] = cluster.replicas
    with refusing_replication(cluster.primary):
        exam.finds(f"{standby}: The standby is not streaming")
        exam.lists(" not streaming ", f"{standby.name}: The standby is not streaming")
        exam.finds("is not streaming", code=0, command=("doctor", "--preflight"))


def test_replay_is_stuck(cluster, exam):
    [standby] = cluster.replicas
    with standby.replay_paused():
        exam.finds(f"{standby}: The standby is behind, and made no progress", code=0)
        cluster.primary.write_wal(20 * MIB)
        assert re.search(r"The standby is 2\d MiB behind", exam.finds("MiB behind", code=0))


def test_the_standbys_patroni_hangs(cluster, exam):
    [standby] = cluster.replicas
    with standby.hung():
        exam.finds(f"{standby}: Patroni does not answer")


def test_the_service_selects_another_role(lab, exam):
    with service_with(lab, {"selector": {"role": "master"}}):
        exam.finds("FAIL db/main: New clients of the Service main cannot connect", "role label")


def test_the_service_has_the_wrong_port(lab, exam):
    with service_with(lab, {"ports": [{"port": 5432, "targetPort": 5433}]}):
        exam.finds("FAIL db/main: New clients of the Service main cannot connect", "targetPort")


@pytest.mark.parametrize(
    ("container", "fault"), [(SPARE, BROKEN), (AGENT, MISSING)], ids=[SPARE, AGENT]
)
def test_our_container_is_down_in_the_primary_and_the_fixes_work(
    lab, node, chart, cluster, exam, container, fault
):
    primary, timeline = cluster.primary, cluster.timeline()
    with node.bad_image("patroni-hush:bad", fault):
        lab.kubectl(
            "-n", "db", "set", "image", "pod", primary.name, f"{container}=patroni-hush:bad"
        )
        text = exam.finds("The pod is still Ready.", f"{container}=patroni-hush:1")
        assert "cannot connect" not in text
        assert served(lab) == [primary.name]

        chart.scale(0)
        text = exam.finds(f"FAIL {primary}: ", "New clients of the Service main cannot connect")
        exam.lists(f"{primary.name}: ", "takes no new clients")
        eventually(lambda: served(lab) == [])

        paste(lab, text, "publishNotReadyAddresses")
        eventually(lambda: served(lab) == [primary.name])
        paste(lab, text, "set image")
        chart.scale(1)
        cluster.wait_until_healthy()
    lab.api.patch(SERVICE, {"spec": {"publishNotReadyAddresses": None}})
    assert cluster.timeline() == timeline


def test_the_trial_pod_passes_a_policy_that_the_members_pass(lab, exam):
    labelled = "has(object.metadata.labels) && 'application' in object.metadata.labels"
    named = "object.metadata.name.matches('^main-[0-9]+$')"
    with policy(lab, f"{labelled} && {named} && object.spec.serviceAccountName == 'main'"):
        exam.is_well()


def test_a_deleted_member_does_not_come_back(lab, cluster, exam):
    [standby] = cluster.replicas
    lab.kubectl("cordon", "lab")
    try:
        with policy(lab, "false"):
            lab.kubectl("-n", "db", "delete", "pod", standby.name)
            exam.finds(f"{standby}: The pod does not exist", "describe statefulset main")
            exam.lists("no: no_pod", f"{standby.name}: The pod does not exist")
        # The controller would otherwise wait out its back-off.
        lab.kubectl("-n", "db", "annotate", "statefulset", "main", "retry=now")
        exam.finds(f"{standby}: The pod cannot be scheduled: the only node is cordoned")
    finally:
        lab.kubectl("uncordon", "lab")


def test_an_upgrade_of_the_webhook_fails(node, chart, exam):
    with node.bad_image("patroni-hush:2", BROKEN):
        words = ["--no-hooks", "--reuse-values", "--set-string=image.tag=2"]
        chart.helm("upgrade", RELEASE, CHART, *words)
        text = exam.finds("This pod of the webhook is not Ready (", code=0)
        assert f"`helm -n {RELEASE} rollback {RELEASE}`" in text
        chart.helm("rollback", RELEASE)


def test_preflight_goes_through_the_installed_webhook(lab, chart, exam):
    """Only the webhook knows the chart's image, and the namespace has not opted in."""
    preflight = ("doctor", "--preflight")
    lab.kubectl("label", "namespace", "db", "patroni-hush/inject-")
    try:
        assert "would reserve" in exam.finds("All is well.", code=0, command=preflight)
        tags = "object.spec.?initContainers.orValue([]).all(c, !c.image.endsWith(':1'))"
        with policy(lab, f"has(object.metadata.labels) && {tags}"):
            exam.finds("Refused with the agent", "house-rule", command=preflight)
    finally:
        lab.kubectl("label", "namespace", "db", "patroni-hush/inject=true")


def test_the_chart_has_a_wrong_address_for_the_api_server(lab, chart, exam):
    words = (
        "New pods get 10.9.9.9 port 443",
        f"apiServer.clusterIP to {lab.control_plane.cluster_ip}",
    )
    chart.install("1", apiServer={"clusterIP": "10.9.9.9"}, **VALUES)
    try:
        exam.finds(*words)
        exam.finds(*words, command=("doctor", "--preflight"))
    finally:
        chart.install("1", **VALUES)


def test_the_runbooks_command_switches_the_fleet_off(lab, cluster, exam):
    runbook = (REPOSITORY / "docs/runbook.md").read_text()
    command = re.search("(?m)^kubectl (annotate pods -A .*)", runbook)[1]
    for mode in ("relay", "off"):
        lab.kubectl(*re.sub(r"mode=\w+", f"mode={mode}", command).split())
        shown = f"{mode} (annotation) no: {mode}"
        exam.lists(f"{shown} main main-1", f"{shown} 2 members")
    assert [member.agent.metric("listening") for member in cluster.members] == [0, 0]
    lab.kubectl("annotate", "pods", "-n", "db", "--all", "patroni-hush/mode-")


def test_patroni_runs_in_no_member(lab, hush, node, cluster):
    members, exam = cluster.members, Examination(hush, "db")
    with node.bad_image(members[0].patroni.spec["image"], BROKEN):
        for member in members:
            member.patroni.kill()
        text = exam.finds("db/main: No member is running", "last resort is the mode off")
        exam.lists("Patroni's container is not running", "No member is running")
        paste(lab, text, "mode=relay")
        assert {
            p["metadata"]["annotations"]["patroni-hush/mode"] for p in cluster.pods().values()
        } == {"relay"}

        with policy(lab, "false"):
            lab.kubectl("-n", "db", "delete", "pod", "--all")
            exam.finds("db/main-0 and db/main-1: The pod does not exist")
            exam.lists("2 with problems")


def test_an_old_patroni_without_agents_is_judged_too(lab, hush, node, chart):
    """Its annotation does not say whether it streams. It keeps its lock in Endpoints."""
    lab.create_namespace("old")
    cluster = StatefulCluster(node, "old", "main", Setup(version=OLDEST_PATRONI)).start()
    [standby], exam = cluster.replicas, Examination(hush, "old")
    assert "has not opted in" in exam.finds("All is well.", code=0)
    exam.lists(" streaming ")
    with refusing_replication(cluster.primary):
        exam.finds(f"{standby}: The standby is not streaming")
        exam.lists(f"{standby.name}: The standby is not streaming")

    with standby.hung(), cluster.primary.hung():
        exam.finds("old/main: The leader lock has expired")
