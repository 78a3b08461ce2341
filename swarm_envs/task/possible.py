"""The labels that a task can ever produce."""

from collections import defaultdict

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.consensus.types import NEAR, SUM, Labeller
from swarm_envs.task.grid import Grid
from swarm_envs.task.labelling import Labelling, as_labels, conditions_met
from swarm_envs.task.logic import results

_MOST_COMBINATIONS, _MOST_POINTS = 2**16, 2**22


def possible_labels(labelling: Labelling, grid: Grid, agents: int) -> Array | None:
    """Every label that can occur, and perhaps more. None if there are too many to list.

    Learners read these, so walls play no part.
    """
    labeller, combined = labelling.labeller, np.zeros(1, np.int64)
    if agents == 1 and not len(labeller.timers):
        return np.unique(labelling.cell_labels())
    groups: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for bit, condition in enumerate(labeller.conditions):
        alone = condition["order"] == SUM  # it may hold or not, whatever the others do
        groups[condition["order"], bit if alone else condition["rows"][0]].append(bit)
    for (order, row), bits in groups.items():
        outcomes = (
            _near_outcomes(labeller, grid, bits)
            if order == NEAR
            else _outcomes(labelling, agents, order, row, bits)
        )
        if outcomes is None or len(combined) * len(outcomes) > _MOST_COMBINATIONS:
            return None
        combined = (combined[:, None] | outcomes).ravel()
    return np.unique(as_labels(results(labeller.propositions, combined)))


def _probes(cuts: Array, low: float, high: float) -> Array:
    """The cuts within a range, its ends, and a point between each two."""
    points = np.unique(np.clip(np.append(cuts, [low, high]), low, high))
    return np.concatenate([points, (points[1:] + points[:-1]) / 2])


def _outcomes(labelling: Labelling, agents: int, order: int, row: int, bits: list[int]) -> Array:
    """Comparisons of one statistic, tried across the range that it can take."""
    if order == SUM:
        return np.array([0, 1 << bits[0]])
    conditions, values = labelling.labeller.conditions[bits], labelling.features[row]
    low, high = values.min(), values.max()
    ranges = {1: (low, high), 2: (0, (high - low) ** 2 / 4), 3: (-agents, agents), 4: (-2, agents)}
    probes = _probes(np.append(conditions["low"], conditions["high"]), *ranges[order])[:, None]
    holding = (conditions["low"] < probes) & (probes < conditions["high"])
    outcomes = holding @ (1 << np.array(bits))
    undefined_without_variance = order > 2
    return np.unique(np.append(outcomes, 0) if undefined_without_variance else outcomes)


def _near_outcomes(labeller: Labeller, grid: Grid, bits: list[int]) -> Array | None:
    """`near` conditions, tried at every mean position where one of them can change."""
    radii = np.unique(labeller.conditions["radius"][bits])
    xs, ys = (
        _probes(np.arange(size)[:, None] + np.append(radii, -radii), 0, size - 1)
        for size in (grid.width, grid.height)
    )
    if len(xs) * len(ys) > _MOST_POINTS:
        return None
    means = np.array(np.meshgrid(xs, ys)).reshape(2, -1)
    only_near = labeller._replace(conditions=labeller.conditions[bits], margin=0.0)
    found = np.unique(conditions_met(only_near, means))
    return ((found[:, None] >> np.arange(len(bits))) & 1) @ (1 << np.array(bits))


def labels_in_any_arena(labeller: Labeller) -> Array | None:
    """With no map to go by, each condition is taken to hold or not, whatever the others do."""
    combinations = 2 ** len(labeller.conditions)
    if combinations > _MOST_COMBINATIONS:
        return None
    return np.unique(as_labels(results(labeller.propositions, np.arange(combinations))))
