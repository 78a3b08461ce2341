"""A map's expressions: the distinct sets of zones on its cells."""

from typing import NamedTuple

import numpy as np

from swarm_envs.check.erg import erg_problems
from swarm_envs.support.errors import InputError
from swarm_envs.task.task import Task
from trainers.base.exploration import as_masks
from trainers.erg.controller import Surroundings
from trainers.erg.model import Briefing


class Expressions(NamedTuple):
    zones_of: list[list[str]]  # [expression]
    briefing: Briefing
    surroundings: Surroundings


def find_expressions(task: Task) -> Expressions:
    for problem in erg_problems(task):
        raise InputError(f"the ERG controllers cannot take this task: {problem}")
    assert task.erg
    grid, (goal, preserved) = task.grid, task.erg
    code = np.zeros(grid.cells, np.int64)
    for mask in (*grid.zones.values(), goal, preserved):
        code = np.unique(2 * code + mask.ravel(), return_inverse=True)[1]
    examples = np.unique(code, return_index=True)[1]
    zones_of = [
        sorted(name for name, mask in grid.zones.items() if mask.flat[cell]) for cell in examples
    ]
    briefing = Briefing(
        offsets=grid.offsets[: task.spec.moves],
        goal=goal[examples],
        forbidden=~preserved[examples] & ~goal[examples],
        plain=np.array([not names for names in zones_of]),
    )
    surroundings = Surroundings(exits=as_masks(grid.available), expression=code.astype(np.int32))
    return Expressions(zones_of, briefing, surroundings)
