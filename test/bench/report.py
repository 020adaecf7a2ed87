"""Turns the results into the figures in the docs."""

import os
import re
from pathlib import Path

from bench.fleet import CLUSTERS
from bench.formats import columns, kb, mib, micro, milli, table
from bench.profiles import MEMORY_PARTS
from bench.targets import cost_targets, fleet_targets, saving_targets
from lab import BINARY, REPOSITORY
from lab.process import run

PAGES = ("README.md", "docs/performance.md", "test/bench/README.md")
CHART = REPOSITORY / "docs/performance.svg"
NAMES = {
    "stock": "Stock",
    "tripled": "`loop_wait` tripled",
    "reverted": "Webhook reverts",
    "agent": "patroni-hush",
}
PROJECTED = 10_000


def conflicts(result: dict) -> str:
    return f"{result['conflicts']} of {result['tries']}"


def alternatives(r: dict) -> str:
    return columns(
        NAMES,
        r["clusters"],
        {
            "Pod versions": lambda c: c["versions"],
            "API writes for member status": lambda c: c["writes"],
            "All API requests": lambda c: c["requests"],
            "Admission calls for pods": lambda c: c["admissions"],
            "Written to etcd for member status": lambda c: kb(c["etcd_bytes"]),
            "Sent to each pod watcher": lambda c: kb(c["watch_bytes"]),
            "409s": conflicts,
            "WAL written": lambda c: kb(c["wal_written"]),
            "Error of the lag in `GET /cluster`, p95": lambda c: kb(c["lag_error"]),
            "The same, mean": lambda c: kb(c["lag_error_mean"]),
            "WAL kept for a cascading replica": lambda c: kb(c["wal_kept"]),
            "pgbench, tps": lambda c: f"{c['tps']:,.0f} ± {c['tps_deviation']:,.0f}",
            "Failover": lambda c: f"{c['failover']:.1f} s",
        },
    )


def proxies(r: dict) -> str:
    return columns(
        {
            "gate": "patroni-hush",
            "alone": "Without the spare",
            "nginx": "nginx",
            "haproxy": "HAProxy",
        },
        r["proxies"],
        {
            "Added latency, p50": lambda p: micro(p["p50"]),
            "Added latency, p99": lambda p: micro(p["p99"]),
            "The same in each quarter of the samples": lambda p: (
                f"{min(p['p99_by_quarter']) * 1e6:,.0f} to {micro(max(p['p99_by_quarter']))}"
            ),
            "CPU per request": lambda p: micro(p["cpu"]),
        },
    )


def memory(r: dict) -> str:
    results = r["memory"] | r["proxies"]
    head = {
        "with_spare": "Agent and spare",
        "agent": "Agent, both probes",
        "alone": "Agent, REST only",
        "nginx": "nginx",
        "haproxy": "HAProxy",
    }
    rows = {part: lambda m, part=part: mib(m["memory_parts"][part], 2) for part in MEMORY_PARTS}
    return columns(head, results, rows | {"Private memory": lambda m: mib(m["private"], 2)})


def fleet(r: dict) -> str:
    f = r["fleet"]
    scale = PROJECTED / f["clusters"]

    def cpu(state: dict) -> float:
        return state["server_millicores"] - f["idle_millicores"]

    return columns(
        {"stock": "Without agents", "agent": "With agents"},
        f,
        {
            "409s": conflicts,
            "Pod writes a second": lambda s: f"{s['pod_writes']:.1f}",
            "All requests a second": lambda s: f"{s['requests']:.1f}",
            "Written to etcd a second": lambda s: kb(s["etcd_bytes"]),
            "API server's CPU, above idle": lambda s: f"{cpu(s):.0f} millicores",
            "A leader lock's renewal in the API server, p99": lambda s: milli(s["lock_p99"]),
            "*Projected* requests a second": lambda s: f"{s['requests'] * scale:,.0f}",
            "*Projected* etcd writes a second": lambda s: f"{s['etcd_bytes'] * scale / 1e6:.1f} MB",
            "*Projected* CPU": lambda s: f"{cpu(s) * scale / 1000:.1f} cores",
        },
    )


def slices(r: dict) -> str:
    scale = PROJECTED / CLUSTERS
    return columns(
        {"stock": "Without the policy", "policy": "With it"},
        r["slices"],
        {
            "Renewals of a lock": lambda s: s["renewals"],
            "The controller's writes": lambda s: s["writes"],
            "Events for each node": lambda s: s["events"],
            "Written to etcd for slices": lambda s: kb(s["etcd_bytes"]),
            "API server's CPU": lambda s: f"{s['server_millicores']:.0f} millicores",
            "*Projected* events a second for each node": lambda s: (
                f"{s['events'] * scale / s['seconds']:,.0f}"
            ),
        },
    )


def pod_size(r: dict) -> str:
    return columns(
        {"stock": "Stock", "agent": "With the agent"},
        r["pods"],
        {
            "The whole pod, as JSON": lambda p: kb(p["all"]),
            "Its spec": lambda p: kb(p["spec"]),
            "Its status": lambda p: kb(p["status"]),
        },
    )


def restart(r: dict) -> str:
    return columns(
        {"stock": "No agents: every member reconnects", "agent": "Every agent restarts"},
        {name: r["fleet"][name]["restart"] for name in ("stock", "agent")},
        {
            "Until every watch is up": lambda s: f"{s['seconds']:.0f} s",
            "Reads per member": lambda s: f"{s['reads']:.1f}",
            "of them, lists of pods": lambda s: f"{s['pod_lists']:.1f}",
            "Lease writes per member": lambda s: f"{s['lease_writes']:.1f}",
            "Requests in the busiest second": lambda s: s["busiest_second"],
            "Requests throttled (429)": lambda s: s["throttled"],
            "A leader lock's renewal in the API server, p99": lambda s: milli(s["lock_p99"]),
            "Renewals that failed": lambda s: s["lock_failures"],
        },
    )


def status(r: dict) -> str:
    s = r["fleet"]["status"]
    return (
        f"`status -A` on this fleet takes {s['seconds']:.1f} s and {s['requests']} requests, "
        f"of which {s['to_patroni']} go to Patroni's REST API."
    )


def growth(r: dict) -> str:
    rows = [
        [
            g["members"],
            kb(g["pod_bytes"]),
            f"{g['millicores']:.2f} millicores",
            mib(g["private"]),
            mib(g["resident"]),
        ]
        for g in r["fleet"]["growth"]
    ]
    return table(
        ["Members", "Size of a pod", "One agent's CPU", "Its private memory", "Resident"], rows
    )


def patroni(r: dict) -> str:
    def spent(result: dict) -> str:
        low, high = (1000 * f(result["cpu_by_quarter"]) for f in (min, max))
        return f"{1000 * result['cpu']:.1f} ms ({low:.1f} to {high:.1f})"

    rows = [
        [pods, spent(each["stock"]), spent(each["agent"])] for pods, each in r["patroni"].items()
    ]
    return table(["Pods in the selector", "Stock", "With the agent"], rows)


def saving_headline(r: dict) -> str:
    stock, agent = r["clusters"]["stock"], r["clusters"]["agent"]
    writes, stored = (stock[key] / agent[key] for key in ("writes", "etcd_bytes"))
    return (
        f"Against stock Patroni it makes {writes:.0f} times fewer API writes for member status, "
        f"and {stored:.0f} times fewer bytes in etcd."
    )


def cost_headline(r: dict) -> str:
    return (
        f"The agent and its spare together use {r['millicores']:.1f} millicores and "
        f"{mib(r['memory']['with_spare']['private'])} of private memory."
    )


def machine(_: dict) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"Measured with {run(BINARY, 'version').stdout.strip()}. "
        f"Everything shared {os.cpu_count()} cores ({model[1] if model else 'of unknown make'})."
    )


def chart(r: dict) -> str:
    panels = {
        "Pod versions": ("versions", str),
        "Written to etcd": ("etcd_bytes", kb),
        "Error of the lag shown": ("lag_error", kb),
    }
    shapes = [
        f'<text x="10" y="{52 + 26 * n}">{name.replace("`", "")}</text>'
        for n, name in enumerate(NAMES.values())
    ]
    for column, (title, (key, label)) in enumerate(panels.items()):
        left, values = 135 + 215 * column, [r["clusters"][name][key] for name in NAMES]
        shapes.append(f'<text x="{left}" y="22" font-weight="bold">{title}</text>')
        for n, (name, value) in enumerate(zip(NAMES, values, strict=True)):
            width, top = max(1, round(130 * value / max(values))), 38 + 26 * n
            colour = "#1a7f5a" if name == "agent" else "#9aa4b1"
            shapes.append(
                f'<rect x="{left}" y="{top}" width="{width}" height="18" fill="{colour}"/>'
            )
            shapes.append(f'<text x="{left + width + 6}" y="{top + 14}">{label(value)}</text>')
    size = 'width="780" height="148"'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([svg, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])


# Each part's main table comes first.
SECTIONS = {
    "saving": (saving_targets, alternatives, patroni, saving_headline),
    "cost": (cost_targets, proxies, memory, cost_headline),
    "fleet": (fleet_targets, fleet, status, restart, growth),
    "slices": (slices,),
    "pod": (pod_size,),
}


def write(part: str, results: dict) -> str:
    """Replaces what stands between that part's markers. Returns its main table."""
    sections = {each.__name__: each for each in SECTIONS[part]} | {f"{part}_machine": machine}

    def renewed(marked: re.Match) -> str:
        section = sections.get(marked[1])
        return f"<!-- {marked[1]} -->\n{section(results)}\n<!-- end -->" if section else marked[0]

    for page in (REPOSITORY / name for name in PAGES):
        page.write_text(re.sub(r"(?s)<!-- (\w+) -->\n.*?<!-- end -->", renewed, page.read_text()))
    if part == "saving":
        CHART.write_text(chart(results))
    return SECTIONS[part][0](results)
