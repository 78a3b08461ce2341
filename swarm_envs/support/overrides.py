"""Nested settings, and the overrides that change them."""

import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from swarm_envs.support.documents import parse_yaml
from swarm_envs.support.errors import InputError, shorten


def parse_assignments(assignments: Iterable[str], option: str) -> dict[str, Any]:
    """Turn `a.b=1` items from the command line into nested mappings."""
    result: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = unicodedata.normalize("NFC", assignment).partition("=")
        if not equals or not key.strip():
            raise InputError(f"{option} takes KEY=VALUE, but got {shorten(assignment)}")
        result = merged(result, nested({key.strip(): parse_yaml(text, f"{option} {key}").data}))
    return result


def nested(flat: Mapping[str, Any]) -> dict[str, Any]:
    """Expand dotted keys: `{"a.b": 1}` gives `{"a": {"b": 1}}`."""
    result: dict[str, Any] = {}
    for key, value in flat.items():
        first, *rest = key.split(".")
        for part in reversed(rest):
            value = {part: value}
        result = merged(result, {first: value})
    return result


def merged(base: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key. Any other value replaces the old one."""
    result = dict(base)
    for key, value in overrides.items():
        both = isinstance(value, Mapping) and isinstance(result.get(key), Mapping)
        result[key] = merged(result[key], value) if both else value
    return result
