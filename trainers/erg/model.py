"""What an ERG controller has learned, and which expressions it can afford to avoid.

An expression is the exact set of zones on a cell. Each table's owners have one model.
"""

import math
from typing import Annotated, Any, NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.jit import rule

UNSEEN, FAR = -1, 2**30
EXPLORING, PLANNED, PLAN_DUE = range(3)
HARMLESS, PENDING, AVOIDED, NEEDED = range(4)
EXPRESSION = np.dtype(
    [
        ("entered", np.int64),
        ("reward", np.float64),  # for entering such a cell
        ("ends", np.int64),  # entering it ended the agent's episode
        ("utility", np.float64),  # the mean that made it harmful
        ("verdict", np.int64),
        ("suspected", np.bool_),  # scratch for the test of its mean utility
        ("total", np.float64),
        ("cells", np.int64),
    ]
)
CONTROL = np.dtype(
    [
        ("moves", np.int64),
        ("slips", np.int64),
        ("hopeless", np.int64),  # starts cut off even with nothing avoided
        ("unchecked", np.int64),  # flags: something was learned since the last `settle`,
        ("unplanned", np.int64),  # or since the last plan
        ("phase", np.int64),
        ("since_search", np.int64),
    ]
)


class Briefing(NamedTuple):
    """What agents are told in advance."""

    offsets: Array  # [move] the change in cell
    goal: Array  # [expression] satisfies φ2
    forbidden: Array  # [expression] breaks the initial φ1
    plain: Array  # [expression] has no zone


class ErgModel(NamedTuple):
    seen: Annotated[Array, np.int32, "cell"]  # its expression, or UNSEEN
    exits: Annotated[Array, np.uint8, "cell"]  # available moves; none until it is visited
    is_start: Annotated[Array, np.bool_, "cell"]
    frontier: Annotated[Array, np.int32, "cell"]  # steps to the nearest unvisited cell
    expressions: Annotated[Array, EXPRESSION, "expression"]
    control: Annotated[Array, CONTROL, 1]


class Scratch(NamedTuple):
    distance: Array  # [cell]
    queue: Array  # [cell]


@rule
def is_barred(briefing: Briefing, model: ErgModel, expression: Any) -> Any:
    """Python may pass an array of expressions."""
    known = model.expressions[expression]
    barred = briefing.forbidden[expression] | (known["verdict"] == AVOIDED) | (known["ends"] > 0)
    return barred & ~briefing.goal[expression]


@rule
def viable_exits(briefing: Briefing, model: ErgModel, cell: int) -> int:
    """Line 22 of Algorithm 2. A cornered agent may cross a harmful cell before a forbidden one."""
    exits, safe, lawful = model.exits[cell], 0, 0
    for move in range(len(briefing.offsets)):
        if (exits >> move) & 1:
            expression = model.seen[cell + briefing.offsets[move]]
            safe |= (not is_barred(briefing, model, expression)) << move
            lawful |= (not briefing.forbidden[expression]) << move
    return safe if safe else lawful if lawful else max(exits, 1)


@rule
def search(
    briefing: Briefing, model: ErgModel, to_goal: bool, distance: Array, queue: Array
) -> int:
    """Steps to the nearest unvisited cell, or goal. Returns how many starts have no way there.

    An unvisited cell may lead anywhere, so it counts as a way to the goal.
    """
    head = tail = cut_off = 0
    for cell in range(len(distance)):
        expression = model.seen[cell]
        distance[cell] = FAR if model.exits[cell] else 0
        if expression == UNSEEN or is_barred(briefing, model, expression):
            continue
        if to_goal if briefing.goal[expression] else model.exits[cell] == 0:
            distance[cell], queue[tail] = 0, cell
            tail += 1
    while head < tail:
        cell = queue[head]
        head += 1
        for move in range(4):
            before = cell - briefing.offsets[move]
            leads_here = 0 <= before < len(distance) and (model.exits[before] >> move) & 1 == 1
            if leads_here and distance[before] == FAR:
                distance[before] = distance[cell] + 1
                expression = model.seen[before]
                if not (is_barred(briefing, model, expression) or briefing.goal[expression]):
                    queue[tail] = before
                    tail += 1
    for cell in range(len(distance)):
        cut_off += model.is_start[cell] and distance[cell] == FAR
    return cut_off


@rule
def _worst_pending(model: ErgModel) -> int:
    worst, lowest = -1, math.inf
    for expression in range(len(model.expressions)):
        known = model.expressions[expression]
        if known.verdict == PENDING and known.utility < lowest:
            worst, lowest = expression, known.utility
    return worst


@rule
def settle(briefing: Briefing, model: ErgModel, scratch: Scratch, allowed: Array) -> None:
    """The `blocked` check: avoid harmful expressions, worst first, unless that cuts a start off.

    If exploring has shown that the avoided ones do block the way, all are judged again.
    """
    control = model.control[0]
    control.unchecked, changed = 0, False
    if search(briefing, model, True, scratch.distance, scratch.queue) > control.hopeless:
        for expression in range(len(model.expressions)):
            if model.expressions[expression].verdict != HARMLESS:
                model.expressions[expression].verdict = PENDING
        control.hopeless = search(briefing, model, True, scratch.distance, scratch.queue)
    while True:
        worst = _worst_pending(model)
        if worst < 0:
            break
        model.expressions[worst].verdict, changed = AVOIDED, True
        if search(briefing, model, True, scratch.distance, scratch.queue) > control.hopeless:
            model.expressions[worst].verdict = NEEDED
    if changed:
        control.unplanned, control.since_search = 1, FAR
        for cell in range(len(allowed)):
            if model.exits[cell]:
                allowed[cell] = viable_exits(briefing, model, cell)
