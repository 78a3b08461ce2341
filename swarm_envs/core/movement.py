"""Where agents start, how they move, and where they sense that they are."""

import numpy as np

from swarm_envs.core.jit import rule
from swarm_envs.core.random import below, uniform
from swarm_envs.core.types import Arena, Array, World


@rule
def place(arena: Arena, world: World) -> None:
    agents, starts = len(world.cell), len(arena.starts)
    still_to_stick = arena.stuck
    for agent in range(agents):
        start = below(world.stream, starts) if arena.draws_starts else agent % starts
        world.cell[agent] = arena.starts[start]
        stuck = still_to_stick > 0 and below(world.stream, agents - agent) < still_to_stick
        world.stuck[agent] = stuck
        still_to_stick -= stuck


@rule
def move(arena: Arena, world: World, actions: Array) -> None:
    moves = arena.step_to.shape[1]
    all_free = arena.stuck == 0 and world.status[0].running == len(actions)
    stretch = moves / arena.slip
    for agent in range(len(actions)):
        action = actions[agent]
        if arena.slip > 0:
            # A draw under the slip is still uniform, so it also picks the move, with no branch.
            scaled = uniform(world.stream) * stretch
            action = np.uint8(min(scaled, moves - 1.0)) if scaled < moves else action
        if all_free or not (world.stuck[agent] | world.terminated[agent]):
            world.cell[agent] = arena.step_to[world.cell[agent], action]


@rule
def sense(arena: Arena, world: World) -> None:
    """A noisy reading is the cell that one random move would reach."""
    for agent in range(len(world.cell)):
        world.sensed_before[agent] = world.sensed[agent]
        world.sensed[agent] = world.cell[agent]
    if arena.noise > 0:
        for agent in range(len(world.cell)):
            if uniform(world.stream) < arena.noise:
                world.sensed[agent] = arena.step_to[world.cell[agent], below(world.stream, 4)]
