"""The agent, the injector and the chart agree on every setting. These need no cluster."""

import json

import pytest
import yaml

from e2e.install.release import pod_of, template
from lab import BINARY
from lab.manifests import merged
from lab.process import run

# For each setting, what the agent takes and what it does not.
VALUES = {
    "mode": (["observe", "off", False], ["quiet", True]),
    "lag-threshold": ([1, 67108864, "1.5 GB", "512kB", "16MiB"], [0, "0Mi", "16m", "1gb", -1]),
    "heartbeat": (
        ["1s", "1000ms", "1h 30min", "0.5m", "365d"],
        ["500ms", "0.5s", "0.01m", "200d200d", 0, 30, "367d", "1..s"],
    ),
    "pod-refresh": (["off", False, "never", 0, "5m"], [True, 300, "always"]),
    "min-interval": ([0, "250ms"], ["10", "never"]),
    "pass-after-change": ([0, "3s"], ["3", "never"]),
    "shutdown-timeout": (["1m30s"], ["-1s"]),
    "store": (["configmap"], ["Lease"]),
    "log-level": (["warn"], ["warning"]),
    "log-format": (["json"], ["xml"]),
    "patroni-url": (["https://[::1]:8008/patroni"], ["db:8008", "http://", "http://db:99999"]),
    "postgres-dsn": (
        ["host=/run/pg user='a b'", "postgresql://me@db:5432/postgres?sslmode=disable"],
        ["hots=db", "host=a,b", "db", "user='a"],
    ),
}
CASES = [
    (name, value, good)
    for name, kinds in VALUES.items()
    for good, values in zip((True, False), kinds, strict=True)
    for value in values
]


def inject(pod: dict, *flags):
    words = ["inject", "--api-ip=192.0.2.1", "--strict", "-f", "-", *flags]
    return run(BINARY, *words, input=json.dumps(pod), check=False)


def chart_verdict(folder, **values):
    """The schema's refusal, or else the result of the command that the chart's hook runs."""
    rendered = template("--show-only=templates/check.yaml", check=False, **values)
    if rendered.returncode != 0:
        return rendered
    pod = yaml.safe_load(rendered.stdout)["spec"]["template"]
    (folder / "values").write_text(pod["metadata"]["annotations"]["patroni-hush/config"])
    words = [*pod["spec"]["containers"][0]["args"], f"--config={folder / 'values'}"]
    return run(BINARY, *words, "--api-ip=192.0.2.1", check=False)


@pytest.mark.parametrize(("name", "value", "good"), CASES)
def test_a_value_gets_one_verdict_everywhere(tmp_path, name, value, good):
    text = value if isinstance(value, str) else json.dumps(value)
    # The folder is empty, so the agent ends either way, and lists what is wrong.
    agent = run(
        BINARY, "agent", f"--service-account-dir={tmp_path}", f"--{name}={text}", check=False
    )
    assert agent.returncode == 2
    assert (f"--{name}" not in agent.stderr) == good, agent.stderr

    (tmp_path / "config").write_text(json.dumps({"agent": {name: value}}))
    annotations = {"metadata": {"annotations": {f"patroni-hush/{name}": text}}}
    for result in (
        inject(pod_of("patroni"), "--config", tmp_path / "config"),
        inject(merged(pod_of("patroni"), annotations)),
        chart_verdict(tmp_path, agent={name: value}),
    ):
        assert (result.returncode == 0) == good, result.stderr
        assert good or name in result.stderr


@pytest.mark.parametrize(
    ("named", "values"),
    [
        ("heartbeat", {"presets": [{"name": "a", "agent": {"heartbeat": "1ms"}}]}),
        ("match", {"presets": [{"name": "a", "match": [{"labels": {"a": "b"}}]}]}),
        ("memory", {"resources": {"requests": {"memory": "1Gi"}}}),
        ("cpu", {"resources": {"requests": {"cpu": 0}}}),
        ("cpu", {"spare": {"resources": {"limits": {"cpu": "1m"}}}}),
        ("memory", {"resources": {"requests": {"memory": 70000000}, "limits": {"memory": "64Mi"}}}),
        ("gpu", {"resources": {"limits": {"gpu": 1}}}),
    ],
)
def test_what_would_stop_the_webhook_stops_the_installation(tmp_path, named, values):
    (tmp_path / "config").write_text(json.dumps(values))
    for result in (
        inject(pod_of("patroni"), "--config", tmp_path / "config"),
        chart_verdict(tmp_path, **values),
    ):
        assert result.returncode != 0
        assert named in result.stderr
