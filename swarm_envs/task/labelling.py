"""Choose the features that agents gossip, and compile the propositions over them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.consensus.moments import mark_conditions
from swarm_envs.core.consensus.types import CONDITION, NEAR, SUM, TERM, Labeller
from swarm_envs.machine.expressions import Atom, Comparison, Formula, Held, Near, all_atoms
from swarm_envs.machine.polynomials import Polynomial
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

    def cell_conditions(self, margin: float = 0.0) -> Array:
        """[cell] a bit for each condition, but for timers, that one body on that cell meets."""
        return conditions_met(self.labeller._replace(margin=margin), self.features)

    def cell_labels(self, margin: float = 0.0) -> Array:
        """[cell] the label of one body that has stood on that cell for long."""
        distinct, inverse = np.unique(self.cell_conditions(margin), return_inverse=True)
        for timer, (condition, _) in enumerate(self.labeller.timers):
            distinct |= results(self.labeller.timed, distinct)[timer].astype(np.int64) << condition
        return as_labels(results(self.labeller.propositions, distinct))[inverse]


def compile_labeller(
    formulas: Sequence[Formula],
    axes: Sequence[Polynomial],
    describe_near: Callable[[Any, str], None],
    margin: float,
) -> tuple[Labeller, list[Feature], dict[Atom, int]]:
    """A labeller with no tables of zones yet, its features, and each condition's number.

    The formulas must have no names left in them. `axes` are the position's two coordinates.
    """
    bit = {atom: 0 for formula in formulas for atom in all_atoms(formula)}
    if len(bit) > limits.NAMES:
        raise KeyedError(("propositions",), f"over the limit of {limits.NAMES} conditions")
    rows: dict[Feature, int] = {(axis, 1): row for row, axis in enumerate(axes)}
    conditions = np.zeros(len(bit), CONDITION)
    terms: list[tuple[int, list[int], float]] = []
    for index, atom in enumerate(bit):
        bit[atom], condition, first = index, conditions[index], len(terms)
        if isinstance(atom, Near):
            condition["order"], condition["radius"] = NEAR, atom.radius
            describe_near(condition, atom.zone)
            continue
        if isinstance(atom, Held):
            condition["order"] = SUM  # of no terms and with no room, so that only its timer sets it
            continue
        assert isinstance(atom, Comparison)
        for (of, order), weight in atom.terms:
            powers = [rows.setdefault((of, p + 1), len(rows)) for p in range(order)]
            terms.append((order, powers + [0] * (4 - order), weight))
        order, condition["rows"], weight = terms[first]
        condition["order"] = order if len(atom.terms) == 1 and weight == 1 else SUM
        condition["terms"] = first, len(terms)
        condition["low"], condition["high"] = atom.low, atom.high
    program = Program(bit.__getitem__)
    propositions = program.finish([program.branch(f, ~1, ~0) for f in formulas], len(bit))
    timers, timing = [atom for atom in bit if isinstance(atom, Held)], Program(bit.__getitem__)
    labeller = Labeller(
        timers=np.array([(bit[timer], timer.steps) for timer in timers], np.int64).reshape(-1, 2),
        timed=timing.finish([timing.branch(timer.term, ~1, ~0) for timer in timers], len(bit)),
        powers=np.array([(power, rows[of, 1]) for of, power in rows]),
        conditions=conditions,
        terms=np.array(terms, TERM),
        zone_sums=np.zeros((0, 1, 1), np.int32),
        propositions=propositions,
        label_table=as_labels(propositions.table),
        renames_only=list(formulas) == list(bit),
        margin=float(margin),
    )
    return labeller, list(rows), bit


def compile_labelling(formulas: Sequence[Formula], grid: Grid, margin: float = 0.0) -> Labelling:
    zones: dict[str, int] = {}

    def describe_near(condition: Any, zone: str) -> None:
        ys, xs = np.nonzero(grid.zones[zone])
        condition["zone"], condition["filled"] = zones.setdefault(zone, len(zones)), len(xs)
        condition["box"] = xs.min(), xs.max(), ys.min(), ys.max()

    axes = Polynomial.of("x"), Polynomial.of("y")
    labeller, features, conditions = compile_labeller(formulas, axes, describe_near, margin)
    size = grid.cells * (8 * len(features) + 4 * len(zones))
    limits.require_memory("the tables of features", size, "use fewer conditions or a smaller map")
    sums = np.zeros((len(zones), grid.height + 1, grid.width + 1), np.int32)
    for name, zone in zones.items():
        sums[zone, 1:, 1:] = grid.zones[name].cumsum(0).cumsum(1)
    return Labelling(
        labeller=labeller._replace(zone_sums=sums),
        features=np.array([_values(feature, grid) for feature in features]),
        conditions=conditions,
        names=[feature_name(feature) for feature in features],
        is_share=np.array([isinstance(of, str) for of, _ in features]),
    )


def conditions_met(labeller: Labeller, estimates: Array) -> Array:
    bits = np.empty(estimates.shape[1], np.int64)
    mark_conditions(labeller, estimates, bits)
    return bits


def as_labels(truths: Array) -> Array:
    """From [proposition, case] zeros and ones."""
    return (truths.astype(np.int64) << np.arange(len(truths))[:, None]).sum(0)


def _values(feature: Feature, grid: Grid) -> Array:
    of, power = feature
    if isinstance(of, str):
        return grid.zones[of].ravel().astype(float)
    x, y = grid.xy(np.arange(grid.cells))
    with np.errstate(all="ignore"):
        values: Array = of(x=x.astype(float), y=y.astype(float)) ** power
    if not (np.abs(values) < 1e150).all():
        raise KeyedError(("propositions",), f"{feature_name(feature)} overflows on this map")
    return values


def feature_name(feature: Feature) -> str:
    of, power = feature
    if isinstance(of, str):
        return f"share({of})"
    return f"mean({of})" if power == 1 else f"mean(({of})^{power})"
