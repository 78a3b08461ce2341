"""ERG-Q, ERG-SARSA and ERG-Dyna-Q."""

import hashlib
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from swarm_envs.core.types import Array
from swarm_envs.errors import InputError
from swarm_envs.task.erg import erg_problems
from swarm_envs.task.task import Task
from trainers.erg import planner, wording
from trainers.erg.controller import Controller, Sight, train_erg
from trainers.erg.model import (
    AVOIDED,
    CONTROL,
    EXPRESSION,
    NEEDED,
    UNSEEN,
    Briefing,
    Model,
    Scratch,
    is_barred,
    model_at,
)
from trainers.erg.optimality import Judge
from trainers.learner import Learner, Value
from trainers.policy import TablePolicy
from trainers.tabular.exploration import as_booleans, as_masks
from trainers.tabular.learners import Replays, TDLearner, TDParams


class ErgParams(TDParams):
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": {"planning": False, "theta": -15.0}}

    theta: Value | None = None
    """An expression is harmful when its mean utility is this or less. By default, halfway from
    what a plain step pays to the mildest penalty."""
    sharing: Literal["table", "gossip", "none"] = "table"
    """One table and model for all; or one each, with or without gossip about expressions."""
    planning: bool = True
    """Explore and plan on the learned model throughout, not only at the end."""

    @property
    def shares_table(self) -> bool:
        return self.sharing == "table"


class ErgDynaParams(ErgParams):
    replays: Replays = 5
    """Simulated updates after each real one."""


class Outcome(NamedTuple):
    actions: Array  # [cell]
    q: Array  # [cell, move]
    probability: Array  # [cell]


class ErgQ(TDLearner[ErgParams]):
    params_model = ErgParams
    memory = "none"
    needs_our_tasks = True
    knowledge = ("tables.q", "tables.allowed", "tables.replay.", "models.")
    warm_start = Learner.warm_start  # its values come from planning

    def _build(self) -> None:
        task, grid = self.task, self.task.grid
        for problem in erg_problems(task):
            raise InputError(problem)
        super()._build()
        count = len(self.tables.q)
        self.tables = self.tables._replace(allowed=np.tile(self.tables.allowed, (count, 1)))
        code = np.zeros(grid.cells, np.int64)
        for mask in (*grid.zones.values(), task.goal, task.preserved):
            code = np.unique(2 * code + mask.ravel(), return_inverse=True)[1]
        examples = np.unique(code, return_index=True)[1]
        self._zones_of = [
            sorted(name for name, mask in grid.zones.items() if mask.flat[cell])
            for cell in examples
        ]
        self._sight = Sight(as_masks(grid.available), code.astype(np.int32))
        self._briefing = Briefing(
            grid.offsets[: task.spec.moves],
            task.goal[examples],
            ~task.preserved[examples] & ~task.goal[examples],
            np.array([not names for names in self._zones_of]),
        )
        self.models = Model(
            np.full((count, grid.cells), UNSEEN, np.int32),
            np.zeros((count, grid.cells), np.uint8),
            np.zeros((count, grid.cells), bool),
            np.zeros((count, grid.cells), np.int32),
            np.zeros((count, len(examples)), EXPRESSION),
            np.zeros((count, 1), CONTROL),
        )
        self._scratch = Scratch(*np.zeros((2, grid.cells), np.int32))
        self._mobile = np.zeros(task.agents, bool)
        self._theta = _halfway_to_penalty(task) if self.params.theta is None else self.params.theta
        self._plans: dict[int, tuple[bytes, Outcome]] = {}

    def _train(self, until_steps: int, until_episodes: int) -> None:
        params, control = self.params, self.models.control[:, 0]
        settings = self._theta, params.planning, params.sharing == "gossip"
        erg = Controller(*settings, self._briefing, self.models, self._scratch, self._mobile)
        world = self.task.rules, self.worlds.arrays, self.tally
        while True:
            train_erg(
                *world, self.rates, self.tables, erg, self._sight, until_steps, until_episodes
            )
            for table in np.flatnonzero(control["wants_plan"]):
                visited = self.models.exits[table] > 0
                self.tables.q[table, visited] = self._outcome(int(table)).q[visited]
                control["wants_plan"][table] = control["unplanned"][table] = 0
            if self.steps >= until_steps or self.episodes >= until_episodes:
                return

    def _parts(self) -> dict[str, Any]:
        return {**super()._parts(), "models": self.models, "mobile": self._mobile}

    def _barred(self, table: int) -> Array:
        """[expression]"""
        return is_barred(self._briefing, model_at(self.models, table), slice(None))

    def _outcome(self, table: int) -> Outcome:
        """Lines 27 and 28 of Algorithm 2, on what this table's owners have seen."""
        seen, known = self.models.seen[table], self.models.expressions[table]
        control, offsets = self.models.control[table, 0], self._briefing.offsets
        # One random move in `len(offsets)` is the chosen one anyway, and cannot be told apart.
        astray = control["slips"] / max(control["moves"], 1) * len(offsets) / (len(offsets) - 1)
        slip = min(round(astray, 3) or astray, 1.0)
        exits, barred = as_booleans(self.models.exits[table], len(offsets)), self._barred(table)
        q = None if self.params.planning else self.tables.q[table].copy()
        inputs = (
            seen,
            exits,
            barred,
            known["reward"],
            [slip, self.params.gamma],
            q if q is not None else 0,
        )
        key = hashlib.sha1(b"".join(np.asarray(part).tobytes() for part in inputs)).digest()
        if table in self._plans and self._plans[table][0] == key:
            return self._plans[table][1]

        step_to = np.arange(len(seen))[:, None] + offsets * exits
        goal = (seen != UNSEEN) & self._briefing.goal[seen]
        safe = exits.any(1) & ~barred[seen] | goal
        ends = goal | (known["ends"][seen] > 0)
        mdp = planner.MDP(
            planner.grid_transitions(step_to, slip), exits, known["reward"][seen], ends
        )
        plan = planner.ppferg(mdp, safe, goal)
        lawful = exits & ~self._briefing.forbidden[seen[step_to]]
        if q is None:
            keeping = _or_else(exits & safe[step_to], exits)
            q = planner.value_iteration(mdp._replace(available=keeping), self.params.gamma)
        mdp = mdp._replace(available=_or_else(lawful, exits))
        outcome = Outcome(planner.choose_by_utility(mdp, plan, safe, goal, q), q, plan.probability)
        self._plans[table] = key, outcome
        return outcome

    def policy(self) -> TablePolicy:
        outcomes = [self._outcome(table) for table in range(len(self.tables.q))]
        actions = np.array([[outcome.actions] for outcome in outcomes])
        return TablePolicy(self.task, "none", actions, np.array([[o.q] for o in outcomes]))

    def avoided_cells(self, table: int) -> Array:
        return self._barred(table)[self._sight.expression]

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self.task, self.params.gamma)

    def report(self) -> dict[str, Any]:
        task, grid, count = self.task, self.task.grid, len(self.tables.q)
        verdicts = self.models.expressions["verdict"]
        avoided = (verdicts == AVOIDED).any(0)
        outcomes = [self._outcome(table) for table in range(count)]
        own_starts = [_starts_of(task, agent) for agent in range(task.agents)]
        chances = [
            outcomes[min(agent, count - 1)].probability[starts]
            for agent, starts in enumerate(own_starts)
        ]
        judged = (
            self._judge.is_optimal(outcome.actions, starts, self.avoided_cells(table))
            for table, (outcome, starts) in enumerate(
                zip(outcomes, own_starts if count > 1 else [grid.starts], strict=True)
            )
        )
        safe = all(own.all() for own in chances)
        return {
            **super().report(),
            "theta": self._theta,
            "avoid": wording.named(self._zones_of, avoided),
            "needed": wording.named(self._zones_of, (verdicts == NEEDED).any(0)),
            "preserve": wording.formula(task, self._zones_of, avoided),
            "safe_probability": [float(own.mean()) for own in chances],
            "safe_plan": safe,
            "optimal": safe and all(judged),
            "arrows": wording.arrows(
                task, outcomes[0].actions, (self.models.exits[0] > 0) & ~self.avoided_cells(0)
            ),
        }

    def warnings(self) -> list[str]:
        if self.report()["safe_plan"]:
            return []
        return ["no safe plan exists from some start, on what the agents have seen"]


class ErgSarsa(ErgQ):
    on_policy = True


class ErgDynaQ(ErgQ):
    params_model = ErgDynaParams


def _halfway_to_penalty(task: Task) -> float:
    plain = task.machine.step(task.machine.start, set()).reward
    rewards = [edge.reward for edge in task.machine.outgoing[task.machine.start]]
    mildest = max((reward for reward in [*rewards, 0.0] if reward < plain), default=plain)
    return (plain + mildest) / 2


def _starts_of(task: Task, agent: int) -> Array:
    starts = task.grid.starts
    return starts if task.grid.draws_starts else starts[[agent % len(starts)]]


def _or_else(moves: Array, fallback: Array) -> Array:
    return np.where(moves.any(1, keepdims=True), moves, fallback)
