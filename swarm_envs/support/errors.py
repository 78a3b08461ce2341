"""The one error that means "the input is wrong", and helpers that word it."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A task, file, parameter or action cannot be used. The message names cause and place."""


class KeyedError(InputError):
    """An error at one key of a document. Whoever read the document adds its file and line."""

    def __init__(self, key: tuple[str | int, ...], problem: str) -> None:
        super().__init__(key, problem)
        self.key, self.problem = key, problem

    def __str__(self) -> str:
        dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.key)
        return f"{dotted.removeprefix('.')}: {self.problem}" if self.key else self.problem


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Say that a name is unknown, with the nearest known name or else the choices."""
    names = list(known)
    message = f"unknown {what} {shorten(name)}"
    if close := get_close_matches(str(name)[:100], names, n=1):
        return f"{message}; did you mean {close[0]!r}?"
    return f"{message}; choose from {', '.join(names)}" if 0 < len(names) <= 20 else message


def shorten(value: object) -> str:
    """Quote a user's value without letting it flood the message."""
    text = repr(value)
    return text if len(text) <= 70 else f"{text[:66]}...{text[-1]}"
