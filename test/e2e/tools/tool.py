"""Runs the command-line tools as a person would."""

import json
import os
import pty
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lab import BINARY, Lab, eventually


class Terminal:
    """A pseudo-terminal that keeps all that is written to `device`."""

    def __enter__(self) -> "Terminal":
        self._reader, self.device = pty.openpty()
        self.written = bytearray()
        self._thread = threading.Thread(target=self._gather, daemon=True)
        self._thread.start()
        return self

    def _gather(self) -> None:
        with suppress(OSError):
            while data := os.read(self._reader, 65536):
                self.written += data

    def wait_for(self, text: str) -> None:
        eventually(lambda: text.encode() in self.written, f"{text!r} on the terminal", every=0.05)

    def __exit__(self, *_) -> None:
        os.close(self.device)
        self._thread.join()
        os.close(self._reader)


@dataclass
class Watch:
    process: subprocess.Popen
    terminal: Terminal

    def wait_for(self, writes: int) -> None:
        self.terminal.wait_for(f"of 2h: {writes} write")

    def end(self, writes: int) -> str:
        """Presses Ctrl-C once the progress line has counted this many, and returns the report."""
        self.wait_for(writes)
        self.process.send_signal(signal.SIGINT)
        printed = self.process.communicate(timeout=60)[0]
        assert self.process.returncode == 0, self.terminal.written
        return printed

    def report(self, writes: int) -> dict:
        return json.loads(self.end(writes))


class Tool:
    """The command-line tools, run beside the control plane as its administrator."""

    def __init__(self, lab: Lab):
        self.lab = lab

    def __call__(self, *arguments, **options) -> subprocess.CompletedProcess:
        return self.lab.run(BINARY, *arguments, check=False, **options)

    def json(self, *arguments, **options) -> dict:
        result = self(*arguments, "-o", "json", **options)
        assert result.stdout, result.stderr
        return json.loads(result.stdout)

    def start(self, *arguments, **options):
        """Returns once the command handles Ctrl-C, which it does from the end of its first list."""
        options = {"stdout": subprocess.PIPE, "text": True} | options
        process = self.lab.spawn(BINARY, *arguments, name="tool", **options)

        def handles_ctrl_c() -> bool:
            if process.poll() is not None:
                raise RuntimeError(process.output())
            caught = int(self.process_status(process, "SigCgt"), 16)
            return bool(caught & 1 << (signal.SIGINT - 1))

        eventually(handles_ctrl_c, every=0.02, timeout=180)
        return process

    @staticmethod
    def process_status(process, key: str) -> str:
        lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
        return next(line.split()[1] for line in lines if line.startswith(f"{key}:"))

    @contextmanager
    def churn(self, *arguments, output: str = "json"):
        """Watches from before the block until the block asks for the report."""
        with Terminal() as terminal:
            arguments = ("churn", *arguments, "--for", "2h", "-o", output)
            with self.start(*arguments, stderr=terminal.device) as process:
                yield Watch(process, terminal)

    def advice(self, check: str, *arguments) -> list[dict]:
        """The issues of one of doctor's checks, whatever their results."""
        checks = self.json("doctor", "--for", "1s", *arguments)["checks"]
        return next(each["issues"] for each in checks if each["id"] == check)

    def doctor(self, *arguments, watch: int = 1, **options) -> dict[str, str]:
        """What doctor has to say about each check that fails, by the check's ID."""
        result = self("doctor", "--for", f"{watch}s", "-o", "json", *arguments, **options)
        assert result.stdout, result.stderr
        failures = {}
        for check in json.loads(result.stdout)["checks"]:
            assert check["result"] != "unknown", check
            assert not any("POD" in issue["fix"] for issue in check["issues"]), check
            if check["result"] == "failure":
                assert all(each["fix"] or each["result"] == "ok" for each in check["issues"])
                lines = ["{subject}: {problem} {fix}".format(**issue) for issue in check["issues"]]
                failures[check["id"]] = "\n".join(lines)
        assert result.returncode == (1 if failures else 0)
        return failures
