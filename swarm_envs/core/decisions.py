"""Evaluate Boolean formulas that were compiled to jump code."""

from typing import NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.jit import kernel, rule


class Decision(NamedTuple):
    """Functions from a set of bits to a number, as short-circuit jump code."""

    entry: Array  # [function] first node
    nodes: Array  # [node, (bit, next if clear, next if set)]; a negative next is ~result
    table: Array  # [function, bits] results where that is small, else no columns


@rule
def decide(decision: Decision, function: int, bits: int) -> int:
    if decision.table.shape[1]:
        return np.uint32(decision.table[function, np.uint64(bits)])  # type: ignore[return-value]
    node = decision.entry[function]
    while node >= 0:
        node = decision.nodes[node, 1 + ((bits >> decision.nodes[node, 0]) & 1)]
    return np.uint32(~node)  # type: ignore[return-value]


@kernel
def decide_all(decision: Decision, inputs: Array, results: Array) -> None:
    """Fill `results[function, input]`."""
    for function in range(len(decision.entry)):
        for column in range(len(inputs)):
            results[function, column] = decide(decision, function, inputs[column])
