"""Shaping for a task with no map, from its guards' robustness."""

import numpy as np

from swarm_envs.core.overlay import Guidance
from swarm_envs.core.robustness import NODE
from swarm_envs.machine.expressions import TRUE, Junction
from swarm_envs.task.mapless import MaplessTask


def compile_guidance(task: MaplessTask) -> Guidance:
    """A state's goal is any edge that leads nearer to success or, with no success, onward."""
    guards, zones, shaping = task.guards, list(task.spec.zones), task.spec.shaping
    goals, wanted = [], np.zeros((len(task.states), len(zones)), bool)
    for state, ways in enumerate(guards.ways if shaping else ()):
        onward = [
            guards.to_take(state, index)
            for index, way in enumerate(ways)
            if guards.hops[way.target] < guards.hops[state]
            or (
                guards.endless
                and guards.hops[way.target] == 0
                and (way.reward > 0 or way.target != state)
            )
        ]
        goals.append(guards.goal(Junction(False, tuple(onward))).nodes)
        wanted[state, [zones.index(zone) for zone in guards.zones_to_fill(goals[-1])]] = True
    hops = guards.hops if not guards.endless else np.ones(len(task.states))
    hops = np.minimum(hops, hops[np.isfinite(hops)].max() + 1)
    nodes = np.concatenate([np.empty(0, NODE), *goals])
    return Guidance(
        scale=shaping.scale / hops.max() if shaping else 0.0,
        gamma=shaping.gamma if shaping else 1.0,
        goal=guards.goal(TRUE)._replace(nodes=nodes, stack=np.empty((len(nodes), 2))),
        first=np.cumsum([0, *map(len, goals)]),
        hops=hops,
        wanted=wanted,
        cell_size=task.cell_size,
    )
