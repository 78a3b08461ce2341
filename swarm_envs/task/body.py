"""How a task looks to a swarm that moves as one body, without slip."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from swarm_envs.core.arrays import Array
from swarm_envs.core.consensus.types import Machine
from swarm_envs.core.routes import UNREACHABLE, Sources, search_backwards
from swarm_envs.task.grid import Grid
from swarm_envs.task.logic import results


class OneBody:
    """Cells with one label are one kind, and `edge[state, kind]` is what entering one triggers."""

    def __init__(self, machine: Machine, cell_label: Array, grid: Grid) -> None:
        self._machine, self._grid = machine, grid
        labels, self.kind = np.unique(cell_label, return_inverse=True)
        self.edge = results(machine.edges, labels)

    def target(self, state: int | Array | slice) -> Array:
        """[..., cell] the state that follows on entering the cell."""
        return self._machine.target[self.edge[state]][..., self.kind]

    def reward(self, state: int | Array | slice) -> Array:
        """[..., cell] what entering the cell pays."""
        return self._machine.reward[self.edge[state]][..., self.kind]

    @cached_property
    def can_fail(self) -> Array:
        """[cell] whether entering it fails the task, in some state."""
        machine = self._machine
        after = machine.target[self.edge[~machine.final]]
        return np.asarray((machine.final & ~machine.success)[after].any(0))[self.kind]

    @cached_property
    def sources(self) -> Sources:
        states, kinds = self.edge.shape
        rows = (np.arange(kinds) * states + self._machine.target[self.edge]).ravel()
        first = np.concatenate([[0], np.bincount(rows, minlength=kinds * states).cumsum()])
        return Sources(kind=self.kind, first=first, states=np.argsort(rows, kind="stable") // kinds)

    @cached_property
    def steps_to_success(self) -> Array:
        """[state, cell] the fewest, or `UNREACHABLE`."""
        steps = np.full((len(self.edge), self._grid.cells), UNREACHABLE, np.int32)
        steps[self._machine.success] = 0
        search_backwards(self._grid.step_to, self.sources, steps, np.empty(steps.size, np.int32))
        return steps

    @property
    def shortest_steps(self) -> int | None:
        """The fewest steps to success from the worst start cell."""
        steps = self.steps_to_success[0, self._grid.starts]
        return None if UNREACHABLE in steps else int(steps.max())

    def can_finish(self, deadline: int) -> bool:
        """Whether it can succeed in time or, where nothing is a success, take every paid edge."""
        machine = self._machine
        if machine.success.any():
            return self.shortest_steps is not None and self.shortest_steps <= deadline
        edges = self.edge[:, np.unique(self.kind[self._grid.reachable])]
        links = np.arange(len(edges)).repeat(edges.shape[1]), machine.target[edges].ravel()
        graph = csr_array((np.ones(edges.size, bool), links), (len(edges),) * 2)
        reached = breadth_first_order(graph, 0, return_predecessors=False)
        return bool(np.isin(np.flatnonzero(machine.reward > 0), edges[reached]).all())
