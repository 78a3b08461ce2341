"""What consensus reads and changes. A label has one bit for each proposition."""

from typing import Annotated, NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.decisions import Decision

TOLERANCE = 1e-9  # values this close are equal, so that rounding never decides a comparison
# A condition's order. 1 to 4 compare one mean, variance, skewness or kurtosis.
NEAR, SUM = 0, 5
TERM = np.dtype([("order", np.int64), ("rows", np.int64, 4), ("weight", np.float64)])
CONDITION = np.dtype(
    [
        ("order", np.int64),
        ("rows", np.int64, 4),  # the features that hold the first four powers
        ("terms", np.int64, 2),  # where a sum's terms begin and end
        ("low", np.float64),
        ("high", np.float64),
        ("zone", np.int64),
        ("radius", np.float64),
        ("box", np.float64, 4),  # the zone's left, right, top and bottom points
        ("filled", np.int64),  # whole points in the box that are in the zone; 0 for a shape
        ("rounding", np.float64),  # a shape is its box, grown by this much: a circle's radius
    ]
)


class Labeller(NamedTuple):
    """A feature is a power of a polynomial, or a zone's indicator. The first two are x and y."""

    powers: Array  # [feature, (power, feature that holds the first power)]
    conditions: Array  # [condition] of CONDITION
    terms: Array  # [term] of TERM
    zone_sums: Array  # [zone, y + 1, x + 1] summed-area tables
    propositions: Decision  # from conditions to each proposition's 0 or 1
    label_table: Array  # [conditions' bits] where that is small, else empty
    renames_only: bool  # proposition i is condition i
    margin: float
    timers: Array  # [timer, (condition, steps)] each `held`, after any that it contains
    timed: Decision  # from conditions to whether each timer's own condition holds


class Machine(NamedTuple):
    """State 0 is the start. Edge s, for each state s, stays there and pays nothing."""

    edges: Decision  # from a state and a label to an edge
    target: Array  # [edge]
    reward: Array  # [edge]
    final: Array  # [state]
    success: Array  # [state]


class Confirming(NamedTuple):
    streak: int  # agreeing meetings before a state advances; 0 turns confirming off
    patience: int  # steps of seeing an ending that does not come, before going back; 0 for never


class Readings(NamedTuple):
    """Each agent's features θ, now and a step ago, as columns of a table that agents may share."""

    table: Array  # [feature, column]
    now: Array  # [agent] columns
    before: Array


class Consensus(NamedTuple):
    """What each agent holds."""

    estimates: Annotated[Array, np.float64, "feature", "agent"]  # ζ
    label: Annotated[Array, np.int64, "agent"]  # from its own estimates
    history: Annotated[Array, np.int64, "agent"]  # every label bit so far
    belief: Annotated[Array, np.uint32, "agent"]  # its estimated machine state, v̂
    edge: Annotated[Array, np.uint32, "agent"]  # the edge that its label matched
    streak: Annotated[Array, np.uint32, "agent"]  # meetings in a row that agreed on that edge
    version: Annotated[Array, np.uint32, "agent"]  # confirmed transitions so far
    doubt: Annotated[Array, np.uint32, "agent"]  # steps of seeing an ending, less those of not
    held: Annotated[Array, np.uint32, "timer", "agent"]  # steps in a row, on its own estimates
