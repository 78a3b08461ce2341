"""Lines 27 and 28 of Algorithm 2: a policy from what one table's owners have seen."""

from typing import NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array, digest_of
from trainers.base.exploration import as_booleans
from trainers.erg.model import UNSEEN, Briefing, ErgModel, is_barred
from trainers.erg.ppferg import choose_by_utility, ppferg
from trainers.planning.mdp import MDP, grid_transitions, value_iteration


class Outcome(NamedTuple):
    actions: Array  # [cell]
    q: Array  # [cell, move]
    probability: Array  # [cell]


class Planner:
    """It keeps its last plan, since evaluations often ask again before anything has changed."""

    def __init__(self, briefing: Briefing, model: ErgModel) -> None:
        self._briefing, self._model = briefing, model
        self._last: dict[bytes, Outcome] = {}

    def barred(self) -> Array:
        """[expression]"""
        return is_barred(self._briefing, self._model, slice(None))

    def outcome(self, gamma: float, q: Array | None) -> Outcome:
        """Without learned Q-values, value iteration on the model supplies them."""
        model, slip = self._model, self._slip()
        inputs = model.seen, model.exits, self.barred(), model.expressions["reward"], [slip, gamma]
        key = digest_of(*inputs, () if q is None else q)
        if key not in self._last:
            self._last = {key: self._plan(slip, gamma, q)}
        return self._last[key]

    def _slip(self) -> float:
        control, moves = self._model.control[0], len(self._briefing.offsets)
        # One random move in `moves` is the chosen one anyway, and cannot be told apart.
        astray = control["slips"] / max(control["moves"], 1) * moves / (moves - 1)
        return min(round(astray, 3) or astray, 1.0)

    def _plan(self, slip: float, gamma: float, q: Array | None) -> Outcome:
        briefing, seen, known = self._briefing, self._model.seen, self._model.expressions
        exits = as_booleans(self._model.exits, len(briefing.offsets))
        step_to = np.arange(len(seen))[:, None] + briefing.offsets * exits
        goal = (seen != UNSEEN) & briefing.goal[seen]
        safe = exits.any(1) & ~self.barred()[seen] | goal
        mdp = MDP(
            transitions=grid_transitions(step_to, slip),
            available=exits,
            reward=known["reward"][seen],
            ends=goal | (known["ends"][seen] > 0),
        )
        plan = ppferg(mdp, safe, goal)
        if q is None:
            q = value_iteration(
                mdp._replace(available=_or_else(exits & safe[step_to], exits)), gamma
            )
        lawful = mdp._replace(available=_or_else(exits & ~briefing.forbidden[seen[step_to]], exits))
        return Outcome(choose_by_utility(lawful, plan, safe, goal, q), q.copy(), plan.probability)


def _or_else(moves: Array, fallback: Array) -> Array:
    return np.where(moves.any(1, keepdims=True), moves, fallback)
