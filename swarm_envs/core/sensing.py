"""Features of agents that sense real numbers, with no grid to look them up on."""

from typing import NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.consensus.moments import beyond_shape
from swarm_envs.core.consensus.types import TOLERANCE
from swarm_envs.core.jit import kernel, rule

SHAPE = np.dtype([("box", np.float64, 4), ("rounding", np.float64)])  # as in a CONDITION
NO_SHAPE = -1


class Recipe(NamedTuple):
    """A feature is a power of a polynomial, or whether the first two variables are in a shape."""

    shape: Array  # [feature] or NO_SHAPE
    power: Array  # [feature]
    first: Array  # [feature + 1] where its polynomial's terms begin
    coefficient: Array  # [term]
    exponents: Array  # [term, variable]
    shapes: Array  # of SHAPE


@rule
def compute_features(recipe: Recipe, sensed: Array, table: Array, column: int) -> None:
    """Fill one column of `table[feature, column]` from one agent's variables."""
    for feature in range(len(table)):
        if recipe.shape[feature] != NO_SHAPE:
            shape = recipe.shapes[recipe.shape[feature]]
            table[feature, column] = beyond_shape(shape, sensed[0], sensed[1], TOLERANCE) < 0
            continue
        total = 0.0
        for term in range(recipe.first[feature], recipe.first[feature + 1]):
            product = recipe.coefficient[term]
            for variable in range(len(sensed)):
                for _ in range(recipe.exponents[term, variable]):
                    product *= sensed[variable]
            total += product
        table[feature, column] = total ** recipe.power[feature]


@kernel
def features_of(recipe: Recipe, sensed: Array, table: Array) -> None:
    """From `sensed[column, variable]`."""
    for column in range(len(sensed)):
        compute_features(recipe, sensed[column], table, column)
