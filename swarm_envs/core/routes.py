"""Breadth-first search over pairs of a machine state and a cell."""

from swarm_envs.core.arrays import Array
from swarm_envs.core.jit import kernel

UNREACHABLE = -1


@kernel
def search_backwards(
    step_to: Array, kind: Array, first: Array, sources: Array, steps: Array, queue: Array
) -> None:
    """Spread `steps[state, cell]` out from its zeros.

    With `row = kind[cell] * states + state`, `sources[first[row]:first[row + 1]]` are the states
    that entering the cell turns into `state`. Moves can be undone, so `step_to[cell]` also
    lists the cells that lead to `cell`.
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
        row = kind[cell] * states + state
        for source in sources[first[row] : first[row + 1]]:
            for before in step_to[cell]:
                if steps[source, before] == UNREACHABLE:
                    steps[source, before] = steps[state, cell] + 1
                    queue[tail] = source * cells + before
                    tail += 1
