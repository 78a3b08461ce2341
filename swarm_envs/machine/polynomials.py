"""Polynomials in x and y, in a normal form so that equal ones share a gossip channel."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from math import isfinite
from typing import Any

from swarm_envs.support import limits
from swarm_envs.support.errors import InputError

Term = tuple[tuple[int, int], float]  # (power of x, power of y), coefficient


@dataclass(frozen=True)
class Polynomial:
    terms: tuple[Term, ...]

    @staticmethod
    def summing(terms: Iterable[Term]) -> "Polynomial":
        total: defaultdict[tuple[int, int], float] = defaultdict(float)
        for powers, coefficient in terms:
            total[powers] += coefficient
        if not all(map(isfinite, total.values())):
            raise InputError("a coefficient of the polynomial is infinite")
        result = Polynomial(tuple(sorted((t for t in total.items() if t[1]), reverse=True)))
        if result.degree > limits.POLYNOMIAL_DEGREE:
            raise InputError(f"the degree is over the limit of {limits.POLYNOMIAL_DEGREE}")
        return result

    @property
    def degree(self) -> int:
        return max((sum(powers) for powers, _ in self.terms), default=0)

    def __add__(self, other: "Polynomial") -> "Polynomial":
        return self.summing(self.terms + other.terms)

    def __mul__(self, other: "Polynomial") -> "Polynomial":
        return self.summing(
            ((i + k, j + m), a * b) for (i, j), a in self.terms for (k, m), b in other.terms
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

    def __call__(self, x: Any, y: Any) -> Any:
        return sum((c * x**i * y**j for (i, j), c in self.terms), start=0.0 * x)

    def __str__(self) -> str:
        parts = []
        for powers, coefficient in self.terms:
            factors = [v if p == 1 else f"{v}^{p}" for v, p in zip("xy", powers, strict=True) if p]
            if coefficient != 1 or not factors:
                factors.insert(0, f"{coefficient:.15g}")
            parts.append("*".join(factors))
        return " + ".join(parts) or "0"


ONE = Polynomial((((0, 0), 1.0),))
X = Polynomial((((1, 0), 1.0),))
Y = Polynomial((((0, 1), 1.0),))
