"""Environments as RLlib's runners need them."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from ray.rllib.env.env_context import EnvContext
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from swarm_envs.core.arrays import Array
from swarm_envs.envs.registry import parallel_env
from swarm_envs.support.errors import InputError
from swarm_envs.task.loading import load_task
from swarm_envs.task.task import Task
from trainers.base.policy import Clocks

MODULE_ID = "swarm"
CREATOR = "swarm_envs_creator"  # the key in `env_config` of what makes a foreign environment
_SWITCHES = ("render_mode", "split_reward", "number_agents", "clock_agents", "as_scored")


def _to_shared_module(agent: Any, episode: Any = None, **kwargs: Any) -> str:
    return MODULE_ID


def one_shared_module() -> dict[str, Any]:
    """Arguments for `config.multi_agent` that give every agent the same module."""
    return {"policies": {MODULE_ID}, "policy_mapping_fn": _to_shared_module}


def split_env_config(env_config: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its switches, and its overrides of the task's keys."""
    switches = {key: value for key, value in env_config.items() if key in _SWITCHES}
    overrides = {key: value for key, value in env_config.items() if key not in (*_SWITCHES, "task")}
    return switches, overrides


def task_of(env_config: Mapping[str, Any]) -> Task:
    if "task" not in env_config:
        raise InputError("env_config needs a `task`: a built-in name, a path or a mapping")
    return load_task(env_config["task"], **split_env_config(env_config)[1])


class SharedBox(spaces.Box):
    """RLlib compares every agent's space with the first, which is slow, and ours are one object."""

    def __eq__(self, other: object) -> bool:
        return other is self or super().__eq__(other)


class _Adapter(MultiAgentEnv):
    """Unlike RLlib's own wrapper, this keeps the agents' order and can render."""

    def __init__(self, env: Any, observed: spaces.Space[Any], moves: Mapping[Any, Any]) -> None:
        super().__init__()
        self.env, self.render_mode = env, getattr(env, "render_mode", None)
        self.possible_agents = list(moves)
        self.agents = self.possible_agents.copy()
        self.observation_spaces = dict.fromkeys(moves, observed)
        self.action_spaces = dict(moves)
        self._numbers = {agent: number for number, agent in enumerate(moves)}
        self._share = 1.0

    def _observed(self, observations: dict[Any, Any]) -> dict[Any, Array]:
        raise NotImplementedError

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        observations, infos = self.env.reset(seed=seed, options=options)
        self.agents = list(observations)
        return self._observed(observations), infos

    def step(self, actions: dict[Any, Any]) -> tuple[Any, ...]:
        observations, rewards, terminated, truncated, infos = self.env.step(actions)
        over, cut = not self.env.agents, any(truncated.values())
        self.agents = [*self.env.agents] or [*observations]
        return (
            self._observed(observations),
            {agent: reward * self._share for agent, reward in rewards.items()},
            {"__all__": over and not cut, **terminated},
            {"__all__": over and cut, **truncated},
            infos,
        )

    def render(self) -> Any:
        return self.env.render()

    def close(self) -> None:
        self.env.close()


class SwarmMultiAgentEnv(_Adapter):
    """A task for any RLlib algorithm. `env_config` is `task`, overrides, and four switches.

    `split_reward` (on) gives each agent 1/N of its reward. RLlib adds returns up over agents, so
    its figures then mean what ours do. `number_agents` (off) appends the agent's number to its
    observation, which a module with a table for each agent needs. `clock_agents` (off) then appends
    the steps since its believed state changed, for timed routes. `as_scored` (off) drops
    shaping and cuts episodes at the deadline, as our evaluation does.
    """

    def __init__(self, config: Mapping[str, Any] | None = None) -> None:
        config = config or {}
        self._numbered, split = config.get("number_agents", False), config.get("split_reward", True)
        task = task_of(config)
        scored = {"shaping": None, "max_cycles": task.deadline} if config.get("as_scored") else {}
        env = parallel_env(task, config.get("render_mode"), **scored)
        highs = np.ones(task.observation_size)
        if self._numbered:
            highs = np.append(highs, task.agents)
        self._clocks = Clocks(env.worlds) if self._numbered and config.get("clock_agents") else None
        if self._clocks:
            highs = np.append(highs, env.max_cycles)
        moves: dict[str, Any] = dict.fromkeys(env.possible_agents, spaces.Discrete(task.spec.moves))
        super().__init__(env, SharedBox(0, highs.astype(np.float32)), moves)
        self._share = 1 / env.task.agents if split else 1.0

    def _observed(self, observations: dict[Any, Any]) -> dict[Any, Array]:
        if not self._numbered:
            return observations
        numbers = [self._numbers[agent] for agent in observations]
        columns: list[Any] = [list(observations.values()), numbers]
        if self._clocks:
            columns.append(self._clocks.read(self.env.worlds.arrays.consensus.belief)[0, numbers])
        rows = np.column_stack(columns).astype(np.float32)
        return dict(zip(observations, rows, strict=True))


class EnumeratedEnv(_Adapter):
    """Anyone's Parallel or multi-agent environment, observed as (table row, agent number)."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        env = _make_foreign(config)
        if isinstance(env, MultiAgentEnv):
            agents = sorted(env.possible_agents or env.agents, key=str)
            seen, moves = map(env.get_observation_space, agents), map(env.get_action_space, agents)
        elif hasattr(env, "possible_agents") and not hasattr(env, "agent_iter"):
            agents = env.possible_agents
            seen, moves = map(env.observation_space, agents), map(env.action_space, agents)
        else:
            raise InputError(f"{type(env).__name__} is not a Parallel or multi-agent environment")
        self._space, self._moves = _the_one(seen, "observation"), _the_one(moves, "action")
        if not isinstance(self._moves, spaces.Discrete) or self._moves.start:
            raise InputError(f"a table needs Discrete actions that start at 0, not {self._moves}")
        self._lowest, self._sizes = _extent(self._space)
        rows = int(np.prod(self._sizes, dtype=object))
        if rows > 2**24:
            raise InputError(f"{self._space} has {rows:,} values, too many for a table")
        observed = spaces.Box(0, np.array([rows, len(agents)], np.float32))
        super().__init__(env, observed, dict.fromkeys(agents, self._moves))

    def _observed(self, observations: dict[Any, Any]) -> dict[Any, Array]:
        return {
            agent: np.array([self._row(seen), self._numbers[agent]], np.float32)
            for agent, seen in observations.items()
        }

    def _row(self, observation: Any) -> int:
        return int(np.ravel_multi_index(tuple(np.ravel(observation) - self._lowest), self._sizes))


def _make_foreign(config: Mapping[str, Any]) -> Any:
    """`config` is the user's own, as each runner gets it, with the creator added."""
    if CREATOR not in config:
        return config["make"]()  # format 1 bound the user's config in
    theirs = copy.copy(config if isinstance(config, EnvContext) else EnvContext(dict(config), 0))
    creator = theirs.pop(CREATOR)
    return creator(**theirs) if isinstance(creator, type) else creator(theirs)


def _the_one(found: Any, what: str) -> Any:
    first, *others = found
    if any(other != first for other in others):
        raise InputError(f"the tabular learners need one {what} space for all agents")
    return first


def _extent(space: Any) -> tuple[Array, tuple[int, ...]]:
    """The lowest value and the number of values of each component."""
    if isinstance(space, spaces.Discrete):
        lowest, sizes = np.ravel(space.start), np.ravel(space.n)
    elif isinstance(space, spaces.MultiDiscrete):
        lowest, sizes = space.start.ravel(), space.nvec.ravel()
    elif isinstance(space, spaces.MultiBinary):
        lowest, sizes = np.zeros(space.shape, int).ravel(), np.full(space.shape, 2).ravel()
    elif isinstance(space, spaces.Box) and np.dtype(space.dtype).kind in "iub":
        lowest = space.low.ravel().astype(np.int64)
        sizes = space.high.ravel().astype(object) - lowest + 1
    else:
        raise InputError(f"the tabular learners need discrete observations, not {space}")
    return lowest, tuple(map(int, sizes))
