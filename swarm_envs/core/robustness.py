"""How well moments meet a guard, as a number.

A comparison's robustness is its distance from its threshold, in units that suit its statistic. It
is above 0 where the comparison holds. `and` takes the least and `or` the greatest.

The shortfall is what a search minimises. It is 0 once every comparison that matters has the
wanted margin. Unlike robustness it adds up over `and`, so progress on any one part shows.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.consensus.moments import beyond_shape, compared_value, statistic
from swarm_envs.core.consensus.types import NEAR, TOLERANCE, Labeller
from swarm_envs.core.jit import kernel, rule

COMPARISON, ALL, ANY = range(3)
NODE = np.dtype(
    [
        ("kind", np.int64),
        ("terms", np.int64),  # how many of the nodes before it an ALL or ANY joins
        ("condition", np.int64),
        ("scale", np.float64),  # one over the unit; negative under `not`
        ("slack", np.float64),  # added to the robustness
    ]
)
_STEEPEST = 20.0  # the shortfall's slope, for each margin, at and beyond the threshold
BROKEN = math.log(_STEEPEST) + 1  # the shortfall of a comparison that is exactly on its threshold


class Goal(NamedTuple):
    nodes: Array  # of NODE, each after its terms
    labeller: Labeller
    zone_distance: Array  # [zone, y, x] on the larger axis; below 0 deep inside
    least_spread: float  # a variance below this is mostly jitter, and gives no reliable shape
    stack: Array  # [node, (shortfall, robustness)] scratch


@rule
def _distance_to_zone(field: Array, x: float, y: float) -> float:
    """Between whole points, the field is interpolated."""
    height, width = field.shape
    x, y = min(max(x, 0.0), width - 1.0), min(max(y, 0.0), height - 1.0)
    left, top = int(x), int(y)
    right, bottom = min(left + 1, width - 1), min(top + 1, height - 1)
    upper = field[top, left] + (x - left) * (field[top, right] - field[top, left])
    lower = field[bottom, left] + (x - left) * (field[bottom, right] - field[bottom, left])
    return upper + (y - top) * (lower - upper)


@rule
def _robustness(goal: Goal, node: Any, moments: Array) -> float:
    condition = goal.labeller.conditions[node.condition]
    if condition.order == NEAR:
        # Agents must see a wanted zone with their margin. An unwanted one counts in full.
        radius = condition.radius - (goal.labeller.margin if node.scale > 0 else 0.0)
        if not condition.filled:
            return -beyond_shape(condition, moments[0, 0], moments[1, 0], radius) * node.scale
        distance = _distance_to_zone(
            goal.zone_distance[condition.zone], moments[0, 0], moments[1, 0]
        )
        return (radius - TOLERANCE - distance) * node.scale
    value = compared_value(goal.labeller.terms, condition, moments, 0, False)
    is_shape = condition.order == 3 or condition.order == 4
    if math.isnan(value) or (
        is_shape and statistic(2, condition.rows, moments, 0, False) < goal.least_spread
    ):
        return -math.copysign(1.0, node.scale)
    return min(value - condition.low, condition.high - value) * node.scale + node.slack


@rule
def shortfall_at(share_of_margin: float) -> float:
    """-log of the share, continued as a straight line where that grows too steep."""
    if share_of_margin >= 1:
        return 0.0
    if share_of_margin * _STEEPEST > 1:
        return -math.log(share_of_margin)
    return BROKEN - _STEEPEST * share_of_margin


@rule
def judge(goal: Goal, moments: Array, margin: float) -> tuple[float, float]:
    """The shortfall and robustness of raw moments [feature, 1]."""
    stack, top = goal.stack, 0
    for node in goal.nodes:
        if node.kind == COMPARISON:
            robustness = _robustness(goal, node, moments)
            shortfall = shortfall_at(robustness / margin)
        elif node.kind == ALL:
            shortfall, robustness = 0.0, math.inf
            for term in range(top - node.terms, top):
                shortfall, robustness = shortfall + stack[term, 0], min(robustness, stack[term, 1])
        else:
            shortfall, robustness = 1e9, -math.inf
            for term in range(top - node.terms, top):
                shortfall, robustness = (
                    min(shortfall, stack[term, 0]),
                    max(robustness, stack[term, 1]),
                )
        top -= node.terms
        stack[top, 0], stack[top, 1] = shortfall, robustness
        top += 1
    return stack[0, 0], stack[0, 1]


@kernel
def judge_each(goal: Goal, moments: Array, margin: float, verdicts: Array) -> None:
    """From `moments[case, feature, 1]`, fill `verdicts[(shortfall, robustness), case]`."""
    for case in range(len(moments)):
        verdicts[0, case], verdicts[1, case] = judge(goal, moments[case], margin)
