"""`churn` on a real API server, with writers that stand in for operators."""

import base64
import json
import random
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from e2e.tools.tool import Terminal
from lab import BINARY, Setup, eventually
from lab.api import APPLY_PATCH
from lab.manifests import config_map, pod


def annotate(lab, path: str, manager: str, annotations: dict) -> None:
    lab.api.patch(f"{path}?fieldManager={manager}", {"metadata": {"annotations": annotations}})


def stateful_set(lab, namespace: str) -> str:
    labels = {"app": "db"}
    containers = [{"name": "db", "image": "db"}]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    manifest = {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"}}
    lab.api.create(manifest | {"spec": spec}, namespace)
    return f"/apis/apps/v1/namespaces/{namespace}/statefulsets/db"


def new_config_map(lab, namespace: str, name: str = "settings") -> str:
    lab.api.create(config_map(name, {"key": "value"}), namespace)
    return f"/api/v1/namespaces/{namespace}/configmaps/{name}"


def patterns(report: dict) -> list[tuple]:
    return [(each["pattern"], each["managers"], each["fields"]) for each in report["findings"]]


def test_names_both_managers_in_a_fight(lab, hush, namespace):
    path = stateful_set(lab, namespace)
    with hush.churn("sts/db", "-n", namespace) as watch:
        # All within a second or so, which is finer than the times in managedFields.
        for _ in range(3):
            annotate(lab, path, "argocd", {"example.com/owner": "git"})
            annotate(lab, path, "operator", {"example.com/owner": "cr"})
        report = watch.report(writes=6)
    assert patterns(report) == [("fight", ["argocd", "operator"], ["annotation example.com/owner"])]
    assert report["objects"][0]["managers"] == {"argocd": 3, "operator": 3}


def test_names_a_manager_that_undoes_itself(lab, hush, namespace):
    path = stateful_set(lab, namespace)
    with hush.churn("statefulsets.apps", "-n", namespace) as watch:
        for policy in ["Never", "Always", "Never", "Always"]:
            containers = [{"name": "db", "image": "db", "imagePullPolicy": policy}]
            patch = {"spec": {"template": {"spec": {"containers": containers}}}}
            lab.api.patch(f"{path}?fieldManager=operator", patch)
        report = watch.report(writes=4)
    field = "spec.template.spec.containers[name=db].imagePullPolicy"
    assert patterns(report) == [("self-undo", ["operator"], [field])]


def test_does_not_blame_the_setter_for_a_removal(lab, hush, namespace):
    path = stateful_set(lab, namespace)
    with hush.churn("StatefulSet", "-n", namespace) as watch:
        for _ in range(2):
            annotate(lab, path, "reloader", {"checksum": "1"})
            annotate(lab, path, "operator", {"checksum": None})
        report = watch.report(writes=4)
    assert patterns(report) == [("set-and-removed", ["reloader"], ["annotation checksum"])]


def test_names_the_writers_of_a_custom_status(lab, hush, namespace):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
    definition = {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "databases.example.com"},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"plural": "databases", "kind": "Database", "shortNames": ["dbs"]},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        },
    }
    lab.api.create(definition)
    kind = {"apiVersion": "example.com/v1", "kind": "Database"}
    spec = {"spec": {"size": 1}}
    for name in ["patched", "applied"]:
        eventually(
            lambda name=name: lab.api.apply(kind | {"metadata": {"name": name}} | spec, namespace)
        )
    eventually(lambda: "dbs" in lab.kubectl("api-resources", "--api-group=example.com"))

    path = f"/apis/example.com/v1/namespaces/{namespace}/databases"
    with hush.churn("dbs", "-n", namespace) as watch:
        for number in range(3):
            for manager in ["backups", "operator"]:
                status, query = {"status": {manager: number}}, f"status?fieldManager={manager}"
                lab.api.patch(f"{path}/patched/{query}", status)
                lab.api.call("PATCH", f"{path}/applied/{query}", kind | status, APPLY_PATCH)
        report = watch.report(writes=12)

    shared, applied = report["findings"]
    assert (shared["objects"], shared["expected"]) == ([f"{namespace}/patched"], False)
    assert shared["managers"] == ["backups", "operator"]
    assert "server-side apply" in shared["remedy"]
    assert (applied["objects"], applied["expected"]) == ([f"{namespace}/applied"], True)


def test_predicts_the_conflicts_that_a_client_meets(lab, hush, namespace):
    """The writes come in bursts, for which rate times window would be far too high."""
    path, seconds, window = new_config_map(lab, namespace), 12, 0.5
    gaps = random.Random(1)

    def read_then_write() -> bool:
        began, seen = time.monotonic(), lab.api.get(path)
        time.sleep(max(0, began + window - time.monotonic()))
        return lab.api.request("PUT", f"{path}?dryRun=All", seen).status == 409

    arguments = ("cm/settings", "-n", namespace, "--window", "500ms")
    with hush.churn(*arguments) as watch, ThreadPoolExecutor(16) as pool:
        end, tries, writes, next_burst = time.monotonic() + seconds, [], [], 0
        while time.monotonic() < end:
            tries.append(pool.submit(read_then_write))
            if time.monotonic() > next_burst:
                next_burst = time.monotonic() + gaps.uniform(0.5, 2.5)
                for _ in range(3):
                    writes.append(pool.submit(annotate, lab, path, "m", {"n": str(len(writes))}))
            time.sleep(0.1)
        report = watch.report(len(writes))

    measured = sum(each.result() for each in tries) / len(tries)
    predicted = report["objects"][0]["conflictChance"]
    print(f"predicted {predicted:.1%}, measured {measured:.1%} in {len(tries)} tries")
    assert 0.15 < measured < 0.7
    assert predicted == pytest.approx(measured, rel=1 / 3)


@pytest.mark.parametrize("output", ["text", "json"])
def test_prints_no_value_of_a_secret(lab, hush, namespace, output):
    def apply(password: str) -> None:
        # kubectl copies all of this into an annotation.
        annotations = {"users": json.dumps({password: 1})}
        secret = {"apiVersion": "v1", "kind": "Secret", "stringData": {"password": password}}
        secret["metadata"] = {"name": "login", "annotations": annotations}
        lab.kubectl("apply", "-n", namespace, "-f", "-", input=json.dumps(secret))

    apply("hunter-1")
    with hush.churn("secrets", "-n", namespace, output=output) as watch:
        for password in ["hunter-2", "hunter-1", "hunter-2"]:
            apply(password)
        printed = watch.end(writes=3) + watch.terminal.written.decode()
    assert "data.password" in printed
    assert "hunter" not in printed
    assert base64.b64encode(b"hunter").decode() not in printed


def test_uses_colour_on_a_terminal(lab, hush, namespace):
    path = new_config_map(lab, namespace)
    arguments = ("churn", "cm/settings", "-n", namespace)
    with Terminal() as terminal:
        with hush.start(*arguments, stdout=terminal.device, stderr=terminal.device) as process:
            annotate(lab, path, "editor", {"note": "1"})
            terminal.wait_for("of 60s: 1 write to 1 object")
            process.send_signal(signal.SIGINT)
            terminal.wait_for("editor    annotation note")
        assert b"\x1b[1mOBJECT" in terminal.written


def test_follows_pages_and_selectors(lab, hush, namespace):
    for number in range(300):
        manifest = config_map(f"map-{number}", {})
        manifest["metadata"]["labels"] = {"tenth": str(number % 10 == 0)}
        lab.api.create(manifest, namespace)
    everything = hush("churn", "cm", "-n", namespace, "--for", "1s")
    assert everything.stdout == "Watched configmaps for 1s: no writes to 301 objects.\n"
    assert everything.stderr == ""
    assert hush.json("churn", "cm", "-A", "-l", "tenth=True", "--for", "1s")["objectsSeen"] == 30


def test_survives_an_expired_watch(lab, hush, namespace):
    """A restarted API server has forgotten the versions from before its start."""
    path = new_config_map(lab, namespace)

    with hush.churn("cm", "-n", namespace) as watch:
        annotate(lab, path, "before", {"note": "0"})
        watch.wait_for(writes=1)
        watch.process.send_signal(signal.SIGSTOP)
        for note in "12":
            lab.control_plane.server.stop()
            lab.control_plane.server = lab.control_plane.start_server()
            annotate(lab, path, "in-the-gap", {"note": note})
        watch.process.send_signal(signal.SIGCONT)
        watch.wait_for(writes=2)
        annotate(lab, path, "after", {"note": "3"})
        report = watch.report(writes=3)
    assert report["gaps"] >= 1
    assert report["objects"][0]["managers"] == {"before": 1, "in-the-gap": 1, "after": 1}


def test_a_lost_api_server_does_not_pass_for_quiet(lab, hush, namespace):
    path = new_config_map(lab, namespace)
    with hush.churn("cm", "-n", namespace) as watch:
        annotate(lab, path, "editor", {"note": "1"})
        watch.wait_for(writes=1)
        lab.control_plane.server.stop()
        try:
            watch.terminal.wait_for("Reconnecting.")
            watch.process.send_signal(signal.SIGINT)
            assert json.loads(watch.process.communicate()[0])["writes"] == 1
        finally:
            lab.control_plane.server = lab.control_plane.start_server()
        assert watch.process.returncode == 1
        watch.terminal.wait_for("the report is incomplete: no answer from the API server")


@pytest.mark.slow
def test_ten_thousand_pods_fit_in_200_mib(lab, hush, namespace):
    manifest = pod(Setup(), namespace, "db", ipv6=False)
    manifest["spec"]["serviceAccountName"] = "default"
    command = ("inject", "-f", "-", "-o", "json", "--api-ip", lab.control_plane.cluster_ip)
    manifest = json.loads(lab.run(BINARY, *command, input=json.dumps(manifest)).stdout)
    path, names = f"/api/v1/namespaces/{namespace}/pods", [f"db-{n}" for n in range(10_000)]

    def create(name: str) -> None:
        lab.api.create(manifest | {"metadata": manifest["metadata"] | {"name": name}})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, names))
        with hush.churn("-n", namespace) as watch:
            list(pool.map(lambda name: annotate(lab, f"{path}/{name}", "m", {"n": "1"}), names))
            watch.wait_for(writes=10_000)
            watch.process.send_signal(signal.SIGINT)
            # The report fills the pipe, so the process is still there to be asked.
            first = watch.process.stdout.read(1)
            peak = int(hush.process_status(watch.process, "VmHWM")) / 1024
            report = json.loads(first + watch.process.stdout.read())

    size = len(json.dumps(lab.api.get(f"{path}/db-0"), separators=(",", ":")))
    print(f"{peak:.0f} MiB at most, for pods of {size} bytes")
    assert len(report["objects"]) == 10_000
    assert peak < 200
