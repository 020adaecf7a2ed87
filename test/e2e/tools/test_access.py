"""The tools find a cluster and log in as kubectl does, and say in one line when they cannot."""

import base64
import json
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from e2e.tools.proxies import proxy
from lab import BINARY, eventually
from lab.manifests import grant, rule

COMMANDS = [("churn", "--for", "1s"), ("status",), ("doctor",)]
NOBODY_REPORTS = "No agent reports in namespace"


@pytest.fixture
def plugin(tmp_path):
    """An exec plugin that prints this status, and counts its runs in the file `runs`."""

    def write(status: dict) -> dict:
        version = "client.authentication.k8s.io/v1"
        credential = {"apiVersion": version, "kind": "ExecCredential", "status": status}
        (tmp_path / "credential").write_text(json.dumps(credential))
        script = f"cd {tmp_path} && echo run >>runs && cat credential"
        command = {"command": "sh", "args": ["-c", script], "interactiveMode": "Never"}
        return {"exec": {"apiVersion": version} | command}

    return write


def admin_certificate(lab) -> tuple[str, str]:
    issued = lab.control_plane.ca.issue_cert(
        "admin.test", common_name="admin", organization_name="system:masters"
    )
    return issued.cert_chain_pems[0].bytes().decode(), issued.private_key_pem.bytes().decode()


def test_client_certificate(lab, hush, kubeconfig, tmp_path):
    certificate, key = admin_certificate(lab)
    (tmp_path / "key.pem").write_text(key)
    data = base64.b64encode(certificate.encode()).decode()
    flags = kubeconfig({"client-certificate-data": data, "client-key": "key.pem"})
    assert NOBODY_REPORTS in hush("status", *flags).stdout


def test_plugin_that_gives_a_certificate(lab, hush, kubeconfig, plugin):
    certificate, key = admin_certificate(lab)
    user = plugin({"clientCertificateData": certificate, "clientKeyData": key})
    assert NOBODY_REPORTS in hush("status", *kubeconfig(user)).stdout


@pytest.mark.parametrize(("lifetime", "runs_again"), [(900, False), (0, True)])
def test_plugin_runs_again_once_its_token_expires(
    lab, hush, kubeconfig, plugin, tmp_path, lifetime, runs_again
):
    expiry = (datetime.now(UTC) + timedelta(seconds=lifetime)).isoformat()
    user = plugin({"token": lab.api.token, "expirationTimestamp": expiry})
    assert NOBODY_REPORTS in hush("status", *kubeconfig(user)).stdout
    assert ((tmp_path / "runs").read_text().count("run") > 1) == runs_again


def test_plugin_that_prints_yaml(lab, hush, kubeconfig, plugin, tmp_path):
    flags = kubeconfig(plugin({"token": lab.api.token}))
    credential = tmp_path / "credential"
    credential.write_text(yaml.safe_dump(json.loads(credential.read_text())))
    lab.kubectl("get", "pods", *flags)
    assert NOBODY_REPORTS in hush("status", *flags).stdout


@pytest.mark.parametrize("login", ["", "me:secret"], ids=["open", "login"])
@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_proxy_url(lab, hush, kubeconfig, scheme, login):
    def through(url: str) -> tuple:
        server = {"server": "https://only-the-proxy-knows.test", "tls_server_name": "kubernetes"}
        return kubeconfig({"token": lab.api.token}, proxy_url=url, **server)

    with proxy(lab, scheme, login) as server:
        result = hush("status", *through(server.url(login)))
        assert NOBODY_REPORTS in result.stdout, result.stderr
        assert server.targets == {"only-the-proxy-knows.test:443"}
        lab.kubectl("get", "--raw", "/version", *through(server.url(login)))
        for wrong in ["", "me:hunter2"] if login else []:
            refused = hush("status", *through(server.url(wrong)))
            assert_one_line(refused, "the proxy at 127.0.0.1", "user and password")
            assert "hunter2" not in refused.stderr


def test_socks_proxy_in_the_environment(lab, hush):
    with proxy(lab, "socks5") as server:
        env = {"HTTPS_PROXY": server.url(), "NO_PROXY": str(lab.network.hosts)}
        assert NOBODY_REPORTS in hush("status", env=env).stdout
        assert server.targets == set()
        assert NOBODY_REPORTS in hush("status", env=env | {"NO_PROXY": ""}).stdout
        assert server.targets == {lab.control_plane.url.removeprefix("https://")}


def test_server_with_no_scheme(lab, hush, kubeconfig):
    server = lab.control_plane.url.removeprefix("https://")
    flags = kubeconfig({"token": lab.api.token}, server=server)
    assert NOBODY_REPORTS in hush("status", *flags).stdout


def test_a_login_that_cannot_work_is_named(lab, hush, kubeconfig, tmp_path):
    password = hush("status", *kubeconfig({"username": "admin", "password": "hunter2"}))
    assert_one_line(password, "no username and password since 1.19")
    assert "hunter2" not in password.stderr
    assert_one_line(hush("status", *kubeconfig({})), "has no credentials")

    files = {"client-certificate": str(tmp_path / "crt"), "client-key": str(tmp_path / "key")}
    request = ("req", "-x509", "-newkey", "rsa:1024", "-nodes", "-subj", "/CN=old")
    lab.run("openssl", *request, "-out", tmp_path / "crt", "-keyout", tmp_path / "key")
    assert_one_line(hush("status", *kubeconfig(files)), "only 1024 bits")


def test_impersonation(lab, hush, kubeconfig, namespace):
    binding = ("rolebinding", "reader", "--clusterrole=cluster-admin", "--group=dba")
    lab.kubectl("create", *binding, "-n", namespace)
    churn = ("churn", "cm", "-n", namespace, "--for", "1s")
    assert_one_line(hush(*churn, "--as", "ann"), 'User "ann" cannot list')
    flags = ("--as=ann", "--as-group", "dba", "--as-group", "staff")
    eventually(lambda: hush(*flags, *churn).returncode == 0, timeout=10)

    user = {"token": lab.api.token, "as": "bob", "as-uid": "7"}
    user["as-user-extra"] = {"example.com/ticket": ["42"]}
    assert_one_line(hush(*churn, *kubeconfig(user)), 'User "bob" cannot list')
    assert_one_line(hush(*churn, *kubeconfig(user), "--as", "ann"), 'User "ann" cannot list')
    assert hush(*churn, *kubeconfig(user | {"as-groups": ["dba"]})).returncode == 0


def test_in_a_pod(lab, tmp_path):
    namespace = lab.create_namespace("inside")
    for manifest in grant("watcher", (namespace, "default"), [rule("configmaps", "list watch")]):
        lab.api.apply(manifest, namespace)
    (tmp_path / "token").write_text(lab.token(namespace, "default"))
    (tmp_path / "namespace").write_text(namespace)
    (tmp_path / "ca.crt").write_text(lab.control_plane.ca_file.read_text())
    mounts = ["--dev-bind", "/", "/", "--tmpfs", "/run"]
    mounts += ["--ro-bind", tmp_path, "/run/secrets/kubernetes.io/serviceaccount"]
    env = {
        "KUBECONFIG": "",
        "KUBERNETES_SERVICE_HOST": lab.control_plane.cluster_ip,
        "KUBERNETES_SERVICE_PORT": "443",
    }
    command = ("bwrap", *mounts, BINARY, "churn", "cm", "--for", "1s")
    result = eventually(lambda: lab.run(*command, env=env), timeout=10)
    assert "no writes to 1 object" in result.stdout


def test_as_a_kubectl_plugin(lab):
    env = {"PATH": f"{BINARY.parent}:{lab.env['PATH']}"}
    assert f"{NOBODY_REPORTS} db." in lab.kubectl("hush", "status", "-n", "db", env=env)
    assert lab.kubectl("__complete", "hush", "ch", env=env).split() == ["churn", ":4"]


@pytest.mark.parametrize(
    ("line", "word", "offered"),
    [("st", "st", "status"), ("status --context ", "", "lab"), ("churn --output=j", "j", "json")],
)
def test_bash_completion(lab, line, word, offered):
    script = """source <("$1" completion bash)
        COMP_LINE="patroni-hush $2"; COMP_POINT=${#COMP_LINE}
        _patroni_hush "$1" "$3"; echo "${COMPREPLY[@]}" """
    assert lab.run("bash", "-c", script, "bash", BINARY, line, word).stdout == f"{offered}\n"


def assert_one_line(result, *words: str) -> None:
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1), result
    for word in words:
        assert word in result.stderr


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_each_obstacle_gets_one_line(lab, hush, kubeconfig, command):
    assert_one_line(hush(*command, env={"KUBECONFIG": ""}), "no cluster", "set KUBECONFIG")
    assert_one_line(hush(*command, "--context", "prod"), 'no context "prod"', "one of lab")

    admin = {"token": lab.api.token}
    closed = kubeconfig(admin, server="https://127.0.0.1:1")
    assert_one_line(hush(*command, *closed), "127.0.0.1:1", "check the network")
    wrong_name = kubeconfig(admin, tls_server_name="other.test")
    assert_one_line(hush(*command, *wrong_name), "check the certificates")

    expired = hush(*command, *kubeconfig({"token": "an-old-token"}))
    assert_one_line(expired, "log in again")
    assert "an-old-token" not in expired.stderr

    powerless = kubeconfig({"token": lab.token(lab.create_namespace("powerless"), "default")})
    assert_one_line(hush(*command, "-A", *powerless), "cannot list", "ask for that permission")


def test_churn_needs_to_watch_as_well_as_list(lab, hush, kubeconfig, namespace):
    for manifest in grant("lister", (namespace, "default"), [rule("pods", "list")]):
        lab.api.apply(manifest, namespace)
    flags = ("-n", namespace, *kubeconfig({"token": lab.token(namespace, "default")}))
    assert_one_line(hush("churn", *flags), "cannot watch", "ask for that permission")


def test_churn_names_what_it_cannot_find(hush):
    assert_one_line(hush("churn", "widgets"), '"widgets"', "kubectl api-resources")
    assert_one_line(hush("churn", "pod/gone"), '"gone" was not found in namespace default')
    assert_one_line(hush("churn", "tokenreviews"), "cannot be watched")
    assert_one_line(hush("churn", "-l", "a b c"), "400")
    bad_values = hush("churn", "a/b/c", "--for", "soon", "--window", "0s", "-o", "xml")
    assert (bad_values.returncode, bad_values.stderr.count("patroni-hush churn: ")) == (2, 4)
