"""Plans for solid agents."""

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.formations.itinerary import Itinerary
from swarm_envs.formations.terrain import Terrain
from swarm_envs.support import limits
from swarm_envs.task.task import Task
from trainers.base.crowd_policy import CrowdPlan, CrowdPolicy
from trainers.base.formation_policy import POST

_MOST_MATCHED = 2_000  # agents; more are dealt in order of cell, and trade from there


def crowd_with_posts(task: Task, terrain: Terrain, itinerary: Itinerary) -> CrowdPolicy:
    """Along the path, each ticket's next post is near its last."""
    legs = itinerary.legs
    hazards = {leg.hazard.key: leg.hazard for leg in legs.values()}
    wanted = dict.fromkeys(
        (leg.hazard.key, cell) for leg in legs.values() for cell in leg.formation.cells
    )
    limits.require_memory("the routes", 12 * len(wanted) * task.grid.cells, "use fewer agents")
    rows = {key: row for row, key in enumerate(wanted, 1)}
    steps = np.zeros((len(rows) + 1, task.grid.cells), np.float32)  # row 0 leads nowhere
    for (hazard, cell), row in rows.items():
        steps[row] = terrain.distances(cell, hazards[hazard]) + hazards[hazard].cost

    field, posts = np.zeros((len(task.states), task.agents), np.int32), []
    before = terrain.starts if terrain.dealt else None
    for state in dict.fromkeys([*itinerary.path, *legs]):
        cells = np.array(legs[state].formation.cells)
        own = np.array([rows[legs[state].hazard.key, cell] for cell in cells.tolist()])
        order = np.arange(task.agents) if before is None else _matched(steps, own, before)
        field[state], before = own[order], cells[order]
        posts += [(state, cell, 1 / task.agents) for cell in cells]
    doubt = terrain.doubt.astype(np.float32)
    return CrowdPolicy(task, CrowdPlan(field, steps, doubt, np.array(posts, POST)))


def _matched(steps: Array, rows: Array, origins: Array) -> Array:
    """[origin] a place in `rows`, by least squared walking."""
    from scipy.optimize import linear_sum_assignment

    if len(rows) > _MOST_MATCHED:
        return origins.argsort().argsort()
    walks = np.minimum(steps[np.ix_(rows, origins)].T, 1e6).astype(float)
    return linear_sum_assignment(walks**2)[1]


def crowd_of_loners(task: Task, terrain: Terrain, entering: Array) -> CrowdPolicy:
    """Each has its own machine, so all follow the values `entering[state, cell]`, in steps."""
    costs = entering.max(1, keepdims=True) - entering
    changes = np.abs(costs[:, terrain.step_to[terrain.sites, :4]] - costs[:, terrain.sites, None])
    changes = changes[~task.guards.final]
    one_step = np.median(changes[changes > 0]) if changes.any() else 1.0
    field = np.arange(len(task.states), dtype=np.int32)[:, None].repeat(task.agents, 1)
    # However bad a cell is, a wall is no way to avoid it.
    doubt = np.where(terrain.doubt > 0, 1e30, 0).astype(np.float32)
    steps = (costs / one_step).astype(np.float32)
    return CrowdPolicy(task, CrowdPlan(field, steps, doubt, np.empty(0, POST)))
