"""Compile the task file's `gossip` section."""

import math

import numpy as np
from scipy.sparse import csr_array

from swarm_envs import limits
from swarm_envs.core.types import Array, Channel
from swarm_envs.errors import KeyedError
from swarm_envs.gossip.graphs import fixed_graph, hops_across
from swarm_envs.task.grid import Grid
from swarm_envs.task.spec import TaskSpec

DEFAULT_RANGE = 3.0


def compile_channel(spec: TaskSpec, grid: Grid, moves_as_one: bool) -> Channel:
    """`moves_as_one`: the swarm cannot drift apart, and has no need to split."""
    gossip, agents = spec.gossip, spec.agents
    exchanges = gossip.exchanges_for(agents)
    graph = fixed_graph(gossip, agents)
    cumulative, reach = np.empty(0), np.empty(0, np.int64)
    if graph is not None and gossip.weights == "optimal":
        from swarm_envs.gossip.weights import optimal_weights

        cumulative = _running_sums(optimal_weights(graph))
    if gossip.graph == "proximity":
        radius = gossip.radius or DEFAULT_RANGE
        reach = np.sqrt(radius**2 - np.arange(int(radius) + 1) ** 2 + 1e-9).astype(np.int64)
    confirm = gossip.confirm
    if confirm == "auto":
        needless = moves_as_one or spec.scope == "agent" or not exchanges
        confirm = 0 if needless else hops_to_confirm(spec, grid, graph)
    return Channel(
        exchanges,
        gossip.loss,
        confirm,
        _patience(spec, grid, confirm),
        np.empty(0, np.int32) if graph is None else graph.indptr.astype(np.int32),
        np.empty(0, np.uint32) if graph is None else graph.indices.astype(np.uint32),
        cumulative,
        reach,
        np.array(grid.xy(np.arange(grid.cells if len(reach) else 0)), np.uint32),
        grid.width,
    )


def _patience(spec: TaskSpec, grid: Grid, confirm: int) -> int:
    """By default, long enough to confirm twice and, by radio, for the farthest agent to arrive."""
    gossip = spec.gossip
    if gossip.patience != "auto":
        if gossip.patience and not confirm:
            raise KeyedError(("gossip", "patience"), "needs confirming, which is off in this task")
        return int(gossip.patience)
    if not confirm:
        return 0
    steps = 2 * confirm / meetings_a_step(spec)
    if gossip.graph == "proximity":
        steps += grid.width + grid.height
    return min(math.ceil(steps), limits.MAX_CYCLES)


def meetings_a_step(spec: TaskSpec) -> float:
    """How many meetings each agent has in a step, on average."""
    return 2 * spec.gossip.exchanges_for(spec.agents) * (1 - spec.gossip.loss) / spec.agents


def hops_to_confirm(spec: TaskSpec, grid: Grid, graph: csr_array | None) -> int:
    """About as many hops as it takes to hear from everyone."""
    hops = math.log2(spec.agents)
    if spec.gossip.graph == "proximity":
        radius = spec.gossip.radius or DEFAULT_RANGE
        hops = max(hops, 2 * math.hypot(grid.width, grid.height) / radius)
    elif graph is not None:
        hops = max(hops, hops_across(graph))
    return max(3, math.floor(min(hops, limits.CONFIRM)))


def weight_matrix(channel: Channel) -> csr_array:
    """W of a stored graph: the chance that agent i, once active, calls agent j."""
    degrees = np.diff(channel.first)
    if len(channel.cumulative):
        weights = np.diff(channel.cumulative, prepend=0.0)
        weights[channel.first[:-1]] = channel.cumulative[channel.first[:-1]]
    else:
        weights = np.repeat(1 / degrees, degrees)
    return csr_array((weights, channel.neighbours, channel.first), (len(degrees),) * 2)


def _running_sums(weights: csr_array) -> Array:
    sums = np.concatenate([[0.0], weights.data.cumsum()])
    result: Array = sums[1:] - np.repeat(sums[weights.indptr[:-1]], np.diff(weights.indptr))
    return result
