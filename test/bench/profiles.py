"""Where the processor time and the private memory go."""

import re
import signal
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

CPU_PARTS = {
    "Kernel": r"\[kernel|\[vdso",
    "OpenSSL": r"libssl|libcrypto",
    "C and C++ libraries": r"libc\.so|libstdc\+\+|libgcc",
    "The program": "",
}
MEMORY_PARTS = {
    "OpenSSL's data": r"libssl|libcrypto",
    "Other libraries' data": r"\.so",
    "The program's data, and stacks": r"^/|\[stack",
    "Heap": "",
}


def part_of(parts: dict[str, str], name: str) -> str:
    return next(part for part, pattern in parts.items() if re.search(pattern, name))


@contextmanager
def cpu_profile(lab, processes: dict[str, list[int]]):
    """Yields, for each group of processes, a dictionary that gets each part's share afterwards."""
    data, shares = lab.folder / "perf.data", {name: {} for name in processes}
    owner = {pid: name for name, pids in processes.items() for pid in pids}
    pids = ",".join(map(str, owner))
    with lab.spawn(
        "perf", "record", "-e", "cpu-clock", "-F", 10000, "-p", pids, "-o", data
    ) as perf:
        time.sleep(1)
        yield shares
        perf.send_signal(signal.SIGINT)
        perf.wait()
    samples = {name: Counter() for name in processes}
    for line in lab.run("perf", "script", "-i", data, "-F", "pid,ip,dso").stdout.splitlines():
        pid, _, library = line.split(maxsplit=2)
        samples[owner[int(pid)]][part_of(CPU_PARTS, library)] += 1
    for name, counts in samples.items():
        shares[name].update({part: counts[part] / counts.total() for part in CPU_PARTS})


def memory_profile(pids: list[int]) -> dict[str, int]:
    """Anonymous bytes by the kind of mapping. A page that two processes share counts once."""
    sizes, name = dict.fromkeys(MEMORY_PARTS, 0), ""
    for pid in pids:
        mappings = re.split(r"(?m)^(?=[0-9a-f]+-)", Path(f"/proc/{pid}/smaps").read_text())[1:]
        for mapping in mappings:
            head = mapping.partition("\n")[0].split()
            # A mapping with no name that follows a file's data is that file's zeroed data.
            name = head[5] if len(head) > 5 else name
            kb = {key: int(size) for key, size in re.findall(r"(\w+): +(\d+) kB", mapping)}
            private = min(kb["Private_Dirty"], kb["Anonymous"])
            sizes[part_of(MEMORY_PARTS, name)] += 512 * (kb["Anonymous"] + private)
    return sizes
