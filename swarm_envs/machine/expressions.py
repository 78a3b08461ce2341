"""Guards and propositions: their syntax tree, and the parser that builds it from text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from math import inf, isfinite
from typing import Any

import lark

from swarm_envs import limits
from swarm_envs.core.types import TOLERANCE
from swarm_envs.errors import InputError, shorten, unknown
from swarm_envs.machine.polynomials import ONE, Polynomial, X, Y

ORDERS = {"mean": 1, "var": 2, "skew": 3, "kurt": 4}

_GRAMMAR = r"""
?start: any
?any: all (("or" | "|" | "||") all)*
?all: literal (("and" | "&" | "&&") literal)*
?literal: ("not" | "!") literal -> negation
    | "(" any ")"
    | ("true" | "True") -> true
    | ("false" | "False") -> false
    | name -> reference
    | "near" "(" name "," number ")" -> near
    | statistic SIGN number -> compare
    | number SIGN statistic -> compare_reversed
    | number SIGN statistic SIGN number -> between
statistic: "share" "(" name ")" -> share
    | NAME "(" sum ")" -> moment
name: NAME | QUOTED
number: NUMBER | MINUS NUMBER
?sum: product | sum "+" product -> add | sum MINUS product -> subtract
?product: signed | product "*" signed -> multiply | product "/" signed -> divide
?signed: power | MINUS signed -> minus
?power: base | base ("^" | "**") NUMBER -> raised
?base: NAME -> variable | NUMBER -> constant | "(" sum ")"
SIGN: "<=" | ">=" | "==" | "<" | ">"
MINUS: "-"
NAME: /[^\W\d]\w*/
QUOTED: /"[^"\n]+"/ | /'[^'\n]+'/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
%ignore /\s+/
"""
_KEYWORDS = {"and", "or", "not", "true", "True", "false", "False", "near", "share"}


@dataclass(frozen=True)
class Reference:
    """A proposition, zone or event, by name."""

    name: str


@dataclass(frozen=True)
class Near:
    """The mean position is less than `radius` from a cell of the zone, on each axis."""

    zone: str
    radius: float

    @property
    def name(self) -> str:
        return f"near({self.zone}, {self.radius!r})"


@dataclass(frozen=True)
class Comparison:
    """A moment of a polynomial, or a zone's share, lies strictly between two bounds."""

    of: Polynomial | str
    order: int
    low: float
    high: float
    name: str = field(compare=False)


@dataclass(frozen=True)
class Not:
    term: "Formula"
    extent: tuple[int, int] = field(default=(1, 1), compare=False)  # depth and size


@dataclass(frozen=True)
class Junction:
    """All of the terms, or any of them. With no terms, that is true or false."""

    every: bool
    terms: tuple["Formula", ...]
    extent: tuple[int, int] = field(default=(1, 1), compare=False)  # depth and size


Atom = Reference | Near | Comparison
Formula = Atom | Not | Junction
TRUE, FALSE = Junction(True, ()), Junction(False, ())


def atoms(formula: Formula) -> Iterator[Atom]:
    if isinstance(formula, Not):
        yield from atoms(formula.term)
    elif isinstance(formula, Junction):
        for term in formula.terms:
            yield from atoms(term)
    else:
        yield formula


def holds(formula: Formula, truth: Callable[[Atom], bool]) -> bool:
    if isinstance(formula, Not):
        return not holds(formula.term, truth)
    if isinstance(formula, Junction):
        return (all if formula.every else any)(holds(term, truth) for term in formula.terms)
    return truth(formula)


def substituted(formula: Formula, replace: Callable[[Atom], Formula]) -> Formula:
    if isinstance(formula, Not):
        return _negation(substituted(formula.term, replace))
    if isinstance(formula, Junction):
        return _junction(formula.every, [substituted(term, replace) for term in formula.terms])
    return replace(formula)


def quoted(name: str) -> str:
    """Write a name so that a guard reads it back as that one name."""
    if name.isidentifier() and name.replace("_", "a").isalnum() and name not in _KEYWORDS:
        return name
    return f"'{name}'" if '"' in name else f'"{name}"'


@lru_cache(maxsize=4096)
def parse(text: str) -> Formula:
    if len(text) > limits.EXPRESSION_LENGTH:
        raise InputError(f"the expression is over the limit of {limits.EXPRESSION_LENGTH:,} signs")
    try:
        formula: Any = _parser().parse(text)
    except lark.UnexpectedInput as error:
        ended = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        rest = text[error.pos_in_stream or 0 :]
        where = "it ends too early" if ended else f"unexpected {shorten(rest)}"
        hint = "" if ended else "; a name with other signs than letters, digits and _ needs quotes"
        hint = "; write a share as a fraction, such as 0.3" if rest.startswith("%") else hint
        raise InputError(f"cannot read the expression {shorten(text)}: {where}{hint}") from None
    return formula


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


def _extent(terms: list[Formula]) -> tuple[int, int]:
    depths, sizes = zip((0, 1), *(getattr(term, "extent", (0, 1)) for term in terms), strict=True)
    if max(depths) >= limits.EXPRESSION_DEPTH:
        raise InputError(f"the expression is deeper than the limit of {limits.EXPRESSION_DEPTH}")
    if sum(sizes) > limits.EXPRESSION_LENGTH:
        raise InputError(f"written out, it is over the limit of {limits.EXPRESSION_LENGTH:,} terms")
    return 1 + max(depths), sum(sizes)


def _negation(term: Formula) -> Formula:
    return Not(term, _extent([term]))


def _junction(every: bool, terms: list[Formula]) -> Formula:
    return Junction(every, tuple(terms), _extent(terms))


_Statistic = tuple[Polynomial | str, int, str]


@lark.v_args(inline=True)
class _Builder(lark.Transformer[lark.Token, Any]):
    def any(self, *terms: Formula) -> Formula:
        return _junction(False, list(terms))

    def all(self, *terms: Formula) -> Formula:
        return _junction(True, list(terms))

    def negation(self, term: Formula) -> Formula:
        return _negation(term)

    def true(self) -> Formula:
        return TRUE

    def false(self) -> Formula:
        return FALSE

    def name(self, token: lark.Token) -> str:
        return token[1:-1] if token.type == "QUOTED" else str(token)

    def number(self, *tokens: str) -> float:
        if not isfinite(value := float("".join(tokens))):
            raise InputError(f"the number {shorten(''.join(tokens))} is infinite")
        return value

    def reference(self, name: str) -> Formula:
        return Reference(name)

    def near(self, zone: str, radius: float) -> Formula:
        if radius <= 0:
            raise InputError(f"near({zone}, {radius:g}) needs a distance above 0")
        return Near(zone, radius)

    def share(self, zone: str) -> _Statistic:
        return zone, 1, f"share({zone})"

    def moment(self, function: str, of: Polynomial) -> _Statistic:
        if function not in ORDERS:
            raise InputError(unknown("function", str(function), [*ORDERS, "share", "near"]))
        return of, ORDERS[function], f"{function}({of})"

    def compare(self, statistic: _Statistic, sign: str, bound: float) -> Formula:
        slack = TOLERANCE * max(1.0, abs(bound))
        low, high = {
            "<": (-inf, bound - slack),
            "<=": (-inf, bound + slack),
            ">": (bound + slack, inf),
            ">=": (bound - slack, inf),
            "==": (bound - slack, bound + slack),
        }[sign]
        of, order, text = statistic
        return Comparison(of, order, low, high, f"{text} {sign} {bound:.15g}")

    def compare_reversed(self, bound: float, sign: str, statistic: _Statistic) -> Formula:
        return self.compare(statistic, sign.translate(str.maketrans("<>", "><")), bound)

    def between(self, low: float, left: str, of: _Statistic, right: str, high: float) -> Formula:
        return self.all(self.compare_reversed(low, left, of), self.compare(of, right, high))

    def variable(self, name: str) -> Polynomial:
        if name not in ("x", "y"):
            raise InputError(unknown("variable", str(name), "xy"))
        return X if name == "x" else Y

    def constant(self, text: str) -> Polynomial:
        return ONE.scaled(self.number(text))

    def add(self, left: Polynomial, right: Polynomial) -> Polynomial:
        return left + right

    def subtract(self, left: Polynomial, _: str, right: Polynomial) -> Polynomial:
        return left + right.scaled(-1)

    def minus(self, _: str, value: Polynomial) -> Polynomial:
        return value.scaled(-1)

    def multiply(self, left: Polynomial, right: Polynomial) -> Polynomial:
        return left * right

    def divide(self, left: Polynomial, right: Polynomial) -> Polynomial:
        if right.degree or not right.terms:
            raise InputError("a polynomial can only be divided by a number other than 0")
        return left.scaled(1 / right.terms[0][1])

    def raised(self, base: Polynomial, exponent: str) -> Polynomial:
        return base.power(self.number(exponent))
