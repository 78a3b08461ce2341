"""The gossip channel: who meets whom, and what they tell each other (Equations 5 to 7)."""

import numpy as np

from swarm_envs.core.jit import rule
from swarm_envs.core.proximity import nth_in_range, sort_by_cell
from swarm_envs.core.random import below, uniform
from swarm_envs.core.types import Array, Channel, Machine, World

NOBODY = -1
START = 0  # the machine's first state


@rule
def _partner(channel: Channel, world: World, agent: int) -> int:
    agents = len(world.cell)
    if len(channel.first):
        begin, end = channel.first[agent], channel.first[agent + 1]
        if not len(channel.cumulative):
            return int(channel.neighbours[begin + below(world.stream, end - begin)])
        draw, last = uniform(world.stream), end - 1
        while begin < last:
            middle = (begin + last) >> 1
            begin, last = (
                (begin, middle) if draw < channel.cumulative[middle] else (middle + 1, last)
            )
        return int(channel.neighbours[begin])
    if len(channel.reach):
        others = ~nth_in_range(channel, world, agent, agents) - 1
        if others == 0:
            return NOBODY
        partner = nth_in_range(channel, world, agent, below(world.stream, others))
        return nth_in_range(channel, world, agent, others) if partner == agent else partner
    partner = below(world.stream, agents - 1)
    return partner + (partner >= agent)


@rule
def draw_meetings(channel: Channel, world: World) -> None:
    """A lost exchange is lost for both, so the estimates' sum is kept."""
    if len(channel.reach):
        sort_by_cell(channel, world)
    anyone_left = world.status[0].running < len(world.cell)
    meetings = 0
    for _ in range(channel.exchanges):
        agent = below(world.stream, len(world.cell))
        partner = _partner(channel, world, agent)
        if partner == NOBODY or (channel.loss > 0 and uniform(world.stream) < channel.loss):
            continue
        if anyone_left and (world.terminated[agent] or world.terminated[partner]):
            continue
        world.pairs[meetings, 0], world.pairs[meetings, 1] = agent, partner
        meetings += 1
    world.status[0].meetings = meetings


@rule
def average_estimates(world: World) -> None:
    for feature in range(len(world.estimates)):
        values = world.estimates[feature]
        for meeting in range(world.status[0].meetings):
            one, other = world.pairs[meeting, 0], world.pairs[meeting, 1]
            values[one] = values[other] = 0.5 * (values[one] + values[other])


@rule
def track_own_move(features: Array, world: World) -> None:
    """Each agent adds the change in its own features, θ(t) - θ(t - 1)."""
    now, before = world.sensed, world.sensed_before
    # Two features a pass share the loads of the cells. An odd last one is its own partner.
    for feature in range(0, len(features), 2):
        partner = min(feature + 1, len(features) - 1)
        values, others = features[feature], features[partner]
        mine, theirs = world.estimates[feature], world.estimates[partner]
        for agent in range(len(now)):
            to, away = now[agent], before[agent]
            mine[agent], theirs[agent] = (
                mine[agent] + (values[to] - values[away]),
                theirs[agent] + (others[to] - others[away]),
            )


@rule
def _adopt(world: World, agent: int, state: int, version: int) -> None:
    world.belief[agent] = world.edge[agent] = state
    world.version[agent] = version
    world.streak[agent] = world.doubt[agent] = 0


@rule
def confirm_and_spread(channel: Channel, machine: Machine, world: World) -> None:
    """Partners agree on machine states.

    The one with fewer confirmed transitions adopts the other's state. Equals whose labels point
    to one next state both take the mean of their streaks, plus one, and any other meeting
    ends a streak. So doubt spreads, but one slip does not undo everyone's count.

    A final state is never confirmed: if it were true, the episode would be over. Partners who
    have both seen one for too long know that their state is wrong, and go back to the start.
    """
    for meeting in range(world.status[0].meetings):
        one, other = world.pairs[meeting, 0], world.pairs[meeting, 1]
        state, version = world.belief[one], world.version[one]
        if version != world.version[other] or state != world.belief[other]:
            if (version, world.belief[other]) < (world.version[other], state):
                _adopt(world, one, world.belief[other], world.version[other])
            else:
                _adopt(world, other, state, version)
            continue
        proposal = machine.target[world.edge[one]]
        agreed = (proposal == machine.target[world.edge[other]]) & (proposal != state)
        streak = (world.streak[one] + world.streak[other]) // 2 + 1 if agreed else 0
        world.streak[one] = world.streak[other] = streak
        if streak < channel.confirm:
            continue
        if machine.final[proposal]:
            if not 0 < channel.patience <= min(world.doubt[one], world.doubt[other]):
                continue
            proposal = np.uint32(START)
        _adopt(world, one, proposal, version + 1)
        _adopt(world, other, proposal, version + 1)


@rule
def count_doubt(machine: Machine, world: World) -> None:
    for agent in range(len(world.cell)):
        sees_ending = machine.final[machine.target[world.edge[agent]]]
        doubt = np.int32(world.doubt[agent])
        world.doubt[agent] = doubt + 1 if sees_ending else max(doubt - 1, 0)
