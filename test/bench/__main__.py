"""Runs every part in one lab, and rewrites the figures in the docs."""

import sys
import time

from bench import alternatives, fleet, patroni_cpu, proxies, report
from bench.standin import Fleet
from lab import Lab

started = time.monotonic()


def say(step: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - started), 60)
    print(f"{minutes:2}:{seconds:02} {step}", flush=True)


def measure(lab: Lab) -> dict:
    real = alternatives.measure(lab, say)
    real["patroni"] = patroni_cpu.measure(lab, say)
    stand_ins = Fleet(lab, real.pop("recording"))
    return real | proxies.measure(stand_ins, say) | {"fleet": fleet.measure(stand_ins, say)}


if __name__ == "__main__":
    try:
        with Lab() as lab:
            results = measure(lab)
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. The lab has been removed.")
    print(report.write(results))
