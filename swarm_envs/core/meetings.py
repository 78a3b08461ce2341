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
def _partner(channel: Channel, world: World, agent: int) -> int:
    if channel.graph == Graph.UNIFORM:
        begin, end = channel.first[agent], channel.first[agent + 1]
        return int(channel.neighbours[begin + below(world.stream, end - begin)])
    if channel.graph == Graph.WEIGHTED:
        return _by_weight(channel, world.stream, agent)
    if channel.graph == Graph.PROXIMITY:
        return other_in_range(channel.radio, world.bodies, world.stream, agent)
    partner = below(world.stream, len(world.reward) - 1)
    return partner + (partner >= agent)


@rule
def draw_meetings(channel: Channel, world: World) -> int:
    """Fill `world.pairs`, and say how many met.

    A lost exchange is lost for both, so the estimates' sum is kept.
    """
    agents = len(world.reward)
    if channel.graph == Graph.PROXIMITY:
        sort_by_cell(channel.radio, world.bodies)
    anyone_left = world.status[0].running < agents
    meetings = 0
    for _ in range(channel.exchanges):
        agent = below(world.stream, agents)
        partner = _partner(channel, world, agent)
        if partner == NOBODY or (channel.loss > 0 and uniform(world.stream) < channel.loss):
            continue
        if anyone_left and (world.terminated[agent] or world.terminated[partner]):
            continue
        world.pairs[meetings, 0], world.pairs[meetings, 1] = agent, partner
        meetings += 1
    return meetings
