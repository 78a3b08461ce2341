"""Greedy policies: how they act, and how they are stored."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Protocol, get_args

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.support.errors import InputError
from swarm_envs.task.identity import require_variant
from swarm_envs.task.loading import TaskLike, load_task
from swarm_envs.task.task import Task
from swarm_envs.task.worlds import Worlds
from trainers.base.archives import read_archive, write_archive

Memory = Literal["machine_state", "label_history", "none"]
POLICY_FILE = "policy.npz"


class Mover(Protocol):
    """What evaluation and animation need."""

    task: Task
    reads_observations: bool

    def moves(self, worlds: Worlds, observations: Array) -> Array:
        """[world, agent]. `observations` is empty unless `reads_observations`."""


class Policy(Mover, Protocol):
    def on(self, task: TaskLike | None = None, **overrides: Any) -> "Policy": ...


def memory_size(task: Task, memory: Memory) -> int:
    sizes = {"machine_state": len(task.states), "label_history": 2 ** len(task.labels), "none": 1}
    return sizes[memory]


class TablePolicy:
    """`actions[table, memory, cell]` is the move, and `values[..., move]` are the Q-values.

    There is one table, or one for each agent.
    """

    reads_observations = False

    def __init__(self, task: Task, memory: Memory, actions: Array, values: Array) -> None:
        self.task, self.memory, self.values = task, memory, values
        self.actions = actions.astype(np.uint8, copy=False)
        if len(actions) not in (1, task.agents):
            raise InputError(
                f"the policy has a table for each of {len(actions)} agents, but the task has "
                f"{task.agents}; only a shared table carries over to another swarm size"
            )

    def on(self, task: TaskLike | None = None, **overrides: Any) -> "TablePolicy":
        """The same policy in a variant of its task, such as one with more agents or with loss."""
        other = load_task(self.task if task is None else task, **overrides)
        return TablePolicy(
            require_variant(self.task, other), self.memory, self.actions, self.values
        )

    def moves(self, worlds: Worlds, observations: Array) -> Array:
        arrays = worlds.arrays
        memory: Any = {
            "machine_state": arrays.consensus.belief,
            "label_history": arrays.consensus.history,
            "none": 0,
        }
        rows = memory[self.memory] * self.task.grid.cells + arrays.bodies.sensed
        return self._look_up(np.arange(self.task.agents), rows)

    def act(self, observations: Mapping[str, Array] | Array) -> Any:
        """Moves for the observations of `parallel_env` (a dict), `vector_env` or `gym_env`."""
        if not isinstance(observations, Mapping):
            rows = table_rows(self.task, self.memory, np.asarray(observations))
            if len(self.actions) > 1 and rows.shape[-1:] != (self.task.agents,):
                raise InputError("with a table for each agent, pass every agent's observation")
            return self._look_up(np.arange(self.task.agents), rows)
        if not observations:
            return {}
        agents = np.array([int(name.rpartition("_")[2]) for name in observations])
        rows = table_rows(self.task, self.memory, np.array(list(observations.values())))
        return dict(zip(observations, self._look_up(agents, rows).tolist(), strict=True))

    def _look_up(self, agents: Array, rows: Array) -> Array:
        tables, size = len(self.actions), self.actions[0].size
        if tables > 1 and agents.max() >= tables:
            raise InputError(f"the policy has tables for {tables} agents only")
        return self.actions.take(agents * size + rows if tables > 1 else rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        header = {"task": self.task.to_dict(), "memory": self.memory}
        write_archive(Path(path), header, {"actions": self.actions, "values": self.values})


def table_rows(task: Task, memory: Memory, observations: Array) -> Array:
    """`memory * cells + cell` for observations [..., part]."""
    layout = task.layout
    missing = {"position", memory} - {*layout.parts, "none"}
    if fault := layout.fault(observations) or (missing and f"it also needs {min(missing)}"):
        raise InputError(
            f"the policy reads observations of size {layout.size} with "
            f"observe={list(layout.parts)}, but {fault}; "
            "make the environment with swarm_envs.parallel_env(policy.task)"
        )
    memories = 0 if memory == "none" else layout.numbers(memory, observations)
    return memories * task.grid.cells + layout.cells(observations)


def load_policy(path: str | os.PathLike[str]) -> TablePolicy:
    """Open a policy file, or the one in a run folder or RLlib checkpoint. It carries its task."""
    file = Path(path) / POLICY_FILE if Path(path).is_dir() else Path(path)
    header, arrays = read_archive(file, "policy")
    memory, actions, values = header.get("memory"), arrays.get("actions"), arrays.get("values")
    described = isinstance(header.get("task"), dict) and memory in get_args(Memory)
    if not described or memory is None or actions is None or values is None:
        raise InputError(f"{file} is damaged or is not a policy: a part is missing")
    task = load_task(header["task"])
    shape = (memory_size(task, memory), task.grid.cells)
    if (
        actions.dtype != np.uint8
        or actions.shape[1:] != shape
        or values.shape != (*actions.shape, task.spec.moves)
        or actions.max(initial=0) >= task.spec.moves
    ):
        raise InputError(f"{file} is damaged: its tables do not fit its task")
    return TablePolicy(task, memory, actions, values)
