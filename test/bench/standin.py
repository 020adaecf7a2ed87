"""A light stand-in for Patroni and PostgreSQL, which replays a real member's recorded traffic.

All stand-ins and their real agents share one host, each with addresses of its own.
"""

import copy
import http.client
import itertools
import json
import re
import socket
import ssl
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlencode

from lab import BINARY, eventually, in_parallel
from lab.manifests import Setup, grant, patroni_rules, rule

LOOP_WAIT = 10
WAL_PER_SECOND = 100_000
# The API server's proxy refuses loopback, so the pods get the upper half of the lab's addresses.
POD_NETWORK = "198.18"
_hosts = (f"{128 + n // 250}.{n % 250 + 1}" for n in itertools.count())


class Fleet:
    """A namespace of stand-in clusters."""

    def __init__(self, lab, recording: dict):
        self.lab, self.recording = lab, recording
        self.namespace = lab.create_namespace("fleet")
        self.members: dict[str, StandIn] = {}
        lab.network.hub.configure(f"route add local {POD_NETWORK}.128.0/17 dev lo")
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "patroni"}}
        rules = [*patroni_rules(Setup()), rule("leases", "create patch", "coordination.k8s.io")]
        for manifest in [account, *grant("patroni", (self.namespace, "patroni"), rules)]:
            lab.api.apply(manifest, self.namespace)
        self.token = lab.token(self.namespace, "patroni")
        self.account = lab.folder / "account"
        self.account.mkdir()
        (self.account / "token").write_text(self.token)
        (self.account / "namespace").write_text(self.namespace)
        (self.account / "ca.crt").write_text(lab.control_plane.ca_file.read_text())
        self._serve_rest()
        lab.cleanup.callback(lambda: [member.stop() for member in self.members.values()])

    def _serve_rest(self) -> None:
        fleet = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                member = fleet.members[self.connection.getsockname()[0]]
                answers = {"/config": fleet.recording["config"], "/cluster": member.cluster()}
                answer = answers.get(self.path) or member.rest()
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            def log_message(self, *_) -> None:
                pass

        with self.lab.network.hub.entered():
            server = ThreadingHTTPServer(("", 8008), Handler, bind_and_activate=False)
        server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.socket.bind(("", 8008))
        server.socket.listen(1024)
        server.handle_error = lambda *_: None  # a killed agent's request is cut short
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.lab.cleanup.callback(server.shutdown)

    def add_cluster(self, scope: str, size: int = 3, padding: int = 0, phase: float = 0) -> list:
        labels = {"application": "patroni", "cluster-name": scope}
        config = {"initialize": "1", "config": json.dumps(self.recording["config"])}
        for name, annotations in {scope: {}, f"{scope}-config": config}.items():
            metadata = {"name": name, "labels": labels, "annotations": annotations}
            endpoints = {"apiVersion": "v1", "kind": "Endpoints", "metadata": metadata}
            self.lab.api.create(endpoints, self.namespace)
        members = [StandIn(self, scope, number, padding, phase) for number in range(size)]
        for member in members:
            member.others = [each.name for each in members if each is not member]
        self.members |= {member.ip: member for member in members}
        return members


class StandIn:
    def __init__(self, fleet: Fleet, scope: str, number: int, padding: int, phase: float):
        self.fleet, self.lab, self.scope, self.phase = fleet, fleet.lab, scope, phase
        self.name, self.others, host = f"{scope}-{number}", [], next(_hosts)
        self.ip, self.loopback = f"{POD_NETWORK}.{host}", f"127.1.{host}"
        self.role = "replica" if number else "primary"
        self.root = f"/api/v1/namespaces/{fleet.namespace}"
        self.path = f"{self.root}/pods/{self.name}"
        self.folder = self.lab.folder / self.name
        self.program, self.agent, self.spare = BINARY, None, None
        self._proof = ""
        self._stopped = threading.Event()
        self._sockets: list[socket.socket] = []

        pod = copy.deepcopy(fleet.recording["pod"])
        pod["metadata"] |= {"name": self.name, "namespace": fleet.namespace}
        pod["metadata"]["labels"]["cluster-name"] = scope
        pod["spec"]["containers"][0]["env"].append({"name": "PADDING", "value": "v" * padding})
        self.lab.api.create(pod)
        ready = {"type": "Ready", "status": "True"}
        status = {"phase": "Running", "podIP": self.ip, "conditions": [ready]}
        status["containerStatuses"] = fleet.recording["containers"]
        self.lab.api.patch(f"{self.path}/status", {"status": status})

    def start_agent(self) -> None:
        self.agent = self.lab.spawn(
            *(
                self.program,
                "agent",
                f"--pod-name={self.name}",
                f"--upstream={self.lab.control_plane.url}",
            ),
            *(
                f"--listen={self.loopback}:443",
                f"--peer-listen={self.ip}:9548",
                f"--metrics-listen={self.ip}:9547",
            ),
            f"--service-account-dir={self.fleet.account}",
            *(f"--trust-dir={self.folder / 'trust'}", f"--state-dir={self.folder / 'state'}"),
            name=self.name,
        )

    def start_spare(self) -> None:
        (self.folder / "state").mkdir(parents=True, exist_ok=True)
        self.spare = self.lab.spawn(
            *(BINARY, "spare", f"--upstream={self.lab.control_plane.url}"),
            *(f"--listen={self.loopback}:443", f"--state-dir={self.folder / 'state'}"),
            name=f"{self.name}-spare",
        )

    def ask_agent(self, path: str):
        return self.lab.http("GET", f"http://{self.ip}:9547{path}")

    def wait_until_ready(self, every: float = 0.2) -> None:
        eventually(
            lambda: self.ask_agent("/readyz").status == 200, f"{self.name}'s agent", every=every
        )

    def serves(self) -> bool:
        return "\npatroni_hush_relaying 0" in self.ask_agent("/metrics").text

    def hushed(self) -> bool:
        return "\npatroni_hush_hushed 1" in self.ask_agent("/metrics").text

    def _position(self) -> int:
        return int(time.monotonic() * WAL_PER_SECOND)

    def rest(self) -> dict:
        recorded = self.fleet.recording["rest"][self.role]
        moving = {key: self._position() for key in recorded["xlog"] if key.endswith("location")}
        return recorded | {"xlog": recorded["xlog"] | moving}

    def cluster(self) -> dict:
        """Of GET /cluster, the lag, and the tag by which the agent checks its events."""
        own = {"name": self.name, "tags": {"patroni_hush_check": self._proof}}
        return {"members": [own, *({"name": n, "lag": 0, "replay_lag": 0} for n in self.others)]}

    def status_patch(self) -> dict:
        recorded = self.fleet.recording["status"][self.role]
        moving = {key: self._position() for key in recorded if key.endswith(("_lsn", "_location"))}
        status = recorded | moving | {"api_url": f"http://{self.ip}:8008/patroni"}
        annotations = {"status": json.dumps(status, separators=(",", ":"))}
        return {
            "metadata": {
                "name": self.name,
                "labels": {"role": self.role},
                "annotations": annotations,
            }
        }

    def lock_patch(self) -> dict:
        lock = self.fleet.recording["lock"] | {"optime": str(self._position())}
        lock |= {"leader": f"{self.scope}-0", "renewTime": datetime.now(UTC).isoformat()}
        return {"metadata": {"annotations": lock}}

    @cached_property
    def _gate_tls(self) -> ssl.SSLContext:
        return ssl.create_default_context(cafile=self.folder / "trust/ca.crt")

    def connect(self, through_gate: bool, port: int = 443) -> http.client.HTTPSConnection:
        if through_gate:
            connection = http.client.HTTPSConnection(self.loopback, port, context=self._gate_tls)
        else:
            server = self.lab.control_plane.url.removeprefix("https://")
            connection = http.client.HTTPSConnection(server, context=self.lab.api.tls)
        with self.lab.network.hub.entered():
            connection.connect()
        connection.auto_open = False  # it would reconnect outside the lab
        self._sockets.append(connection.sock)
        return connection

    def send(self, connection, method: str, path: str, patch: dict | None = None):
        headers = {"Authorization": f"Bearer {self.fleet.token}", "User-Agent": "Patroni/stand-in"}
        if patch:
            headers["Content-Type"] = "application/strategic-merge-patch+json"
        connection.request(method, path, patch and json.dumps(patch).encode(), headers)
        return connection.getresponse()

    def _cache(self, resource: str, connection, stopped) -> None:
        query = urlencode({"labelSelector": f"application=patroni,cluster-name={self.scope}"})
        target = f"{self.root}/{resource}?{query}"
        while not stopped.is_set():
            listed = self.send(connection, "GET", target).read()
            version = re.search(rb'"resourceVersion":"(\d+)"', listed)[1].decode()
            watch = self.send(connection, "GET", f"{target}&watch=True&resourceVersion={version}")
            while event := watch.readline():
                if tag := re.search(rb'patroni_hush_check\\":\\"(\d+)', event):
                    self._proof = tag[1].decode()
            watch.close()

    def _loop(self, connection, stopped) -> None:
        while not stopped.wait((self.phase - time.monotonic()) % LOOP_WAIT):
            if self.role == "primary":
                self.send(
                    connection, "PATCH", f"{self.root}/endpoints/{self.scope}", self.lock_patch()
                ).read()
            self.send(connection, "PATCH", self.path, self.status_patch()).read()

    def start(self, cycling: bool = True) -> None:
        """Through the gate, if there is an agent."""
        self._stopped = stopped = threading.Event()

        def keep_at(job, *arguments) -> None:
            while not stopped.is_set():
                with suppress(OSError, http.client.HTTPException, TypeError):
                    job(*arguments, self.connect(through_gate=self.agent is not None), stopped)
                stopped.wait(1)

        jobs = [(self._cache, "pods"), (self._cache, "endpoints"), *([(self._loop,)] * cycling)]
        for job in jobs:
            threading.Thread(target=keep_at, args=job, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        while self._sockets:
            with suppress(OSError):
                socket.socket.shutdown(self._sockets.pop(), socket.SHUT_RDWR)


def use_program(members: list[StandIn], program: Path) -> list[StandIn]:
    for member in members:
        member.program = program
    return members


def start_with_agents(members: list[StandIn], cycling: bool = True) -> None:
    for member in members:
        member.start_agent()
    for member in members:
        member.wait_until_ready()
        member.start(cycling)


def wait_until_hushed(members: list[StandIn]) -> None:
    def wait(some: list[StandIn]) -> None:
        for member in some:
            eventually(member.hushed, f"{member.name} to be hushed", 120)

    in_parallel(wait, [members[start::4] for start in range(4)])
