"""When a policy for one task makes sense in another."""

from swarm_envs.core.arrays import digest_of
from swarm_envs.support.errors import InputError
from swarm_envs.task.task import Task


def require_variant(task: Task, other: Task) -> Task:
    """Returns `other`, if a cell, a state and a move mean the same in it."""
    if _fingerprint(other) != _fingerprint(task):
        raise InputError(
            f"the policy is for another task: it was trained on {task.name}, and the map, "
            f"moves, propositions or machine of {other.name} differ from that"
        )
    return other


def _fingerprint(task: Task) -> bytes:
    rules, labeller = task.rules, task.rules.labeller._replace(margin=0.0)
    machine = rules.machine.edges, rules.machine.target, rules.machine.success
    world = task.grid.free.shape, rules.own_machines, rules.arena.step_to, rules.features
    return digest_of(world, labeller, machine)
