"""A poor score never comes without its likely causes. Learners never see any of this."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from swarm_envs.task.task import Task
from trainers.evaluation import SOLVED

_MOST_BACKUPS = 10**8


def explain_score(scores: Mapping[str, Any], task: Task) -> list[str]:
    if scores["success_rate"] >= SOLVED:
        return []
    from swarm_envs.task.diagnosis import warnings

    return warnings(task)


def explain_run(result: Mapping[str, Any], task: Task, gamma: float) -> list[str]:
    notes = explain_score(result, task)
    if result.get("safe_plan") is False:
        notes.insert(0, "no safe plan exists from some start, on what the agents have seen")
    if result["success_rate"] >= SOLVED or not task.success.any():
        return notes
    drifting = task.spec.scope == "swarm" and not task.moves_as_one
    aims_at_success = result["algo"].startswith("erg") or (
        drifting and result["algo"] == "swarm-crm"
    )
    if gamma ** (task.shortest_steps or 0) < 1e-11 and task.rules.machine.reward.min() < 0:
        cause = f"at gamma={gamma:g} the goal is too far to show beside the step costs; raise gamma"
    elif not aims_at_success and _rewards_shun_success(task, gamma):
        cause = (
            f"at gamma={gamma:g} the rewards favour failing, idling or looping over succeeding in "
            "time, so more steps cannot help; change the rewards or raise gamma"
        )
    elif drifting and result["algo"] != "swarm-crm":
        cause = f"{result['algo']} seldom learns when agents drift apart; try swarm-crm"
    elif drifting and task.machine.failure and result["mean_steps"] < 0.9 * task.deadline:
        cause = (
            "episodes end in failure. A swarm strings out along its route, so its mean can cross "
            "a hazard that no agent enters; leave more room, or test share(zone) instead of near"
        )
    else:
        cause = "more --steps or a longer deadline may help"
    return [*notes, f"the task is not solved: {cause}"]


def _rewards_shun_success(task: Task, gamma: float) -> bool:
    """Whether the best discounted policy of one body, without slip, misses success."""
    machine, (kind, edges), step_to = task.rules.machine, task.body_edges, task.grid.step_to
    sweeps = task.deadline + int(10 / (1 - gamma))
    if not task.shortest_steps or sweeps * len(edges) * step_to.size > _MOST_BACKUPS:
        return False
    target, reward = machine.target[edges[:, kind]], machine.reward[edges[:, kind]]
    values, cells = np.zeros(target.shape), np.arange(task.grid.cells)
    for _ in range(sweeps):
        entry = reward + gamma * values[target, cells]
        values = entry[:, step_to.T].max(1)
    state, cell = np.zeros_like(task.grid.starts), task.grid.starts
    for _ in range(task.deadline):
        cell = step_to[cell, entry[state[:, None], step_to[cell]].argmax(1)]
        state = target[state, cell]
    return bool(reward.any() and not task.success[state].all())
