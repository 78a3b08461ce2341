"""The arrays that the kernels read (`Rules`) and change (`World`).

A cell is `y * width + x`. A label has one bit for each proposition.
"""

from typing import Any, NamedTuple

import numpy as np

Array = np.ndarray[Any, Any]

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
        ("box", np.float64, 4),  # the zone's left, right, top and bottom cells
        ("filled", np.int64),  # cells in the box that are in the zone
    ]
)
STATUS = np.dtype(
    [
        ("time", np.int64),
        ("state", np.int64),  # the true machine state of a swarm
        ("running", np.int64),  # agents still in the episode
        ("meetings", np.int64),  # rows of `pairs` in use
        ("paid", np.float64),  # the last step's reward, averaged over agents, before shaping
    ]
)


class Decision(NamedTuple):
    """Functions from a set of bits to a number, as short-circuit jump code."""

    entry: Array  # [function] first node
    nodes: Array  # [node, (bit, next if clear, next if set)]; a negative next is ~result
    table: Array  # [function, bits] results where that is small, else no columns


class Arena(NamedTuple):
    step_to: Array  # [cell, move]
    starts: Array  # cells
    draws_starts: bool  # else agent i takes start i, round and round
    slip: float
    noise: float
    stuck: int


class Labeller(NamedTuple):
    features: Array  # [feature, cell] a power of a polynomial, or a zone's indicator
    powers: Array  # [feature, (power, feature that holds the first power)]
    conditions: Array  # [condition] of CONDITION
    terms: Array  # [term] of TERM
    zone_sums: Array  # [zone, y + 1, x + 1] summed-area tables
    propositions: Decision  # from conditions to each proposition's 0 or 1
    label_table: Array  # [conditions' bits] where that is small, else empty
    renames_only: bool  # proposition i is condition i
    margin: float


class Machine(NamedTuple):
    """State 0 is the start. Edge s, for each state s, stays there and pays nothing."""

    edges: Decision  # from a state and a label to an edge
    target: Array  # [edge]
    reward: Array  # [edge]
    final: Array  # [state]


class Channel(NamedTuple):
    exchanges: int
    loss: float
    confirm: int
    patience: int  # steps of seeing an ending that does not come, before going back; 0 for never
    first: Array  # [agent + 1] rows of `neighbours`; empty unless the graph is stored
    neighbours: Array
    cumulative: Array  # each row's running sum of W; empty for uniform weights
    reach: Array  # [rows away] columns within radio range; empty unless by proximity
    coordinates: Array  # [axis, cell]; likewise
    width: int


class View(NamedTuple):
    """Where each part of an observation starts, or -1, and what it is made from."""

    position: int
    machine_state: int
    labels: int
    label_history: int
    estimates: int
    neighbour_labels: int
    coordinates: Array  # [cell, axis] in [0, 1]
    ranges: Array  # [feature, (lowest, 1 / span)]


class Rules(NamedTuple):
    arena: Arena
    labeller: Labeller
    machine: Machine
    channel: Channel
    own_machines: bool  # `scope: agent`
    labels_by_cell: bool  # every label is the label of one agent's own cell
    cell_label: Array  # [cell] the label of one body on that cell
    max_cycles: int
    potential: Array  # [state, cell]; empty without shaping
    shaping_gamma: float


class World(NamedTuple):
    """One episode in progress. A batch of worlds has one more leading axis on every array."""

    stream: Array
    status: Array  # [1] of STATUS
    cell: Array  # [agent]
    sensed: Array  # [agent] the cell that it believes it is on
    sensed_before: Array  # [agent] the same, a step ago
    stuck: Array  # [agent]
    estimates: Array  # [feature, agent] ζ
    label: Array  # [agent] from its own estimates
    history: Array  # [agent] every label bit so far
    belief: Array  # [agent] its estimated machine state, v̂
    edge: Array  # [agent] the edge that its label matched
    streak: Array  # [agent] exchanges in a row that agreed on that edge
    version: Array  # [agent] confirmed transitions so far
    doubt: Array  # [agent] steps of seeing an ending, less the steps of not seeing it
    moments: Array  # [feature, 1] η: means, and central moments for higher powers
    true_label: Array  # [1]
    reward: Array  # [agent]
    terminated: Array  # [agent]
    truncated: Array  # [agent]
    pairs: Array  # [exchange, 2] who met whom
    by_cell: Array  # [2, agent] scratch for proximity graphs, else empty
    row_first: Array  # where each row of the map starts in `by_cell`
