"""Figures as text for people."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

_MOST_LISTED = 12


def shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, list):
        listed = value if len(value) <= _MOST_LISTED else [*value[:_MOST_LISTED], "..."]
        return ", ".join(map(shown, listed)) or "none"
    return "none" if value is None else str(value)


def fields(data: Mapping[str, Any]) -> str:
    return _aligned([[key, shown(value)] for key, value in data.items()])


def table(rows: Sequence[Mapping[str, Any]]) -> str:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    return _aligned([keys, *([shown(row.get(key, "")) for key in keys] for row in rows)])


def _aligned(lines: list[list[str]]) -> str:
    from rich.console import Console
    from rich.table import Table

    grid, text = Table.grid(padding=(0, 2)), io.StringIO()
    for line in lines:
        grid.add_row(*line)
    # Users' names stay text, and no line is wrapped.
    Console(file=text, width=10**6, markup=False, emoji=False, color_system=None).print(grid)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
