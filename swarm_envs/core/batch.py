"""The kernels that step and observe a batch of worlds."""

from swarm_envs.core.arrays import Array, item_at
from swarm_envs.core.handle import Handle
from swarm_envs.core.jit import counting_kernel, kernel, rule
from swarm_envs.core.observe import View, observe
from swarm_envs.core.step import advance
from swarm_envs.core.world import Rules, World


@counting_kernel
def bind(rules: Rules, view: View, worlds: World, actions: Array) -> Handle:
    return Handle((rules, view, worlds, actions))


@kernel
def copy_moves(given: Array, moves: int, actions: Array, begin: int, end: int) -> bool:
    """Narrow some worlds' 64-bit actions to bytes. False if any is out of range."""
    wide, narrow, valid = given[begin:end].flat, actions[begin:end].flat, True
    for index in range((end - begin) * given.shape[1]):
        narrow[index] = wide[index]
        valid &= (wide[index] >= 0) & (wide[index] < moves)
    return valid


@counting_kernel
def advance_worlds(handle: Handle, begin: int, end: int, observations: Array) -> None:
    """Advance some worlds, and observe them unless `observations` is empty."""
    _advance_worlds(handle.contents, begin, end, observations)


@rule
def _advance_worlds(
    contents: tuple[Rules, View, World, Array], begin: int, end: int, observations: Array
) -> None:
    rules, view, worlds, actions = contents
    for index in range(begin, end):
        world = item_at(worlds, index)
        advance(rules, world, actions[index])
        if len(observations):
            observe(rules, view, world, observations[index])
