"""Judges the results against the project's targets."""

from bench.formats import kb, mib, micro, milli, table
from lab import MIB

MET, LEVEL, MISSED = "met", "level", "**missed**"


def verdict(met: bool, inside_noise: bool = False) -> str:
    return LEVEL if inside_noise else MET if met else MISSED


def no_more(ours: dict, theirs: dict, key: str) -> str:
    """Two figures are level if their ranges over the quarters of the samples overlap."""
    a, b = ours[f"{key}_by_quarter"], theirs[f"{key}_by_quarter"]
    return verdict(ours[key] <= theirs[key], min(a) <= max(b) and min(b) <= max(a))


def against_stock(r: dict):
    stock, agent = r["clusters"]["stock"], r["clusters"]["agent"]

    def ratio(key: str, ours: dict = agent, theirs: dict = stock) -> str:
        return f"{ours[key] / theirs[key]:.2f} times stock's"

    churn = agent["versions"], agent["conflicts"]
    yield "Pod versions and 409s", "none", "{} and {}".format(*churn), verdict(not any(churn))
    for what, key, times in [("API writes", "writes", 10), ("etcd bytes", "etcd_bytes", 100)]:
        fewer = stock[key] / agent[key]
        target, measured = f"{times} times fewer", f"{fewer:.1f} times fewer"
        yield f"{what} for member status", target, measured, verdict(fewer >= times)
    yield (
        "All API requests",
        "fewer",
        ratio("requests"),
        verdict(agent["requests"] < stock["requests"]),
    )
    for loop_wait, (theirs, ours) in {10: r["default_lag_error"], 1: (stock, agent)}.items():
        what = f"Error of the lag at `loop_wait: {loop_wait}`, p95"
        measured = f"{kb(ours['lag_error'])}, against {kb(theirs['lag_error'])}"
        yield what, "no worse than stock", measured, no_more(ours, theirs, "lag_error")
    later = agent["failover"] - stock["failover"]
    yield (
        "Failover",
        "within a loop of stock",
        f"{later:+.1f} s",
        verdict(later < 0, abs(later) <= 1),
    )
    faster, noise = agent["tps"] - stock["tps"], max(stock["tps_deviation"], agent["tps_deviation"])
    result = verdict(faster > 0, abs(faster) <= 2 * noise)
    yield "pgbench", "within two deviations of stock", ratio("tps"), result
    for pods, each in r["patroni"].items():
        pair = each["agent"], each["stock"]
        what = f"Patroni's CPU among {pods} pods"
        yield what, "no more than stock's", ratio("cpu", *pair), no_more(*pair, "cpu")


def against_proxies(r: dict):
    gate, alone, *rivals = (r["proxies"][name] for name in ("gate", "alone", "nginx", "haproxy"))
    names = {"p50": "Added latency, p50", "p99": "Added latency, p99", "cpu": "CPU per request"}
    for key, what in names.items():
        best = min(rivals, key=lambda rival, key=key: rival[key])
        measured = f"{gate[key] / best[key]:.2f} times"
        yield what, "no more than the better proxy", measured, no_more(gate, best, key)
    measured = f"{gate['p50'] / alone['p50']:.2f} times"
    yield (
        "Added latency with the spare, p50",
        "no more than without",
        measured,
        no_more(gate, alone, "p50"),
    )
    speedup = r["patch"]["written"] / r["patch"]["absorbed"]
    measured = f"{speedup:.1f} times, at {micro(r['patch']['absorbed'])}"
    yield "An absorbed patch", "5 times faster than a written one", measured, verdict(speedup >= 5)


def costs(r: dict):
    agent, both = (r["memory"][name]["private"] for name in ("agent", "with_spare"))
    share = agent / r["proxies"]["nginx"]["private"]
    yield (
        "The agent's private memory",
        "no more than nginx",
        f"{share:.2f} times",
        verdict(share <= 1),
    )
    yield (
        "Private memory with the spare",
        "at most 3.5 MiB",
        mib(both, 2),
        verdict(both <= 3.5 * MIB),
    )
    pss = r["memory"]["with_spare"]["pss"]
    yield "PSS with the spare", "under 12 MB", f"{pss / 1e6:.1f} MB", verdict(pss < 12e6)
    cpu = r["millicores"]
    yield "CPU with the spare", "under 1 millicore", f"{cpu:.2f}", verdict(cpu < 1)
    yield "Start to ready", "under 100 ms", milli(r["ready"]), verdict(r["ready"] < 0.1)


def judged(*rows) -> str:
    return table(["", "Target", "Measured", "Result"], rows)


def saving_targets(r: dict) -> str:
    return judged(*against_stock(r))


def cost_targets(r: dict) -> str:
    return judged(*costs(r), *against_proxies(r))


def fleet_targets(r: dict) -> str:
    p99 = r["fleet"]["webhook"]["p99"]
    return judged(("The webhook in a burst, p99", "under 50 ms", milli(p99), verdict(p99 < 0.05)))
