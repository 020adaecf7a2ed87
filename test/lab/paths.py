"""Where the lab finds the programs that it runs."""

import os
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("HUSH_BINARY", REPOSITORY / "build/patroni-hush")).resolve()
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def installed(part: str) -> Path:
    """A folder that scripts/install-lab.sh has filled."""
    folder = REPOSITORY / ".lab" / part
    if not (folder / ".installed").exists():
        raise FileNotFoundError(f"{folder} is missing: run scripts/install-lab.sh")
    return folder.resolve()


def _postgres() -> Path:
    if os.environ.get("LAB_NEWEST_POSTGRES"):
        return installed("postgresql")
    servers = [initdb.parents[1] for initdb in Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not servers:
        raise FileNotFoundError("PostgreSQL is missing: run scripts/install-packages.sh lab")
    return max(servers, key=lambda folder: float(folder.name))


POSTGRES = _postgres()
POSTGRES_BIN = POSTGRES / "bin"
