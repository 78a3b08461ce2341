"""Random scattered tasks, to measure Swarm-CRM on maps that nobody chose."""

from typing import Any

import numpy as np

from swarm_envs.task.loading import load_task
from swarm_envs.task.task import Task

_STOPS, _APART = "abcd", 5


def random_task(seed: int) -> Task:
    """10 to 20 cells a side, with walls and 2 to 4 stops. The deadline is three times the shortest.

    Each of fire, a variance limit and a return to the first stop appears in two fifths of them.
    """
    random = np.random.RandomState(seed)
    while True:
        if (data := _draw(random)) is None:
            continue
        task = load_task({"name": f"random-{seed}", **data})
        if task.shortest_steps and task.grid.reachable[task.grid.free.ravel()].all():
            return load_task(task, deadline=3 * task.shortest_steps)


def _draw(random: np.random.RandomState) -> dict[str, Any] | None:
    height, width = random.randint(10, 21, 2)
    cells = np.full((height, width), "S")
    for _ in range(random.randint(2, 6)):
        y, x, length = random.randint(height), random.randint(width), random.randint(3, 9)
        cells[np.s_[y, x : x + length] if random.rand() < 0.5 else np.s_[y : y + length, x]] = "#"
    fire, tight, revisit = random.rand(3) < 0.4
    count = max(random.randint(2, 5), 3 * revisit)
    places = np.stack(
        [random.randint(size, size=count - revisit + 2) for size in (height, width)], 1
    )
    stops, fires = places[:-2], places[-2:]
    gaps = np.abs(stops[:, None] - places).max(2) + _APART * np.eye(len(stops), len(places))
    if gaps[:, :-2].min() < _APART or (fire and gaps[:, -2:].min() < 3):
        return None
    for y, x in fires if fire else ():
        cells[y : y + 2, x : x + 2] = "f"
    cells[stops[:, 0], stops[:, 1]] = list(_STOPS[: len(stops)])
    route = _STOPS[: len(stops)] + ("a" if revisit else "")
    states = [f"leg{leg}" for leg in range(len(route))] + ["done"]
    together = " and var(x) < 2 and var(y) < 2" if tight else ""
    edges = [
        {
            "from": states[leg],
            "when": f"near({stop}, 1.5){together}",
            "to": states[leg + 1],
            "reward": float(leg == len(route) - 1),
        }
        for leg, stop in enumerate(route)
    ]
    if fire:
        edges.insert(0, {"from": states[:-1], "when": "share(f) > 0.2", "to": "lost"})
    return {
        "map": "\n".join(map("".join, cells)),
        "slip": 0.1,
        "machine": {
            "start": "leg0",
            "success": "done",
            "failure": ["lost"] if fire else [],
            "edges": edges,
        },
        "gossip": {"exchanges": "agents/2"},
    }
