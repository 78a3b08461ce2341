"""A batch of worlds: the state behind every environment and learner."""

from typing import Any

import numpy as np

from swarm_envs import limits
from swarm_envs.core.batch import advance_worlds, bind
from swarm_envs.core.random import Purpose, checked_seed, new_stream
from swarm_envs.core.types import STATUS, Array, World
from swarm_envs.task.task import Task

_UNOBSERVED = np.empty((0, 0, 0), np.float32)


def _shapes(task: Task) -> dict[str, tuple[tuple[int, ...], Any]]:
    agents, features, channel = task.agents, len(task.features), task.rules.channel
    by_proximity = len(channel.reach) > 0
    each = {
        np.uint32: "cell sensed sensed_before belief edge streak version doubt",
        np.int64: "label history",
        np.bool_: "stuck terminated truncated",
        np.float64: "reward",
    }
    return {name: ((agents,), dtype) for dtype, names in each.items() for name in names.split()} | {
        "stream": ((1,), np.uint64),
        "status": ((1,), STATUS),
        "estimates": ((features, agents), np.float64),
        "moments": ((features, 1), np.float64),
        "true_label": ((1,), np.int64),
        "pairs": ((channel.exchanges, 2), np.uint32),
        "by_cell": ((2, agents * by_proximity), np.uint32),
        "row_first": (((max(task.grid.free.shape) + 2) * by_proximity,), np.uint32),
    }


def world_bytes(task: Task) -> int:
    sizes = (np.prod(shape) * np.dtype(dtype).itemsize for shape, dtype in _shapes(task).values())
    return int(sum(sizes))


class Worlds:
    """Callers put valid moves in `actions`, call `advance`, and read `arrays`."""

    def __init__(self, task: Task, count: int = 1) -> None:
        limits.require_memory(
            "the worlds", count * world_bytes(task), "use fewer agents, worlds or conditions"
        )
        self.task, self.count = task, count
        self.arrays = World(
            **{
                name: np.zeros((count, *shape), dtype)
                for name, (shape, dtype) in _shapes(task).items()
            }
        )
        self.action_bytes = bytearray(count * task.agents)
        self._observed = (count, task.agents, task.observation_size)
        self.limit_episodes(task.spec.max_cycles)
        self.arrays.stream[:, 0] = np.random.SeedSequence().generate_state(count, np.uint64)
        self._untouched = True  # never seeded or started, so each copy may be a world of its own

    def limit_episodes(self, max_cycles: int) -> None:
        self.rules = self.task.rules._replace(max_cycles=max_cycles)
        self.actions = np.frombuffer(self.action_bytes, np.uint8).reshape(self.count, -1)
        self._handle = bind(self.rules, self.task.view, self.arrays, self.actions)

    def seed(self, seed: int) -> None:
        """World i gets the stream that one world seeded with `seed + i` would."""
        seed, self._untouched = checked_seed(seed), False
        for index in range(self.count):
            self.arrays.stream[index] = new_stream(seed + index, Purpose.WORLD)

    def end_episodes(self) -> None:
        """Make the next `advance` a reset."""
        self.arrays.status["running"], self._untouched = 0, False

    def blank_observations(self, wanted: bool = True) -> Array:
        return np.empty(self._observed, np.float32) if wanted else _UNOBSERVED

    def advance(self, observations: Array = _UNOBSERVED, begin: int = 0, end: int = 0) -> None:
        """Step each world, or reset it if its episode is over. Fills `observations`."""
        advance_worlds(self._handle, begin, end or self.count, observations)

    def true_states(self) -> Array:
        """[world, agent] the true state of the machine that pays each agent."""
        if self.rules.own_machines:
            return self.arrays.belief
        return np.broadcast_to(self.arrays.status["state"], self.arrays.belief.shape)

    def succeeded(self) -> Array:
        """[world, agent]"""
        return self.task.success[self.true_states()]

    def __getstate__(self) -> tuple[Any, ...]:
        untouched = self._untouched and not self.arrays.status["running"].any()
        return self.task, self.count, self.rules.max_cycles, None if untouched else self.arrays

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        task, count, max_cycles, arrays = state
        Worlds.__init__(self, task, count)
        self.limit_episodes(max_cycles)
        if arrays is not None:
            self._untouched = False
            for mine, saved in zip(self.arrays, arrays, strict=True):
                mine[...] = saved
