"""What stands on each side of a comparison: a weighted sum of statistics, plus a number."""

from collections import defaultdict
from dataclasses import dataclass
from math import isfinite
from typing import NamedTuple

from swarm_envs.machine.polynomials import Polynomial
from swarm_envs.support.errors import InputError

ORDERS = {"mean": 1, "var": 2, "skew": 3, "kurt": 4}


class Statistic(NamedTuple):
    """A moment of a polynomial, or the share of agents in a zone."""

    of: Polynomial | str
    order: int

    def __str__(self) -> str:
        function = "share" if isinstance(self.of, str) else list(ORDERS)[self.order - 1]
        return f"{function}({self.of})"


@dataclass(frozen=True)
class Amount:
    terms: tuple[tuple[Statistic, float], ...] = ()
    constant: float = 0.0
    has_percent: bool = False

    def __post_init__(self) -> None:
        if not all(map(isfinite, [self.constant, *(weight for _, weight in self.terms)])):
            raise InputError("a number in the comparison is infinite")

    def __add__(self, other: "Amount") -> "Amount":
        weights: defaultdict[Statistic, float] = defaultdict(float)
        for statistic, weight in self.terms + other.terms:
            weights[statistic] += weight
        terms = tuple((statistic, weight) for statistic, weight in weights.items() if weight)
        return Amount(terms, self.constant + other.constant, self.has_percent or other.has_percent)

    def __mul__(self, other: "Amount") -> "Amount":
        if self.terms and other.terms:
            raise InputError("statistics can be added and subtracted, but not multiplied")
        amount, factor = (other, self) if other.terms else (self, other)
        return amount.scaled(factor.constant) + Amount(has_percent=factor.has_percent)

    def __truediv__(self, other: "Amount") -> "Amount":
        if other.terms or not other.constant:
            raise InputError("a statistic can only be divided by a number other than 0")
        terms = tuple((statistic, weight / other.constant) for statistic, weight in self.terms)
        return Amount(terms, self.constant / other.constant, self.has_percent)

    def scaled(self, factor: float) -> "Amount":
        terms = tuple((statistic, weight * factor) for statistic, weight in self.terms)
        return Amount(terms, self.constant * factor, self.has_percent)

    def __str__(self) -> str:
        return " + ".join(
            str(statistic) if weight == 1 else f"{weight:.15g}*{statistic}"
            for statistic, weight in self.terms
        )
