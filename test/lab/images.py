"""Stand-ins for container images: the machine's /usr, read-only, and little else."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from lab.paths import BINARY, POSTGRES, POSTGRES_BIN, installed

NEWEST_PATRONI, OLDEST_PATRONI = "4.1.6", "3.0.2"
POSTGRES_UID = 999


@dataclass(frozen=True)
class Image:
    entrypoint: list[str]
    uid: int
    # Mount points, and what of the machine appears there.
    files: dict[str, Path]
    env: dict[str, str]


def _programs(folder: Path) -> Path:
    (folder / "bin").mkdir(parents=True)
    for path in (folder, folder / "bin"):
        path.chmod(0o755)
    return folder / "bin"


def agent_image(folder: Path, program: Path = BINARY) -> Image:
    # A copy, so that a build during the run changes nothing.
    shutil.copy(program, _programs(folder) / "patroni-hush")
    (folder / "bin/patroni-hush").chmod(0o755)
    if (emulated := program.with_suffix(".arm64")).exists():  # `program` is a script that runs it
        shutil.copy(emulated, folder / "bin/patroni-hush.arm64")
    return Image(["patroni-hush"], 65532, {"/usr/local": folder}, {"PATH": "/usr/local/bin"})


def patroni_image(folder: Path, version: str) -> Image:
    virtualenv = installed(f"patroni-{version}")
    programs = _programs(folder)
    # The scripts that pip wrote name the Python in the checkout, which no container can see.
    for name in ("patroni", "patronictl"):
        script = (virtualenv / "bin" / name).read_text()
        (programs / name).write_text(
            "#!/opt/patroni/bin/python\n" + script[script.index("import") :]
        )
        (programs / name).chmod(0o755)
    # As the first process of a container, an old Patroni can deadlock in its own SIGCHLD handler.
    init = ["tini", "--"] if tuple(map(int, version.split("."))) < (3, 3) else []
    return Image(
        [*init, "patroni"],
        POSTGRES_UID,
        {"/usr/local": folder, "/opt/patroni": virtualenv, str(POSTGRES): POSTGRES},
        {"PATH": f"/usr/local/bin:{POSTGRES_BIN}:/usr/bin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8"},
    )
