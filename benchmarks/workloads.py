"""Work for the clock: one function for each interface, and tasks that stress one thing each."""

from collections.abc import Callable
from itertools import cycle
from typing import Any

import numpy as np
from gymnasium.spaces import Box
from pettingzoo import ParallelEnv

import swarm_envs
from swarm_envs import Task
from trainers import make_learner

Work = Callable[[], int]
_BATCH = 200_000  # agent-steps between looks at the clock


def _moves(task: Task, *shape: int) -> Any:
    # Enough different batches that the processor cannot learn the branches.
    batches = max(2, min(101, 4_000_000 // int(np.prod(shape))))
    return np.random.default_rng(0).integers(0, task.spec.moves, (batches, *shape))


def parallel_steps(task: Task, env: Any = None) -> Work:
    env = env or swarm_envs.parallel_env(task)
    env.reset(seed=0)
    actions = cycle(
        [dict(zip(env.agents, row, strict=True)) for row in _moves(task, task.agents).tolist()]
    )

    def work() -> int:
        done = 0
        for _ in range(max(_BATCH // 20 // task.agents, 1)):
            if not env.agents:
                env.reset()
            done += len(env.agents)
            env.step(next(actions))
        return done

    return work


class OnlyDicts:
    """The floor for a Parallel environment: it builds the five dicts and does nothing else."""

    def __init__(self, task: Task) -> None:
        self.agents = [f"agent_{number}" for number in range(task.agents)]
        self._shape = (task.agents, task.observation_size)

    def reset(self, seed: int | None = None) -> None:
        pass

    def step(self, actions: Any) -> Any:
        agents = self.agents
        return (
            dict(zip(agents, np.empty(self._shape, np.float32))),  # noqa: B905
            dict.fromkeys(agents, 0.0),
            dict.fromkeys(agents, False),
            dict.fromkeys(agents, False),
            {agent: {} for agent in agents},
        )


def aec_steps(task: Task) -> Work:
    env = swarm_envs.env(task)
    env.reset(seed=0)
    moves = cycle(_moves(task, 50).ravel().tolist())

    def work() -> int:
        if not env.agents:
            env.reset()
        turns = 0
        for _ in env.agent_iter(1_000):
            _, _, terminated, truncated, _ = env.last()
            env.step(None if terminated or truncated else next(moves))
            turns += 1
        return turns

    return work


def gym_steps(task: Task) -> Work:
    env, moves = swarm_envs.gym_env(task), cycle(_moves(task, 50).ravel().tolist())
    env.reset(seed=0)

    def work() -> int:
        for _ in range(1_000):
            if any(env.step(next(moves))[2:4]):
                env.reset()
        return 1_000

    return work


def vector_steps(task: Task, worlds: int | None = None, threads: int = 1) -> Work:
    worlds = worlds or max(12_800 // task.agents, 1)
    env, actions = (
        swarm_envs.vector_env(task, worlds, threads),
        cycle(_moves(task, worlds, task.agents)),
    )
    env.reset(seed=0)

    def work() -> int:
        env.step(next(actions))
        return worlds * task.agents

    return work


def training(task: Task, algo: str, **params: Any) -> Work:
    learner = make_learner(task, algo, 0, params)

    def work() -> int:
        before = int(learner.progress["agent_steps"])
        learner.advance(max(_BATCH // max(task.agents, 10), 1))
        return int(learner.progress["agent_steps"]) - before

    return work


def tour(
    side: int = 30, stops: int = 3, states: int = 3, extra: str = "true", **keys: Any
) -> dict[str, Any]:
    """An open map with stops to visit in turn, for as many legs as there are states."""
    cells, symbols = np.full(side * side, "."), [chr(0x3B1 + number) for number in range(stops)]
    cells[np.random.default_rng(1).choice(side * side, stops, replace=False)] = symbols
    edges = [
        {"from": leg, "when": f"near({symbols[leg % stops]}, 1.5) and {extra}", "to": leg + 1}
        for leg in range(states)
    ]
    edges[-1]["reward"] = 1
    return {
        "map": "\n".join(map("".join, cells.reshape(side, side))),
        "machine": {"start": 0, "success": [states], "edges": edges},
        **keys,
    }


STRESSES = {
    "300x300 map": tour(side=300),
    "24 propositions": tour(stops=24, states=24),
    "fourth moments": tour(extra="not kurt(x*y) > 9 and not skew(x) > 3 and var(y) < 4"),
    "2,000 states": tour(stops=20, states=2_000, observe=["position"]),
    "250 exchanges": tour(gossip={"exchanges": 250, "confirm": "auto"}),
    "proximity graph": tour(gossip={"graph": "proximity", "exchanges": 25}),
    "proximity, 300x300": tour(side=300, gossip={"graph": "proximity", "exchanges": 25}),
    "slip, noise, loss, stuck": tour(
        slip=0.1, noise=0.1, stuck=0.1, gossip={"loss": 0.3, "exchanges": 25}
    ),
}


class Still(ParallelEnv):
    """An environment that does nothing, so that what `wrap` adds can be timed."""

    def __init__(self, agents: int) -> None:
        self.agents = self.possible_agents = [f"agent_{number}" for number in range(agents)]
        places = np.random.default_rng(0).random((agents, 2), np.float32) * (agents / 10) ** 0.5
        self._seen = dict(zip(self.agents, places, strict=True))
        self._falses, self._space = dict.fromkeys(self.agents, False), Box(0, np.inf, (2,))

    def observation_space(self, agent: str) -> Box:
        return self._space

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        return self._seen, {}

    def step(self, actions: Any) -> Any:
        return self._seen, self._falses, self._falses, self._falses, {}


def wrapped_steps(agents: int, **keys: Any) -> Work:
    edges = [{"from": 0, "when": "share(a) > 0.9 and var(x) < 0.01", "to": 1, "reward": 1}]
    task = {
        "zones": {"a": {"box": [[0, 0], [1, 1]]}},
        "machine": {"start": 0, "success": 1, "edges": edges},
    }
    env = swarm_envs.wrap(Still(agents), task, lambda agent, seen: seen, **keys)
    env.reset(seed=0)
    return lambda: len(env.step({})[0])
