"""The agent's command line. Each run has a network of its own, with nothing in it."""

import json
import re
import signal

import pytest
import trustme

from lab import BINARY, REPOSITORY, eventually
from lab.process import Process, run

ALONE = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


@pytest.fixture
def env(tmp_path):
    """Enough for an agent to start. Its API server refuses connections."""
    account = tmp_path / "account"
    account.mkdir()
    (account / "token").write_text("the-token")
    (account / "namespace").write_bytes(b"\xef\xbb\xbfdb\r\n")
    trustme.CA().cert_pem.write_to_path(account / "ca.crt")
    return {
        "HUSH_SERVICE_ACCOUNT_DIR": str(account),
        "HUSH_TRUST_DIR": str(tmp_path / "trust"),
        "HUSH_POD_NAME": "db-0",
        "HUSH_UPSTREAM": "127.0.0.1:1",
        "TMPDIR": str(tmp_path),
    }


def refusal(env, *arguments):
    result = run(*ALONE, BINARY, "agent", *arguments, env=env, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    return result.stderr


def log_of_a_run(env, tmp_path, *arguments, until):
    with Process(*ALONE, BINARY, "agent", *arguments, log=tmp_path / "log", env=env) as agent:
        eventually(lambda: until in agent.output(), until, every=0.02)
        agent.send_signal(signal.SIGTERM)
        assert agent.wait(30) == 0
    return agent.output()


def test_the_manual_and_the_help_list_the_same_flags():
    manual = (REPOSITORY / "docs/configuration.md").read_text().partition("## Live")[0]
    cells = " ".join(re.findall(r"^\| (`--.*?) \|", manual, re.MULTILINE))
    in_help = re.findall(r"^  (--[a-z-]+)", run(BINARY, "agent", "--help").stdout, re.MULTILINE)
    assert sorted(in_help) == sorted(re.findall(r"--[a-z-]+", cells))


BAD_VALUES = {
    "--pod-name": ("../x", "lower-case"),
    "--namespace": ("A B", "lower-case"),
    "--listen": ("0.0.0.0:443", "127.0.0.1:PORT"),
    "--peer-listen": ("9548", ":PORT"),
    "--metrics-listen": (":99999", "1 to 65535"),
    "--upstream": ("ftp://api", "https://HOST:PORT"),
    "--patroni-url": ("http://", "http://HOST:PORT"),
    "--store": ("secret", "lease or configmap"),
    "--lag-threshold": ("lots", "16MiB"),
    "--min-interval": ("10", "90s"),
    "--pass-after-change": ("3", "90s"),
    "--heartbeat": ("1ms", "1s or more"),
    "--pod-refresh": ("often", "never"),
    "--mode": ("loud", "hush, observe, relay or off"),
    "--log-format": ("xml", "text or json"),
}


def test_all_bad_values_are_named_at_once_with_their_accepted_forms(env):
    lines = refusal(env, *(f"{flag}={bad}" for flag, (bad, _) in BAD_VALUES.items())).splitlines()
    for flag, (bad, accepted) in BAD_VALUES.items():
        [line] = [line for line in lines if f" {flag}: " in line]
        assert bad in line
        assert accepted in line


def test_every_flag_has_an_environment_twin(env):
    twins = {"HUSH_" + f[2:].upper().replace("-", "_"): bad for f, (bad, _) in BAD_VALUES.items()}
    assert sorted(re.findall(r"\(from (\w+)\)", refusal(env | twins))) == sorted(twins)


def test_a_refusal_shows_no_password_and_no_control_character(env):
    text = refusal(env, "--postgres-dsn=password=open sesame", "--mode=\x1b[2J")
    assert "--postgres-dsn" in text
    assert "sesame" not in text
    assert "\x1b" not in text


def test_what_is_missing_is_named(env, tmp_path):
    text = refusal({"HUSH_SERVICE_ACCOUNT_DIR": str(tmp_path / "nothing")})
    for cause in ("KUBERNETES_SERVICE_HOST", "nothing/token", "nothing/namespace"):
        assert cause in text
    assert "own address" in refusal(env, "--upstream=127.0.0.1:443")
    assert "--trust-dir" in refusal(env, "--trust-dir", env["HUSH_SERVICE_ACCOUNT_DIR"])
    assert "--no-such-flag" in refusal(env, "--no-such-flag")


def test_the_flag_wins_over_its_twin_and_the_log_can_be_json(env, tmp_path):
    env |= {"HUSH_HEARTBEAT": "1min", "HUSH_LAG_THRESHOLD": "32MB", "HUSH_LOG_FORMAT": "json"}
    log = log_of_a_run(env, tmp_path, "--heartbeat=90s", until="cannot read pod")
    started, failed = (json.loads(line)["message"] for line in log.splitlines())
    assert "db/db-0: mode=hush lag_threshold=32MiB heartbeat=90s" in started
    assert "127.0.0.1:1" in failed
    assert "the-token" not in log
    assert not list(tmp_path.glob("patroni-hush-*")), "the temporary state dir is left"


def test_failing_open_still_fills_the_trust_dir(env, tmp_path):
    log = log_of_a_run(env, tmp_path, "--fail-open", "--mode=loud", until="mode=hush")
    assert "loud" in log
    assert (tmp_path / "trust/token").read_text() == "the-token"
