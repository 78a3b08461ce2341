"""Who meets whom in a step (Equation 5)."""

from swarm_envs.core.arrays import Array
from swarm_envs.core.bodies.proximity import NOBODY, other_in_range, sort_by_cell
from swarm_envs.core.jit import rule
from swarm_envs.core.random import below, uniform
from swarm_envs.core.world import Channel, Graph, World


@rule
def _by_weight(channel: Channel, stream: Array, agent: int) -> int:
    draw, low, high = uniform(stream), channel.first[agent], channel.first[agent + 1] - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if draw < channel.cumulative[middle] else (middle + 1, high)
    return int(channel.neighbours[low])


@rule
def neighbour_in_graph(channel: Channel, stream: Array, agent: int, agents: int) -> int:
    """For every graph but `proximity`."""
    if channel.graph == Graph.UNIFORM:
        begin, end = channel.first[agent], channel.first[agent + 1]
        return int(channel.neighbours[begin + below(stream, end - begin)])
    if channel.graph == Graph.WEIGHTED:
        return _by_weight(channel, stream, agent)
    partner = below(stream, agents - 1)
    return partner + (partner >= agent)


@rule
def gets_through(channel: Channel, stream: Array, partner: int) -> bool:
    """A lost exchange is lost for both, so the estimates' sum is kept."""
    return partner != NOBODY and not (channel.loss > 0 and uniform(stream) < channel.loss)


@rule
def draw_meetings(channel: Channel, world: World) -> int:
    """Fill `world.pairs`, and say how many met."""
    agents, stream = len(world.reward), world.stream
    if channel.graph == Graph.PROXIMITY:
        sort_by_cell(channel.radio, world.bodies)
    anyone_left = world.status[0].running < agents
    meetings = 0
    for _ in range(channel.exchanges):
        agent = below(stream, agents)
        if channel.graph == Graph.PROXIMITY:
            partner = other_in_range(channel.radio, world.bodies, stream, agent)
        else:
            partner = neighbour_in_graph(channel, stream, agent, agents)
        if not gets_through(channel, stream, partner):
            continue
        if anyone_left and (world.terminated[agent] or world.terminated[partner]):
            continue
        world.pairs[meetings, 0], world.pairs[meetings, 1] = agent, partner
        meetings += 1
    return meetings
