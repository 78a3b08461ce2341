"""Small tasks, and plain versions of things that the product computes."""

from pathlib import Path

import numpy as np

from swarm_envs.core.random import Purpose, new_stream
from trainers.session import Session

ROOT = Path(__file__).parents[1]
MOVES = [(0, -1), (0, 1), (-1, 0), (1, 0), (0, 0)]
IDLE = {"start": "idle", "edges": [{"from": "idle", "to": "idle"}]}


def open_room(width=6, height=5, **keys):
    return {"map": "\n".join(["." * width] * height), "machine": IDLE, **keys}


def sequence(*guards):
    """A machine that pays 1 once the guards have held in turn."""
    edges = [
        {"from": index, "when": guard, "to": index + 1, "reward": int(index == len(guards) - 1)}
        for index, guard in enumerate(guards)
    ]
    return {"start": 0, "success": [len(guards)], "edges": edges}


def positions(env):
    y, x = np.divmod(env.worlds.arrays.cell[0].astype(int), env.task.grid.width)
    return x, y


def random_step(env, random):
    moves = random.integers(env.task.spec.moves, size=len(env.agents))
    return env.step(dict(zip(env.agents, moves, strict=True)))


def trained_session(learner, steps):
    session = Session(learner)
    for _ in session.run(steps):
        pass
    return session


def learner_draws(seed):
    """SplitMix64 in plain integers, from the learner's stream."""
    state, mask = int(new_stream(seed, Purpose.LEARNER)[0]), 2**64 - 1
    while True:
        bits = state = (state + 0x9E3779B97F4A7C15) & mask
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & mask
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & mask
        yield ((bits ^ bits >> 31) >> 11) / 2**53


def assert_same_state(one, other):
    assert one.keys() == other.keys()
    for name in one:
        assert one[name].tobytes() == other[name].tobytes(), name


def case(name):
    return ROOT / "tests/cases" / f"{name}.yaml"
