"""Turn other projects' machine and map files into task files."""

from pathlib import Path
from typing import Any

from swarm_envs.machine.reward_machine import RewardMachine
from swarm_envs.support.errors import InputError
from swarm_envs.support.files import read_text
from swarm_envs.task.grid import FLOOR, START, WALL
from swarm_envs.task.loading import load_task
from swarm_envs.task.movingai import fill_task
from swarm_envs.task.task import Task

_CRAFT = {"X": WALL, "A": START, " ": FLOOR, ".": FLOOR}
# More symbols than a task may have zones, so that too many events get that error.
_SYMBOLS = "abcdefghijklmnopqrstuvwxyz0123456789BCDEFGHIJKLMNOPQRTUVWYZàáâãäåçèéêëìíîï"


def import_task(
    machine_path: Path, map_path: Path | None, format: str | None, overrides: dict[str, Any]
) -> tuple[dict[str, Any], Task]:
    """A task for one agent with four moves. Without a map, each event gets a cell in a room."""
    machine = RewardMachine.load(machine_path, format)
    events = list(machine.events)
    if not events:
        raise InputError(f"{machine_path} tests no event, so there is no task to make of it")
    if map_path is None:
        zones = dict(zip(_SYMBOLS, events, strict=False))
        rows = [START + FLOOR * 2 * len(zones), "".join(FLOOR + s for s in zones) + FLOOR]
    else:
        rows = craft_rows(read_text(map_path), str(map_path))
        zones = {symbol: symbol for symbol in sorted(set("".join(rows)) - set(_CRAFT.values()))}
        if missing := [event for event in events if event not in zones]:
            raise InputError(
                f"{machine_path} tests {', '.join(map(repr, missing[:5]))}, "
                f"which no cell of {map_path} has"
            )
    data = {
        "map": "\n".join(rows) + "\n",
        "zones": zones,
        "agents": 1,
        "moves": 4,
        "max_cycles": 1000,
        "machine": machine.to_dict(),
    }
    return _loaded(machine_path.name, data, overrides)


def import_scenario(
    map_path: Path, scen_path: Path, overrides: dict[str, Any]
) -> tuple[dict[str, Any], Task]:
    agents = overrides.get("agents")
    data = fill_task(map_path, scen_path, agents if isinstance(agents, int) else None)
    return _loaded(map_path.name, data, overrides)


def _loaded(
    name: str, data: dict[str, Any], overrides: dict[str, Any]
) -> tuple[dict[str, Any], Task]:
    task = load_task({"name": name, **data}, **overrides)
    resolved = task.spec.model_dump(mode="json", exclude_unset=True)
    return data | {key: resolved[key] for key in overrides}, task


def craft_rows(text: str, name: str) -> list[str]:
    """A Craft map has X for a wall, spaces for floor, and labels. The last A is the start."""
    rows: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if not (row := line.rstrip()):
            continue
        if strange := [sign for sign in row if sign not in _CRAFT and not _is_label(sign)]:
            raise InputError(
                f"{name}:{number}: {strange[0]!r} is not X, A, a space or a label (a to z, or H)"
            )
        if rows and len(row) != len(rows[0]):
            raise InputError(
                f"{name}:{number}: the map is ragged: this row has {len(row)} cells and the first "
                f"has {len(rows[0])}"
            )
        rows.append("".join(_CRAFT.get(sign, sign) for sign in row))
    if not any(START in row for row in rows):
        raise InputError(f"{name}: the map has no start cell, A")
    drawn = "\n".join(rows)
    return drawn.replace(START, FLOOR, drawn.count(START) - 1).split("\n")


def _is_label(sign: str) -> bool:
    return sign.islower() or sign == "H"
