"""Random streams as explicit state: SplitMix64 on an array of one integer."""

from enum import IntEnum
from typing import Any

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.jit import rule
from swarm_envs.support.errors import InputError


class Purpose(IntEnum):
    """One seed gives an unrelated stream for each purpose."""

    WORLD = 0
    LEARNER = 1
    EVALUATION = 2
    REHEARSAL = 3
    MESSAGES = 4


def checked_seed(seed: object) -> int:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"a seed is a whole number from 0 up, not {seed!r}")
    return int(seed)


def new_stream(seed: int, purpose: Purpose, index: int = 0) -> Array:
    sequence = np.random.SeedSequence(seed, spawn_key=(int(purpose), index))
    return sequence.generate_state(1, np.uint64)


@rule
def random_bits(stream: Array) -> int:
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    return scrambled(stream[0])


@rule
def scrambled(bits: Any) -> Any:
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@rule
def uniform(stream: Array) -> float:
    """A number in [0, 1)."""
    return np.int64(random_bits(stream) >> np.uint64(11)) * 2.0**-53


@rule
def below(stream: Array, count: int) -> int:
    """A whole number in [0, count)."""
    return int(uniform(stream) * count)
