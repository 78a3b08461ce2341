"""Random obstacle maps in the style of the Multi-ERG paper's experiments."""

from string import ascii_uppercase

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.task.spec import GeneratedMap

GOAL, OBSTACLE = "goal", "obstacle"


def generate(settings: GeneratedMap, agents: int) -> tuple[Array, dict[str, Array], Array]:
    """Symbols, zones and start cells. Every start has an obstacle-free way to the goal."""
    from scipy import ndimage

    # NumPy promises that RandomState's draws never change, so a map seed keeps its map.
    random, shape = np.random.RandomState(settings.seed), (settings.size, settings.size)
    kinds = random.randint(1, 2**settings.propositions, shape, dtype=np.int64)
    kinds[random.random_sample(shape) >= settings.density] = 0
    if not ((kinds[:, 1:] == 0) & (kinds[:, :-1] == 0)).any():
        kinds[0, :2] = 0
    parts = ndimage.label(kinds == 0)[0].ravel()
    largest = 1 + np.bincount(parts)[1:].argmax()
    goal, *others = random.permutation(np.flatnonzero(parts == largest))

    symbols = np.full(shape, ".")
    symbols[kinds > 0] = "*"
    zones = {GOAL: (np.arange(kinds.size) == goal).reshape(shape)}
    symbols[zones[GOAL]] = "@"
    for bit, name in enumerate(ascii_uppercase[: settings.propositions]):
        symbols[kinds == 1 << bit] = name.lower()
        if (mask := (kinds >> bit) & 1 == 1).any():
            zones[name] = mask
    return symbols, zones, np.array(others[:agents])
