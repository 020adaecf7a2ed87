"""Measures this build beside another one, such as the last release, and prints the ratios."""

import argparse
import statistics
from pathlib import Path

from bench import fleet, proxies
from bench.alternatives import record
from bench.formats import kb, mib, micro, milli, table
from bench.meters import CpuMeter, family
from bench.standin import Fleet, start_with_agents, use_program, wait_until_hushed
from lab import BINARY, Lab

TURNS = 5


def requests(stand_ins: Fleet, programs: list[Path]):
    clusters = [
        use_program(stand_ins.add_cluster(f"timed-{n}"), program)
        for n, program in enumerate(programs)
    ]
    everyone = [member for cluster in clusters for member in cluster]
    for member in everyone:
        proxies.timed(member, member.connect(False), member.path, member.status_patch())
    start_with_agents(everyone, cycling=False)
    wait_until_hushed(everyone)
    ways = [(cluster[0], cluster[0].connect(True)) for cluster in clusters]

    times = [
        [proxies.absorbed(member, connection) for member, connection in ways] for _ in range(1000)
    ]
    yield "An absorbed patch", micro, map(statistics.median, zip(*times, strict=True))

    lock, rounds = proxies.unwatched_lock(everyone[0]), 2000
    meters = [CpuMeter(*family(member.agent.pid)) for member, _ in ways]
    for member, connection in ways * rounds:
        proxies.timed(member, connection, lock, member.lock_patch())
    yield "CPU per passed request", micro, [meter.seconds() / rounds for meter in meters]

    for member in everyone:
        member.stop()
        member.agent.stop()
    times = [[proxies.seconds_to_ready(member) for member, _ in ways] for _ in range(TURNS)]
    yield "Start to ready", milli, map(statistics.median, zip(*times, strict=True))


def webhook(stand_ins: Fleet, programs: list[Path]):
    times = [[fleet.webhook_burst(stand_ins, each)["p99"] for each in programs] for _ in range(9)]
    yield "The webhook in a burst, p99", milli, map(statistics.median, zip(*times, strict=True))


def growth(stand_ins: Fleet, programs: list[Path]):
    results = fleet.growth(stand_ins, programs, loops=6)
    for pair in zip(results[::2], results[1::2], strict=True):
        shape = f"{pair[0]['members']} members, pods of {kb(pair[0]['pod_bytes'])}"
        yield f"CPU, {shape}", "{:.2f} millicores".format, [each["millicores"] for each in pair]
        yield f"Private memory, {shape}", mib, [each["private"] for each in pair]


def whole_fleet(stand_ins: Fleet, programs: list[Path]):
    members, steady, restarts = fleet.add_fleet(stand_ins), [], []
    for program in programs:
        fleet.go_quiet(use_program(members, program))
        steady.append(fleet.steady_state(stand_ins.lab, members, fleet.HEARTBEAT))
        restarts.append([fleet.restart_all(stand_ins.lab, members) for _ in range(3)])
        for member in members:
            member.agent.stop()
            member.stop()
    for what, key, unit in [
        ("Fleet: requests a second", "requests", "{:.1f}".format),
        ("Fleet: written to etcd a second", "etcd_bytes", kb),
        ("Fleet: API server's CPU", "server_millicores", "{:.0f} millicores".format),
    ]:
        yield what, unit, [each[key] for each in steady]
    for what, key, unit in [
        ("until every watch is up", "seconds", "{:.0f} s".format),
        ("reads per member", "reads", "{:.1f}".format),
        ("requests in the busiest second", "busiest_second", str),
        ("requests throttled", "throttled", str),
        ("a lock's renewal, p99", "lock_p99", milli),
    ]:
        medians = [statistics.median(run[key] for run in runs) for runs in restarts]
        yield f"Restart, median of three: {what}", unit, medians


PARTS = {"requests": requests, "webhook": webhook, "growth": growth, "fleet": whole_fleet}


def compare(other: Path, parts: list[str]) -> None:
    print(table(["", "The other", "This build", "Ratio"], []), flush=True)
    with Lab() as lab:
        stand_ins = Fleet(lab, record(lab))
        for part in parts:
            for what, unit, (theirs, ours) in PARTS[part](stand_ins, [other, BINARY]):
                ratio = f"{ours / theirs:.2f}" if theirs else ""
                print(f"| {what} | {unit(theirs)} | {unit(ours)} | {ratio} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m bench.compare", description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--part", action="append", choices=PARTS, help="all by default")
    arguments = parser.parse_args()
    if not arguments.program.is_file():
        parser.error(f"{arguments.program} does not exist")
    compare(arguments.program.resolve(), arguments.part or list(PARTS))
