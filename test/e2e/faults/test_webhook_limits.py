"""Past its limits the webhook refuses quickly, and goes on serving."""

import re
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from lab import BINARY, MIB, eventually


@pytest.mark.slow
def test_oversized_nested_and_idle_clients(lab):
    host, folder = lab.network.add_host(), lab.folder / "webhook-tls"
    folder.mkdir()
    certificate = lab.control_plane.ca.issue_cert(host.address)
    certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    certificate.private_key_pem.write_to_path(folder / "tls.key")
    arguments = ["--tls-dir", folder, "--api-ip", lab.control_plane.cluster_ip]
    webhook = lab.spawn(BINARY, "webhook", *arguments, host=host)
    eventually(lambda: lab.http("GET", f"http://{host.address}:9547/readyz").status == 200)

    def post(body: str = "", **headers: str) -> int:
        url = f"https://{host.address}:8443/inject"
        return lab.http("POST", url, body, headers=headers, tls=lab.api.tls, timeout=10).status

    assert post(**{"Content-Length": str(4 * MIB + 1)}) == 413
    assert post(Filler="x" * 20_000) == 431
    assert post("[" * 100_000) == 400

    with ExitStack() as idle:
        for _ in range(400):
            idle.enter_context(lab.network.hub.connect(host.address, 8443))
        assert post("{}") == 400
        assert len(list(Path(f"/proc/{webhook.pid}/fd").iterdir())) < 300

    # Uploads that never end take their share of the memory, and ordinary reviews still get through.
    with ExitStack() as uploads:
        for _ in range(100):
            plain = lab.network.hub.connect(host.address, 8443)
            upload = uploads.enter_context(
                lab.api.tls.wrap_socket(plain, server_hostname=host.address)
            )
            with suppress(OSError):
                head = f"POST /inject HTTP/1.1\r\nContent-Length: {4 * MIB}\r\n\r\n"
                upload.sendall(head.encode() + b" " * (4 * MIB - 1))
        assert post("{}") == 400
    eventually(lambda: post("[" + "0," * MIB + "0]") == 400)

    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{webhook.pid}/status").read_text())
    assert int(peak[1]) * 1024 < 64 * MIB
