"""Tasks that format 1 stored, brought up to date with the meaning that they had."""

import re
from collections.abc import Mapping
from typing import Any

_FORMAT_1_GOSSIP = {"graph", "exchanges", "weights", "margin", "loss", "confirm", "radius", "seed"}
_FORMAT_1_KEYS = {
    *("name", "description", "map", "zones", "walls", "agents", "starts", "moves", "slip"),
    *("stuck", "noise", "max_cycles", "deadline", "scope", "observe", "propositions"),
    *("machine", "gossip", "erg", "shaping"),
}
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_QUOTED = r"""(?:"[^"]*"|'[^']*')"""
_SHARE_THEN_BOUND = re.compile(rf"(share\s*\((?:{_QUOTED}|[^)])*\)\s*[<>=]=?\s*)({_NUMBER})")
_BOUND_THEN_SHARE = re.compile(rf"()(?<![\w.])({_NUMBER})(?=\s*[<>=]=?\s*share\s*\()")
_NEW_KEYWORD = re.compile(rf"{_QUOTED}|\b(AND|OR|NOT)\b")


def is_format_1(task: Any) -> bool:
    """Format 1 wrote out every key of its time, which no later format and no person does."""
    return (
        isinstance(task, Mapping)
        and task.keys() == _FORMAT_1_KEYS
        and isinstance(task["gossip"], Mapping)
        and task["gossip"].keys() == _FORMAT_1_GOSSIP
    )


def migrated(task: Mapping[str, Any]) -> dict[str, Any]:
    """Agents never went back, and confirming was off unless the task asked for it."""
    if not is_format_1(task):
        return dict(task)
    gossip = {"confirm": task["gossip"]["confirm"] or 0, "patience": 0}
    edges = [{**edge, "when": _guard(edge["when"])} for edge in task["machine"]["edges"]]
    return {
        **task,
        "gossip": {**task["gossip"], **gossip},
        "propositions": {name: _guard(text) for name, text in task["propositions"].items()},
        "machine": {**task["machine"], "edges": edges},
        "erg": task["erg"] and {key: _guard(text) for key, text in task["erg"].items()},
    }


def _guard(text: str) -> str:
    """Three names are now operators, and a share's bound over 1 must be marked as meant."""

    def marked(match: re.Match[str]) -> str:
        return match[0] + "*100%" if float(match[2]) > 1 else match[0]

    text = _NEW_KEYWORD.sub(lambda match: f'"{match[1]}"' if match[1] else match[0], text)
    return _BOUND_THEN_SHARE.sub(marked, _SHARE_THEN_BOUND.sub(marked, text))
