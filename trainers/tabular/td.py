"""One-step TD learning: Swarm-QRM, QAS, Q-learning, SARSA and Dyna-Q.

    Q(s, a) <- (1 - α) Q(s, a) + α (r + γ V(s'))

V is the best value at s' or, for SARSA, that of the move chosen there. It is 0 after termination
but not after truncation. A situation s is one row: `memory * stride + cell`.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from swarm_envs.core.jit import kernel, rule
from swarm_envs.core.random import below, uniform
from swarm_envs.core.step import world_at
from swarm_envs.core.types import Array, Rules, World
from trainers.tabular.experience import Senses, Tally, play, senses_of, unfinished
from trainers.tabular.exploration import Schedule, best_moves, best_value, epsilon_at, pick

OUTCOME = np.dtype([("reward", np.float64), ("row", np.int64), ("known", np.int64)])
ENDED = -1


class Rates(NamedTuple):
    alpha: float
    gamma: float
    epsilon: Schedule
    shared_draws: bool
    on_policy: bool
    replays: int
    by_history: bool  # the memory is the label history, not the estimated machine state
    stride: int
    edge_reward: Array  # what its own machine pays an agent; empty to use the team's reward


class Replay(NamedTuple):
    """Dyna-Q's model: the last outcome of every pair tried. Empty without replays."""

    outcomes: Array  # [table, row * moves + move] of OUTCOME
    tried: Array  # [table, pair] in order of first trial
    known: Array  # [table]


class Tables(NamedTuple):
    q: Array  # [table, row, move]; one table, or one for each agent
    allowed: Array  # [table or 1, row] moves
    replay: Replay
    stream: Array
    actions: Array  # [agent] the coming moves
    taken: Array  # [agent] the moves to learn from
    rows: Array  # [agent] where they were taken
    acting: Array  # [agent]


@rule
def td_update(value: float, reward: float, future: float, alpha: float, gamma: float) -> float:
    return (1 - alpha) * value + alpha * (reward + gamma * future)


@rule
def own(tables: Array, agent: int) -> int:
    """An agent's index into something that is either shared or one for each agent."""
    return np.uint32(min(agent, len(tables) - 1))  # type: ignore[return-value]


@rule
def _row(rates: Rates, senses: Senses, agent: int) -> int:
    memory = senses.history[agent] if rates.by_history else senses.belief[agent]
    return np.uint64(memory * rates.stride + senses.cell[agent])  # type: ignore[return-value]


@rule
def choose(rates: Rates, tables: Tables, senses: Senses, step: int) -> None:
    """ε-greedy, with random ties. With shared draws, agents that agree explore as one body."""
    epsilon = epsilon_at(rates.epsilon, step)
    exploring, draw = False, 0.0
    for agent in range(len(tables.actions)):
        if agent == 0 or not rates.shared_draws:
            exploring, draw = uniform(tables.stream) < epsilon, uniform(tables.stream)
        row = _row(rates, senses, agent)
        moves = tables.allowed[own(tables.allowed, agent), row]
        if not exploring:
            moves = best_moves(tables.q[own(tables.q, agent), row], moves)
        tables.actions[agent] = pick(moves, draw)


@rule
def _learn(rates: Rates, tables: Tables, senses: Senses) -> None:
    for agent in range(len(tables.actions)):
        if not tables.acting[agent]:
            continue
        q, allowed = tables.q[own(tables.q, agent)], tables.allowed[own(tables.allowed, agent)]
        row, move, after = tables.rows[agent], tables.taken[agent], _row(rates, senses, agent)
        reward = senses.reward[agent]
        if len(rates.edge_reward):
            reward = rates.edge_reward[senses.edge[agent]]
        if senses.terminated[agent]:
            future = 0.0
        elif rates.on_policy:
            future = q[after, tables.actions[agent]]
        else:
            future = best_value(q[after], allowed[after])
        q[row, move] = td_update(q[row, move], reward, future, rates.alpha, rates.gamma)
        if rates.replays:
            outcome = ENDED if senses.terminated[agent] else int64(after)
            _remember(tables.replay, own(tables.q, agent), row * q.shape[1] + move, reward, outcome)
            _replay(rates, tables.replay, own(tables.q, agent), q, allowed, tables.stream)


@rule
def _remember(replay: Replay, table: int, pair: int, reward: float, after: int) -> None:
    outcome = replay.outcomes[table, pair]
    if not outcome.known:
        replay.tried[table, replay.known[table]] = pair
        replay.known[table] += 1
    outcome.reward, outcome.row, outcome.known = reward, after, 1


@rule
def _replay(
    rates: Rates, replay: Replay, table: int, q: Array, allowed: Array, stream: Array
) -> None:
    for _ in range(rates.replays):
        pair = replay.tried[table, below(stream, replay.known[table])]
        outcome = replay.outcomes[table, pair]
        row, move = divmod(pair, q.shape[1])
        future = 0.0 if outcome.row == ENDED else best_value(q[outcome.row], allowed[outcome.row])
        q[row, move] = td_update(q[row, move], outcome.reward, future, rates.alpha, rates.gamma)


@rule
def respond(rates: Rates, tables: Tables, senses: Senses, stepped: bool, step: int) -> None:
    """Learn from the last step, if there was one, and choose the next moves.

    SARSA needs the next move before it can learn. The others choose on what they just learned.
    """
    for choosing in (rates.on_policy, not rates.on_policy):
        if choosing:
            choose(rates, tables, senses, step)
        elif stepped:
            _learn(rates, tables, senses)


@rule
def commit(rates: Rates, tables: Tables, senses: Senses) -> None:
    """Note the moves that are about to be taken."""
    for agent in range(len(tables.actions)):
        tables.rows[agent] = _row(rates, senses, agent)
        tables.taken[agent] = tables.actions[agent]
        tables.acting[agent] = not senses.terminated[agent]


@kernel
def train_td(
    rules: Rules,
    worlds: World,
    tally: Tally,
    rates: Rates,
    tables: Tables,
    steps: int,
    episodes: int,
) -> None:
    world = world_at(worlds, 0)
    senses = senses_of(world)
    while unfinished(tally, steps, episodes):
        commit(rates, tables, senses)
        stepped = play(rules, world, tables.actions, tally)
        respond(rates, tables, senses, stepped, tally.progress[0].steps)
