"""The map as arrays: floor, zones, moves and start cells."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.formations.terrain import connected_parts
from swarm_envs.support import limits
from swarm_envs.support.errors import KeyedError
from swarm_envs.task.generated import generate
from swarm_envs.task.spec import TaskSpec

MOVES = ((0, -1), (0, 1), (-1, 0), (1, 0), (0, 0))  # north, south, west, east, stay
FLOOR, WALL, START = ".", "#", "S"


@dataclass(frozen=True, eq=False)
class Grid:
    free: Array  # [y, x]
    zones: dict[str, Array]  # [y, x] each
    symbols: Array  # [y, x] as drawn
    step_to: Array  # [cell, move]
    starts: Array  # cells
    draws_starts: bool

    @property
    def width(self) -> int:
        return int(self.free.shape[1])

    @property
    def height(self) -> int:
        return int(self.free.shape[0])

    @property
    def cells(self) -> int:
        return self.free.size

    @property
    def offsets(self) -> Array:
        """[move] the change in cell, where nothing is in the way."""
        return np.array([dy * self.width + dx for dx, dy in MOVES])

    def xy(self, cells: Array | int) -> tuple[Array, Array]:
        y, x = np.divmod(np.asarray(cells, np.int64), self.width)
        return x, y

    @cached_property
    def available(self) -> Array:
        """[cell, move]: whether the move goes anywhere. Staying is always available."""
        available: Array = self.step_to != np.arange(self.cells)[:, None]
        available[:, 4:] = True
        return available

    @cached_property
    def reachable(self) -> Array:
        """[cell]: whether walls leave a way there from some start."""
        parts = connected_parts(self.step_to)
        return np.isin(parts, parts[self.starts])


def build_grid(spec: TaskSpec) -> Grid:
    if isinstance(spec.map, str):
        symbols = _symbols(spec.map)
        zones = _zones(symbols, spec)
        marked, draws = np.flatnonzero(symbols == START), True
    elif spec.zones is not None:
        raise KeyedError(("zones",), "a generated map brings its own zones")
    else:
        symbols, zones, marked = generate(spec.map, spec.agents)
        draws = False
    free = symbols != WALL
    if spec.starts == "marked" and not len(marked):
        raise KeyedError(("starts",), f"the map has no {START} cell")
    if isinstance(spec.starts, tuple):
        starts = np.array([_cell(free, xy, ("starts", i)) for i, xy in enumerate(spec.starts)])
        starts, draws = starts[: spec.agents], False
    elif spec.starts == "anywhere" or not len(marked):
        starts, draws = np.flatnonzero(free), True
    else:
        starts = marked
    if spec.collisions and (room := len(np.unique(starts))) < spec.agents:
        raise KeyedError(
            ("collisions",),
            f"each of the {spec.agents:,} agents needs a start cell of its own, but there are "
            f"{room:,}; mark more with {START}, set `starts: anywhere`, or use fewer agents",
        )
    step_to = _steps(free, spec)
    return Grid(free, zones, symbols, step_to, starts.astype(np.uint32), draws and len(starts) > 1)


def _symbols(text: str) -> Array:
    rows = [(n, row.strip()) for n, row in enumerate(text.split("\n")) if row.strip()]
    if not rows:
        raise KeyedError(("map",), "the map is empty")
    if all(re.fullmatch(r"\S(?:[ \t]\S)+", row) for _, row in rows):  # spaced out to look square
        rows = [(number, row[::2]) for number, row in rows]
    if sum(len(row) for _, row in rows) > limits.CELLS:
        raise KeyedError(("map",), f"over the limit of {limits.CELLS:,} cells")
    width = len(rows[0][1])
    for number, row in rows:
        if " " in row or not row.isprintable():
            raise KeyedError(
                ("map", number),
                "a row holds a space or an invisible sign; draw floor as '.', begin the map "
                "with 'map: |', and keep comments outside it",
            )
        if len(row) != width:
            problem = f"the map is ragged: this row has {len(row)} cells and the first has {width}"
            raise KeyedError(("map", number), problem)
    symbols = np.array([row for _, row in rows]).view("U1").reshape(len(rows), width)
    if (symbols == WALL).all():
        raise KeyedError(("map",), "the map is all wall")
    return symbols


def _zones(symbols: Array, spec: TaskSpec) -> dict[str, Array]:
    drawn = [str(s) for s in np.unique(symbols) if s not in (FLOOR, WALL, START)]
    legend = {symbol: (symbol,) for symbol in drawn} if spec.zones is None else spec.zones
    for symbol in legend:
        if len(symbol) != 1 or symbol == WALL:
            raise KeyedError(("zones", symbol), f"a key is one map symbol other than {WALL}")
    for symbol in drawn:
        if symbol not in legend:
            y, x = np.argwhere(symbols == symbol)[0].tolist()
            row = [n for n, text in enumerate(str(spec.map).split("\n")) if text.strip()][y]
            raise KeyedError(("map", row), f"the symbol {symbol!r} at [{x}, {y}] is not in zones")
    marks: dict[str, list[str]] = {}
    for symbol, names in legend.items():
        for name in names:
            marks.setdefault(name, []).append(symbol)
    if len(marks) > limits.NAMES:
        raise KeyedError(("zones",), f"over the limit of {limits.NAMES} zones")
    return {name: np.isin(symbols, marked_by) for name, marked_by in marks.items()}


def _cell(free: Array, xy: tuple[int, int], key: tuple[str, int], wall_ok: bool = False) -> int:
    (x, y), (height, width) = xy, free.shape
    if x >= width or y >= height:
        raise KeyedError(key, f"[{x}, {y}] is off the map, which is {width} wide and {height} high")
    if not (free[y, x] or wall_ok):
        raise KeyedError(key, f"[{x}, {y}] is a wall")
    return int(y * width + x)


def _steps(free: Array, spec: TaskSpec) -> Array:
    height, width = free.shape
    here = np.arange(free.size).reshape(free.shape)
    padded = np.pad(free, 1)
    step_to = np.empty((free.size, spec.moves), np.uint32)
    for move, (dx, dy) in enumerate(MOVES[: spec.moves]):
        open_there = free & padded[1 + dy : 1 + dy + height, 1 + dx : 1 + dx + width]
        step_to[:, move] = np.where(open_there, here + dy * width + dx, here).ravel()
    for number, (one, other) in enumerate(spec.walls):
        key = ("walls", number)
        if abs(one[0] - other[0]) + abs(one[1] - other[1]) != 1:
            raise KeyedError(key, f"{list(one)} and {list(other)} are not neighbours")
        for start, end in (one, other), (other, one):
            cell = _cell(free, start, key, wall_ok=True)
            step_to[cell, MOVES.index((end[0] - start[0], end[1] - start[1]))] = cell
    return step_to
