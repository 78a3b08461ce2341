"""The PettingZoo AEC API over one world."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import AECEnv

from swarm_envs.core.arrays import Array
from swarm_envs.envs.parallel import Infos, SwarmEnv
from swarm_envs.support.errors import InputError

_SHARED_WITH_PARALLEL = {
    *("task", "worlds", "np_random", "meetings", "succeeded"),
    *("state_space", "observation_spaces", "action_spaces"),
}


class SwarmAECEnv(AECEnv):
    """Agents name their moves in turn, and the world steps after the last.

    PettingZoo's own conversion would not do: wrappers expect `unwrapped` to take turns too.
    """

    def __init__(self, parallel: SwarmEnv) -> None:
        self._parallel = parallel
        self.metadata = {**parallel.metadata, "is_parallelizable": True}
        self.render_mode = parallel.render_mode
        self.possible_agents = parallel.possible_agents
        self.agents: list[str] = []
        self.agent_selection = self.possible_agents[0]

    def __getattr__(self, name: str) -> Any:
        if name not in _SHARED_WITH_PARALLEL:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self._parallel, name)

    @property
    def max_cycles(self) -> int:
        return self._parallel.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self._parallel.max_cycles = steps

    def observation_space(self, agent: str) -> Box:
        return self._parallel.observation_space(agent)

    def action_space(self, agent: str) -> Discrete[Any]:
        return self._parallel.action_space(agent)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        observations, infos = self._parallel.reset(seed, options)
        self.rewards = dict.fromkeys(observations, 0.0)
        self.terminations = dict.fromkeys(observations, False)
        self.truncations = dict.fromkeys(observations, False)
        self._begin_round(observations, infos)

    def step(self, action: Any) -> None:
        if not self.agents:
            raise InputError("no episode is running: call reset() before step()")
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            if action is not None:
                raise InputError(f"{agent} has finished, so its action must be None")
            self._was_dead_step(None)
            return
        # Checked at each turn, while the caller can still take it back.
        self._moves[agent] = self._parallel.checked_move(agent, action)
        self._cumulative_rewards[agent] = 0.0
        if len(self._moves) == len(self._turns):
            results = self._parallel.step(self._moves)
            observations, self.rewards, self.terminations, self.truncations, infos = results
            self._begin_round(observations, infos)
            self._deads_step_first()
        else:
            if len(self._moves) == 1:
                self._clear_rewards()
            self.agent_selection = self._turns[len(self._moves)]

    def _begin_round(self, observations: dict[str, Array], infos: Infos) -> None:
        self._observations, self.infos, self.agents = observations, infos, list(observations)
        if self.task.spec.scope == "swarm":  # no move is illegal, which wrappers must be told
            masks = np.ones((len(infos), self.task.spec.moves), np.int8)
            for info, mask in zip(infos.values(), masks, strict=False):
                info["action_mask"] = mask
        self._cumulative_rewards = self.rewards.copy()
        self._turns = self._parallel.agents.copy()
        self._moves: dict[str, int] = {}
        self._skip_agent_selection = None
        self.agent_selection = (self._turns or self.agents)[0]

    def observe(self, agent: str) -> Array:
        return self._observations[agent]

    def state(self) -> Array:
        return self._parallel.state()

    def render(self) -> Array | str | None:
        return self._parallel.render()

    def close(self) -> None:
        self._parallel.close()
