"""The two endpoints of a kubelet that the API server calls for `kubectl logs` and `exec`."""

import json
import os
import ssl
import struct
import subprocess
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import TYPE_CHECKING
from urllib.parse import parse_qs, urlsplit

from lab.container import Container

if TYPE_CHECKING:
    from lab.node import Node

CONTROL, SYN_STREAM, SYN_REPLY, FIN = 0x8003_0000, 1, 2, 1


class Spdy:
    """As much of SPDY/3.1 as Kubernetes' remote commands use."""

    def __init__(self, reader, writer):
        self._reader, self._writer = reader, writer
        self._headers = zlib.compressobj()

    def _read(self) -> tuple[int, int, bytes]:
        head = self._reader.read(8)
        if len(head) < 8:
            raise ConnectionResetError("the client has gone")
        first, second = struct.unpack(">II", head)
        return first, second >> 24, self._reader.read(second & 0xFFFFFF)

    def send(self, first_word: int, data: bytes, flags: int = 0) -> None:
        self._writer.write(struct.pack(">II", first_word, flags << 24 | len(data)) + data)

    def accept(self) -> int:
        """The ID of the next stream. Clients open them in a fixed order, so no header is read."""
        while (frame := self._read())[0] != CONTROL | SYN_STREAM:
            pass
        none = self._headers.compress(bytes(4)) + self._headers.flush(zlib.Z_SYNC_FLUSH)
        self.send(CONTROL | SYN_REPLY, frame[2][:4] + none)
        return int.from_bytes(frame[2][:4])

    def read_all(self, stream: int) -> bytes:
        data = b""
        while True:
            first, flags, payload = self._read()
            if first == stream:
                data += payload
                if flags & FIN:
                    return data

    def drain(self) -> None:
        self._reader.read()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: "NodeServer"

    def log_message(self, *_) -> None:
        pass

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        query = parse_qs(url.query, keep_blank_values=True)
        self.close_connection = True
        try:
            action, namespace, pod, name = url.path.strip("/").split("/")
            container = self.server.node.find(namespace, pod).containers[name]
        except (LookupError, ValueError):
            return self._reply(404, "the lab's node has no such container")
        if action == "containerLogs" and container.process:
            lines = container.log().splitlines(keepends=True)
            return self._reply(200, "".join(lines[-int(query.get("tailLines", [0])[0]) :]))
        if action == "exec" and container.running and "tty" not in query:
            return self._exec(container, query)
        return self._reply(400, "the lab's node has only logs, and exec with no terminal")

    def do_POST(self) -> None:
        self.do_GET()

    def _reply(self, status: int, text: str) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def _exec(self, container: Container, query: dict) -> None:
        """The command gets all of its input at once, and its output is sent when it has ended."""
        self.send_response(101)
        self.send_header("Connection", "Upgrade")
        self.send_header("Upgrade", "SPDY/3.1")
        self.send_header("X-Stream-Protocol-Version", "v4.channel.k8s.io")
        self.end_headers()
        spdy = Spdy(self.rfile, self.wfile)
        outcome = spdy.accept()
        streams = {name: spdy.accept() for name in ("input", "output", "error") if name in query}
        # Not a pipe of root's, which the container's user could not open as /dev/stdin.
        with os.fdopen(os.memfd_create("input"), "w+b") as given:
            given.write(spdy.read_all(streams["input"]) if "input" in streams else b"")
            given.seek(0)
            result = container.exec(*query["command"], stdin=given, check=False)
        for name, text in {"output": result.stdout, "error": result.stderr}.items():
            if name in streams:
                if text:
                    spdy.send(streams[name], text.encode())
                spdy.send(streams[name], b"", FIN)
        spdy.send(outcome, json.dumps(_status(result)).encode())
        spdy.send(outcome, b"", FIN)
        spdy.drain()


def _status(result: subprocess.CompletedProcess) -> dict:
    if result.returncode == 0:
        return {"status": "Success"}
    cause = {"reason": "ExitCode", "message": str(result.returncode)}
    return {"status": "Failure", "reason": "NonZeroExitCode", "details": {"causes": [cause]}}


class NodeServer(ThreadingHTTPServer):
    """A context manager. It listens on the lab's hub."""

    def __init__(self, node: "Node"):
        self.node, lab = node, node.lab
        address = lab.network.hub.address
        with lab.network.hub.entered():
            super().__init__((address, 0), Handler)
        self.port = self.server_address[1]
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        lab.control_plane.ca.issue_cert(address).configure_cert(tls)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_bind(self) -> None:
        # HTTPServer's own would look the address up in DNS.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def __exit__(self, *_) -> None:
        self.shutdown()
        self.server_close()
