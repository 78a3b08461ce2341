"""Validated settings, whose errors name the key."""

import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Self, TypeVar

import pydantic
from pydantic import Discriminator, Field, Tag

from swarm_envs.support.errors import KeyedError, shorten, unknown

_POWER_OF_TEN = re.compile(r"[0-9]+(\.[0-9]+)?[eE]\+?[0-9]{1,2}")
_THOUSANDS = re.compile(r"[0-9]{1,3}\.000")
M = TypeVar("M", bound=pydantic.BaseModel)


class Model(pydantic.BaseModel):
    """A frozen model in which an unknown key, NaN or infinity is an error."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        serialize_by_alias=True,
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        known = {info.alias or name: info for name, info in cls.model_fields.items()}
        tidy = {}
        for key, value in data.items():
            if key not in known:
                raise KeyedError((str(key),), unknown("key", key, known))
            if known[key].annotation in (int, int | None) and _POWER_OF_TEN.fullmatch(str(value)):
                value = float(value)
            is_section = known[key].default_factory or known[key].default in ({}, ())
            if value is not None or not is_section:  # its entries may all be commented out
                tidy[key] = value
        return tidy

    @pydantic.model_validator(mode="wrap")
    @classmethod
    def _refuse_doubtful_numbers(cls, data: Any, build: Callable[[Any], Self]) -> Self:
        """Pydantic would read both `1.000` and `True` as the whole number 1."""
        model = build(data)
        for key, given in data.items() if isinstance(data, Mapping) else ():
            kind = type(getattr(model, key, None))
            if kind in (int, float) and isinstance(given, bool):
                raise KeyedError((key,), f"should be a number, but is {given}")
            if kind is int and isinstance(given, str) and _THOUSANDS.fullmatch(given):
                whole = given.partition(".")[0]
                raise KeyedError((key,), f"{given} could be {whole} or {whole}000; write one")
        return model


def validate(model: type[M], data: Any) -> M:
    """Build a model, and report its first fault as a `KeyedError`."""
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
    key = tuple(part for part in fault["loc"] if not str(part).startswith("<"))
    cause = fault.get("ctx", {}).get("error")
    if isinstance(cause, KeyedError):
        raise KeyedError(key + cause.key, cause.problem)
    if cause is not None:
        raise KeyedError(key, str(cause))
    if fault["type"] == "missing":
        raise KeyedError(key, "this is required")
    expected = fault["msg"].replace("Input should", "should").split(", unable to")[0]
    if fault["type"] == "model_type":
        expected = "should be a mapping of keys to values"
    raise KeyedError(key, f"{expected}, but is {shorten(fault['input'])}")


Chance = Annotated[float, Field(ge=0, le=1)]
Index = Annotated[int, Field(ge=0, lt=2**31)]
Pair = tuple[Index, Index]


def either(word: Any, other: Any, is_word: Any = lambda value: isinstance(value, str)) -> Any:
    """A union that picks one branch, so that an error speaks of that branch alone."""
    return Annotated[
        Annotated[word, Tag("<word>")] | Annotated[other, Tag("<other>")],
        Discriminator(lambda value: "<word>" if is_word(value) else "<other>"),
    ]


def is_spelt(value: Any) -> bool:
    return isinstance(value, str) and value[:1].isalpha()
