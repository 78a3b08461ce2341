"""Choose the features that agents gossip, and compile the propositions over them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.consensus.moments import mark_conditions
from swarm_envs.core.consensus.types import CONDITION, NEAR, SUM, TERM, Labeller
from swarm_envs.machine.expressions import Atom, Comparison, Formula, Near, atoms
from swarm_envs.machine.polynomials import Polynomial, X, Y
from swarm_envs.support import limits
from swarm_envs.support.errors import KeyedError
from swarm_envs.task.grid import Grid
from swarm_envs.task.logic import Program, results

Feature = tuple[Polynomial | str, int]  # a polynomial or a zone, and its power


class Labelling(NamedTuple):
    labeller: Labeller
    features: Array  # [feature, cell]
    names: list[str]  # [feature]
    is_share: Array  # [feature]
    conditions: dict[Atom, int]  # each one's place in the labeller

    def cell_labels(self, margin: float = 0.0) -> Array:
        """[cell] the label of one body on that cell."""
        met = conditions_met(self.labeller._replace(margin=margin), self.features)
        distinct, inverse = np.unique(met, return_inverse=True)
        return as_labels(results(self.labeller.propositions, distinct))[inverse]


def compile_labelling(formulas: Sequence[Formula], grid: Grid, margin: float = 0.0) -> Labelling:
    """The formulas must have no names left in them."""
    bit = {atom: 0 for formula in formulas for atom in atoms(formula)}
    if len(bit) > limits.NAMES:
        raise KeyedError(("propositions",), f"over the limit of {limits.NAMES} conditions")
    rows: dict[Feature, int] = {(X, 1): 0, (Y, 1): 1}
    zones: dict[str, int] = {}
    conditions = np.zeros(len(bit), CONDITION)
    terms: list[tuple[int, list[int], float]] = []
    for index, atom in enumerate(bit):
        bit[atom] = index
        if isinstance(atom, Near):
            zone = zones.setdefault(atom.zone, len(zones))
            _describe_near(conditions[index], atom.radius, zone, grid.zones[atom.zone])
        else:
            assert isinstance(atom, Comparison)
            condition, first = conditions[index], len(terms)
            for (of, order), weight in atom.terms:
                powers = [rows.setdefault((of, p + 1), len(rows)) for p in range(order)]
                terms.append((order, powers + [0] * (4 - order), weight))
            order, condition["rows"], weight = terms[first]
            condition["order"] = order if len(atom.terms) == 1 and weight == 1 else SUM
            condition["terms"] = first, len(terms)
            condition["low"], condition["high"] = atom.low, atom.high

    size = grid.cells * (8 * len(rows) + 4 * len(zones))
    limits.require_memory("the tables of features", size, "use fewer conditions or a smaller map")
    sums = np.zeros((len(zones), grid.height + 1, grid.width + 1), np.int32)
    for name, zone in zones.items():
        sums[zone, 1:, 1:] = grid.zones[name].cumsum(0).cumsum(1)
    program = Program(bit.__getitem__)
    propositions = program.finish([program.branch(f, ~1, ~0) for f in formulas], len(bit))
    labeller = Labeller(
        powers=np.array([(power, rows[of, 1]) for of, power in rows]),
        conditions=conditions,
        terms=np.array(terms, TERM),
        zone_sums=sums,
        propositions=propositions,
        label_table=as_labels(propositions.table),
        renames_only=list(formulas) == list(bit),
        margin=float(margin),
    )
    return Labelling(
        labeller=labeller,
        features=np.array([_values(feature, grid) for feature in rows]),
        conditions=bit,
        names=[_name(feature) for feature in rows],
        is_share=np.array([isinstance(of, str) for of, _ in rows]),
    )


def conditions_met(labeller: Labeller, estimates: Array) -> Array:
    bits = np.empty(estimates.shape[1], np.int64)
    mark_conditions(labeller, estimates, bits)
    return bits


def as_labels(truths: Array) -> Array:
    """From [proposition, case] zeros and ones."""
    return (truths.astype(np.int64) << np.arange(len(truths))[:, None]).sum(0)


def _describe_near(condition: Any, radius: float, zone: int, mask: Array) -> None:
    ys, xs = np.nonzero(mask)
    condition["order"], condition["zone"], condition["radius"] = NEAR, zone, radius
    condition["box"], condition["filled"] = (xs.min(), xs.max(), ys.min(), ys.max()), len(xs)


def _values(feature: Feature, grid: Grid) -> Array:
    of, power = feature
    if isinstance(of, str):
        return grid.zones[of].ravel().astype(float)
    x, y = grid.xy(np.arange(grid.cells))
    with np.errstate(all="ignore"):
        values: Array = of(x.astype(float), y.astype(float)) ** power
    if not (np.abs(values) < 1e150).all():
        raise KeyedError(("propositions",), f"{_name(feature)} overflows on this map")
    return values


def _name(feature: Feature) -> str:
    of, power = feature
    if isinstance(of, str):
        return f"share({of})"
    return f"mean({of})" if power == 1 else f"mean(({of})^{power})"
