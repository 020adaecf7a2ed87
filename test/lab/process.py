"""Child processes that cannot outlive the lab."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from lab.paths import SYSTEM_PATH

# The kernel sends the parent-death signal when the *thread* that forked ends, so one thread that
# lasts as long as the program starts every background process.
_spawner = ThreadPoolExecutor(max_workers=1)


def run(*command, env=None, check=True, timeout=120, **options) -> subprocess.CompletedProcess:
    """Runs a command to its end. Its environment is a PATH and `env`, and nothing inherited."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    words = [str(word) for word in command]
    result = subprocess.run(
        words,
        env={"PATH": SYSTEM_PATH} | (env or {}),
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    if check and result.returncode != 0:
        raise ChildProcessError(
            f"{' '.join(words)} exited with {result.returncode}:\n{result.stdout}{result.stderr}"
        )
    return result


class Process(subprocess.Popen):
    """A background process whose output is appended to `log`."""

    def __init__(self, *command, log: Path, env=None, **options):
        self.log = log
        with log.open("ab") as output:
            defaults = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            _spawner.submit(
                super().__init__,
                ["setpriv", "--pdeathsig=KILL", *map(str, command)],
                env={"PATH": SYSTEM_PATH} | (env or {}),
                # Ctrl-C goes to the lab alone, which then stops its children in order.
                process_group=0,
                **(defaults | options),
            ).result()

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def kill_group(self) -> None:
        """Its children too, which may not have asked yet to die with it."""
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)

    def stop(self) -> None:
        self.kill()
        self.wait()

    def __exit__(self, *_) -> None:
        self.stop()
