"""A poor score never comes without its likely causes. Learners never see any of this."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from swarm_envs.task.task import Task
from trainers.evaluation import SOLVED
from trainers.learner import Learner

_MOST_BACKUPS = 10**8


def explain_score(scores: Mapping[str, Any], task: Task) -> list[str]:
    if scores["success_rate"] >= SOLVED:
        return []
    from swarm_envs.task.diagnosis import warnings

    return warnings(task)


def explain_run(result: Mapping[str, Any], learner: Learner[Any], given: Task) -> list[str]:
    """`given` is the task before the learner adjusted it."""
    task = learner.task
    notes = explain_score(result, task)
    if result.get("safe_plan") is False:
        notes.insert(0, "no safe plan exists from some start, on what the agents have seen")
    if task.rules.channel.confirm != given.rules.channel.confirm:
        notes.append(
            "the policy relies on gossip.confirm: auto, which the task leaves off; add it to the "
            "task, or make your environments from policy.task"
        )
    if result["success_rate"] < SOLVED and task.success.any():
        notes.append(f"the task is not solved: {_likely_cause(result, learner)}")
    return notes


def _likely_cause(result: Mapping[str, Any], learner: Learner[Any]) -> str:
    task, gamma = learner.task, learner.params.gamma
    drifting = task.spec.scope == "swarm" and not task.moves_as_one
    follows_rewards = not (learner.plans_for_success or (drifting and learner.gathers))
    if gamma ** (task.shortest_steps or 0) < 1e-11 and task.rules.machine.reward.min() < 0:
        return f"at gamma={gamma:g} the goal is too far to show beside the step costs; raise gamma"
    if follows_rewards and _rewards_shun_success(task, gamma):
        return (
            f"at gamma={gamma:g} the rewards favour failing, idling or looping over succeeding in "
            "time, so more steps cannot help; change the rewards or raise gamma"
        )
    if drifting and not learner.gathers:
        return "this learner seldom learns when agents drift apart; try swarm-crm"
    if result["failure_rate"] > (1 - result["success_rate"]) / 2:
        return f"{result['failure_rate']:.0%} of episodes end in a failure state" + drifting * (
            ". A swarm's mean can cross a near(...) hazard that no agent enters, and a crowd "
            "can start in or slip into a share(...) one; leave more room"
        )
    if drifting and result["wrong_state_share"] > 0.3:
        return (
            f"agents lag the true machine state {result['wrong_state_share']:.0%} of the time, "
            "waiting to agree; raise gossip.exchanges or the deadline"
        )
    return "more --steps or a longer deadline may help"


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
