"""What Swarm-CRM's counterfactual updates aim at.

Agents know the machine, the zones and which cells can be stood on. They are told no routes.
"""

from typing import NamedTuple

import numpy as np

from swarm_envs.core.types import Array
from swarm_envs.errors import InputError
from swarm_envs.task.labelling import cell_labels
from swarm_envs.task.routes import body_edges, steps_to_success
from swarm_envs.task.task import Task
from trainers.tabular.crm import WhatIf

_HAZARD_STEPS = 20  # crossing a hazard costs as much as this many steps
_DEEP_ENOUGH = 3  # cells from a region's rim
_PLAN_DISCOUNT = 0.99


class Aim(NamedTuple):
    cell: int
    target: int
    gain: float


def what_if(task: Task) -> WhatIf:
    """A lone agent, or a swarm in one body, gets the machine's own rewards and transitions."""
    machine, rules = task.rules.machine, task.rules
    body = body_edges(
        machine, rules.cell_label if rules.own_machines else cell_labels(rules.labeller)
    )
    if task.success.any():
        steps = steps_to_success(machine, body, task.success, task.grid)
        if steps[0, task.grid.starts].max() < 0:
            raise InputError(
                f"swarm-crm has nothing to aim at in {task.name}: no route takes a swarm that "
                "stands on one cell to success. The task may need the swarm spread out or split, "
                "or a goal may be walled off or hidden by the margin; `swarm check` says which. "
                "For a spread-out swarm, try an RLlib learner such as PPO"
            )
    edge = np.ascontiguousarray(body.edge[:, body.kind].T)
    target, reward = machine.target[edge], machine.reward[edge]
    if rules.own_machines or (task.moves_as_one and not rules.channel.confirm):
        if not reward.any():
            reward = task.success[target].astype(float)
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
        carry[dearer | astray, state] = 0.9**_HAZARD_STEPS
        paid[aim.cell, state], carry[aim.cell, state] = 1.0, 0.0
    return WhatIf(np.tile(states, (len(target), 1)), paid, carry)


def _choose_aims(task: Task, target: Array, reward: Array) -> dict[int, Aim]:
    """Value iteration over the candidate meeting points, with straight-line distances."""
    grid, final = task.grid, task.rules.machine.final
    middles: dict[bytes, list[int]] = {}
    options: dict[int, list[Aim]] = {}
    for state in np.flatnonzero(~final).tolist():
        gain = np.maximum(reward[:, state], 0) + task.success[target[:, state]]
        worthwhile = (gain > 0) | ((target[:, state] != state) & ~final[target[:, state]])
        for after in np.unique(target[worthwhile, state]).tolist():
            leads_there = worthwhile & (target[:, state] == after)
            for amount in np.unique(gain[leads_there]).tolist():
                region = leads_there & (gain == amount)
                if (key := np.packbits(region).tobytes()) not in middles:
                    middles[key] = _middles(task, region)
                options.setdefault(state, []).extend(Aim(c, after, amount) for c in middles[key])
    places = {
        s: np.array(grid.xy(np.array([a.cell for a in aims])))
        for s, aims in options.items()
        if aims
    }
    values = {state: np.array([aim.gain for aim in options[state]]) for state in places}

    def worth(state: int, origin: Array) -> Array:
        steps = np.maximum(np.abs(places[state] - origin[:, None]).sum(0), 1)
        return values[state] * _PLAN_DISCOUNT**steps

    for _ in range(len(places) + 50):
        before = np.concatenate([[], *values.values()])
        for state in reversed(places):
            for index, aim in enumerate(options[state]):
                if aim.target in places:
                    values[state][index] = (
                        aim.gain + worth(aim.target, places[state][:, index]).max()
                    )
        if np.array_equal(before, np.concatenate([[], *values.values()])):
            break

    centre, chosen = np.mean(grid.xy(grid.starts), axis=1), {}
    for state in places:
        origin = centre
        while state in places and state not in chosen and values[state].max() > 0:
            index = int(worth(state, origin).argmax())
            chosen[state], origin = options[state][index], places[state][:, index]
            state = chosen[state].target
    return chosen


def _middles(task: Task, region: Array) -> list[int]:
    """For each connected part of a region, a reachable cell well inside it."""
    from scipy import ndimage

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
