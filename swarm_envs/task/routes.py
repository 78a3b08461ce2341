"""How a task looks to a swarm that moves as one body."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from swarm_envs.core.routes import UNREACHABLE, search_backwards
from swarm_envs.core.types import Array, Machine
from swarm_envs.task.grid import Grid
from swarm_envs.task.logic import results


class BodyEdges(NamedTuple):
    """The edge that entering a cell triggers. Cells with one label are one kind."""

    kind: Array  # [cell]
    edge: Array  # [state, kind]


def body_edges(machine: Machine, cell_label: Array) -> BodyEdges:
    labels, kind = np.unique(cell_label, return_inverse=True)
    return BodyEdges(kind, results(machine.edges, labels))


def steps_to_success(machine: Machine, body: BodyEdges, success: Array, grid: Grid) -> Array:
    """[state, cell] fewest steps without slip, or `UNREACHABLE`."""
    states, kinds = body.edge.shape
    rows = (np.arange(kinds) * states + machine.target[body.edge]).ravel()
    first = np.concatenate([[0], np.bincount(rows, minlength=kinds * states).cumsum()])
    steps = np.full((states, grid.cells), UNREACHABLE, np.int32)
    steps[success] = 0
    sources = np.argsort(rows, kind="stable") // kinds
    search_backwards(grid.step_to, body.kind, first, sources, steps, np.empty(steps.size, np.int32))
    return steps


def takes_every_paid_edge(machine: Machine, body: BodyEdges, grid: Grid) -> bool:
    """Whether cells that one body can reach take the machine over each edge that pays."""
    edges = body.edge[:, np.unique(body.kind[grid.reachable])]
    sources = np.arange(len(edges)).repeat(edges.shape[1])
    links = sources, machine.target[edges].ravel()
    graph = csr_array((np.ones(edges.size, bool), links), (len(edges),) * 2)
    reached = breadth_first_order(graph, 0, return_predecessors=False)
    return bool(np.isin(np.flatnonzero(machine.reward > 0), edges[reached]).all())


def potential(steps: Array, final: Array, scale: float) -> Array:
    """Φ falls evenly from 0 at success. It is 0 in every final state, as invariance requires."""
    farthest = steps.max() + 1
    values: Array = np.where(steps == UNREACHABLE, farthest, steps) * (-scale / max(farthest, 1))
    values[final] = 0.0
    return values
