"""Swarm-CRM as a learner."""

from typing import Any, Literal

import numpy as np

from swarm_envs.core.random import Purpose, new_stream
from swarm_envs.support.models import Chance
from trainers.base.exploration import as_booleans
from trainers.base.learner import Learner
from trainers.base.params import Params, Rate, Replays
from trainers.base.policy import TablePolicy
from trainers.crm.aims import what_if
from trainers.crm.loop import OUTCOMES, SWEEP, Agents, CRMTables, Settings, train_crm


class CRMParams(Params):
    alpha: Rate = 1.0
    """The learning rate. Updates average over the learned model, so 1 adds no noise."""
    epsilon: Chance = 1.0
    """The chance of heading for the least tried move. Learning is off-policy."""
    tables: Literal["agent", "shared"] = "shared"
    """One table and model for each agent, or one for all."""
    replays: Replays = 16
    """Cells that each table updates from its model, each step."""


class SwarmCRM(Learner[CRMParams]):
    params_model = CRMParams
    knowledge = ("tables.",)

    def _build(self) -> None:
        task = self.task
        count = 1 if self.params.tables == "shared" else task.agents
        cells, states, moves = task.grid.cells, len(task.states), task.spec.moves
        each = states * (moves + 1) + moves * (OUTCOMES + 2) + 1
        self.require_tables(*(8 * cells * (n * each + 3 * states) for n in (count, 1)))
        self._what_if = what_if(task)
        around = (np.arange(cells)[:, None] + task.grid.offsets).clip(0, cells - 1)
        self._around = around.astype(np.uint32)
        self._running = np.flatnonzero(~task.rules.machine.final).astype(np.uint32)
        # From below, values spread out from the goal. From above, all would have to sink first.
        gamma = self.params.gamma
        floor = min(self._what_if.reward.min(), 0.0) / (1 - gamma)
        self.tables = CRMTables(
            np.full((count, cells, states, moves), floor),
            np.tile(self._what_if.reward + gamma * self._what_if.carry * floor, (count, 1, 1)),
            np.zeros((count, cells, moves, OUTCOMES + 1)),
            np.zeros((count, cells), np.uint8),
            np.zeros((count, cells, moves)),
            np.zeros((count, cells), np.uint32),
            np.zeros(count, SWEEP),
        )
        self._agents = Agents(
            new_stream(self.seed, Purpose.LEARNER),
            self.worlds.actions[0],
            np.zeros(task.agents, np.uint32),
            *np.zeros((4, task.agents), bool),
        )

    def _train(self, until_steps: int, until_episodes: int) -> None:
        params = self.params
        rates = params.alpha, params.gamma, params.schedule, params.replays
        settings = Settings(*rates, self._around, self._running, self._what_if)
        train_crm(self.stage, settings, self.tables, self._agents, until_steps, until_episodes)

    def _parts(self) -> dict[str, Any]:
        return {"tables": self.tables, "agents": self._agents}

    def policy(self) -> TablePolicy:
        q = self.tables.q.transpose(0, 2, 1, 3).copy()
        tried = as_booleans(self.tables.tried, q.shape[3])[:, None]
        by_move = np.where(tried, q, -np.inf).transpose(3, 0, 1, 2).copy()
        best = by_move.max(0)
        # Rounding must not settle ties, or agents with tables of their own would part ways.
        actions = (by_move >= best - 1e-14 * np.abs(best)).argmax(0)
        return TablePolicy(self.task, self.memory, actions, q)
