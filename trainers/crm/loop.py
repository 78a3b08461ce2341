"""Swarm-CRM's loop: counterfactual updates for every machine state, on a learned model of moves.

For each state u, with the reward r and next state u' that the swarm would get on cell c':

    Q(c, u, a) <- (1 - α) Q(c, u, a) + α Σ P̂(c' | c, a) [r(u, c') + γ max Q(c', u', ·)]

Moves do not depend on u, so one step teaches every state, and P̂ can be replayed.
"""

from typing import NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.jit import kernel, rule
from swarm_envs.core.random import uniform
from trainers.base.exploration import Schedule, best_moves, best_value, epsilon_at, pick
from trainers.base.senses import (
    Senses,
    Stage,
    note_who_has_moved,
    play,
    table_of,
    unfinished,
)

OUTCOMES = 5  # where a move can end: north, south, west, east, or in place
_PER_TRIAL = OUTCOMES  # after the counts comes one over their sum
SWEEP = np.dtype([("cells", np.int64), ("cursor", np.int64)])


class WhatIf(NamedTuple):
    """What entering a cell would do in each machine state: all [cell, state]."""

    target: Array
    reward: Array
    carry: Array  # the share of the target's value that follows; 0 at an ending


class Settings(NamedTuple):
    alpha: float
    gamma: float
    epsilon: Schedule
    replays: int
    around: Array  # [cell, outcome] on the open plane: it says nothing of walls
    running: Array  # the machine states that are not final
    what_if: WhatIf


class CRMTables(NamedTuple):
    """One table, or one for each agent."""

    q: Array  # [table, cell, state, move]
    entry: Array  # [table, cell, state] the bracket in the update
    counts: Array  # [table, cell, move, outcome or _PER_TRIAL]
    tried: Array  # [table, cell] moves
    novelty: Array  # [table, cell, move] falls with each trial, and with distance from the untried
    visited: Array  # [table, cell] in order of first visit
    sweep: Array  # [table] of SWEEP


class Agents(NamedTuple):
    stream: Array
    actions: Array
    origin: Array  # the cell where `actions` were chosen
    acting: Array
    learning: Array
    unsettled: Array  # its last move's novelty waits for the next cell
    mobile: Array  # it has moved in this episode


@rule
def _back_up(
    settings: Settings, tables: CRMTables, table: int, cell: int, first: int, end: int
) -> None:
    q, entry, what_if = tables.q[table, cell], tables.entry[table], settings.what_if
    counts, around = tables.counts[table, cell], settings.around[cell]
    for state in settings.running:
        north, south = entry[around[0], state], entry[around[1], state]
        west, east, here = entry[around[2], state], entry[around[3], state], entry[cell, state]
        for move in range(first, end):
            seen = counts[move]
            total = seen[0] * north + seen[1] * south + seen[2] * west + seen[3] * east
            target = (total + seen[4] * here) * seen[_PER_TRIAL]
            q[state, move] = (1 - settings.alpha) * q[state, move] + settings.alpha * target
    for state in settings.running:
        future = best_value(q[what_if.target[cell, state]], tables.tried[table, cell])
        carry = settings.gamma * what_if.carry[cell, state]
        entry[cell, state] = what_if.reward[cell, state] + carry * future


@rule
def _learn(settings: Settings, tables: CRMTables, agents: Agents, senses: Senses) -> None:
    for agent in range(len(agents.actions)):
        origin, move = agents.origin[agent], agents.actions[agent]
        cell, matches = senses.cell[agent], 0
        for candidate in range(OUTCOMES):
            matches |= (settings.around[origin, candidate] == cell) << candidate
        if not (agents.acting[agent] & agents.mobile[agent] & (matches > 0)):
            continue
        table = table_of(tables.q, agent)
        if not tables.tried[table, origin]:
            tables.visited[table, tables.sweep[table].cells] = origin
            tables.sweep[table].cells += 1
        tables.tried[table, origin] |= 1 << move
        seen = tables.counts[table, origin, move]
        seen[_PER_TRIAL] = 1 / (seen[0] + seen[1] + seen[2] + seen[3] + seen[4] + 1)
        seen[pick(matches, 0.0)] += 1
        agents.learning[agent] = True
    # A pass of its own: straight after the count, each update would wait for that store.
    for agent in range(len(agents.actions)):
        if agents.learning[agent]:
            agents.learning[agent], move = False, agents.actions[agent]
            _back_up(
                settings, tables, table_of(tables.q, agent), agents.origin[agent], move, move + 1
            )


@rule
def _replay(settings: Settings, tables: CRMTables) -> None:
    """Sweep the visited cells back and forth, so that values travel fast both ways."""
    for table in range(len(tables.q)):
        sweep = tables.sweep[table]
        for _ in range(min(settings.replays, sweep.cells)):
            sweep.cursor = sweep.cursor + 1 if sweep.cursor + 1 < sweep.cells else 1 - sweep.cells
            cell = tables.visited[table, abs(sweep.cursor)]
            _back_up(settings, tables, table, cell, 0, tables.q.shape[3])


@rule
def _choose(settings: Settings, tables: CRMTables, agents: Agents, senses: Senses) -> None:
    """Explore towards the least tried moves, as Koenig and Simmons' real-time search does.

    A move that ends an episode leads to the next start, so dead ends stop drawing agents.
    """
    epsilon, everything = epsilon_at(settings.epsilon, senses.steps), (1 << tables.q.shape[3]) - 1
    for agent in range(len(agents.actions)):
        agents.acting[agent] = not (senses.terminated[agent] | senses.truncated[agent])
        if not agents.acting[agent]:
            continue
        table, cell = table_of(tables.q, agent), senses.cell[agent]
        novelty = tables.novelty[table]
        if agents.unsettled[agent]:
            ahead = best_value(novelty[cell], everything)
            novelty[agents.origin[agent], agents.actions[agent]] = ahead - 1
        if not agents.mobile[agent]:
            moves = everything
        elif epsilon >= 1 or uniform(agents.stream) < epsilon:
            moves = best_moves(novelty[cell], everything)
        else:
            tried = tables.tried[table, cell]
            moves = best_moves(tables.q[table, cell, senses.belief[agent]], tried or everything)
        move = pick(moves, uniform(agents.stream))
        novelty[cell, move] -= agents.mobile[agent]  # at once, so that a crowd fans out
        agents.origin[agent], agents.actions[agent] = cell, move
        agents.unsettled[agent] = agents.mobile[agent]


@kernel
def train_crm(
    stage: Stage, settings: Settings, tables: CRMTables, agents: Agents, steps: int, episodes: int
) -> None:
    while unfinished(stage, steps, episodes):
        senses = play(stage, agents.actions)
        note_who_has_moved(senses, agents.mobile)
        if senses.time:
            _learn(settings, tables, agents, senses)
            _replay(settings, tables)
        _choose(settings, tables, agents, senses)
