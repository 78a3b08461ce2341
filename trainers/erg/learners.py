"""ERG-Q, ERG-SARSA and ERG-Dyna-Q."""

import hashlib
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from swarm_envs.core.types import Array
from swarm_envs.errors import InputError
from swarm_envs.machine.expressions import quoted
from swarm_envs.render.text import map_text
from swarm_envs.task.task import Task
from trainers.erg import planner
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
from trainers.learner import Value
from trainers.policy import TablePolicy
from trainers.tabular.exploration import as_booleans, as_masks
from trainers.tabular.learners import Replays, TDLearner, TDParams

_ARROWS = np.array(list("↑↓←→·"))


class ErgParams(TDParams):
    presets: ClassVar[dict[str, dict[str, Any]]] = {"paper": {"planning": False}}

    theta: Value = -15.0
    """An expression is harmful when its mean utility is this or less."""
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

    def _build(self) -> None:
        task, grid = self.task, self.task.grid
        _require_erg_task(task)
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
        self._plans: dict[int, tuple[bytes, Outcome]] = {}

    def _train(self, until_steps: int, until_episodes: int) -> None:
        params, control = self.params, self.models.control[:, 0]
        settings = params.theta, params.planning, params.sharing == "gossip"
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

    def _named(self, chosen: Array) -> list[list[str]]:
        names = {tuple(self._zones_of[expression]) for expression in np.flatnonzero(chosen)}
        return [list(zones) for zones in sorted(names, key=lambda zones: (len(zones), zones))]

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
        shown = (self.models.exits[0] > 0) & ~self.avoided_cells(0) & ~task.goal
        arrows = np.where(shown, _ARROWS[outcomes[0].actions], grid.symbols.ravel())
        return {
            **super().report(),
            "avoid": self._named(avoided),
            "needed": self._named((verdicts == NEEDED).any(0)),
            "preserve": self._formula(avoided),
            "safe_probability": [float(own.mean()) for own in chances],
            "safe_plan": safe,
            "optimal": safe and all(judged),
            "arrows": map_text(grid, arrows.reshape(grid.free.shape)),
        }

    def _formula(self, avoided: Array) -> str:
        """φ1 in the guards' syntax. Negations appear where a cell with more zones is allowed."""
        allowed, terms = self._named(~avoided), []
        for zones in self._named(avoided):
            extra = {name for other in allowed if set(zones) < set(other) for name in other}
            signs = [*map(quoted, zones), *(f"not {quoted(n)}" for n in sorted(extra - set(zones)))]
            terms.append(" and ".join(signs))
        if len(terms) > 1:
            terms = [f"({term})" if " and " in term else term for term in terms]
        given = self.task.spec.erg.preserve if self.task.spec.erg else "true"
        learned = f"not ({' or '.join(terms)})"
        return given if not terms else learned if given == "true" else f"({given}) and {learned}"


class ErgSarsa(ErgQ):
    on_policy = True


class ErgDynaQ(ErgQ):
    params_model = ErgDynaParams


def _starts_of(task: Task, agent: int) -> Array:
    starts = task.grid.starts
    return starts if task.grid.draws_starts else starts[[agent % len(starts)]]


def _or_else(moves: Array, fallback: Array) -> Array:
    return np.where(moves.any(1, keepdims=True), moves, fallback)


def _require_erg_task(task: Task) -> None:
    if not task.spec.erg:
        raise InputError(f"{task.name} has no `erg` section, which the ERG controllers need")
    machine, (kind, edges) = task.rules.machine, task.body_edges
    after = machine.target[edges[0]][kind][task.grid.free.ravel()]
    if task.spec.shaping or ((after != 0) & ~machine.final[after]).any():
        raise InputError(
            "the ERG controllers need a reward that depends on the cell alone: one running "
            "machine state and no shaping; q, sarsa and dyna-q take any machine"
        )
    grid, lawful = task.grid, task.preserved | task.goal
    for start in grid.starts[~(lawful[grid.step_to] & grid.available)[grid.starts].any(1)]:
        x, y = grid.xy(start)
        raise InputError(f"no safe plan exists: every move from [{x}, {y}] breaks erg.preserve")
    if (task.success[after] != task.goal[task.grid.free.ravel()]).any():
        raise InputError("erg.goal must hold on just the cells where the machine reaches success")
