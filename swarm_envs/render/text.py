"""Maps and worlds as text."""

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.render.colours import STATES
from swarm_envs.task.grid import Grid
from swarm_envs.task.worlds import Worlds


def map_text(grid: Grid, marks: Array | None = None) -> str:
    """The map, or other marks [y, x] in its place, with thin walls drawn between cells."""
    rows = (grid.symbols if marks is None else marks).tolist()
    east, south = thin_walls(grid)
    if not (east.any() or south.any()):
        return "\n".join("".join(row) for row in rows)
    lines = []
    for row, bars, floors in zip(rows, east, south, strict=True):
        lines.append("".join(m + ("|" if bar else " ") for m, bar in zip(row, bars, strict=True)))
        if floors.any():
            lines.append(" ".join(np.where(floors, "-", " ")))
    return "\n".join(line.rstrip() for line in lines)


def thin_walls(grid: Grid) -> tuple[Array, Array]:
    """[y, x] whether a thin wall stands east of each cell, and south of it."""
    blocked = ~grid.available.reshape(grid.height, grid.width, -1) & grid.free[..., None]
    free = np.pad(grid.free, ((0, 1), (0, 1)))
    return blocked[..., 3] & free[:-1, 1:], blocked[..., 1] & free[1:, :-1]


def world_text(worlds: Worlds, index: int, colour: bool) -> str:
    """Each occupied cell shows its number of agents (+ for ten or more)."""
    task, grid = worlds.task, worlds.task.grid
    cells, beliefs = worlds.arrays.bodies.cell[index], worlds.arrays.consensus.belief[index]

    def tinted(text: str, state: int) -> str:
        red, green, blue = bytes.fromhex(STATES[state % len(STATES)][1:])
        return f"\x1b[1;38;2;{red};{green};{blue}m{text}\x1b[0m" if colour else text

    marks = np.where(grid.symbols == "S", ".", grid.symbols).astype(object)
    for cell, first, count in zip(*np.unique(cells, True, return_counts=True), strict=True):
        marks.flat[cell] = tinted(str(count) if count < 10 else "+", beliefs[first])
    believers = zip(*np.unique(beliefs, return_counts=True), strict=True)
    x, y = grid.xy(cells)
    return "\n".join(
        [
            caption(worlds, index),
            map_text(grid, marks),
            f"mean ({x.mean():.2f}, {y.mean():.2f})  spread ({x.std():.2f}, {y.std():.2f})",
            "  ".join(tinted(f"{task.states[s]}: {count}", s) for s, count in believers),
        ]
    )


def caption(worlds: Worlds, index: int) -> str:
    status = worlds.arrays.status[index, 0]
    if worlds.rules.own_machines:
        return f"step {status['time']}, {worlds.arrays.terminated[index].sum()} finished"
    return f"step {status['time']}, true state: {worlds.task.states[status['state']]}"
