"""`patroni-hush inject` on the command line. These need no cluster."""

import json

import pytest
import yaml

from e2e.install.release import has_agent, pod_of
from lab import BINARY
from lab.process import run

SERVICE = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db"}}


def inject(*arguments, **options):
    return run(BINARY, "inject", "--api-ip=192.0.2.1", *arguments, check=False, **options)


def stateful_set(pod: dict) -> dict:
    spec = {"template": {"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]}}
    return {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "s"}, "spec": spec}


def test_only_the_patroni_workloads_of_a_stream_change():
    redis = stateful_set({"metadata": {"labels": {}}, "spec": {"containers": [{"name": "redis"}]}})
    listed = {"apiVersion": "v1", "kind": "List", "items": [stateful_set(pod_of("spilo"))]}
    text = yaml.safe_dump_all([SERVICE, None, pod_of("pgo"), redis, listed])
    result = inject("-f", "-", "--strict", input=text)
    service, pod, untouched, listed = yaml.safe_load_all(result.stdout)
    assert (result.returncode, service, untouched) == (0, SERVICE, redis)
    assert has_agent(pod) and has_agent(listed["items"][0]["spec"]["template"])
    assert "StatefulSet/s was not injected: no_patroni" in result.stderr
    assert inject("-f", "-", input=result.stdout).stdout == result.stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("dump", [yaml.safe_dump, lambda pod: json.dumps(pod, indent="\t")])
def test_a_file_saved_on_windows_gives_the_same_pod(tmp_path, encoding, dump):
    text = dump(pod_of("pgo"))
    (tmp_path / "pod").write_text(text, encoding=encoding, newline="\r\n")
    saved = inject("-f", tmp_path / "pod", "-o", "json")
    assert saved.returncode == 0, saved.stderr
    assert saved.stdout == inject("-f", "-", "-o", "json", input=text).stdout


def test_an_input_with_no_pod_is_told_what_it_has():
    result = inject("-f", "-", "--strict", input=yaml.safe_dump_all([SERVICE, {"kind": "pod"}]))
    assert result.returncode == 1
    assert 'no Pod or pod template, only "Service", "pod"' in result.stderr


def test_a_skipped_pod_is_printed_and_fails_only_if_strict():
    pod = pod_of("patroni")
    pod["spec"]["hostNetwork"] = True
    results = [inject("-f", "-", *flags, input=json.dumps(pod)) for flags in ([], ["--strict"])]
    assert [result.returncode for result in results] == [0, 1]
    assert all(yaml.safe_load(result.stdout)["spec"] == pod["spec"] for result in results)


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ([], "", "the input is empty"),
        ([], "kind: Pod\nspec: [\n", "standard input: line"),
        ([], "replicas: 3\n", "document 1: not a Kubernetes object"),
        (["-f", "/nonexistent.yaml"], "kind: Service", "cannot read /nonexistent.yaml"),
        (["--api-ip=192.0.2.1:443"], "kind: Service", "a port goes in --api-port"),
    ],
)
def test_bad_input_is_named_and_nothing_is_printed(arguments, text, message):
    result = inject("-f", "-", *arguments, input=text)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
