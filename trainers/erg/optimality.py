"""The paper's stopping rule. It reads the true model, so it only judges learners."""

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.task.task import Task
from trainers.planning.mdp import MDP, evaluate_policy, grid_transitions, value_iteration


class Judge:
    def __init__(self, task: Task, gamma: float) -> None:
        self._task, self._gamma = task, gamma
        self._mdp = MDP(
            transitions=grid_transitions(task.grid.step_to, task.spec.slip),
            available=task.grid.available,
            reward=task.body.reward(0),
            ends=task.rules.machine.final[task.body.target(0)],
        )
        self._best: dict[bytes, Array] = {}

    def best_values(self, avoided: Array) -> Array:
        """V* once the moves into the avoided cells are removed, as the paper recomputes it."""
        if (key := avoided.tobytes()) not in self._best:
            available = self._mdp.available & ~avoided[self._task.grid.step_to]
            available |= self._mdp.available & ~available.any(1, keepdims=True)
            q = value_iteration(self._mdp._replace(available=available), self._gamma)
            self._best[key] = np.where(available, q, -np.inf).max(1)
        return self._best[key]

    def is_optimal(self, actions: Array, starts: Array, avoided: Array) -> bool:
        values = evaluate_policy(self._mdp, actions, self._gamma)
        return bool((values[starts] >= self.best_values(avoided)[starts] - 1e-9).all())
