"""The border between a world and a learner: what agents sense, and the run's tally."""

from typing import NamedTuple

import numpy as np

from swarm_envs.core.jit import kernel, rule
from swarm_envs.core.step import advance, world_at
from swarm_envs.core.types import Array, Rules, World
from swarm_envs.task.task import Task

PROGRESS = np.dtype(
    [
        ("steps", np.int64),
        ("agent_steps", np.int64),
        ("episodes", np.int64),
        ("hazards", np.int64),
        ("paid", np.float64),  # so far, averaged over agents
        ("ended_paid", np.float64),  # the same, and the steps, when the last episode ended
        ("ended_steps", np.int64),
    ]
)


class Senses(NamedTuple):
    """All that a learning rule is handed. The true moments and machine state are not in it."""

    cell: Array
    belief: Array
    history: Array
    edge: Array
    reward: Array
    terminated: Array
    truncated: Array


class Tally(NamedTuple):
    """Figures for the experimenter. No learning rule reads them, except the step count."""

    progress: Array  # [1] of PROGRESS
    hazards: Array  # [cell]; empty unless the task has an `erg` section


def hazards(task: Task) -> Array:
    """Cells that break `preserve`, fail the task, or cost more than a plain step."""
    if not task.spec.erg:
        return np.empty(0, bool)
    machine, (kind, edge) = task.rules.machine, task.body_edges
    target = machine.target[edge[0]]
    fails = machine.final[target] & ~task.success[target]
    costs = machine.reward[edge[0]] < task.machine.step(task.machine.start, set()).reward
    return ((fails | costs)[kind] | ~task.preserved) & ~task.goal


@rule
def senses_of(world: World) -> Senses:
    return Senses(
        world.sensed,
        world.belief,
        world.history,
        world.edge,
        world.reward,
        world.terminated,
        world.truncated,
    )


@rule
def unfinished(tally: Tally, until_steps: int, until_episodes: int) -> bool:
    return tally.progress[0].steps < until_steps and tally.progress[0].episodes < until_episodes


@rule
def play(rules: Rules, world: World, actions: Array, tally: Tally) -> bool:
    """Advance the world and keep count. False means that this began an episode."""
    acting = world.status[0].running
    advance(rules, world, actions)
    if acting:
        _count(world, acting, tally)
    return bool(acting)


@kernel
def count_step(worlds: World, acting: int, tally: Tally) -> None:
    """For a learner that steps its world from Python."""
    _count(world_at(worlds, 0), acting, tally)


@rule
def _count(world: World, acting: int, tally: Tally) -> None:
    status, progress = world.status[0], tally.progress[0]
    progress.steps += 1
    progress.agent_steps += acting
    progress.paid += status.paid
    if len(tally.hazards):
        for agent in range(len(world.cell)):
            cell = world.sensed[agent]
            progress.hazards += tally.hazards[cell] & (cell != world.sensed_before[agent])
    if status.running == 0:
        progress.episodes += 1
        progress.ended_paid, progress.ended_steps = progress.paid, progress.steps
