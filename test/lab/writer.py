"""A client that keeps committing to whichever member is the primary."""

import itertools
import threading
from collections.abc import Callable

import psycopg

from lab.member import Member


class Writer:
    def __init__(self, members: Callable[[], list[Member]]):
        self._members = members
        self._numbers = itertools.count(1)
        self._stopped = threading.Event()
        self.acknowledged: list[int] = []
        self.paused = False
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        while not self._stopped.wait(0.2):
            for member in self._members():
                try:
                    self._write_to(member)
                except (psycopg.Error, OSError):
                    continue  # Not the primary, or no longer.

    def _write_to(self, member: Member) -> None:
        with member.connect() as connection:
            connection.execute("create table if not exists writes (number bigint)")
            while not self._stopped.wait(0.2):
                if not self.paused:
                    number = next(self._numbers)
                    connection.execute("insert into writes values (%s)", [number])
                    self.acknowledged.append(number)

    def lost_on(self, member: Member) -> set[int]:
        """The acknowledged commits that a member does not have."""
        acknowledged = set(self.acknowledged)
        return acknowledged - {number for (number,) in member.rows("select number from writes")}

    def stop(self) -> None:
        self._stopped.set()
