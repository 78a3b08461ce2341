"""Evaluate Boolean formulas that were compiled to jump code."""

import numpy as np

from swarm_envs.core.jit import kernel, rule
from swarm_envs.core.types import Array, Decision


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
