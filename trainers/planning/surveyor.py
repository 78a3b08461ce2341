"""What the learners that model the moves have in common."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, TypeVar

import numpy as np

from swarm_envs.core.arrays import Array, bytes_of, item_at, zeros
from swarm_envs.core.random import Purpose, new_stream
from swarm_envs.formations.terrain import Terrain, cells_ahead
from trainers.base.learner import Learner
from trainers.base.messages import Mail, mail_state, open_mail
from trainers.base.params import Params
from trainers.planning.estimation import estimate_terrain
from trainers.planning.experience import Experience, experience_axes
from trainers.planning.survey import SCOUTS, Explorers, Ground, no_lead, survey


class SurveyParams(Params):
    tables: Literal["agent", "shared", "gossip"] = "shared"
    """One for all; or one for each agent, which with `gossip` it adds to in meetings."""


P = TypeVar("P", bound=SurveyParams)


class Surveyor(Learner[P]):
    plans = True
    mail: Mail

    def _build_survey(self, other_bytes: int, as_one_body: bool = False) -> None:
        """`other_bytes` is the size of whatever else each table holds."""
        task, grid = self.task, self.task.grid
        self.count = count = 1 if self.params.tables == "shared" else task.agents
        axes = experience_axes(grid.cells, task.agents)
        each = bytes_of(Experience, axes) + 16 * grid.cells + other_bytes
        self.require_tables(count * each, each)
        self.experience = zeros(Experience, count, axes)
        self._novelty = np.zeros((count, grid.cells, 4), np.float32)
        self.lead = no_lead(len(task.states))
        self._ground = Ground(
            ahead=cells_ahead(grid.height, grid.width),
            width=grid.width,
            pooled=count == 1,
            can_stay=task.spec.moves == 5,
            sends_scouts=task.spec.scope == "swarm" and not as_one_body,
            shared_draws=as_one_body,
        )
        self._explorers = Explorers(
            stream=new_stream(self.seed, Purpose.LEARNER),
            actions=self.worlds.actions[0],
            origin=np.zeros(task.agents, np.uint32),
            acting=np.zeros(task.agents, bool),
            unsettled=np.zeros(task.agents, bool),
            mobile=np.zeros(task.agents, bool),
            home=np.zeros(task.agents, np.uint32),
            strayed=np.zeros(task.agents, np.uint8),
            scouts=np.array([(1, 0, False)], SCOUTS),
        )

    def _open_mail(self, *ledgers: Array) -> None:
        self.mail = open_mail(
            [self.experience.links, *ledgers], self.params.tables == "gossip", self.seed
        )

    def _survey(self, until_steps: int, until_episodes: int) -> None:
        learning = self._ground, self.experience, self._novelty, self._explorers, self.mail
        survey(self.stage, *learning, self.lead, until_steps, until_episodes)

    def _parts(self) -> dict[str, Any]:
        own = {"experience": self.experience, "novelty": self._novelty, "agents": self._explorers}
        return own | mail_state(self.mail)

    @property
    def bytes_per_agent(self) -> float | None:
        return None if self.params.tables == "shared" else self.mail.sent[0] / self.task.agents

    def terrain(self, table: int = 0, experience: Experience | None = None) -> Terrain:
        """The map as that table's owners know it."""
        task, known = self.task, item_at(experience or self.experience, table)
        terrain = estimate_terrain(
            known, (task.grid.height, task.grid.width), task.spec.moves, task.agents
        )
        return replace(terrain, solid=task.spec.collisions and task.agents > 1)

    def terrains(
        self, identity: Callable[[Terrain], bytes], experience: Experience | None = None
    ) -> list[Terrain]:
        """[table]. Those with one identity are one object, so that work on them is done once."""
        distinct: dict[bytes, Terrain] = {}
        each = (self.terrain(table, experience) for table in range(self.count))
        return [distinct.setdefault(identity(terrain), terrain) for terrain in each]

    def copy_experience(self, kept: Experience) -> None:
        for copy, live in zip(kept, self.experience, strict=True):
            copy[...] = live


def next_doubling(step: int, first: int) -> int:
    """The least of first, 2 first, 4 first... that is after the step."""
    return first << (step // first).bit_length()
