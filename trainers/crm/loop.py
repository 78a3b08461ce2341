"""Swarm-CRM's loop. Agents explore and record their moves, which serve every machine state."""

from typing import NamedTuple

from swarm_envs.core.arrays import Array
from swarm_envs.core.jit import kernel, rule
from swarm_envs.core.random import below, uniform
from trainers.base.exploration import best_moves, best_value, pick
from trainers.base.senses import Senses, Stage, note_who_has_moved, play, table_of, unfinished
from trainers.planning.experience import Experience, record_move, record_start, tells_of_starts

_DIRECTIONS = 0b1111
_STAY = 4


class Explorers(NamedTuple):
    stream: Array
    actions: Array  # [agent]
    origin: Array  # [agent] the cell where `actions` were chosen
    acting: Array  # [agent] its move was one to learn from
    unsettled: Array  # [agent] its last move's novelty waits for the next cell
    mobile: Array  # [agent] it has moved in this episode
    scouts: Array  # [(gap, shift)] one agent in `gap` explores, and the rest wait


class Ground(NamedTuple):
    ahead: Array  # [cell, direction] on the open plane: it says nothing of walls
    can_stay: bool
    shares_fate: bool  # one agent's move can end everyone's episode


@rule
def _is_scout(agents: Explorers, agent: int) -> bool:
    return (agent + agents.scouts[1]) & (agents.scouts[0] - 1) == 0


@rule
def _choose_scouts(agents: Explorers, senses: Senses) -> None:
    """A whole swarm that explores can break a cap at once, where a few scouts do not.

    So an episode that is ended early halves the scouts, and one that runs its length doubles them.
    """
    gap = agents.scouts[0] * 2 if senses.terminated[0] else max(agents.scouts[0] // 2, 1)
    agents.scouts[0] = gap if gap <= len(senses.cell) else 1
    agents.scouts[1] = below(agents.stream, len(senses.cell))


@rule
def _record(ground: Ground, experience: Experience, agents: Explorers, senses: Senses) -> None:
    note_who_has_moved(senses, agents.mobile)
    if tells_of_starts(senses):
        for agent in range(len(senses.cell)):
            starts = experience.starts[table_of(experience.starts, agent)]
            record_start(starts, senses, agent, agents.acting[agent], agents.mobile[agent])
    for agent in range(len(senses.cell)):
        if agents.acting[agent] & agents.mobile[agent]:
            links = experience.links[table_of(experience.links, agent)]
            record_move(
                links, ground.ahead, agents.origin[agent], agents.actions[agent], senses.cell[agent]
            )


@rule
def _wait(ground: Ground, agents: Explorers, senses: Senses, agent: int) -> int:
    """Stay or, with no such move, step back and forth."""
    if ground.can_stay:
        return _STAY
    has_moved = senses.cell[agent] != senses.cell_before[agent]
    return (agents.actions[agent] ^ has_moved) & 3


@rule
def _choose(ground: Ground, novelty: Array, agents: Explorers, senses: Senses) -> None:
    """Head for the least tried moves, as Koenig and Simmons' real-time search does.

    `novelty[table, cell, direction]` falls with each trial, and with distance from the untried.
    A move that ends an episode leads to the next start, so dead ends stop drawing agents.
    """
    for agent in range(len(agents.actions)):
        agents.acting[agent] = False
        if senses.terminated[agent] | senses.truncated[agent]:
            continue
        own, cell = novelty[table_of(novelty, agent)], senses.cell[agent]
        if agents.unsettled[agent]:
            own[agents.origin[agent], agents.actions[agent]] = (
                best_value(own[cell], _DIRECTIONS) - 1
            )
        agents.acting[agent] = _is_scout(agents, agent)
        agents.unsettled[agent] = agents.acting[agent] & agents.mobile[agent]
        if agents.acting[agent]:
            moves = best_moves(own[cell], _DIRECTIONS) if agents.mobile[agent] else _DIRECTIONS
            move = pick(moves, uniform(agents.stream))
            own[cell, move] -= agents.mobile[agent]  # at once, so that a crowd fans out
            agents.origin[agent], agents.actions[agent] = cell, move
        else:
            agents.actions[agent] = _wait(ground, agents, senses, agent)


@kernel
def explore(
    stage: Stage,
    ground: Ground,
    experience: Experience,
    novelty: Array,
    agents: Explorers,
    steps: int,
    episodes: int,
) -> None:
    while unfinished(stage, steps, episodes):
        senses = play(stage, agents.actions)
        _record(ground, experience, agents, senses)
        if senses.episode_over and ground.shares_fate:
            _choose_scouts(agents, senses)
        _choose(ground, novelty, agents, senses)
