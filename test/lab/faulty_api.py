"""A proxy in front of the real API server, for the faults that it cannot be made to produce."""

import itertools
import json
import socket
import ssl
import threading
import time
from collections.abc import Callable
from contextlib import contextmanager, suppress
from http.client import HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer

import trustme

from lab.cluster import Cluster
from lab.control_plane import NAMES
from lab.lab import Lab
from lab.pod import Kubelet

_service_numbers = itertools.count(1000)


class Exchange(BaseHTTPRequestHandler):
    """One connection, and the request on it that is being served."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "FaultyApi"

    def setup(self) -> None:
        time.sleep(self.server.handshake_takes)
        self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        self.server.connections.add(self)
        super().setup()

    def handle_one_request(self) -> None:
        self.server.idle_since[self] = time.monotonic()
        super().handle_one_request()

    def finish(self) -> None:
        self.server.connections.discard(self)
        self.server.idle_since.pop(self, None)
        self.request.close()

    def serve(self) -> None:
        self.server.idle_since.pop(self, None)
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        for matches, misbehave in reversed(self.server.faults):
            if matches(self):
                self.server.hits += 1
                return misbehave(self)
        return self.relay()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def do_OPTIONS(self) -> None:
        self.begin(200, {"Content-Length": 0})

    def log_message(self, *_) -> None:
        pass

    @contextmanager
    def forwarded(self):
        api, headers = self.server.lab.api, dict(self.headers)
        url = api.url + self.path
        upstream = api.host.send(self.command, url, self.body, headers, api.tls, timeout=None)
        try:
            yield upstream.getresponse()
        finally:
            upstream.close()

    def begin(self, status: int, headers: dict) -> None:
        self.send_response_only(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def relay(self) -> None:
        with self.forwarded() as reply:
            if "watch=" in self.path and reply.status == 200:
                return self._stream(reply)
            if reply.status == 101:
                return self._upgrade(reply)
            body = reply.read()
            self.begin(reply.status, {"Content-Length": len(body)})
            self.wfile.write(body)
        return None

    def _upgrade(self, reply: HTTPResponse) -> None:
        """For pods/exec with no input."""
        self.close_connection = True
        self.begin(101, dict(reply.getheaders()))
        while data := reply.fp.read1():
            self.wfile.write(data)

    def _stream(self, events: HTTPResponse) -> None:
        self.begin(200, {"Transfer-Encoding": "chunked"})
        self.server.watches.add(self)
        try:
            for event in events:
                if "/pods" in self.path:
                    self.server.pod_events_flow.wait()
                self.send_chunk(event)
            self.send_chunk(b"")
        finally:
            self.server.watches.discard(self)

    def send_chunk(self, data: bytes) -> None:
        with self.server.chunk_lock:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    # Ways to misbehave

    def refuse(self, status: int, **headers) -> None:
        body = json.dumps({"kind": "Status", "status": "Failure", "code": status}).encode()
        self.begin(status, headers | {"Content-Length": len(body)})
        self.wfile.write(body)

    def delay(self, seconds: float) -> None:
        time.sleep(seconds)
        self.relay()

    def hang(self) -> None:
        """Says nothing until the caller gives up."""
        self.close_connection = True
        self.rfile.read()

    def apply_and_hang(self) -> None:
        with self.forwarded():
            self.hang()

    def cut_short(self) -> None:
        with self.forwarded() as reply:
            body = reply.read()
            self.begin(reply.status, {"Content-Length": len(body)})
            self.wfile.write(body[: len(body) // 2])
        self.close_connection = True


class FaultyApi(ThreadingHTTPServer):
    """Serves on a cluster IP of its own, so that only one cluster meets its faults."""

    block_on_close = False
    request_queue_size = 64

    def __init__(self, lab: Lab):
        with lab.network.hub.entered():
            super().__init__((lab.network.hub.address, 0), Exchange)
        self.lab, self.faults, self.hits = lab, [], 0
        self.takes_connections = True
        self.handshake_takes = 0.0
        self.connections: set[Exchange] = set()
        self.idle_since: dict[Exchange, float] = {}
        self.watches: set[Exchange] = set()
        self.chunk_lock = threading.Lock()
        self.pod_events_flow = threading.Event()
        self.pod_events_flow.set()
        self.cluster_ip = self.add_address()
        self.serve_certificate_from(lab.control_plane.ca)
        threading.Thread(target=self.serve_forever, args=[0.1], daemon=True).start()
        lab.cleanup.callback(self.server_close)
        lab.cleanup.callback(self.shutdown)

    def add_address(self) -> str:
        address = str(self.lab.network.services[next(_service_numbers)])
        self.lab.network.route_service(address, 443, *self.server_address)
        return address

    def server_bind(self) -> None:
        # HTTPServer would look its own name up in DNS.
        TCPServer.server_bind(self)

    def verify_request(self, *_) -> bool:
        return self.takes_connections

    def handle_error(self, *_) -> None:
        with suppress(OSError, HTTPException):  # Callers hang up all the time.
            raise

    def serve_certificate_from(self, ca: trustme.CA, **validity) -> None:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        ca.issue_cert(*NAMES, self.cluster_ip, **validity).configure_cert(tls)
        self.tls = tls

    @contextmanager
    def misbehaving(self, matches: Callable[[Exchange], bool], how: Callable[[Exchange], None]):
        self.hits = 0
        with self.ready_to_misbehave(matches, how):
            yield
        assert self.hits > 0, "no request met the fault"

    @contextmanager
    def ready_to_misbehave(self, matches, how):
        """For a fault that a cluster may never meet. Of two that match, the later one counts."""
        self.faults.append((matches, how))
        try:
            yield
        finally:
            self.faults.remove((matches, how))

    @contextmanager
    def no_new_connections(self):
        self.takes_connections = False
        try:
            yield
        finally:
            self.takes_connections = True

    def close_connections(self) -> None:
        for exchange in list(self.connections):
            with suppress(OSError):
                socket.socket.shutdown(exchange.request, socket.SHUT_RDWR)

    def close_idle_connections(self, idle_for: float) -> None:
        """As the API server does after 90 s."""
        for exchange, since in list(self.idle_since.items()):
            if time.monotonic() - since > idle_for:
                with suppress(OSError):
                    socket.socket.shutdown(exchange.request, socket.SHUT_RDWR)

    @contextmanager
    def pod_events_held_back(self):
        self.pod_events_flow.clear()
        try:
            yield
        finally:
            self.pod_events_flow.set()

    def expire_watches(self) -> None:
        """Ends every watch as the API server does when its history no longer reaches back."""
        gone = {"type": "ERROR", "object": {"kind": "Status", "reason": "Expired", "code": 410}}
        for watch in list(self.watches):
            with suppress(OSError):
                watch.send_chunk(json.dumps(gone).encode() + b"\n")
                watch.send_chunk(b"")
                socket.socket.shutdown(watch.request, socket.SHUT_RDWR)

    def end_watches(self, containing: str) -> None:
        """Ends some watches in good order, as the API server does within every hour."""
        for watch in [each for each in list(self.watches) if containing in each.path]:
            with suppress(OSError):
                watch.send_chunk(b"")
                socket.socket.shutdown(watch.request, socket.SHUT_RDWR)

    def cut_watches(self) -> None:
        """Closes every watch in the middle of an event."""
        assert self.watches
        for watch in list(self.watches):
            with suppress(OSError), self.chunk_lock:
                watch.wfile.write(b'100\r\n{"type":"MODIFIED","object":{"metadata":{"na')
                socket.socket.shutdown(watch.request, socket.SHUT_RDWR)


class BehindFaultyApi(Cluster):
    def __init__(self, kubelet: Kubelet, *arguments, **options):
        self.proxy = FaultyApi(kubelet.lab)
        super().__init__(Kubelet(kubelet.lab, self.proxy.cluster_ip), *arguments, **options)
