"""The potential Φ that the `shaping` section asks for."""

import numpy as np

from swarm_envs.core.consensus.types import Machine
from swarm_envs.core.routes import UNREACHABLE
from swarm_envs.core.world import Shaping
from swarm_envs.support.errors import KeyedError
from swarm_envs.task.body import OneBody
from swarm_envs.task.spec import ShapingSpec


def compile_shaping(spec: ShapingSpec | None, machine: Machine, body: OneBody) -> Shaping:
    """Φ falls evenly from 0 at success. It is 0 in every final state, as invariance requires."""
    if spec is None:
        return Shaping(on=False, potential=np.empty((0, 0)), gamma=1.0)
    steps = body.steps_to_success
    if steps[0].max() == UNREACHABLE:
        raise KeyedError(("shaping",), "needs a route to success for a swarm in one body")
    farthest = steps.max() + 1
    potential = np.where(steps == UNREACHABLE, farthest, steps) * (-spec.scale / max(farthest, 1))
    potential[machine.final] = 0.0
    return Shaping(on=True, potential=potential, gamma=spec.gamma)
