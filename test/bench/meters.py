"""Instruments: processor time, memory, what etcd stores, and percentiles."""

import base64
import json
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from lab.api import following


def percentile(values, share: float) -> float:
    ordered = sorted(values)
    return ordered[min(int(share * len(ordered)), len(ordered) - 1)]


def quarters(count: int) -> list[slice]:
    """A figure's range over the quarters of its samples is taken for its noise."""
    return [slice(count * n // 4, count * (n + 1) // 4) for n in range(4)]


def cpu_seconds(*pids: int) -> float:
    """From each process's CPU clock, which counts nanoseconds and threads that have ended."""
    return sum(time.clock_gettime((~pid << 3) | 2) for pid in pids)


def family(pid: int) -> list[int]:
    """A process and its children."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return [pid, *(int(n) for task in tasks for n in (task / "children").read_text().split())]


class CpuMeter:
    def __init__(self, *pids: int):
        self._pids, self._cpu, self._time = pids, cpu_seconds(*pids), time.monotonic()

    def seconds(self) -> float:
        return cpu_seconds(*self._pids) - self._cpu

    def millicores(self) -> float:
        return 1000 * self.seconds() / (time.monotonic() - self._time)


def memory(pids: list[int]) -> dict[str, int]:
    """Bytes. `private` is anonymous and tmpfs memory; a page that these share counts once."""
    total, files = Counter(), []
    for pid in pids:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()[1:]
        sizes = {name: 1024 * int(size) for name, size, _ in map(str.split, lines)}
        total.update(sizes)
        files.append(sizes["Rss:"] - sizes["Anonymous:"])
    private = total["Pss_Anon:"] + total["Pss_Shmem:"]
    return {"private": private, "pss": total["Pss:"], "resident": private + max(files)}


@contextmanager
def etcd_writes(lab):
    """Yields a Counter of the bytes written during the block, by (resource, namespace)."""
    keys = {"key": b"/registry/", "range_end": b"/registry0"}
    request = {"create_request": {k: base64.b64encode(v).decode() for k, v in keys.items()}}
    url = "http://127.0.0.1:2379/v3/watch"
    connection = lab.network.hub.send("POST", url, json.dumps(request), timeout=None)
    stream, written = connection.getresponse(), Counter()
    assert json.loads(stream.readline())["result"]["created"]

    def count(line: dict) -> None:
        for event in line["result"].get("events", []):
            key, value = (base64.b64decode(event["kv"].get(k, "")) for k in ("key", "value"))
            # /registry/pods/NAMESPACE/NAME, /registry/services/endpoints/NAMESPACE/NAME
            resource, namespace = key.decode().split("/")[-3:-1]
            written[resource, namespace] += len(key) + len(value)

    with following(connection, stream, count):
        yield written


def conflict_rate(lab, pod_paths: list[str], window: float, seconds: float) -> tuple[int, int]:
    """Reads a pod and, `window` later, deletes it on paper at that version. Gives (409s, tries)."""
    waiting, statuses, started = [], [], time.monotonic()
    while (now := time.monotonic()) < started + seconds or waiting:
        if now < started + seconds - window:
            path = pod_paths[(len(waiting) + len(statuses)) % len(pod_paths)]
            waiting.append((now + window, path, lab.api.get(path)["metadata"]["resourceVersion"]))
        pause = time.monotonic() + 0.37  # out of step with any loop
        while waiting and waiting[0][0] < pause:
            due, path, version = waiting.pop(0)
            time.sleep(max(0, due - time.monotonic()))
            options = {"preconditions": {"resourceVersion": version}, "dryRun": ["All"]}
            statuses.append(lab.api.request("DELETE", f"{path}?dryRun=All", options).status)
        time.sleep(max(0, pause - time.monotonic()))
    assert set(statuses) <= {200, 409}, statuses
    return statuses.count(409), len(statuses)
