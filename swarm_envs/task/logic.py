"""Compile formulas and machines to the jump code that the kernels evaluate."""

from collections.abc import Callable, Sequence

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.consensus.types import Machine
from swarm_envs.core.decisions import Decision, decide_all
from swarm_envs.machine.expressions import Atom, Formula, Junction, Not
from swarm_envs.machine.reward_machine import RewardMachine
from swarm_envs.support import limits
from swarm_envs.support.errors import KeyedError

DENSE_ENTRIES = 2**16  # tables up to this size stay in the processor's cache


class Program:
    """Jump code grows by one node for each atom, so no formula blows up."""

    def __init__(self, bit_of: Callable[[Atom], int]) -> None:
        self._bit_of = bit_of
        self._nodes: list[tuple[int, int, int]] = []

    def branch(self, formula: Formula, if_true: int, if_false: int) -> int:
        """Add code that tests the formula and goes on to one of two nodes. Returns its entry."""
        if isinstance(formula, Not):
            return self.branch(formula.term, if_false, if_true)
        if isinstance(formula, Junction):
            entry = if_true if formula.every else if_false
            for term in reversed(formula.terms):
                ways = (entry, if_false) if formula.every else (if_true, entry)
                entry = self.branch(term, *ways)
            return entry
        if len(self._nodes) >= limits.GUARD_TERMS:
            raise KeyedError(("machine",), f"over the limit of {limits.GUARD_TERMS:,} guard terms")
        self._nodes.append((self._bit_of(formula), if_false, if_true))
        return len(self._nodes) - 1

    def finish(self, entries: Sequence[int], bits: int) -> Decision:
        decision = Decision(
            np.array(entries, np.int32),
            np.array(self._nodes, np.int32).reshape(-1, 3),
            np.empty((len(entries), 0), np.uint32),
        )
        if max(len(entries), 1) << bits > DENSE_ENTRIES:
            return decision
        return decision._replace(table=results(decision, np.arange(1 << bits)))


def results(decision: Decision, inputs: Array) -> Array:
    """[function, input]"""
    table = np.empty((len(decision.entry), len(inputs)), np.uint32)
    decide_all(decision, inputs, table)
    return table


def compile_machine(machine: RewardMachine, labels: Sequence[str]) -> tuple[Machine, Array]:
    """Also gives each compiled edge's position in the spec, or -1 for the edges that stay."""
    bit = {name: index for index, name in enumerate(labels)}
    number = {state: index for index, state in enumerate(machine.states)}
    program = Program(lambda atom: bit[atom.name])
    target, reward, entries = list(number.values()), [0.0] * len(number), []
    positions = [-1] * len(number)
    for state, stay in number.items():
        entry = ~stay
        for edge in reversed(machine.outgoing[state]):
            entry = program.branch(edge.guard, ~len(target), entry)
            target.append(number[edge.to])
            reward.append(edge.reward)
            positions.append(edge.position)
        entries.append(entry)
    compiled = Machine(
        edges=program.finish(entries, len(labels)),
        target=np.array(target, np.uint32),
        reward=np.array(reward),
        final=np.isin(machine.states, list(machine.final)),
        success=np.isin(machine.states, machine.success),
    )
    return compiled, np.array(positions)
