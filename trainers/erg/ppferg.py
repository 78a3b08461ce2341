"""PPFERG: the best chance of reaching the goal safely, and the moves that keep it."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import spsolve

from swarm_envs.core.arrays import Array
from trainers.planning.mdp import MDP

_TIE = 1e-9
_LAST_RESORT = 1e6


class Plan(NamedTuple):
    probability: Array  # [cell] the best chance of reaching the goal through safe cells only
    viable: Array  # [cell, move] every move that keeps that chance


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
