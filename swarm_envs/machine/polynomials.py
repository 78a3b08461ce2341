"""Polynomials in named variables, in a normal form so that equal ones share a gossip channel."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import isfinite
from typing import Any

from swarm_envs.support import limits
from swarm_envs.support.errors import InputError

Monomial = tuple[str, ...]  # its variables in order, each as often as its power
Term = tuple[Monomial, float]


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[Term, ...]

    @staticmethod
    def of(variable: str) -> "Polynomial":
        return Polynomial((((variable,), 1.0),))

    @staticmethod
    def summing(terms: Iterable[Term]) -> "Polynomial":
        total: defaultdict[Monomial, float] = defaultdict(float)
        for monomial, coefficient in terms:
            total[monomial] += coefficient
        if not all(map(isfinite, total.values())):
            raise InputError("a coefficient of the polynomial is infinite")
        # Higher powers of earlier variables come first, and the constant last.
        order = sorted(total, key=lambda monomial: (*monomial, chr(sys.maxunicode)))
        result = Polynomial(
            tuple((monomial, total[monomial]) for monomial in order if total[monomial])
        )
        if result.degree > limits.POLYNOMIAL_DEGREE:
            raise InputError(f"the degree is over the limit of {limits.POLYNOMIAL_DEGREE}")
        if len(result.terms) > limits.POLYNOMIAL_TERMS:
            raise InputError(
                f"multiplied out, it is over the limit of {limits.POLYNOMIAL_TERMS} terms"
            )
        return result

    @property
    def degree(self) -> int:
        return max((len(monomial) for monomial, _ in self.terms), default=0)

    @property
    def variables(self) -> set[str]:
        return {variable for monomial, _ in self.terms for variable in monomial}

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return self.summing(self.terms + other.terms)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        return self.summing(
            (tuple(sorted(one + another)), a * b)
            for one, a in self.terms
            for another, b in other.terms
        )

    def __truediv__(self, other: "Polynomial") -> "Polynomial":
        if other.degree or not other.terms:
            raise InputError("a polynomial can only be divided by a number other than 0")
        return self.scaled(1 / other.terms[0][1])

    def scaled(self, factor: float) -> "Polynomial":
        return self.summing((powers, factor * coefficient) for powers, coefficient in self.terms)

    def power(self, exponent: float) -> "Polynomial":
        if exponent not in range(limits.POLYNOMIAL_DEGREE + 1):
            raise InputError(
                f"a power must be a whole number up to the degree limit of "
                f"{limits.POLYNOMIAL_DEGREE}, but is {exponent:g}"
            )
        result = ONE
        for _ in range(int(exponent)):
            result *= self
        return result

    def __call__(self, **values: Any) -> Any:
        total = 0.0 * next(iter(values.values()))
        for monomial, coefficient in self.terms:
            powers = (values[name] ** power for name, power in Counter(monomial).items())
            total = total + math.prod(powers, start=coefficient)
        return total

    def __str__(self) -> str:
        parts = []
        for monomial, coefficient in self.terms:
            factors = [v if p == 1 else f"{v}^{p}" for v, p in Counter(monomial).items()]
            if coefficient != 1 or not factors:
                factors.insert(0, f"{coefficient:.15g}")
            parts.append("*".join(factors))
        return " + ".join(parts) or "0"


ONE = Polynomial((((), 1.0),))
