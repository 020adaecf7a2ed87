"""Tables and units, as the docs show them."""

from lab import MIB


def table(head, rows) -> str:
    return "\n".join(
        f"| {' | '.join(map(str, row))} |" for row in [head, ["---"] * len(head), *rows]
    )


def columns(head: dict[str, str], results: dict, rows: dict) -> str:
    """One column for each result, and one row for each function of a result."""
    cells = [[label, *(cell(results[key]) for key in head)] for label, cell in rows.items()]
    return table(["", *head.values()], cells)


def kb(size: float) -> str:
    return f"{size / 1000:,.1f} kB" if size < 100_000 else f"{size / 1000:,.0f} kB"


def mib(size: float, digits: int = 1) -> str:
    return f"{size / MIB:.{digits}f} MiB"


def micro(seconds: float) -> str:
    return f"{seconds * 1e6:,.0f} µs"


def milli(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"
