"""A policy that is greedy on Q-values."""

from typing import Self

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.support.errors import InputError
from swarm_envs.task.task import Task
from trainers.base.policy import GridPolicy, Memory, memory_size


class TablePolicy(GridPolicy):
    """`actions[table, memory, cell]` is the move, and `values[..., move]` are the Q-values.

    There is one table, or one for each agent.
    """

    timed = False

    def __init__(self, task: Task, memory: Memory, actions: Array, values: Array) -> None:
        self.task, self.memory, self.values = task, memory, values
        self.actions = actions.astype(np.uint8, copy=False)
        self.by_rank = len(actions) > 1
        if self.by_rank:
            require_same_size(len(actions), task)

    def look_up(
        self, ranks: Array, memories: Array | int, cells: Array, clocks: Array | int
    ) -> Array:
        rows = memories * self.task.grid.cells + cells
        return self.actions.take(ranks * self.actions[0].size + rows if self.by_rank else rows)

    def arrays(self) -> dict[str, Array]:
        return {"actions": self.actions, "values": self.values}

    def _moved_to(self, task: Task) -> Self:
        return type(self)(task, self.memory, self.actions, self.values)

    @staticmethod
    def fits(task: Task, memory: Memory, actions: Array, values: Array) -> bool:
        return bool(
            actions.dtype == np.uint8
            and actions.shape[1:] == (memory_size(task, memory), task.grid.cells)
            and values.shape == (*actions.shape, task.spec.moves)
            and actions.max(initial=0) < task.spec.moves
        )


def require_same_size(tables: int, task: Task) -> None:
    if tables != task.agents:
        raise InputError(
            f"the policy has a table for each of {tables} agents, but the task has "
            f"{task.agents}; only a shared table carries over to another swarm size"
        )
