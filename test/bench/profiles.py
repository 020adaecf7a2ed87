"""Where the private memory goes."""

import re
from pathlib import Path

MEMORY_PARTS = {"Data of the program and its libraries": r"^/", "Stacks": r"\[stack", "Heap": ""}


def part_of(parts: dict[str, str], name: str) -> str:
    return next(part for part, pattern in parts.items() if re.search(pattern, name))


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
