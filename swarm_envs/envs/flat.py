"""A batch of worlds with one row for each agent, as Gymnasium's vector wrappers expect."""

from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.spaces import Space
from gymnasium.vector import VectorEnv
from gymnasium.vector.utils import batch_space

from swarm_envs.core.arrays import Array
from swarm_envs.envs.vector import SwarmVectorEnv
from swarm_envs.support.errors import InputError


class FlatVectorEnv(VectorEnv[Array, Array, Array]):
    """`swarm_envs.vector_env(..., flat=True)` makes these. Row `world * agents + agent`.

    A row resets with its world. So an agent that finishes early is paid 0 until then, and its
    ending is reported with the world's.
    """

    def __init__(self, batch: SwarmVectorEnv) -> None:
        self.batch, self.task, self.worlds = batch, batch.task, batch.worlds
        self.num_envs = batch.num_envs * batch.task.agents
        self.metadata, self.render_mode = batch.metadata, batch.render_mode
        self.single_observation_space = batch.agent_observation_space
        self.single_action_space = batch.agent_action_space

    @cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        return batch_space(self.single_observation_space, self.num_envs)

    @cached_property
    def action_space(self) -> Space[Any]:  # type: ignore[override]
        return batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        observations, infos = self.batch.reset(seed=seed, options=options)
        return self._rows(observations), self._infos(infos)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        if np.shape(actions) != (self.num_envs,):
            raise InputError(f"actions must have shape ({self.num_envs},), not {np.shape(actions)}")
        by_world = np.reshape(actions, (self.batch.num_envs, -1))
        observations, rewards, terminated, truncated, infos = self.batch.step(by_world)
        terminated &= (terminated | truncated).all(1, keepdims=True)
        return (
            self._rows(observations),
            self._rows(rewards),
            self._rows(terminated),
            self._rows(truncated),
            self._infos(infos),
        )

    def _rows(self, by_world: Array) -> Array:
        return by_world.reshape(self.num_envs, *by_world.shape[2:])

    def _infos(self, infos: dict[str, Any]) -> dict[str, Any]:
        if "action_mask" not in infos:
            return {}
        present = np.ones(self.num_envs, bool)
        return {"action_mask": self._rows(infos["action_mask"]), "_action_mask": present}

    def render(self) -> Any:
        """One frame for each row: that of its world."""
        return tuple(frame for frame in self.batch.render() for _ in range(self.task.agents))

    def close_extras(self, **kwargs: Any) -> None:
        self.batch.close()
