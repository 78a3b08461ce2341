"""ERG-Q, ERG-SARSA and ERG-Dyna-Q."""

from typing import Any, ClassVar, Literal

import numpy as np

from swarm_envs.core.arrays import Array, item_at, zeros
from swarm_envs.task.task import Task
from trainers.base.learner import Learner
from trainers.base.messages import mail_state, open_mail
from trainers.base.params import Replays, Value
from trainers.base.table_policy import TablePolicy
from trainers.erg import wording
from trainers.erg.controller import WARNING, Controller, train_erg
from trainers.erg.expressions import find_expressions
from trainers.erg.model import (
    AVOIDED,
    NEEDED,
    PLAN_DUE,
    PLANNED,
    UNSEEN,
    ErgModel,
    Scratch,
)
from trainers.erg.plans import Outcome, Planner
from trainers.erg.report import is_optimal, safe_chances
from trainers.td.learners import TDLearner, TDParams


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


class ErgQ(TDLearner[ErgParams]):
    params_model = ErgParams
    memory = "none"
    needs_our_tasks = True
    knowledge = ("tables.q", "tables.allowed", "tables.replay.", "models.")
    warm_start = Learner.warm_start  # its values come from planning

    def _build(self) -> None:
        task, cells = self.task, self.task.grid.cells
        self._zones_of, self._briefing, self._surroundings = find_expressions(task)
        super()._build()
        count = len(self.tables.q)
        self.tables = self.tables._replace(allowed=np.tile(self.tables.allowed, (count, 1)))
        self.models = zeros(ErgModel, count, {"cell": cells, "expression": len(self._zones_of)})
        self.models.seen[...] = UNSEEN
        self._planners = [Planner(self._briefing, item_at(self.models, n)) for n in range(count)]
        theta, warnings = self.params.theta, np.zeros((count, len(self._zones_of)), WARNING)
        self._controller = Controller(
            theta=_halfway_to_penalty(task) if theta is None else theta,
            planning=self.params.planning,
            mail=open_mail([warnings], self.params.sharing == "gossip", self.seed),
            warnings=warnings,
            briefing=self._briefing,
            models=self.models,
            scratch=Scratch(*np.zeros((2, cells), np.int32)),
            mobile=np.zeros(task.agents, bool),
        )

    def _train(self, until_steps: int, until_episodes: int) -> None:
        control = self.models.control[:, 0]
        learning = self.settings, self.tables, self._controller, self._surroundings
        while True:
            train_erg(self.stage, *learning, until_steps, until_episodes)
            for table in np.flatnonzero(control["phase"] == PLAN_DUE):
                visited = self.models.exits[table] > 0
                self.tables.q[table, visited] = self._outcome(int(table)).q[visited]
                control["phase"][table], control["unplanned"][table] = PLANNED, 0
            if self.steps >= until_steps or self.episodes >= until_episodes:
                return

    def _parts(self) -> dict[str, Any]:
        erg = self._controller
        own = {"models": self.models, "mobile": erg.mobile, "warnings": erg.warnings}
        return super()._parts() | own | mail_state(erg.mail)

    @property
    def bytes_per_agent(self) -> float | None:
        return (
            None if self.params.shares_table else self._controller.mail.sent[0] / self.task.agents
        )

    def _migrated(self, stored: dict[str, Array]) -> dict[str, Array]:
        if stored.pop("models.control.wants_plan", None) is not None:  # format 1; always 0 there
            stored["models.control.phase"] = stored.pop("models.control.explored") * PLANNED
        return stored

    def _outcome(self, table: int) -> Outcome:
        learned = None if self.params.planning else self.tables.q[table]
        return self._planners[table].outcome(self.params.gamma, learned)

    def _outcomes(self) -> list[Outcome]:
        return [self._outcome(table) for table in range(len(self.tables.q))]

    def policy(self) -> TablePolicy:
        outcomes = self._outcomes()
        actions = np.array([[outcome.actions] for outcome in outcomes])
        return TablePolicy(self.task, "none", actions, np.array([[o.q] for o in outcomes]))

    def avoided_cells(self, table: int) -> Array:
        return self._planners[table].barred()[self._surroundings.expression]

    def report(self) -> dict[str, Any]:
        task, outcomes, verdicts = self.task, self._outcomes(), self.models.expressions["verdict"]
        avoided, chances = (verdicts == AVOIDED).any(0), safe_chances(task, outcomes)
        cells = [self.avoided_cells(table) for table in range(len(outcomes))]
        safe = all(own.all() for own in chances)
        return {
            **super().report(),
            "theta": self._controller.theta,
            "avoid": wording.named(self._zones_of, avoided),
            "needed": wording.named(self._zones_of, (verdicts == NEEDED).any(0)),
            "preserve": wording.formula(task, self._zones_of, avoided),
            "safe_probability": [float(own.mean()) for own in chances],
            "safe_plan": safe,
            "optimal": safe and is_optimal(task, self.params.gamma, outcomes, cells),
            "arrows": wording.arrows(
                task, outcomes[0].actions, (self.models.exits[0] > 0) & ~cells[0]
            ),
        }

    def warnings(self) -> list[str]:
        if all(own.all() for own in safe_chances(self.task, self._outcomes())):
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
