"""A one-agent task as a Gymnasium environment."""

from typing import Any

import gymnasium

from swarm_envs.core.arrays import Array
from swarm_envs.envs.parallel import SwarmEnv
from swarm_envs.support.errors import InputError
from swarm_envs.task.task import Task


class SingleAgentEnv(gymnasium.Env[Array, Any]):
    """`swarm_envs.gym_env` makes these."""

    metadata = SwarmEnv.metadata

    def __init__(self, task: Task, render_mode: str | None = None) -> None:
        if task.agents != 1:
            raise InputError(f"{task.name} has {task.agents} agents; pass agents=1 for Gymnasium")
        self.task, self.render_mode = task, render_mode
        self._swarm = SwarmEnv(task, render_mode)
        self.worlds = self._swarm.worlds
        [self._agent] = self._swarm.possible_agents
        self.observation_space = self._swarm.observation_space(self._agent)
        self.action_space = self._swarm.action_space(self._agent)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        observations, infos = self._swarm.reset(seed, options)
        super().reset(seed=seed)
        return observations[self._agent], infos[self._agent]

    def step(self, action: Any) -> Any:
        return tuple(result[self._agent] for result in self._swarm.step({self._agent: action}))

    def render(self) -> Any:
        return self._swarm.render()
