"""What Swarm-CRM's counterfactual updates aim at.

Agents know the machine, the zones and which cells can be stood on. They are told no routes.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from swarm_envs.core.arrays import Array
from swarm_envs.support.errors import InputError
from swarm_envs.task.grid import MOVES, Grid
from swarm_envs.task.task import Task
from trainers.crm.loop import WhatIf

_HAZARD_STEPS = 20  # crossing a hazard costs as much as this many steps
_BERTH = 4  # cells
_DEEP_ENOUGH = 3  # cells from a region's rim
_PLAN_DISCOUNT = 0.99


class Aim(NamedTuple):
    cell: int
    target: int
    gain: float


def what_if(task: Task) -> WhatIf:
    """A lone agent, or a swarm in one body, gets the machine's own rewards and transitions."""
    machine, rules, body = task.rules.machine, task.rules, task.believed_body
    if task.success.any():
        steps = body.steps_to_success
        if steps[0, task.grid.starts].max() < 0:
            from swarm_envs.check.diagnosis import warnings

            problem = (
                f"swarm-crm has nothing to aim at in {task.name}: no route takes a swarm that "
                "stands on one cell to success. A task that needs it spread out or split needs "
                "a learner from outside, such as RLlib's PPO."
            )
            raise InputError("\n".join([problem, *warnings(task)[:10]]))
    edge = np.ascontiguousarray(body.edge[:, body.kind].T)
    target, reward = machine.target[edge], machine.reward[edge]
    if rules.own_machines or (task.moves_as_one and not rules.confirming.streak):
        if reward.max() <= 0:  # nothing else would draw it to success
            reward = reward + task.success[target]
        return WhatIf(target, reward, 1.0 - machine.final[target])
    return _gathering(task, target, reward)


def _gathering(task: Task, target: Array, reward: Array) -> WhatIf:
    """A swarm that can drift apart meets on one cell for each state, and waits there.

    With two places to choose from it would split, and its mean would reach neither. One agent on
    a bad cell does not fail the swarm, so such cells are costly to it, not final.
    """
    aims = _choose_aims(task, target, reward)
    if 0 not in aims:
        raise InputError(
            f"swarm-crm has nothing to aim at in {task.name}: gathering on one cell never pays"
        )
    states = np.arange(len(task.states), dtype=target.dtype)
    paid, carry = np.zeros(target.shape), np.ones(target.shape)
    for state, aim in aims.items():
        stays, here = target[:, state] == state, reward[:, state]
        dearer = stays & (here < min(here[stays].max(initial=-np.inf), 0))
        astray = ~stays & (target[:, state] != aim.target) & ~task.success[target[:, state]]
        carry[:, state] = 0.9 ** _extra_steps(task, dearer | astray)
        paid[aim.cell, state], carry[aim.cell, state] = 1.0, 0.0
    return WhatIf(np.tile(states, (len(target), 1)), paid, carry)


def _extra_steps(task: Task, hazard: Array) -> Array:
    """[cell] what a cell costs beyond its one step.

    A swarm is strung out along its route, so its mean cuts corners. A hazard that the mean sets
    off, unlike a zone's share, therefore needs a wide berth.
    """
    by_share = task.rules.features[task.labelling.is_share].any(0)
    by_mean = (hazard & ~np.asarray(by_share)).reshape(task.grid.free.shape)
    if not by_mean.any():
        return _HAZARD_STEPS * hazard
    away = ndimage.distance_transform_edt(~by_mean).ravel()
    return _HAZARD_STEPS * np.maximum(hazard, np.maximum(1 - away / _BERTH, 0) ** 2)


def _options(task: Task, target: Array, reward: Array) -> dict[int, list[Aim]]:
    """For each state, the middle of every region that would advance it or pay."""
    final, states = task.rules.machine.final, len(task.states)
    gains = reward.copy()
    if task.success.any():
        # Success comes first: it outweighs any penalty, and going round a loop earns nothing.
        links = np.unique(np.arange(states) * states + target)
        graph = csr_array((np.ones(len(links)), np.divmod(links, states)), (states, states))
        loop = connected_components(graph, connection="strong")[1]
        gains[(loop[target] == loop) & (gains > 0)] = 0
        gains += task.success[target] * (1 - np.minimum(reward, 0).min(0).sum())
    middles: dict[bytes, list[int]] = {}
    options: dict[int, list[Aim]] = {}
    for state in np.flatnonzero(~final).tolist():
        after, gain = target[:, state], gains[:, state]
        moves_on = (after != state) & (~final[after] | task.success[after])
        worthwhile = moves_on | ((gain > 0) & ~(final[after] & task.success.any()))
        for following in np.unique(after[worthwhile]).tolist():
            leads_there = worthwhile & (after == following)
            for amount in np.unique(gain[leads_there]).tolist():
                region = leads_there & (gain == amount)
                if (key := np.packbits(region).tobytes()) not in middles:
                    middles[key] = _middles(task, region)
                for cell in middles[key]:
                    options.setdefault(state, []).append(Aim(cell, following, amount))
    return options


def _choose_aims(task: Task, target: Array, reward: Array) -> dict[int, Aim]:
    """Value iteration over the candidate meeting points, with distances on the open plane."""
    options, grid = _options(task, target, reward), task.grid
    values = {state: np.array([aim.gain for aim in aims]) for state, aims in options.items()}
    failing = (task.rules.machine.final & ~task.success)[target]
    fields: dict[tuple[bytes, int], Array] = {}

    @cache
    def discounts(state: int, origin: int) -> Array:
        cells, hazard = np.array([aim.cell for aim in options[state]]), failing[:, state]
        steps = np.abs(np.subtract(grid.xy(cells), np.array(grid.xy(origin))[:, None])).sum(0)
        if hazard.any() and max(map(len, options.values())) > 1:
            if (key := (np.packbits(hazard).tobytes(), origin)) not in fields:
                fields[key] = _steps_round(grid, hazard, origin)
            steps = fields[key][cells]
        return _PLAN_DISCOUNT ** np.maximum(steps, 1)

    for _ in range(len(options) + 50):
        before = np.concatenate([[], *values.values()])
        for state in reversed(options):
            for index, aim in enumerate(options[state]):
                if aim.target in options:
                    onward = values[aim.target] * discounts(aim.target, aim.cell)
                    values[state][index] = aim.gain + onward.max()
        if np.array_equal(before, np.concatenate([[], *values.values()])):
            break

    x, y = np.mean(grid.xy(grid.starts), axis=1).round().astype(int).tolist()
    chosen: dict[int, Aim] = {}
    for state in options:
        origin = y * grid.width + x
        while state in options and state not in chosen and values[state].max() > 0:
            aim = chosen[state] = options[state][
                (values[state] * discounts(state, origin)).argmax()
            ]
            state, origin = aim.target, aim.cell
    return chosen


def _steps_round(grid: Grid, hazard: Array, origin: int) -> Array:
    """[cell] the distance from a cell if there were no walls, and hazards were slow to cross."""
    x, y = grid.xy(np.arange(grid.cells))
    around = [
        np.clip(y + dy, 0, grid.height - 1) * grid.width + np.clip(x + dx, 0, grid.width - 1)
        for dx, dy in MOVES[:4]
    ]
    ends = np.stack(around, 1).ravel()
    links = csr_array((1.0 + _HAZARD_STEPS * hazard[ends], ends, np.arange(0, len(ends) + 1, 4)))
    return dijkstra(links, indices=origin)


def _middles(task: Task, region: Array) -> list[int]:
    """For each connected part of a region, a reachable cell well inside it."""
    mask = region.reshape(task.grid.free.shape)
    depth = ndimage.distance_transform_cdt(np.pad(mask, 1, mode="edge"))[1:-1, 1:-1].ravel()
    depth = np.where(depth < 0, _DEEP_ENOUGH, np.minimum(depth, _DEEP_ENOUGH))
    parts = ndimage.label(mask)[0].ravel() * task.grid.reachable
    middles = []
    for (cells,) in ndimage.value_indices(parts, ignore_value=0).values():
        x, y = task.grid.xy(cells)
        off_centre = (x - x.mean()) ** 2 + (y - y.mean()) ** 2
        middles.append(int(cells[np.lexsort((off_centre, -depth[cells]))[0]]))
    return middles
