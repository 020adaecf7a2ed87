"""Proxies that lead to the lab's API server, whatever they are asked for."""

import base64
import select
import socket
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress

from lab import Lab
from lab.control_plane import PORT


class Tunnel(socketserver.BaseRequestHandler):
    server: "Proxy"

    def read(self, size: int) -> bytes:
        return self.request.recv(size, socket.MSG_WAITALL)

    def counted(self) -> str:
        return self.read(self.read(1)[0]).decode()

    def socks(self) -> str | None:
        methods = self.read(self.read(2)[1])
        method = 2 if self.server.login else 0
        self.request.sendall(bytes([5, method if method in methods else 255]))
        if method not in methods:
            return None
        if self.server.login:
            self.read(1)
            good = f"{self.counted()}:{self.counted()}" == self.server.login
            self.request.sendall(bytes([1, not good]))
            if not good:
                return None
        host = socket.inet_ntoa(self.read(4)) if self.read(4)[3] == 1 else self.counted()
        port = int.from_bytes(self.read(2))
        self.request.sendall(bytes([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]))
        return f"{host}:{port}"

    def connect(self) -> str | None:
        head = self.request.recv(4096).decode()
        good = base64.b64encode(self.server.login.encode()).decode() in head
        self.request.sendall(b"HTTP/1.1 %d Answer\r\n\r\n" % (200 if good else 407))
        return head.split()[1] if good else None

    def handle(self) -> None:
        lab = self.server.lab
        with suppress(OSError):
            if self.server.scheme == "https":
                tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                # kubectl looks for the cluster's tls-server-name in the proxy's certificate too.
                lab.control_plane.ca.issue_cert("127.0.0.1", "kubernetes").configure_cert(tls)
                self.request = tls.wrap_socket(self.request, server_side=True)
            with self.request:
                if target := self.socks() if self.server.scheme == "socks5" else self.connect():
                    self.server.targets.add(target)
                    self.relay()

    def relay(self) -> None:
        hub = self.server.lab.network.hub
        with hub.connect(hub.address, PORT) as upstream:
            other = {upstream: self.request, self.request: upstream}
            while ready := select.select(list(other), [], [], 10)[0]:
                if not (data := ready[0].recv(65536)):
                    return
                other[ready[0]].sendall(data)


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, lab: Lab, scheme: str, login: str):
        with lab.network.hub.entered():
            super().__init__(("127.0.0.1", 0), Tunnel)
        self.lab, self.scheme, self.login = lab, scheme, login
        self.targets: set[str] = set()

    def url(self, login: str = "") -> str:
        return f"{self.scheme}://{login}{'@' if login else ''}127.0.0.1:{self.server_address[1]}"


@contextmanager
def proxy(lab: Lab, scheme: str, login: str = ""):
    with Proxy(lab, scheme, login) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
