"""MovingAI's `.map` and `.scen` files, as a task in which solid agents fill a set of goals."""

from pathlib import Path
from typing import Any

from swarm_envs.support.errors import InputError, shorten
from swarm_envs.support.files import read_text
from swarm_envs.task.grid import FLOOR, WALL

_GROUND = dict.fromkeys(".GS", FLOOR) | dict.fromkeys("@OTW", WALL)
_GOAL = "g"
Rows = list[list[str]]


def fill_task(map_path: Path, scen_path: Path, agents: int | None) -> dict[str, Any]:
    """The first `agents` rows give the starts and the goals. Any agent may take any goal."""
    rows = _read_map(map_path)
    trips = _read_scenario(scen_path, rows)
    agents = len(trips) if agents is None else agents
    if not 0 < agents <= len(trips):
        raise InputError(f"{scen_path} lists {len(trips):,} agents, so it cannot give {agents:,}")
    for end, name in enumerate(("start", "goal")):
        first_use: dict[tuple[int, int], int] = {}
        for number, ends in list(trips.items())[:agents]:
            if (earlier := first_use.setdefault(ends[end], number)) != number:
                raise InputError(f"{scen_path}:{number}: line {earlier} has the same {name}")
    starts, goals = zip(*list(trips.values())[:agents], strict=True)
    for x, y in goals:
        rows[y][x] = _GOAL
    filled = {"from": "filling", "when": "share(goals) >= 1", "to": "filled", "reward": 1}
    return {
        "map": "".join("".join(row) + "\n" for row in rows),
        "zones": {_GOAL: "goals"},
        "agents": agents,
        "collisions": True,
        "starts": [list(start) for start in starts],
        "max_cycles": max(500, 8 * (len(rows) + len(rows[0]))),
        "gossip": {"graph": "proximity", "radius": 2.9, "exchanges": "agents*3"},
        "machine": {"start": "filling", "success": ["filled"], "edges": [filled]},
    }


def _lines(path: Path) -> list[tuple[int, list[str]]]:
    """Each line that is not blank: its number and its words."""
    numbered = enumerate(read_text(path).splitlines(), 1)
    return [(number, line.split()) for number, line in numbered if line.strip()]


def _read_map(path: Path) -> Rows:
    lines = _lines(path)
    header = {words[0]: words[-1] for _, words in lines[:4]}
    sides = [header.get(side, "") for side in ("height", "width")]
    if "map" not in header or not all(side.isdecimal() and len(side) < 9 for side in sides):
        raise InputError(f"{path}: a MovingAI map begins with type, height, width and map lines")
    (height, width), rows = map(int, sides), []
    for number, words in lines[4:]:
        row = " ".join(words)
        if strange := [sign for sign in row if sign not in _GROUND]:
            raise InputError(f"{path}:{number}: {strange[0]!r} is none of {' '.join(_GROUND)}")
        if len(row) != width:
            raise InputError(f"{path}:{number}: this row has {len(row)} cells, not {width}")
        rows.append([_GROUND[sign] for sign in row])
    if len(rows) != height or not rows:
        raise InputError(f"{path}: the map has {len(rows)} rows, but its height is {height}")
    return rows


def _read_scenario(path: Path, rows: Rows) -> dict[int, list[tuple[int, int]]]:
    """By line, a start and a goal."""
    trips = {}
    for number, words in _lines(path):
        if words[0] == "version":
            continue
        numbers = words[-7:-1]  # the map's name, before them, may hold spaces
        if len(words) < 9 or not all(word.isdecimal() and len(word) < 9 for word in numbers):
            raise InputError(
                f"{path}:{number}: a row is bucket, map, width, height, start x and y, goal x and "
                f"y, and length, not {shorten(' '.join(words))}"
            )
        width, height, *places = map(int, numbers)
        if (width, height) != (len(rows[0]), len(rows)):
            raise InputError(f"{path}:{number}: this row is for a map of {width} by {height}")
        trips[number] = [(places[0], places[1]), (places[2], places[3])]
        for x, y in trips[number]:
            if x >= width or y >= height or rows[y][x] == WALL:
                raise InputError(f"{path}:{number}: [{x}, {y}] is a wall, or off the map")
    return trips
