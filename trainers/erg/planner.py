"""PPFERG, value iteration and policy evaluation on a given model.

`transitions[cell * moves + move, next cell]` holds probabilities, and rewards are paid on entry.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from swarm_envs.core.types import Array

_TIE = 1e-9
_LAST_RESORT = 1e6


class MDP(NamedTuple):
    transitions: csr_array
    available: Array  # [cell, move]
    reward: Array  # [cell]
    ends: Array  # [cell]

    def expected(self, values: Array) -> Array:
        """[cell, move] the mean of the next cell's value."""
        return (self.transitions @ values).reshape(self.available.shape)

    def under(self, actions: Array) -> csr_array:
        return self.transitions[np.arange(len(actions)) * self.available.shape[1] + actions]


class Plan(NamedTuple):
    probability: Array  # [cell] the best chance of reaching the goal through safe cells only
    viable: Array  # [cell, move] every move that keeps that chance


def grid_transitions(step_to: Array, slip: float) -> csr_array:
    cells, moves = step_to.shape
    chance = (1 - slip) * np.eye(moves) + slip / moves
    chosen, happens = np.nonzero(chance)
    rows = (np.arange(cells)[:, None] * moves + chosen).ravel()
    entries = np.tile(chance[chosen, happens], cells), (rows, step_to[:, happens].ravel())
    return csr_array(entries, (cells * moves, cells))


def ppferg(mdp: MDP, safe: Array, goal: Array) -> Plan:
    """Work back from the goal, then improve the plan until no move raises any cell's chance.

    The first plan reaches the goal with some chance from wherever that is possible. Only strict
    improvements are taken, so no plan ever circles for ever and each linear system is regular.
    """
    inside = safe & ~goal
    actions, reaches = _work_back(mdp, np.where(mdp.available & inside[:, None], 1.0, np.inf), goal)
    solving, cells = np.flatnonzero(reaches & inside), np.arange(len(goal))
    values = goal.astype(float)
    while True:
        if len(solving):
            flow = mdp.under(actions)[solving]
            system = (eye_array(len(solving)) - flow[:, solving]).tocsc()
            values[solving] = np.clip(spsolve(system, flow @ goal.astype(float)), 0, 1)
        chances = np.where(mdp.available, mdp.expected(values), 0.0)
        best = chances.max(1)
        better = inside & (best > chances[cells, actions] * (1 + _TIE / 10))
        if not better.any():
            return Plan(best, (chances >= best[:, None] * (1 - _TIE)) & (chances > 0))
        actions = np.where(better, chances.argmax(1), actions)


def choose_by_utility(mdp: MDP, plan: Plan, safe: Array, goal: Array, q: Array) -> Array:
    """The viable moves of highest utility, giving up the least needed never to go in circles.

    Where no move is viable, the choice is still the best way to the goal that the model knows.
    """
    choices = np.where(plan.viable.any(1, keepdims=True), plan.viable, mdp.available)
    utility = np.where(choices, q, q.min() - 1)
    regret = (utility.max(1, keepdims=True) - utility) / max(np.ptp(utility), 1e-300)
    cost = np.where(choices & ~mdp.ends[:, None], regret + _TIE, np.inf)
    cost[~safe] += _LAST_RESORT
    actions, reaches = _work_back(mdp, cost, goal)
    return np.where(reaches & ~goal, actions, utility.argmax(1))


def _work_back(mdp: MDP, cost: Array, goal: Array) -> tuple[Array, Array]:
    """For each cell a cheapest move that may bring the goal nearer, and whether it has one."""
    cells, moves = cost.shape
    if not goal.any():
        return np.zeros(cells, np.int64), goal
    links, pairs = mdp.transitions.tocoo(), np.flatnonzero(np.isfinite(cost))
    usable = np.isfinite(cost.ravel()[links.row]) & (links.data > 0)
    pair, outcome, chance = links.row[usable], links.col[usable], links.data[usable]
    # Nodes are the cells, then the pairs. Links run backwards: outcome to pair, pair to cell.
    weights = np.concatenate([cost.ravel()[pair] / chance, np.full(len(pairs), _TIE)])
    ends = np.concatenate([outcome, cells + pairs]), np.concatenate([cells + pair, pairs // moves])
    graph = csr_array((weights, ends), (cells * (moves + 1),) * 2)
    distance, before, _ = dijkstra(
        graph, indices=np.flatnonzero(goal), min_only=True, return_predecessors=True
    )
    return (before[:cells] - cells) % moves, np.isfinite(distance[:cells])


def value_iteration(mdp: MDP, gamma: float) -> Array:
    """Q*[cell, move]."""
    movable = mdp.available.any(1) & ~mdp.ends
    barrier = np.where(mdp.available, 0.0, -np.inf).T.copy()
    values, precision = np.zeros(len(mdp.reward)), 1e-14 * np.abs(mdp.reward).max() / (1 - gamma)
    sweeps = 0
    while True:
        q = mdp.expected(mdp.reward + gamma * values)
        by_move = np.add(q.T, barrier, order="C")
        values, before = np.where(movable, by_move.max(0), 0.0), values
        if np.abs(values - before).max() <= precision:
            return q
        sweeps += 1
        if sweeps % 500 == 0:  # with γ near 1, sweeps alone creep towards an endless walk's value
            exact = evaluate_policy(mdp._replace(ends=~movable), by_move.argmax(0), gamma)
            values = np.where(movable, exact, 0.0)


def evaluate_policy(mdp: MDP, actions: Array, gamma: float) -> Array:
    """V[cell] of always taking `actions[cell]`."""
    flow = mdp.under(actions)
    system = eye_array(len(actions)) - gamma * flow.multiply(~mdp.ends)
    return np.atleast_1d(spsolve(system.tocsc(), flow @ mdp.reward))
