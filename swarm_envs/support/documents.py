"""Read and write YAML, with the file, line and key in every error.

Scalars stay text (YAML 1.2's failsafe schema, plus null) until a model says what they are.
So a state called `on`, `no` or `007` keeps its name, and `1e-3` is a number where one is due.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from os import PathLike
from typing import Any

import yaml

from swarm_envs.support import limits
from swarm_envs.support.errors import InputError, KeyedError, shorten, unknown
from swarm_envs.support.files import read_text

Key = tuple[str | int, ...]
_SURROGATES = re.compile(r"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)


@dataclass
class Document:
    """Parsed data that remembers where each key stood."""

    name: str
    data: Any
    lines: dict[Key, int] = field(default_factory=dict)
    hanging: set[Key] = field(default_factory=set)  # unquoted text that starts below its key

    def place(self, key: Key) -> str:
        known = [key[:end] for end in range(len(key), 0, -1) if key[:end] in self.lines]
        return f"{self.name}:{self.lines[known[0]]}" if known else self.name

    @contextmanager
    def locating(self, overridden: Iterable[Key] = ()) -> Iterator[None]:
        """Add the file and line to errors, unless an override supplied the faulty key."""
        try:
            yield
        except KeyedError as error:
            replaced = any(error.key[: len(key)] == key for key in overridden)
            place = f"{self.name} (override)" if replaced else self.place(error.key)
            raise InputError(f"{place}: {error}") from None


def read_yaml(path: str | PathLike[str]) -> Document:
    return parse_yaml(read_text(path), str(path))


def parse_yaml(text: str, name: str) -> Document:
    # YAML holds JSON, except for the way JSON escapes signs such as emoji.
    text = _SURROGATES.sub(lambda pair: json.loads(f'"{pair[0]}"'), text)
    builder = _Builder(name, yaml.parse(text, yaml.CBaseLoader))
    try:
        return builder.document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        source = "".join(text.split("\n")[line : line + 1])
        hint = ""
        if "\t" in source:
            hint = " (indent with spaces, not tabs)"
        elif "alias" in str(error.context):
            hint = ' (write "*" in quotes)'
        raise InputError(
            f"{name}:{line + 1}: not valid YAML: {error.problem}{hint} in {shorten(source.strip())}"
        ) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"{name}: not valid YAML: {str(error).splitlines()[0]}") from None


def write_yaml(data: Any) -> str:
    """Write plain data as YAML that reads back equal, with maps as blocks."""
    return yaml.dump(
        data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=99
    )


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(
    str,
    lambda dumper, text: dumper.represent_scalar(
        "tag:yaml.org,2002:str", text, style="|" if "\n" in text else None
    ),
)


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


class _Builder:
    """Builds plain data from parser events, so limits apply before anything large exists."""

    def __init__(self, name: str, events: Iterator[Any]) -> None:
        self.name, self.events = name, events
        self.lines: dict[Key, int] = {}
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.hanging: set[Key] = set()
        self.values = 0

    def document(self) -> Document:
        found = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                if (value := self.value(event, ())) is not None:
                    found.append(value)
                if len(found) > 1:
                    raise self.error(event, "a second YAML document starts here; keep one")
        return Document(self.name, found[0] if found else None, self.lines, self.hanging)

    def error(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self.name}:{_line(event)}: {problem}")

    def count(self, event: Any, values: int) -> None:
        self.values += values
        if self.values > limits.YAML_VALUES:
            raise self.error(
                event, f"over the limit of {limits.YAML_VALUES:,} values, with aliases expanded"
            )

    def value(self, event: Any, key: Key) -> Any:
        self.lines.setdefault(key, _line(event))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self.error(event, unknown("alias", event.anchor, self.anchors))
            value, size = self.anchors[event.anchor]
            self.count(event, size)
            return value
        if event.tag is not None:
            raise self.error(
                event, "YAML reads a leading '!' as a tag; quote the text or use 'not'"
            )
        if len(key) > limits.YAML_DEPTH:
            raise self.error(event, f"nested deeper than the limit of {limits.YAML_DEPTH}")
        before = self.values
        self.count(event, 1)
        if isinstance(event, yaml.ScalarEvent):
            value = self.scalar(event, key)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.value(item, (*key, i)) for i, item in enumerate(self.children())]
        else:
            value = self.mapping(key, event.flow_style)
        if event.anchor:
            self.anchors[event.anchor] = value, self.values - before
        return value

    def scalar(self, event: Any, key: Key) -> str | None:
        if event.style == "|":
            for row in range(min(event.value.count("\n") + 1, 2_000)):
                self.lines[*key, row] = _line(event) + 1 + row
        return None if not event.style and event.value in ("", "~", "null") else event.value

    def children(self) -> Iterator[Any]:
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            yield event

    def mapping(self, key: Key, in_braces: bool) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for event in self.children():
            if not isinstance(event, yaml.ScalarEvent):
                raise self.error(event, "a key must be plain text")
            inner = (*key, event.value)
            if event.value in result:
                raise self.error(
                    event,
                    f"duplicate key {shorten(event.value)}, first on line {self.lines[inner]}",
                )
            self.lines[inner] = _line(event)
            given = next(self.events)
            result[event.value] = value = self.value(given, inner)
            if isinstance(value, str) and not getattr(given, "style", True):
                if in_braces and value.count("(") > value.count(")"):
                    problem = f"a comma ends a value inside {{ }}, so put {event.value} in quotes"
                    raise self.error(given, f"{shorten(value)} is cut short: {problem}")
                if _line(given) > _line(event):
                    self.hanging.add(inner)
        return result
