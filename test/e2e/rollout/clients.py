"""Clients whose work a rollout could destroy."""

import re
import threading
from contextlib import contextmanager

import psycopg

from lab import eventually
from lab.member import Member
from lab.paths import POSTGRES_BIN
from lab.process import Process
from lab.stateful import RunningCluster


def run_against(member: Member, program: str, *arguments) -> Process:
    login = f"host={member.pod.ip} user=postgres dbname=postgres"
    return member.pod.lab.spawn(POSTGRES_BIN / program, "--dbname", login, *arguments)


def read_slot(member: Member, slot: str, file) -> Process:
    """It confirms every second, and ends when it is cut off."""
    options = ["--start", "--no-loop", "--fsync-interval=1", "--status-interval=1"]
    return run_against(member, "pg_recvlogical", f"--slot={slot}", f"--file={file}", *options)


@contextmanager
def following_slot(cluster: RunningCluster, slot: str):
    """Reads from whichever member is the primary. Yields a function for the numbers so far."""
    file, done = cluster.lab.logs / f"{cluster.namespace}-{slot}.changes", threading.Event()

    def follow() -> None:
        while not done.wait(0.5):
            with read_slot(eventually(lambda: cluster.primary), slot, file) as reader:
                while reader.poll() is None and not done.wait(0.2):
                    pass

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield lambda: {int(n) for n in re.findall(r"number\[bigint\]:(\d+)", file.read_text())}
    finally:
        done.set()
        thread.join()


class ServiceClient:
    """Commits through a Service that selects the primary: in one session, and in new ones."""

    def __init__(self, cluster: RunningCluster):
        self._lab, self._done = cluster.lab, threading.Event()
        self.name, self.namespace = f"{cluster.labels['cluster-name']}-rw", cluster.namespace
        self.commits, self.errors = 0, []
        role = cluster.pods()[cluster.primary.name]["metadata"]["labels"]["role"]
        spec = {"selector": cluster.labels | {"role": role}, "ports": [{"port": 5432}]}
        service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": self.name}}
        created = self._lab.api.create(service | {"spec": spec}, cluster.namespace)
        self._address = created["spec"]["clusterIP"]
        # Once the Service's address is translated, a connection from the hub's usual address could
        # have the ports of one that the test has made straight to the pod.
        source = self._lab.network.hosts[5]
        self._lab.network.hub.configure(
            f"address replace {source}/32 dev bridge0",
            f"route add {self._address} dev bridge0 src {source}",
        )
        self._session = eventually(self._connect)
        self._session.execute("create table through_service (at timestamptz)")
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def _connect(self) -> psycopg.Connection:
        with self._lab.network.hub.entered():
            options = {"gssencmode": "disable", "connect_timeout": 10, "autocommit": True}
            return psycopg.connect(host=self._address, user="postgres", **options)

    def _run(self) -> None:
        while not self._done.wait(0.5):
            try:
                with self._connect() as new:
                    for connection in (self._session, new):
                        connection.execute("insert into through_service values (now())")
                self.commits += 1
            except psycopg.Error as error:
                self.errors.append(error)

    def stop(self) -> None:
        self._done.set()
        self._thread.join()
        self._session.close()
