"""The command refuses what would lose data or hold commits, and acts only on a fresh look."""

import signal
import threading
from contextlib import contextmanager

import pytest

from e2e.rollout.command import costs
from e2e.rollout.site import DELAYED, Site
from lab import eventually, in_parallel
from lab.faulty_api import Exchange, FaultyApi
from lab.stateful import StatefulCluster, is_down

pytestmark = pytest.mark.slow


def add_empty_dir(spec: dict, path: str) -> None:
    pod = spec["template"]["spec"]
    pod["volumes"].append({"name": "fast", "emptyDir": {}})
    pod["containers"][0]["volumeMounts"].append({"name": "fast", "mountPath": path})


def data_on_empty_dir(spec: dict) -> None:
    """The claim is only for dumps."""
    mounts = spec["template"]["spec"]["containers"][0]["volumeMounts"]
    next(mount for mount in mounts if mount["name"] == "data")["mountPath"] = "/dumps"
    add_empty_dir(spec, "/var/lib/postgresql")


def started_by_a_script(spec: dict) -> None:
    [container] = spec["template"]["spec"]["containers"]
    container["command"] = ["sh", "-c", 'cp "$0" /tmp/own.yml && exec patroni /tmp/own.yml']


WAL_ELSEWHERE = {"bootstrap": {"initdb": ["no-sync", {"waldir": "/fast/wal"}]}}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"adjust": data_on_empty_dir}, "data directory /var/lib/postgresql/data"),
        (
            {"adjust": lambda spec: add_empty_dir(spec, "/fast"), "config": WAL_ELSEWHERE},
            "WAL or tablespace in /fast/wal",
        ),
    ],
    ids=["data", "wal"],
)
def test_a_lone_member_on_an_empty_dir_is_kept(new_cluster, options, words):
    site = new_cluster(shape=Site)
    cluster = site.cluster(size=1, **options)
    site.opt_in()
    with costs([cluster], switchovers=0):
        result = site.result("--allow-downtime", code=1)
    assert result.startswith("skipped: db-0 would lose its data")
    assert f"{words} is on the volume fast" in result


def test_the_data_directory_is_asked_for_or_else_stated(new_cluster):
    site = new_cluster(shape=Site)
    cluster = site.cluster(size=1, adjust=started_by_a_script)
    site.opt_in()
    assert site.result("--allow-downtime", "--dry-run") == "planned"
    site.use_the_jobs_rights(without="pods/exec")
    refusal = site.result("--allow-downtime", code=1)
    assert refusal.startswith("skipped: db-0 might lose its data")
    site.lab.run(*refusal.split("`")[1].replace("PATH", "/var/lib/postgresql/data").split())
    assert site.result("--allow-downtime") == "done"
    cluster.wait_until_hushed()
    cluster.assert_nothing_lost()


def test_the_plan_names_clones(new_cluster):
    site = new_cluster(shape=Site)
    cluster = site.cluster(adjust=data_on_empty_dir)
    site.opt_in()
    plan = site.plan()
    for member in cluster.members:
        assert f"replace {member.name} (it has no agent) it will be cloned again" in plan
    with costs([cluster], switchovers=1):
        assert site.result() == "done"


def test_a_delayed_copy_is_not_wiped(new_cluster):
    site = new_cluster(shape=Site)
    cluster = site.cluster(size=3, configs={2: DELAYED}, adjust=data_on_empty_dir)
    site.opt_in()
    with costs([cluster], switchovers=0):
        result = site.result("--allow-downtime", code=1)
    assert result.startswith("skipped: db-2 would lose its delayed copy")


def test_nostream_confirms_no_commit(new_cluster):
    site = new_cluster(shape=Site)
    strict = {"bootstrap": {"dcs": {"synchronous_mode": True, "synchronous_mode_strict": True}}}
    cluster = site.define(size=3, config=strict, tags={2: {"nostream": True, "nofailover": True}})
    cluster.not_streaming = {"db-2"}
    cluster.start()
    site.opt_in()
    with costs([cluster], switchovers=0):
        assert "synchronous_mode_strict would hold commits" in site.result(code=1)


@contextmanager
def last_read_held(api: FaultyApi, seconds: int):
    """Answers 429 to the last read before an eviction. Yields an event that is then set."""
    held, claim_reads = threading.Event(), []

    def is_last_read(exchange: Exchange) -> bool:
        # The claim is checked before the trial pod, and again before the eviction.
        if "/persistentvolumeclaims/" in exchange.path:
            claim_reads.append(exchange.path)
        return (
            len(claim_reads) == 2 and exchange.path.endswith("/endpoints/db") and not held.is_set()
        )

    def hold(exchange: Exchange) -> None:
        exchange.refuse(429, **{"Retry-After": seconds})
        held.set()

    with api.misbehaving(is_last_read, hold):
        yield held


def test_an_old_look_is_not_acted_on(new_cluster):
    site = new_cluster(shape=Site)
    cluster = site.cluster(size=3)
    site.opt_in()
    api, uids = FaultyApi(site.lab), cluster.uids()
    server = f"--server=https://{api.cluster_ip}"

    with last_read_held(api, 60) as held:
        process = site.rollout.spawn(server)
        assert held.wait(90)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130

    with last_read_held(api, 12) as held:
        process = site.rollout.spawn(server, "--timeout=25s")
        assert held.wait(90)
        other = cluster.replicas[-1].name
        with site.crashing_patroni(other):
            eventually(lambda: is_down(cluster.pods()[other]))
            assert site.rollout.finish(process) == 1
    cluster.wait_until_healthy()
    assert cluster.uids() == uids
    cluster.assert_nothing_lost()


def test_an_eviction_answered_504_counts(new_cluster):
    site = new_cluster(shape=Site)
    first, second = in_parallel(
        StatefulCluster.start, [site.define("db"), site.define("next", size=1)]
    )
    site.opt_in()
    api, [replica] = FaultyApi(site.lab), first.replicas

    def apply_and_time_out(exchange: Exchange) -> None:
        with exchange.forwarded():
            exchange.refuse(504)

    def is_successor(container) -> bool:
        pod = container.pod
        return (
            str(pod) == str(replica) and pod.uid != replica.pod.uid and container.name == "patroni"
        )

    with (
        costs([second], switchovers=0),
        site.node.crashing(is_successor),
        api.misbehaving(lambda e: e.path.endswith(f"{replica.name}/eviction"), apply_and_time_out),
    ):
        results = site.rollout.results(
            f"--server=https://{api.cluster_ip}", "--timeout=20s", "--allow-downtime", code=1
        )
    assert results["db"].startswith("failed: after 20s")
    assert results["next"] == "not_started"
    first.wait_until_healthy()
    first.assert_nothing_lost()


def test_percona_is_paused_its_own_way(new_cluster):
    """A bare custom resource stands in for the operator's."""
    site = new_cluster(shape=Site)
    api, group = site.lab.api, "upstream.pgv2.percona.com"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "PostgresCluster", "plural": "postgresclusters"},
        "versions": [{"name": "v1beta1", "served": True, "storage": True, "schema": schema}],
    }
    kind = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    api.create(kind | {"metadata": {"name": f"postgresclusters.{group}"}, "spec": definition})
    cluster = site.cluster(adjust=lambda spec: spec.update(updateStrategy={"type": "OnDelete"}))
    kind = {"apiVersion": f"{group}/v1beta1", "kind": "PostgresCluster"}
    resource = api.create(kind | {"metadata": {"name": "db"}}, site.namespace)
    owner = kind | {"name": "db", "uid": resource["metadata"]["uid"]}
    pending = {"template": {"metadata": {"annotations": {"changed": "yes"}}}}
    api.patch(cluster.path, {"metadata": {"ownerReferences": [owner]}, "spec": pending})
    site.opt_in()
    site.use_the_jobs_rights()

    assert site.result(code=1).endswith("set spec.unmanaged in the PerconaPGCluster")
    paused = {"status": {"conditions": [{"type": "Progressing", "reason": "Paused"}]}}
    api.apply(kind | {"metadata": {"name": "db"}} | paused, site.namespace)
    with costs([cluster], switchovers=1):
        assert site.result() == "done"


def test_it_fits_a_change_window(new_cluster):
    site = new_cluster(shape=Site)
    a, b, c, d = in_parallel(StatefulCluster.start, [site.define(name, size=1) for name in "abcd"])
    site.opt_in()
    api, flags = (
        site.lab.api,
        ("--allow-downtime", "--max-clusters=3", "--keep-going", "--pause=15s"),
    )
    # The claim would go with its pod, so the first cluster fails.
    api.delete(f"/api/v1/namespaces/{site.namespace}/persistentvolumeclaims/data-a-0")
    mark = site.lab.audit.mark()
    # The second one's leader does not answer the API server.
    with b.primary.pod.host.filtered(incoming="tcp dport 8008 drop"):
        results = site.rollout.results(*flags, code=1)
    assert [result.split(":")[0] for result in results.values()] == [
        "failed",
        "done",
        "done",
        "not_started",
    ]

    requests = site.lab.audit.requests(mark, namespace=site.namespace, user="admin")
    locks = {(r.name[0], r.verb): r for r in requests if r.name.endswith("-hush-rollout")}
    assert (locks["c", "get"].received - locks["b", "delete"].received).total_seconds() >= 15
    asked = [r for r in requests if "c-0:8008/proxy/patroni" in r.uri and r.status == 200]
    assert asked[-1].received > locks["b", "delete"].received
    assert [bool(cluster.agent_images()) for cluster in (a, b, c, d)] == [False, True, True, False]
    for cluster in (a, b, c, d):
        cluster.assert_nothing_lost()
