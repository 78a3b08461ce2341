"""Breadth-first search over pairs of a machine state and a cell."""

from typing import NamedTuple

from swarm_envs.core.arrays import Array
from swarm_envs.core.jit import kernel, rule

UNREACHABLE = -1


class Sources(NamedTuple):
    """The machine backwards. Cells with one label are one kind."""

    kind: Array  # [cell]
    first: Array  # [kind * states + state] where its part of `states` begins
    states: Array


@rule
def source_range(sources: Sources, states: int, state: int, cell: int) -> tuple[int, int]:
    """The part of `sources.states` that entering the cell turns into this state."""
    row = sources.kind[cell] * states + state
    return sources.first[row], sources.first[row + 1]


@kernel
def search_backwards(step_to: Array, sources: Sources, steps: Array, queue: Array) -> None:
    """Spread `steps[state, cell]` out from its zeros.

    Moves can be undone, so `step_to[cell]` also lists the cells that lead to `cell`.
    """
    states, cells = steps.shape
    head = tail = 0
    for state in range(states):
        for cell in range(cells):
            if steps[state, cell] == 0:
                queue[tail] = state * cells + cell
                tail += 1
    while head < tail:
        state, cell = divmod(queue[head], cells)
        head += 1
        begin, end = source_range(sources, states, state, cell)
        for source in sources.states[begin:end]:
            for before in step_to[cell]:
                if steps[source, before] == UNREACHABLE:
                    steps[source, before] = steps[state, cell] + 1
                    queue[tail] = source * cells + before
                    tail += 1
