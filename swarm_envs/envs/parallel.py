"""The PettingZoo Parallel API over one world."""

from collections.abc import Mapping
from functools import cached_property
from itertools import compress
from operator import index, itemgetter
from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

from swarm_envs.core.arrays import Array
from swarm_envs.envs.spaces import global_states, observation_box, state_box
from swarm_envs.render import FRAMES_PER_SECOND, RENDER_MODES, Display
from swarm_envs.support import limits
from swarm_envs.support.errors import InputError, shorten, unknown
from swarm_envs.task.task import Task
from swarm_envs.task.worlds import Worlds

Infos = dict[str, dict[str, Any]]
Step = tuple[dict[str, Array], dict[str, float], dict[str, bool], dict[str, bool], Infos]


class SwarmEnv(ParallelEnv):
    """`swarm_envs.parallel_env` makes these."""

    metadata: ClassVar[dict[str, Any]] = {
        "render_modes": RENDER_MODES,
        "render_fps": FRAMES_PER_SECOND,
    }

    def __init__(self, task: Task, render_mode: str | None = None) -> None:
        self.task, self.render_mode = task, render_mode
        self.metadata = {**self.metadata, "name": task.name}  # type: ignore[misc]
        self._display = Display(task, render_mode)
        self._observation_space = observation_box(task)
        self.worlds = Worlds(task)
        # Callers may sort or shuffle the two public lists, so results are keyed from private ones.
        self._names = [f"agent_{number}" for number in range(task.agents)]
        self._live_names: list[str] = []
        self.possible_agents = self._names.copy()
        self.agents: list[str] = []
        self._action_spaces: dict[str, Discrete[Any]] = {}
        self._moves = bytes(range(task.spec.moves))
        self._everyone = itemgetter(*self.possible_agents)
        self._falses = dict.fromkeys(self.possible_agents, False)
        self._zeros = dict.fromkeys(self.possible_agents, 0.0)
        self._live: list[int] = []
        self._started = False
        # Every agent gets one reward and one ending, so the dicts can be copied, not built.
        self._as_team = not (task.rules.own_machines or task.spec.shaping)

    @property
    def max_cycles(self) -> int:
        return self.worlds.rules.max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int) -> None:
        if not 1 <= index(steps) <= limits.MAX_CYCLES:
            raise InputError(f"max_cycles must be from 1 to {limits.MAX_CYCLES:,}, not {steps}")
        self.worlds.limit_episodes(index(steps))

    def observation_space(self, agent: str) -> Box:
        return self._observation_space

    def action_space(self, agent: str) -> Discrete[Any]:
        # One object an agent, so that each can be seeded apart. They are slow to make.
        if agent not in self._action_spaces:
            if agent not in self._falses:
                raise InputError(unknown("agent", agent, self.possible_agents[:100]))
            self._action_spaces[agent] = Discrete(len(self._moves))
        return self._action_spaces[agent]

    @cached_property
    def observation_spaces(self) -> dict[str, Box]:
        return dict.fromkeys(self.possible_agents, self._observation_space)

    @cached_property
    def action_spaces(self) -> dict[str, Discrete[Any]]:
        return {agent: self.action_space(agent) for agent in self.possible_agents}

    @cached_property
    def state_space(self) -> Box:
        return state_box(self.task)

    @cached_property
    def np_random(self) -> np.random.Generator:
        """For wrappers, which expect one. The world has its own stream, and never draws on this."""
        return np.random.default_rng()

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], Infos]:
        """Start an episode. With no seed, the random stream goes on from the last one."""
        if seed is not None:
            self.worlds.seed(seed)
            self.np_random = np.random.default_rng(seed)
        self.worlds.end_episodes()
        self._started = True
        self._keep(list(range(len(self._names))), self._names)
        return dict(zip(self.agents, self._advance(), strict=False)), self._infos()

    def _keep(self, numbers: list[int], names: list[str]) -> None:
        self._live, self._live_names, self.agents = numbers, names, names.copy()

    def step(self, actions: Mapping[str, Any]) -> Step:
        if not self._took_all(actions):
            if self._started and not self._live and actions == {}:
                return {}, {}, {}, {}, {}  # some wrappers step once more after the end
            self._take_one_by_one(actions)
        observations, agents = self._advance(), self._live_names
        if not self._as_team:
            return self._own_results(observations)
        _, _, running, _, paid = self.worlds.arrays.status.item(0)
        rewards = dict.fromkeys(self._zeros, paid) if paid else self._zeros.copy()
        terminated, truncated = self._falses.copy(), self._falses.copy()
        if not running:
            ending = terminated if self.worlds.arrays.terminated[0, 0] else truncated
            ending.update(dict.fromkeys(agents, True))
            self._keep([], [])
        infos: Infos = {agent: {} for agent in agents}
        return dict(zip(agents, observations)), rewards, terminated, truncated, infos  # noqa: B905

    def _advance(self) -> Array:
        observations = self.worlds.blank_observations()
        self.worlds.advance(observations)
        if self.render_mode == "human":
            self.render()
        return observations[0]

    def _took_all(self, actions: Mapping[str, Any]) -> bool:
        """The usual case at C speed: one valid move from every live agent, and no other."""
        try:
            if not 0 < len(actions) == len(self._live):
                return False
            if 1 < len(actions) == len(self._falses):
                self.worlds.action_bytes[:] = moves = bytes(self._everyone(actions))
            else:
                moves = bytes([actions[agent] for agent in self._live_names])
                self.worlds.actions.put(self._live, memoryview(moves))
        except (LookupError, TypeError, ValueError):
            return False
        return not moves.translate(None, self._moves)

    def _take_one_by_one(self, actions: Mapping[str, Any]) -> None:
        if not self._live:
            raise InputError("no episode is running: call reset() before step()")
        if not isinstance(actions, Mapping):
            raise InputError(f"actions are a dict from agent to move, not {type(actions).__name__}")
        for agent in actions.keys() - self._falses.keys():
            raise InputError(unknown("agent", agent, self.possible_agents[:100]))
        for number in self._live:
            agent = self._names[number]
            if agent not in actions:
                raise InputError(f"the action for {agent} is missing")
            self.worlds.action_bytes[number] = self.checked_move(agent, actions[agent])

    def checked_move(self, agent: str, action: Any) -> int:
        """The move that an action means. Any whole number will do, even in an array of one."""
        move = action
        if type(move) is not int:
            array = np.asarray(action)
            move = int(array.item()) if array.size == 1 and array.dtype.kind in "iub" else -1
        if not 0 <= move < len(self._moves):
            raise InputError(
                f"the action for {agent} is out of range: it must be a whole number from 0 "
                f"to {len(self._moves) - 1}, but is {shorten(action)}"
            )
        return move

    def _own_results(self, observations: Array) -> Step:
        arrays, agents, live = self.worlds.arrays, self._live_names, np.array(self._live)
        terminated, truncated = arrays.terminated[0, live], arrays.truncated[0, live]
        results = (
            dict(zip(agents, observations[live], strict=False)),
            dict(zip(agents, arrays.reward[0, live].tolist(), strict=True)),
            dict(zip(agents, terminated.tolist(), strict=True)),
            dict(zip(agents, truncated.tolist(), strict=True)),
            self._infos(),
        )
        staying = (~(terminated | truncated)).tolist()
        self._keep(list(compress(self._live, staying)), list(compress(agents, staying)))
        return results

    def _infos(self) -> Infos:
        if not self.task.rules.own_machines:
            return {agent: {} for agent in self._live_names}
        masks = self.task.grid.available[self.worlds.arrays.bodies.cell[0, self._live]].view(
            np.int8
        )
        return {
            agent: {"action_mask": mask}
            for agent, mask in zip(self._live_names, masks, strict=False)
        }

    def meetings(self) -> list[tuple[str, str]]:
        """The pairs of agents that gossiped in the last step, in order."""
        arrays, names = self.worlds.arrays, self._names
        pairs = arrays.pairs[0, : arrays.status["meetings"][0, 0]].tolist()
        return [(names[one], names[other]) for one, other in pairs]

    def succeeded(self) -> bool:
        """Whether the episode has ended in success, for every agent."""
        return bool(self.worlds.succeeded().all())

    def state(self) -> Array:
        """What no agent knows, for critics and plots. docs/environments.md has the layout."""
        return global_states(self.worlds)[0]

    def render(self) -> Array | str | None:
        return self._display.show(self.worlds)
