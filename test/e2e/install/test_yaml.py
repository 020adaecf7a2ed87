"""YAML means what it means to kubectl, which is the oracle here. These need no cluster."""

import json

import pytest

from lab import BINARY
from lab.paths import installed
from lab.process import run

HEAD = "apiVersion: example.test/v1\nkind: Sample\nmetadata: {name: a}\n"
JSON = '{"apiVersion": "example.test/v1", "kind": "Sample", "metadata": {"name": "a"}, "v": %s}'

SCALARS = r"""
    0755 0o755 0O17 089 00 -0 +0x1F -0x1f 0X_f 0b101 -0b11 0b2 0x 1_000 _1 +_1 1__ 1_0.5 ._5 .5_5
    1e3 1E+3 1e-7 1.0 -0.0 1. .5 -.5 +.5e1 . 1e 1e400 0x1p3 1.10 0.30000000000000004 1e21
    9223372036854775807 -9223372036854775808 -9300000000000000000 99999999999999999999
    12:30 1:20:30.5 2026-01-01 2026-01-01T10:00:00Z 1.2.3 1Gi inf NaN .iNf Infinity +inf
    y N yes NO on Off oN true tRue ~ null NULL nil = << a#b a:b -a é 😀
"""
VALUES = [
    *SCALARS.split(),
    *("!!string False", "!!str 1", "!mine 1", "! on", "!!int '12'", "!!float 3", "!!bool 'yes'"),
    *("!!null ''", "!!str", "!mine", "!!timestamp 2026-01-01", "!!binary aMOp", "!mine {a: 1}"),
    *("!<tag:yaml.org,2002:int> '7'", "!!set {a, b}", "!!omap [a: 1, b: 2]", "!!seq x"),
    *(r'"\_\N\L\P\e\0\x41\xe9\u00e9\U0001F600\ \"\t"', r'"\uFFFF"', "'it''s'", '"a\\\n  b"'),
    *("|\n a\n\n  b\n", "|-\n a\n", "|+\n a\n\n", ">\n a\n b\n\n  c\n d\n", "|2\n    a\n  b\n"),
    *("|\n a \n \tb\n", "a\n b\n\n c", "a\u00a0b", "a\t# comment"),
    *("[a, b: c, {d}, http://e/f, 1:2, ]", '{"a":1, b: , ? c}', "\n- - a\n  - b\n-\n- c"),
    "{on: a, 0x10: b, 1.50: c, 1e6: d, 3.14159265358979: e, 'no': f, 010: g, .inf: h, '': i}",
    "{2026-01-01: a, !!str 1.0: b, 2.0: c, 0.00001: d, 100000.0: e, '<<': f, =: g}",
    *("{a: 1, b: 2, a: 3}", "{a: {x: 1}, a: {z: 2}}", "{a: 1, a: null}"),
    "[&a {x: 1, z: 2}, {z: 3, <<: *a}, {<<: *a, z: 3}, {<<: [{x: 0}, *a]}, {<<: {x: 5}, <<: *a}]",
    *("{!!merge <<: {a: 1}}", "{<<: []}", "{<<: {<<: {a: 1}, b: 2}}"),
    *("[&a 1, *a, &a 2, *a]", "[&k key, {*k : 1}]", "[&a on, *a, &b !!str on, *b]"),
    "|\n the last line, with no line break",
]
STREAMS = {
    "markers": f"---\n# nothing\n---\n{HEAD}...\n--- # second\n{HEAD}v: 1\n---\n",
    "CRLF": f"{HEAD}v: |\n  a\n  b\n---\n{HEAD}".replace("\n", "\r\n"),
    "CR": f"{HEAD}v: |\n  a\n  b\n".replace("\n", "\r"),
    "escaped quotes": HEAD + r"""v: ["it\'s", "a\\'", "\\\'", 'b\', c\'d]  # e\'""",
    "JSON escapes": JSON % r'"\ud83d\ude00 \/ \u0000"',
    "JSON numbers": JSON % "[0.3, 1e3, 1.0, 9007199254740993]",
    "JSON key twice": JSON % '{"a": 1, "a": 2}',
    "JSON run": f"\ufeff{JSON % 1}\n{JSON % 2}{JSON % 3}",
    "JSON, then YAML": f"{JSON % 1}\n---\n{HEAD}",
    "flow style": JSON % "[on, 'a', ]" + " # comment",
}
REFUSED = [
    *(".inf", "-.INF", ".nan", "!!int x", "!!bool 1", "!!null x", "!!float x", "!!binary '*'"),
    *("{~: 1}", "{[a]: 1}", "{{ .Values.a }}", "{<<: 1}", "{<<: [[]]}", "{<<: }", "*a", "&a [*a]"),
    *("a: b", "[a", '"a', r'"\q"', r'"\ud83d"', "@a", "\n\t- a", "a\x01", "|\n  a\n b"),
]


def kubectl(file):
    words = ["annotate", "--local", "-f", file, "-o", "json", "unused-"]
    return run(installed("kubernetes") / "bin/kubectl", *words, check=False)


def inject(file, *flags):
    return run(BINARY, "inject", "--api-ip=192.0.2.1", "-f", file, *flags, check=False)


def objects(result) -> list[dict]:
    assert result.returncode == 0, result.stderr
    found, rest = [], result.stdout
    while rest:
        each, end = json.JSONDecoder().raw_decode(rest)
        found += each.get("items", [each])
        rest = rest[end:].lstrip()
    # Compared as text, because to Python 1 is True.
    return [json.dumps(each.get("v"), sort_keys=True) for each in found]


def assert_same_meaning(file, names) -> None:
    """Both as it is read, and once kubectl has read what was written."""

    def named(result) -> dict:
        return dict(zip(names, objects(result), strict=True))

    expected = named(kubectl(file))
    for output in ("json", "yaml"):
        written = file.with_suffix(f".{output}")
        result = inject(file, "-o", output)
        assert result.returncode == 0, result.stderr
        written.write_text(result.stdout)
        assert named(kubectl(written)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
def test_values(tmp_path, encoding):
    text = "\n".join(f"---\n{HEAD}v: {value}" for value in VALUES)
    (tmp_path / "in").write_text("\ufeff" * ("16" in encoding) + text, encoding)
    assert_same_meaning(tmp_path / "in", VALUES)


@pytest.mark.parametrize("name", STREAMS)
def test_streams(tmp_path, name):
    (tmp_path / "in").write_text(STREAMS[name], newline="")
    assert_same_meaning(tmp_path / "in", range(STREAMS[name].count("Sample")))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("v: caf\udce9", "must be text in UTF-8"),
        ("v: 1 # caf\udce9", "must be text in UTF-8"),
        ("v: !!binary /w==", "must be UTF-8 text"),
        (f"---\n\ufeff{HEAD}", "a byte order mark may stand only at the start"),
        ("v: " + "[" * 300 + "]" * 300, "the limit of 200 levels"),
    ],
)
def test_what_only_kubectl_reads_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "in").write_text(HEAD + text, errors="surrogateescape")
    assert kubectl(tmp_path / "in").returncode == 0
    assert cause in inject(tmp_path / "in").stderr


@pytest.mark.parametrize("value", REFUSED)
def test_what_kubectl_refuses_is_refused_with_its_line(tmp_path, value):
    (tmp_path / "in").write_text(f"{HEAD}v: {value}\n")
    assert kubectl(tmp_path / "in").returncode != 0
    result = inject(tmp_path / "in")
    assert (result.returncode, result.stdout) == (2, "")
    assert ": line " in result.stderr


def test_a_repeated_key_is_warned_of(tmp_path):
    (tmp_path / "in").write_text(f"{HEAD}v: 1\nv: 2\n")
    assert 'line 5: the key "v" appears twice' in inject(tmp_path / "in").stderr


def test_a_kubeconfig_is_read_in_the_same_way(tmp_path):
    """No server is called: the context names a cluster that the file lacks."""
    text = """
        current-context: first
        current-context: !!string on
        base: &base {cluster: !name 010}
        contexts: [{name: "on", context: {cluster: other, <<: *base}}]
    """
    (tmp_path / "config").write_text(text, "utf-16")
    flag = f"--kubeconfig={tmp_path / 'config'}"
    for program in (
        [installed("kubernetes") / "bin/kubectl", "config", "view", "--minify"],
        [BINARY, "status"],
    ):
        assert "010" in run(*program, flag, check=False).stderr
