"""Value iteration and policy evaluation on a given model.

`transitions[cell * moves + move, next cell]` holds probabilities, and rewards are paid on entry.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.sparse.linalg import spsolve

from swarm_envs.core.arrays import Array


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


def grid_transitions(step_to: Array, slip: float) -> csr_array:
    cells, moves = step_to.shape
    chance = (1 - slip) * np.eye(moves) + slip / moves
    chosen, happens = np.nonzero(chance)
    rows = (np.arange(cells)[:, None] * moves + chosen).ravel()
    entries = np.tile(chance[chosen, happens], cells), (rows, step_to[:, happens].ravel())
    return csr_array(entries, (cells * moves, cells))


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
