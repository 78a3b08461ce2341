"""The spaces that the environments declare, and the global state that fills one of them."""

import numpy as np
from gymnasium.spaces import Box

from swarm_envs.core.arrays import Array
from swarm_envs.support import limits
from swarm_envs.task.task import Task
from swarm_envs.task.worlds import Worlds


def observation_box(task: Task, worlds: int = 1) -> Box:
    """One agent's observation space. Refuses if one step's observations would be too large."""
    size = 4 * worlds * task.agents * task.observation_size
    limits.require_memory("one step's observations", size, "observe less, or use fewer agents")
    return Box(0.0, 1.0, (task.observation_size,), np.float32)


def state_box(task: Task) -> Box:
    size = len(task.features) + len(task.states) + 3 * task.agents
    return Box(0.0, 1.0, (size,), np.float32)


def global_states(worlds: Worlds) -> Array:
    """[world, feature] true moments, true machine state, positions and estimated states."""
    task, arrays = worlds.task, worlds.arrays
    lowest, scale = task.layout.view.ranges.T
    features = task.rules.features
    moments = np.stack([values[arrays.bodies.cell].mean(1) for values in features], 1)
    shares = [np.bincount(row, minlength=len(task.states)) for row in worlds.true_states()]
    parts = [
        np.clip((moments - lowest) * scale, 0, 1),
        np.array(shares) / task.agents,
        task.layout.view.coordinates[arrays.bodies.cell].reshape(worlds.count, -1),
        arrays.consensus.belief / max(len(task.states) - 1, 1),
    ]
    return np.concatenate(parts, 1, dtype=np.float32)
