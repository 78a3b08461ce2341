"""Solid agents: one to a cell, with simultaneous moves, in time that follows the agents.

An agent that has finished its own machine has left the floor. It claims a spare last cell.
"""

import numpy as np
from numba import int64

from swarm_envs.core.arrays import Array
from swarm_envs.core.bodies.types import Arena, Bodies
from swarm_envs.core.jit import rule
from swarm_envs.core.random import below, random_bits

EMPTY = -1
# A claim is a priority in its high half, and the agent's number plus one in its low half.
_LOW, _HIGH = np.uint64(0xFFFFFFFF), np.uint64(0xFFFFFFFF << 32)


@rule
def draw_distinct_starts(arena: Arena, bodies: Bodies, stream: Array) -> None:
    """The first steps of a Fisher-Yates shuffle. `claims` holds the entries that have moved."""
    moved = bodies.claims
    for agent in range(len(bodies.cell)):
        drawn = agent + below(stream, len(arena.starts) - agent)
        bodies.cell[agent] = arena.starts[int64(moved[drawn]) - 1 if moved[drawn] else drawn]
        moved[drawn] = int64(moved[agent]) if moved[agent] else agent + 1
        bodies.proposed[agent] = drawn
    for drawn in bodies.proposed:
        moved[drawn] = 0


@rule
def claimant(bodies: Bodies, cell: int) -> int:
    """The agent with the best claim to the cell, or `EMPTY`."""
    return int64(bodies.claims[cell] & _LOW) - 1


@rule
def resolve_solid(bodies: Bodies, stream: Array, finished: Array) -> None:
    """An agent moves if it wins its cell, is not swapping, and whoever is there moves too."""
    cells, wanted, blocked, stopped = bodies.cell, bodies.proposed, bodies.blocked, bodies.stopped
    spare = np.uint32(len(bodies.claims) - 1)
    for agent in range(len(cells)):
        there = cells[agent] if bodies.stuck[agent] else wanted[agent]
        priority = _HIGH if there == cells[agent] else (random_bits(stream) >> np.uint64(1)) & _HIGH
        wanted[agent] = there = spare if finished[agent] else there
        bodies.claims[there] = max(bodies.claims[there], priority | np.uint64(agent + 1))

    count = 0
    for agent in range(len(cells)):
        here, there = cells[agent], wanted[agent]
        follower = claimant(bodies, here)
        swaps = (follower != EMPTY) & (cells[np.uint32(max(follower, 0))] == there)
        lost = claimant(bodies, there) != agent
        blocked[agent] = (there != here) & (there != spare) & (lost | swaps)
        stopped[count] = agent
        count += blocked[agent]

    while count:  # each agent that stays stops the one that would have followed it
        count -= 1
        follower = claimant(bodies, cells[stopped[count]])
        if follower != EMPTY and not blocked[follower]:
            blocked[follower], stopped[count] = True, follower
            count += 1

    for agent in range(len(cells)):
        bodies.claims[wanted[agent]] = 0
        cells[agent] = cells[agent] if blocked[agent] | finished[agent] else wanted[agent]


@rule
def mark_occupied(bodies: Bodies, finished: Array) -> None:
    """For `agent_beside`, until `clear_occupied`."""
    for agent in range(len(bodies.cell)):
        if not finished[agent]:
            bodies.claims[bodies.cell[agent]] = agent + 1


@rule
def clear_occupied(bodies: Bodies) -> None:
    for cell in bodies.cell:
        bodies.claims[cell] = 0


@rule
def agent_beside(arena: Arena, bodies: Bodies, agent: int, direction: int) -> int:
    """One that stands a move away, or `EMPTY`."""
    there = arena.step_to[bodies.cell[agent], direction]
    return EMPTY if there == bodies.cell[agent] else claimant(bodies, there)
