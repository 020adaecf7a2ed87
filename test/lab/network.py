"""Hosts are network namespaces on one bridge. None has a route out of the lab."""

import ctypes
import http.client
import ipaddress
import itertools
import json
import os
import socket
import ssl
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from lab.process import run

_NAMESPACES = Path("/run/netns")
_PREFIX = "hush-lab"
_libc = ctypes.CDLL(None, use_errno=True)


def host_port(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def _join(namespace) -> None:
    if _libc.setns(namespace.fileno(), 0) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    def json(self):
        return json.loads(self.body)


class Host:
    def __init__(self, name: str, address: str):
        self.name = name
        self.address = address
        run("ip", "netns", "add", name)
        self.configure("link set lo up")

    @property
    def enter(self) -> list[str]:
        """The words that make a command run on this host."""
        return ["nsenter", f"--net={_NAMESPACES / self.name}"]

    def configure(self, *ip_commands: str) -> None:
        run("ip", "-netns", self.name, "-batch", "-", input="\n".join(ip_commands))

    def nft(self, script: str) -> None:
        run(*self.enter, "nft", "-f", "-", input=script)

    def sockets(self, *query: str) -> list[str]:
        """A line of `ss` for each TCP socket that its options and filter select."""
        return run(*self.enter, "ss", "-Htn", *query).stdout.splitlines()

    @contextmanager
    def filtered(self, *, incoming: str = "", outgoing: str = ""):
        """Applies nftables rules, such as `tcp dport 9548 drop`, for the length of a block."""
        self.nft(f"""table inet fault {{
            chain incoming {{ type filter hook input priority 0; {incoming}
            }}
            chain outgoing {{ type filter hook output priority 0; {outgoing}
            }}
        }}""")
        try:
            yield
        finally:
            self.nft("delete table inet fault")

    @contextmanager
    def entered(self):
        """Sockets that this thread opens inside the block belong to this host, for good."""
        with (
            Path("/proc/thread-self/ns/net").open() as home,
            (_NAMESPACES / self.name).open() as target,
        ):
            _join(target)
            try:
                yield
            finally:
                _join(home)

    def connect(self, address: str, port: int, timeout: float = 30) -> socket.socket:
        with self.entered():
            return socket.create_connection((address, port), timeout)

    def send(
        self, method, url, body=None, headers=None, tls: ssl.SSLContext | None = None, timeout=30
    ) -> http.client.HTTPConnection:
        """Sends a request, and leaves the reading of the reply to the caller."""
        parts = urlsplit(url)
        if parts.scheme == "https":
            connection = http.client.HTTPSConnection(parts.netloc, timeout=timeout, context=tls)
        else:
            connection = http.client.HTTPConnection(parts.netloc, timeout=timeout)
        with self.entered():
            connection.connect()
        target = parts._replace(scheme="", netloc="").geturl()
        connection.request(method, target, body, headers or {})
        return connection

    def http(self, method: str, url: str, body=None, **options) -> Response:
        connection = self.send(method, url, body, **options)
        try:
            reply = connection.getresponse()
            return Response(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def remove(self) -> None:
        run("ip", "netns", "delete", self.name)


class Network:
    """The bridge lives on `hub`, the host of the control plane."""

    def __init__(self, ipv6: bool = False):
        self.remove()  # A lab that was killed leaves its empty namespaces behind.
        # Ranges that are set aside for benchmarks (RFC 2544 and RFC 5180).
        ranges = ("2001:2::/64", "2001:2:0:1::/112") if ipv6 else ("198.18.0.0/16", "198.19.0.0/16")
        self.hosts, self.services = map(ipaddress.ip_network, ranges)
        self._numbers = itertools.count(10)
        self.hub = Host(_PREFIX, str(self.hosts[1]))
        self.hub.configure(
            # Or the bridge takes the lowest address of its ports, which changes as they join.
            "link add bridge0 address 02:00:00:00:00:01 type bridge",
            self._assign(self.hub.address, "bridge0"),
            "link set bridge0 up",
            f"route add {self.services} dev bridge0",
        )

    def _assign(self, address: str, device: str) -> str:
        at_once = "nodad" if self.hosts.version == 6 else ""
        return f"address add {address}/{self.hosts.prefixlen} dev {device} {at_once}"

    def add_host(self, address: str | None = None) -> Host:
        number = next(self._numbers)
        host = Host(f"{_PREFIX}-{number}", address or str(self.hosts[number]))
        self.hub.configure(
            f"link add veth{number} type veth peer name eth0 netns {host.name}",
            f"link set veth{number} master bridge0 up",
        )
        host.configure(
            self._assign(host.address, "eth0"),
            "link set eth0 up",
            f"route add {self.services} via {self.hub.address}",
        )
        return host

    def route_service(self, cluster_ip: str, port: int, address: str, target_port: int) -> None:
        """Does kube-proxy's job for one Service with one endpoint."""
        family = "ip6" if self.hosts.version == 6 else "ip"
        rule = f"{family} daddr {cluster_ip} tcp dport {port} dnat to "
        rule += host_port(address, target_port)
        self.hub.nft(f"""
            add table {family} services
            add chain {family} services pods {{ type nat hook prerouting priority -100; }}
            add chain {family} services hub {{ type nat hook output priority -100; }}
            insert rule {family} services pods {rule}
            insert rule {family} services hub {rule}
        """)

    @staticmethod
    def remove() -> None:
        names = [namespace.name for namespace in _NAMESPACES.glob(f"{_PREFIX}*")]
        run("ip", "-force", "-batch", "-", input="\n".join(f"netns delete {n}" for n in names))
