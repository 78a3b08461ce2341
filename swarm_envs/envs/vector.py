"""Many worlds at once, as arrays [world, agent, ...]."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from gymnasium.vector import AutoresetMode, VectorEnv

from swarm_envs.core.arrays import Array
from swarm_envs.core.batch import copy_moves
from swarm_envs.envs.spaces import global_states, observation_box
from swarm_envs.render import FRAMES_PER_SECOND, RENDER_MODES, Display
from swarm_envs.support.errors import InputError
from swarm_envs.task.task import Task
from swarm_envs.task.worlds import Worlds

_AGENTS_PER_THREAD = 40_000  # with fewer, waking a thread costs more than it saves


class SwarmVectorEnv(VectorEnv[Array, Array, Array]):
    """`swarm_envs.vector_env` makes these.

    The step after a world's episode ends resets it, ignores its actions and pays 0.
    """

    def __init__(self, task: Task, num_envs: int, threads: int, render_mode: str | None) -> None:
        for name, value in ("num_envs", num_envs), ("threads", threads):
            if not isinstance(value, int | np.integer) or value < 1:
                raise InputError(f"{name} must be a whole number from 1 up, not {value!r}")
        self.task, self.num_envs, self.render_mode = task, int(num_envs), render_mode
        self.metadata = {
            "autoreset_mode": AutoresetMode.NEXT_STEP,
            "render_modes": RENDER_MODES,
            "render_fps": FRAMES_PER_SECOND,
        }
        self.agent_observation_space = observation_box(task, num_envs)
        self.agent_action_space: Discrete[Any] = Discrete(task.spec.moves)
        self.worlds = Worlds(task, self.num_envs)
        self._display = Display(task, render_mode)
        worthwhile = max(num_envs * task.agents // _AGENTS_PER_THREAD, 1)
        cuts = np.linspace(0, num_envs, min(threads, num_envs, worthwhile) + 1).astype(int)
        self._shares = list(pairwise(cuts.tolist()))
        self._started = False
        self._pools: dict[int, ThreadPoolExecutor] = {}

    # A space holds arrays as large as its samples, so each is made only if it is asked for.
    @cached_property
    def single_observation_space(self) -> Box:  # type: ignore[override]
        return Box(0.0, 1.0, (self.task.agents, self.task.observation_size), np.float32)

    @cached_property
    def observation_space(self) -> Box:  # type: ignore[override]
        return Box(0.0, 1.0, (self.num_envs, *self.single_observation_space.shape), np.float32)

    @cached_property
    def single_action_space(self) -> MultiDiscrete:  # type: ignore[override]
        return MultiDiscrete(np.full(self.task.agents, self.task.spec.moves))

    @cached_property
    def action_space(self) -> MultiDiscrete:  # type: ignore[override]
        return MultiDiscrete(np.full(self.worlds.actions.shape, self.task.spec.moves))

    @property
    def _pool(self) -> ThreadPoolExecutor:
        # A forked child inherits the pool without its threads, so each process has its own.
        if os.getpid() not in self._pools:
            self._pools = {os.getpid(): ThreadPoolExecutor(len(self._shares) - 1)}
        return self._pools[os.getpid()]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """World i plays as `parallel_env` would with the seed `seed + i`."""
        if options and "reset_mask" in options:
            raise InputError("reset_mask is not supported: a world resets when its episode ends")
        if seed is not None:
            self.worlds.seed(seed)
            super().reset(seed=int(seed))
        self.worlds.end_episodes()
        self._started = True
        return self._advance()[0], self._infos()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        self._take(actions)
        return *self._advance(), self._infos()

    def _take(self, actions: Array) -> None:
        shape, moves = self.worlds.actions.shape, self.task.spec.moves
        if not self._started:
            raise InputError("no episode is running: call reset() before step()")
        try:
            actions = np.asarray(actions)
        except ValueError:
            raise InputError(f"actions must have shape {shape}, but are ragged") from None
        if actions.shape != shape or actions.dtype.kind not in "iub":
            raise InputError(
                f"actions must be whole numbers of shape {shape}, "
                f"but are {actions.dtype} of shape {actions.shape}"
            )
        given, narrow = np.require(actions, np.int64, ["C", "W"]), self.worlds.actions
        if not all(
            self._in_shares(lambda begin, end: copy_moves(given, moves, narrow, begin, end))
        ):
            world, agent = np.argwhere((actions < 0) | (actions >= moves))[0]
            raise InputError(
                f"the action for agent {agent} in world {world} is out of range: it must be "
                f"from 0 to {moves - 1}, but is {actions[world, agent]}"
            )

    def _advance(self) -> tuple[Array, Array, Array, Array]:
        worlds = self.worlds
        observations, shape = worlds.blank_observations(), worlds.actions.shape
        rewards, terminated, truncated = (
            np.empty(shape),
            np.empty(shape, bool),
            np.empty(shape, bool),
        )

        def advance(begin: int, end: int) -> None:
            worlds.advance(observations, begin, end)
            rewards[begin:end] = worlds.arrays.reward[begin:end]
            terminated[begin:end] = worlds.arrays.terminated[begin:end]
            truncated[begin:end] = worlds.arrays.truncated[begin:end]

        self._in_shares(advance)
        if self.render_mode == "human":
            self.render()
        return observations, rewards, terminated, truncated

    def _in_shares(self, work: Callable[[int, int], Any]) -> list[Any]:
        """Give each thread its run of worlds."""
        if len(self._shares) == 1:
            return [work(0, self.num_envs)]
        others = [self._pool.submit(work, *share) for share in self._shares[1:]]
        return [work(*self._shares[0]), *(other.result() for other in others)]

    def _infos(self) -> dict[str, Any]:
        if not self.task.rules.own_machines:
            return {}
        arrays = self.worlds.arrays
        used = np.arange(arrays.pairs.shape[1]) < arrays.status["meetings"]
        return {
            "action_mask": self.task.grid.available.take(arrays.bodies.cell, axis=0).view(np.int8),
            "meetings": np.where(used[..., None], arrays.pairs.astype(np.int32), -1),
        }

    def succeeded(self) -> Array:
        """[world] whether its episode has just ended in success, for every agent."""
        return np.asarray(self.worlds.succeeded().all(1))

    def state(self) -> Array:
        """[world, ...] as `parallel_env`'s `state()`."""
        return global_states(self.worlds)

    def render(self) -> Any:
        """One frame for each world."""
        return tuple(self._display.show(self.worlds, index) for index in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        if pool := getattr(self, "_pools", {}).pop(os.getpid(), None):
            pool.shutdown()

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_pools": {}}
