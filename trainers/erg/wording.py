"""What a controller has learned, as text. `zones_of[expression]` lists an expression's zones."""

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.machine.expressions import quoted
from swarm_envs.render.text import map_text
from swarm_envs.task.task import Task

_ARROWS = np.array(list("↑↓←→·"))


def named(zones_of: list[list[str]], chosen: Array) -> list[list[str]]:
    names = {tuple(zones_of[expression]) for expression in np.flatnonzero(chosen)}
    return [list(zones) for zones in sorted(names, key=lambda zones: (len(zones), zones))]


def formula(task: Task, zones_of: list[list[str]], avoided: Array) -> str:
    """φ1 in the guards' syntax. Negations appear where a cell with more zones is allowed."""
    allowed, terms = named(zones_of, ~avoided), []
    for zones in named(zones_of, avoided):
        extra = {name for other in allowed if set(zones) < set(other) for name in other}
        absent = (f"not {quoted(name)}" for name in sorted(extra - set(zones)))
        terms.append(" and ".join([*map(quoted, zones), *absent]))
    if len(terms) > 1:
        terms = [f"({term})" if " and " in term else term for term in terms]
    given = task.spec.erg.preserve if task.spec.erg else "true"
    learned = f"not ({' or '.join(terms)})"
    return given if not terms else learned if given == "true" else f"({given}) and {learned}"


def arrows(task: Task, actions: Array, shown: Array) -> str:
    assert task.erg
    marks = np.where(shown & ~task.erg.goal, _ARROWS[actions], task.grid.symbols.ravel())
    return map_text(task.grid, marks.reshape(task.grid.free.shape))
