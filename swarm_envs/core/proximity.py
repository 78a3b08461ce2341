"""Who is in radio range. The cost follows the agents and the map's sides, not its area."""

import numpy as np
from numba import int64

from swarm_envs.core.jit import rule
from swarm_envs.core.types import Array, Channel, World


@rule
def _counting_sort(keys: Array, cells: Array, given: Array, out: Array, first: Array) -> None:
    """Order agents by their cell's key, stably. Key k then spans `first[k]:first[k + 1]`."""
    for key in range(len(first)):
        first[key] = 0
    for cell in cells:
        first[keys[cell] + 2] += 1
    for key in range(2, len(first)):
        first[key] += first[key - 1]
    for agent in given:
        slot = keys[cells[agent]] + 1
        out[first[slot]] = agent
        first[slot] += 1


@rule
def sort_by_cell(channel: Channel, world: World) -> None:
    """Leaves `by_cell` holding the agents in order of cell, and then those cells."""
    agents, spare = world.by_cell[0], world.by_cell[1]
    for agent in range(len(agents)):
        agents[agent] = agent
    _counting_sort(channel.coordinates[0], world.cell, agents, spare, world.row_first)
    _counting_sort(channel.coordinates[1], world.cell, spare, agents, world.row_first)
    for rank in range(len(agents)):
        spare[rank] = world.cell[agents[rank]]


@rule
def _first_from(cells: Array, begin: int, end: int, cell: int) -> int:
    while begin < end:
        middle = (begin + end) >> 1
        earlier = cells[np.uint32(middle)] < cell
        begin, end = middle + 1 if earlier else begin, end if earlier else middle
    return begin


@rule
def nth_in_range(channel: Channel, world: World, agent: int, rank: int) -> int:
    """The agent of that rank among those in range or, past the last, ~their number.

    In each row of the map, the agents in range are one slice of `by_cell`.
    """
    cell, cells, rows = world.cell[agent], world.by_cell[1], len(channel.reach) - 1
    x, y = int64(channel.coordinates[0, cell]), int64(channel.coordinates[1, cell])
    seen = 0
    for row in range(max(y - rows, 0), min(y + rows + 1, len(world.row_first) - 2)):
        above, reach = row * channel.width + x, channel.reach[abs(row - y)]
        begin, end = int64(world.row_first[row]), int64(world.row_first[row + 1])
        begin = _first_from(cells, begin, end, above - reach)
        count = _first_from(cells, begin, end, above + reach + 1) - begin
        if rank < seen + count:
            return int(world.by_cell[0, begin + rank - seen])
        seen += count
    return ~seen
