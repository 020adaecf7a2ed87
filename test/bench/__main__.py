"""Runs the benchmark's parts, each in a lab of its own, and rewrites their figures in the docs."""

import argparse
import sys
import time

from bench import alternatives, fleet, footprint, patroni_cpu, pod_size, proxies, report, slices
from bench.standin import Fleet
from lab import Lab

started = time.monotonic()


def say(step: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - started), 60)
    print(f"{minutes:2}:{seconds:02} {step}", flush=True)


def saving(lab: Lab) -> dict:
    return alternatives.measure(lab, say) | {"patroni": patroni_cpu.measure(lab, say)}


def cost(lab: Lab) -> dict:
    stand_ins = Fleet(lab, alternatives.record(lab))
    with footprint.measured(lab, say) as sidecars:
        compared = proxies.measure(stand_ins, say)
    return sidecars | compared


def at_fleet_size(lab: Lab) -> dict:
    return {"fleet": fleet.measure(Fleet(lab, alternatives.record(lab)), say)}


def endpoint_slices(lab: Lab) -> dict:
    return {"slices": slices.measure(lab, say)}


def pod(lab: Lab) -> dict:
    return {"pods": pod_size.measure(lab, say)}


PARTS = {
    "saving": saving,
    "cost": cost,
    "fleet": at_fleet_size,
    "slices": endpoint_slices,
    "pod": pod,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; all by default")
    parts = parser.parse_args().parts or list(PARTS)
    if unknown := set(parts) - PARTS.keys():
        parser.error(f"there is no part called {unknown.pop()}")
    try:
        for part in parts:
            with Lab() as lab:
                results = PARTS[part](lab)
            print(report.write(part, results), flush=True)
    except KeyboardInterrupt:
        sys.exit("\nInterrupted. The lab has been removed.")
