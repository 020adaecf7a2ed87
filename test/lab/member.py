"""One Patroni and its PostgreSQL."""

import json
import re
import ssl
import time
from contextlib import contextmanager
from datetime import datetime

import psycopg

from lab.agent import CONTAINER, Agent
from lab.manifests import PASSWORD
from lab.network import Response
from lab.pod import Pod
from lab.waiting import eventually

MIB = 2**20


class Member:
    def __init__(self, pod: Pod, tls: ssl.SSLContext | None = None):
        self.pod, self.name, self._tls = pod, pod.name, tls
        self.patroni = pod.containers[pod.spec["containers"][0]["name"]]
        self.agent = Agent(pod) if CONTAINER in pod.containers else None

    def __repr__(self) -> str:
        return str(self.pod)

    def rest(self, path: str, method: str = "GET", body: dict | None = None) -> Response:
        url = self.pod.url(8008, path, "https" if self._tls else "http")
        data = None if body is None else json.dumps(body)
        return self.pod.lab.http(method, url, data, tls=self._tls, timeout=60)

    def patronictl(self, *arguments: str) -> str:
        # Dozens may start at once, and must not starve the members.
        return self.patroni.exec("nice", "patronictl", *arguments).stdout

    def view(self) -> dict[str, dict]:
        """The cluster's members as this Patroni sees them."""
        return {member["name"]: member for member in self.rest("/cluster").json()["members"]}

    def logged(self, text: str) -> list[datetime]:
        """When Patroni logged the lines that hold this text."""
        stamps = re.findall(rf"(?m)^([\d-]+ [\d:,]+) .*{re.escape(text)}", self.patroni.log())
        return [datetime.fromisoformat(f"{stamp}Z") for stamp in stamps]

    def annotation(self) -> dict:
        """The status in the Pod object, which is what those outside the cluster see."""
        return json.loads(self.pod.read()["metadata"]["annotations"]["status"])

    def annotate(self, setting: str, value: str | None) -> None:
        annotations = {f"patroni-hush/{setting}": value}
        pod = self.pod.lab.api.patch(self.pod.path, {"metadata": {"annotations": annotations}})
        self.pod.show_metadata(pod["metadata"])

    def connect(self) -> psycopg.Connection:
        with self.pod.lab.network.hub.entered():
            return psycopg.connect(
                host=self.pod.ip,
                port=5432,
                user="postgres",
                dbname="postgres",
                password=PASSWORD,
                sslmode="prefer",
                gssencmode="disable",
                connect_timeout=10,
                tcp_user_timeout=10_000,
                autocommit=True,
            )

    def rows(self, query: str, *parameters) -> list[tuple]:
        with self.connect() as connection:
            cursor = connection.execute(query, parameters or None)
            return cursor.fetchall() if cursor.description else []

    def sql(self, query: str, *parameters):
        """The first value of the first row, if there is one."""
        rows = self.rows(query, *parameters)
        return rows[0][0] if rows else None

    def lsn(self, expression: str) -> int:
        [(position,)] = self.rows(f"select ({expression}) - '0/0'::pg_lsn")
        if position is None:
            raise LookupError(f"{self} has no {expression}")
        return int(position)

    def position(self) -> int:
        """The true WAL position: the greatest that Patroni could report for this member."""
        return self.lsn("""case when pg_is_in_recovery()
            then greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())
            else pg_current_wal_lsn() end""")

    def replayed(self) -> int:
        return self.lsn("pg_last_wal_replay_lsn()")

    def upstream(self) -> str | None:
        """The address that this member streams from."""
        return self.sql("select sender_host from pg_stat_wal_receiver where status = 'streaming'")

    def slot_position(self, member: "Member") -> int:
        slot = member.name.replace("-", "_")
        return self.lsn(f"select restart_lsn from pg_replication_slots where slot_name = '{slot}'")

    def write_wal(self, size: int) -> int:
        """Writes at least this many bytes of WAL, and returns the position after them."""
        self.sql("select pg_logical_emit_message(true, 'lab', repeat('x', %s))", size)
        return self.position()

    @contextmanager
    def frozen(self, pid: int):
        """Stops a process of the Patroni container for the length of a block."""
        self.patroni.exec("kill", "-STOP", str(pid))
        try:
            yield
        finally:
            if self.patroni.running:
                self.patroni.exec("kill", "-CONT", str(pid), check=False)

    @contextmanager
    def hung(self):
        """Stops Patroni's daemon, which is a child of the container's first process."""
        listeners = self.patroni.exec("ss", "-Hltnp", "sport = :8008").stdout
        with self.frozen(int(re.search(r"pid=(\d+)", listeners)[1])):
            time.sleep(0.1)
            log = self.patroni.log()
            yield
            loops = self.patroni.log()[len(log) :].count("no action")
            assert loops == 0, f"{self}'s Patroni went on"

    def receiver_stopped(self):
        return self.frozen(eventually(lambda: self.sql("select pid from pg_stat_wal_receiver")))

    def replay_paused(self):
        # Patroni would undo pg_wal_replay_pause() in its next loop.
        return self.frozen(
            self.sql("select pid from pg_stat_activity where backend_type = 'startup'")
        )
