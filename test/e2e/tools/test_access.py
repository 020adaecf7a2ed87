"""The tools find a cluster and log in as kubectl does, and say in one line when they cannot."""

import base64
import json
import select
import socket
import socketserver
import threading
from datetime import UTC, datetime, timedelta

import pytest

from lab import BINARY, eventually
from lab.manifests import grant, rule

COMMANDS = [("churn", "--for", "1s"), ("status",), ("doctor",)]
NOBODY_REPORTS = "No agent reports in namespace"


@pytest.fixture
def kubeconfig(lab, tmp_path):
    """Writes a kubeconfig with this user, and returns the flags that select it."""

    def write(user: dict, **cluster) -> tuple:
        config = json.loads(lab.control_plane.kubeconfig.read_text())
        config["users"][0]["user"] = user
        config["clusters"][0]["cluster"] |= {k.replace("_", "-"): v for k, v in cluster.items()}
        (tmp_path / "config").write_text(json.dumps(config))
        return ("--kubeconfig", tmp_path / "config")

    return write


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


def test_proxy_url(lab, hush, kubeconfig):
    heads = []
    api_server = (lab.network.hub.address, int(lab.control_plane.url.rsplit(":", 1)[1]))

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            heads.append(self.request.recv(4096).decode())
            with lab.network.hub.connect(*api_server) as server:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                other: dict[socket.socket, socket.socket] = {server: self.request}
                other[self.request] = server
                while ready := select.select(list(other), [], [], 10)[0]:
                    if not (data := ready[0].recv(65536)):
                        return
                    other[ready[0]].sendall(data)

    with lab.network.hub.entered():
        proxy = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel)
    with proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        flags = kubeconfig(
            {"token": lab.api.token},
            server="https://only-the-proxy-knows.test",
            tls_server_name="kubernetes",
            proxy_url=f"http://me:secret@127.0.0.1:{proxy.server_address[1]}",
        )
        result = hush("status", *flags)
        proxy.shutdown()
    assert NOBODY_REPORTS in result.stdout, result.stderr
    assert heads[0].startswith("CONNECT only-the-proxy-knows.test:443 ")
    assert base64.b64encode(b"me:secret").decode() in heads[0]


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
