"""The best policy for one agent, or for a swarm in one body: value iteration over (state, cell).

    V(u, c) = max over moves of Σ P̂(c' | c, move) [r(u, c') + γ V(u', c')]

Values start at their least and spread back from the rewards, so without slip each is set about
once, and the routes are exactly the shortest.
"""

import math
from typing import NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.jit import kernel, rule
from swarm_envs.core.routes import Sources, source_range
from swarm_envs.formations.terrain import Terrain
from swarm_envs.formations.worth import failure_cost, usual_discount
from swarm_envs.task.task import Task
from trainers.base.table_policy import TablePolicy

_MOST_UPDATES = 300  # for each value, on average; what is still rising by then is nearly right


class Problem(NamedTuple):
    step_to: Array  # [cell, move]
    ahead: Array  # [cell, direction]
    sources: Sources
    target: Array  # [state, kind]
    reward: Array  # [state, kind]
    final: Array  # [state]
    slip: float
    gamma: float
    tolerance: float


@rule
def _on_entering(problem: Problem, values: Array, state: int, cell: int) -> float:
    kind = problem.sources.kind[cell]
    return problem.reward[state, kind] + problem.gamma * values[problem.target[state, kind], cell]


@kernel
def _iterate(problem: Problem, values: Array, queue: Array, queued: Array) -> None:
    """Update the pairs in the queue, and queue those that lead to one whose value rose."""
    states, cells = values.shape
    head, waiting, moves = 0, len(queue), problem.step_to.shape[1]
    for _ in range(max(_MOST_UPDATES * len(queue), 20_000_000)):
        if not waiting:
            return
        state, cell = divmod(queue[head], cells)
        queued[state, cell], head, waiting = False, (head + 1) % len(queue), waiting - 1
        if problem.final[state]:
            continue
        best, total = -math.inf, 0.0
        for there in problem.step_to[cell]:
            value = _on_entering(problem, values, state, there)
            best, total = max(best, value), total + value
        value = best + problem.slip * (total / moves - best)
        if value <= values[state, cell] + problem.tolerance:
            continue
        values[state, cell] = value
        begin, end = source_range(problem.sources, states, state, cell)
        for source in problem.sources.states[begin:end]:
            for direction in range(5):
                before = problem.ahead[cell, direction] if direction < 4 else cell
                if not queued[source, before]:
                    queued[source, before] = True
                    queue[(head + waiting) % len(queue)] = source * cells + before
                    waiting += 1


def plan_alone(task: Task, terrain: Terrain, step_price: float, gamma: float | None) -> TablePolicy:
    q = entering_values(task, terrain, step_price, gamma)[:, _hopeful_steps(terrain)]
    if terrain.slip:
        q += terrain.slip * (q.mean(2, keepdims=True) - q)
    return TablePolicy(task, "machine_state", q.argmax(2)[None], q[None])


def _hopeful_steps(terrain: Terrain) -> Array:
    """From a cell that no agent has stood on, any way onto known ground is worth a try."""
    step_to, unknown = terrain.step_to.copy(), (terrain.doubt > 0).all(1)
    step_to[unknown, :4] = terrain.ahead[unknown]
    return step_to


def entering_values(task: Task, terrain: Terrain, step_price: float, gamma: float | None) -> Array:
    """[state, cell] what a step onto the cell is worth."""
    guards, body, machine = task.guards, task.believed_body, task.rules.machine
    gamma = gamma or usual_discount(guards, task.deadline)
    target, failure = machine.target[body.edge], failure_cost(guards, task.deadline)
    reward = (
        guards.gain(np.arange(len(target))[:, None], target, machine.reward[body.edge]) - step_price
    )
    step_to = _hopeful_steps(terrain)
    problem = Problem(
        step_to=step_to,
        ahead=terrain.ahead,
        sources=body.sources,
        target=target,
        reward=reward,
        final=machine.final,
        slip=terrain.slip,
        gamma=gamma,
        tolerance=1e-3 * step_price if gamma == 1 else 0.0,
    )
    values = np.full((len(target), len(step_to)), -failure)
    values[machine.success] = 0.0
    # Late states first, as values spread backwards.
    queue = np.arange(values.size, dtype=np.int32)[::-1].copy()
    _iterate(problem, values, queue, np.ones(values.shape, bool))
    return reward[:, body.kind] + gamma * values[target[:, body.kind], np.arange(len(step_to))]
