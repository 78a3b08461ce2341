"""Figures as text for people."""

from collections.abc import Mapping, Sequence
from typing import Any


def shown(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    if isinstance(value, list):
        return ", ".join(map(shown, value[:12])) + ", ..." * (len(value) > 12) or "none"
    return "none" if value is None else str(value)


def fields(data: Mapping[str, Any]) -> str:
    width = max(map(len, data))
    return "\n".join(f"{key:<{width}}  {shown(value)}" for key, value in data.items())


def table(rows: Sequence[Mapping[str, Any]]) -> str:
    keys = list(dict.fromkeys(key for row in rows for key in row))
    lines = [keys, *([shown(row.get(key, "")) for key in keys] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
