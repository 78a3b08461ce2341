"""When a policy for one task makes sense in another."""

import hashlib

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
    digest = hashlib.sha256(repr((task.grid.free.shape, task.spec.scope)).encode())
    rules, labeller, machine = task.rules, task.rules.labeller, task.rules.machine
    for array in (
        *(rules.arena.step_to, rules.features),
        *(labeller.conditions, labeller.terms, labeller.zone_sums),
        *(labeller.propositions.entry, labeller.propositions.nodes),
        *(machine.edges.entry, machine.edges.nodes, machine.target, machine.success),
    ):
        digest.update(array.tobytes())
    return digest.digest()
