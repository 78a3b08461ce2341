"""Swarm-CRM as a learner: it learns the moves, and plans on the known machine."""

from typing import Any, Literal

import numpy as np
from pydantic import Field

from swarm_envs.core.arrays import Array, bytes_of, item_at, zeros
from swarm_envs.core.random import Purpose, new_stream
from swarm_envs.formations.terrain import Terrain, cells_ahead
from trainers.base.learner import Learner
from trainers.base.params import Params
from trainers.base.policy import GridPolicy
from trainers.crm.loop import Explorers, Ground, explore
from trainers.crm.migration import from_format_1
from trainers.planning.estimation import estimate_terrain, identity_of
from trainers.planning.experience import Experience, experience_axes
from trainers.planning.planner import Rehearsed, best_plan


class CRMParams(Params):
    gamma: float | None = Field(None, gt=0, lt=1)
    """The discount on rewards. By default there is one only in a task that never ends."""
    tables: Literal["agent", "shared"] = "shared"
    """One model of the moves for each agent, or one for all."""


class SwarmCRM(Learner[CRMParams]):
    params_model = CRMParams
    plans = True
    knowledge = ("experience.", "novelty")

    def _build(self) -> None:
        task, grid = self.task, self.task.grid
        count = 1 if self.params.tables == "shared" else task.agents
        axes = experience_axes(grid.cells, task.agents)
        each = bytes_of(Experience, axes) + 16 * grid.cells
        self.require_tables(count * each, each)
        self.experience = zeros(Experience, count, axes)
        self._novelty = np.zeros((count, grid.cells, 4), np.float32)
        self._ground = Ground(
            ahead=cells_ahead(grid.height, grid.width),
            can_stay=task.spec.moves == 5,
            shares_fate=task.spec.scope == "swarm",
        )
        self._explorers = Explorers(
            stream=new_stream(self.seed, Purpose.LEARNER),
            actions=self.worlds.actions[0],
            origin=np.zeros(task.agents, np.uint32),
            acting=np.zeros(task.agents, bool),
            unsettled=np.zeros(task.agents, bool),
            mobile=np.zeros(task.agents, bool),
            scouts=np.array([1, 0]),
        )
        self._plans: dict[bytes, Rehearsed] = {}

    def _train(self, until_steps: int, until_episodes: int) -> None:
        learning = self._ground, self.experience, self._novelty, self._explorers
        explore(self.stage, *learning, until_steps, until_episodes)

    def _parts(self) -> dict[str, Any]:
        return {"experience": self.experience, "novelty": self._novelty, "agents": self._explorers}

    def _migrated(self, stored: dict[str, Array]) -> dict[str, Array]:
        return from_format_1(stored) if "tables.counts" in stored else stored

    def terrain(self, table: int = 0) -> Terrain:
        """The map as that table's owners know it."""
        task = self.task
        shape = task.grid.height, task.grid.width
        return estimate_terrain(
            item_at(self.experience, table), shape, task.spec.moves, task.agents
        )

    def _plan(self) -> Rehearsed:
        terrain = self.terrain()
        if (key := identity_of(terrain)) not in self._plans:
            self._plans = {key: best_plan(self.task, terrain, self.params.gamma)}
        return self._plans[key]

    def policy(self) -> GridPolicy:
        return self._plan().policy

    def warnings(self) -> list[str]:
        _, itinerary, verdict = self._plan()
        if itinerary and not verdict.is_good_enough and (problem := itinerary.problem()):
            return [
                f"on the {len(itinerary.terrain.sites):,} cells that agents have seen, {problem[1]}"
            ]
        return []
