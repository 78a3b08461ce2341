"""The PettingZoo AEC API over one world."""

from operator import index
from typing import Any

from pettingzoo.utils.conversions import parallel_to_aec_wrapper

from swarm_envs.errors import InputError


class SwarmAECEnv(parallel_to_aec_wrapper):
    """PettingZoo's conversion, without its order-enforcing wrapper, which costs more than a step.

    Actions are checked at each turn, while the caller can still take one back.
    """

    agents: Any = ()

    def step(self, action: Any) -> None:
        if not self.agents:
            raise InputError("no episode is running: call reset() before step()")
        agent = self.agent_selection
        if not (self.terminations[agent] or self.truncations[agent]):
            action = self.env.checked_move(agent, action)
        elif action is not None:
            raise InputError(f"{agent} has finished, so its action must be None")
        super().step(action)

    @property
    def max_cycles(self) -> int:
        return index(self.env.max_cycles)

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        self.env.max_cycles = steps
