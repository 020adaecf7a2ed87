"""The static program in roots that hold only what each test names, on a host with no network."""

import json
import os
import shutil
import socket
import ssl
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import trustme

from lab.network import Host
from lab.process import run

NAME = "api.example.test"
CA = trustme.CA()
AUTHORITY = CA.cert_pem.bytes().decode()
HOSTS = {"etc/hosts": f"127.0.0.1 {NAME}\n"}
DEBIAN = {"etc/ssl/certs/ca-certificates.crt": AUTHORITY}
REACHED = "this server has been reached"


class Refusing(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        body = json.dumps({"kind": "Status", "code": 400, "message": REACHED}).encode()
        self.send_response(400)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_) -> None:
        pass


def answer_dns(server: socket.socket) -> None:
    """Every name has the one address 127.0.0.1."""
    with suppress(OSError):
        while True:
            query, client = server.recvfrom(512)
            question = query[12 : query.index(0, 12) + 5]
            wants_ipv4 = question[-4:-2] == b"\0\1"
            header = query[:2] + bytes([0x81, 0x80, 0, 1, 0, wants_ipv4, 0, 0, 0, 0])
            record = bytes([0xC0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 127, 0, 0, 1])
            server.sendto(header + question + record * wants_ipv4, client)


@pytest.fixture(scope="module")
def host():
    """Serves HTTPS for NAME, and DNS at 127.0.0.53."""
    with ExitStack() as cleanup:
        host = Host(f"hush-dist-{os.getpid()}", "127.0.0.1")
        cleanup.callback(host.remove)
        with host.entered():
            https = cleanup.enter_context(HTTPServer(("127.0.0.1", 443), Refusing, False))
            dns = cleanup.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        https.socket.bind(("127.0.0.1", 443))
        https.socket.listen()
        dns.bind(("127.0.0.53", 53))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        CA.issue_cert(NAME).configure_cert(tls)
        https.socket = tls.wrap_socket(https.socket, server_side=True)
        threading.Thread(target=https.serve_forever, daemon=True).start()
        cleanup.callback(https.shutdown)
        threading.Thread(target=answer_dns, args=[dns], daemon=True).start()
        yield host


@pytest.fixture
def status_with(host, program, tmp_path):
    """Gives what `patroni-hush status` complains of in a root with these files."""

    def status(files: dict[str, str], **env: str) -> str:
        kubeconfig = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": f"https://{NAME}"}}],
            "users": [{"name": "test", "user": {"token": "test"}}],
        }
        for name, text in (files | {"kubeconfig": json.dumps(kubeconfig)}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        shutil.copy(program, tmp_path)
        command = ["chroot", tmp_path, "/patroni-hush", "status", "--kubeconfig=/kubeconfig"]
        return run(*host.enter, *command, env=env, check=False).stderr

    return status


@pytest.mark.parametrize(
    "bundle",
    [
        pytest.param("etc/ssl/certs/ca-certificates.crt", id="debian"),
        pytest.param("etc/pki/tls/certs/ca-bundle.crt", id="red-hat"),
        pytest.param("etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", id="fedora"),
        pytest.param("etc/ssl/ca-bundle.pem", id="suse"),
        pytest.param("etc/ssl/cert.pem", id="alpine"),
    ],
)
def test_the_systems_cas_are_found(status_with, bundle):
    assert REACHED in status_with(HOSTS | {bundle: AUTHORITY})


def test_a_server_that_the_system_does_not_trust_is_refused(status_with):
    other = dict.fromkeys(DEBIAN, trustme.CA().cert_pem.bytes().decode())
    assert "certificate" in status_with(HOSTS | other)


def test_ssl_cert_file_replaces_the_systems_cas(status_with):
    files = HOSTS | DEBIAN | {"other.pem": trustme.CA().cert_pem.bytes().decode()}
    assert "certificate" in status_with(files, SSL_CERT_FILE="/other.pem")
    assert REACHED in status_with(files | {"other.pem": AUTHORITY}, SSL_CERT_FILE="/other.pem")


def test_names_resolve_through_dns(status_with):
    assert "cannot resolve" in status_with(DEBIAN)
    assert REACHED in status_with(DEBIAN | {"etc/resolv.conf": "nameserver 127.0.0.53\n"})


def test_the_systems_plugins_are_left_alone(status_with):
    files = {
        "etc/nsswitch.conf": "hosts: resolve myhostname\n",
        "usr/lib/ssl/openssl.cnf": "config_diagnostics = 1\nopenssl_conf = init\n"
        "[init]\nproviders = providers\n[providers]\nfips = fips\n[fips]\nactivate = 1\n",
    }
    assert REACHED in status_with(HOSTS | DEBIAN | files)
