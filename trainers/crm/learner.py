"""Swarm-CRM as a learner: it learns the moves, and plans on the known machine."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from pydantic import Field

from swarm_envs.core.arrays import Array
from swarm_envs.support.errors import InputError
from trainers.base.policy import GridPolicy
from trainers.crm.agreement import (
    CLAIM,
    FIRST_CLAIM,
    FIRST_PLAN,
    PAGE,
    claims_at,
    is_own,
    is_whole,
    pages_for,
    personal_policy,
    write_plan,
)
from trainers.crm.migration import from_format_1
from trainers.planning.estimation import identity_of
from trainers.planning.experience import Experience
from trainers.planning.leading import lead_on
from trainers.planning.planner import Rehearsed, best_plan, shareable_itinerary
from trainers.planning.survey import no_lead
from trainers.planning.surveyor import Surveyor, SurveyParams, next_doubling

_FIRST_LEAD = 8 * FIRST_PLAN  # most maps are known by then


class CRMParams(SurveyParams):
    gamma: float | None = Field(None, gt=0, lt=1)
    """The discount on rewards. By default there is one only in a task that never ends."""


class SwarmCRM(Surveyor[CRMParams]):
    params_model = CRMParams
    knowledge = ("experience.", "novelty", "plan.")

    def _build(self) -> None:
        if self.task.spec.collisions and self.params.tables != "shared":
            raise InputError("with collisions, swarm-crm needs tables=shared")
        pages = 1 if self.params.tables == "shared" else pages_for(self.task)
        self._build_survey(other_bytes=2 * pages * PAGE.itemsize)
        self._claims = np.zeros((self.count, 1), CLAIM)
        self._pages = np.zeros((self.count, pages), PAGE)
        self._last_whole = self._pages.copy()  # to follow while a new plan is still arriving
        self._open_mail(self.experience.starts, self._claims, self._pages)
        self._plans: dict[bytes, Rehearsed] = {}
        # What the shared table held when the explorers' lead was last due.
        self._lead_from = Experience(*(part[:1].copy() for part in self.experience))
        self._lead_is_due = False

    def _train(self, until_steps: int, until_episodes: int) -> None:
        must_agree = self.count > 1 and not self.task.rules.own_machines
        while True:
            if self._lead_is_due:
                self._update_lead()
            claiming, planning = (
                next_doubling(self.steps, first) for first in (FIRST_CLAIM, FIRST_PLAN)
            )
            self._survey(min(until_steps, claiming, planning), until_episodes)
            if self.count == 1 and self.steps == planning >= _FIRST_LEAD:
                self.copy_experience(self._lead_from)
                self._lead_is_due = True
            if must_agree and self.steps == claiming:
                self._claims["rank"][:, 0] = claims_at(self.steps, self.experience.links)
            if must_agree and self.steps == planning:
                self._make_plans()
            if self.steps >= until_steps or self.episodes >= until_episodes:
                return

    def _update_lead(self) -> None:
        """The lead is worked out from a record, so that a resumed run has the same one."""
        self.lead, self._lead_is_due = no_lead(len(self.task.states)), False
        if self.steps >= _FIRST_LEAD and self._lead_from.links["tried"].any():
            self.lead = lead_on(self.task, self.terrain(0, self._lead_from))

    def restore(self, saved: Mapping[str, Array]) -> None:
        super().restore(saved)
        self._lead_is_due = self.count == 1

    def _make_plans(self) -> None:
        self._last_whole[...] = self._followed()
        ranks, terrains = self._claims["rank"][:, 0], self.terrains(identity_of)
        # Dealing by each agent's start would make a plan too long to send.
        plan = cache(
            lambda terrain: shareable_itinerary(
                self.task, replace(terrain, dealt=False), self.params.gamma
            )
        )
        for agent in np.flatnonzero(is_own(ranks)):
            write_plan(plan(terrains[agent]), self.task.agents, self._pages[agent])
            self._pages["rank"][agent] = ranks[agent]

    def _followed(self) -> Array:
        return np.where(is_whole(self._pages)[:, None], self._pages, self._last_whole)

    def _parts(self) -> dict[str, Any]:
        plans = {"plan.pages": self._pages, "plan.last_whole": self._last_whole}
        return super()._parts() | plans | {"claims": self._claims, "lead": self._lead_from}

    def _migrated(self, stored: dict[str, Array]) -> dict[str, Array]:
        return from_format_1(stored, self.task.grid) if "tables.counts" in stored else stored

    def _shared_plan(self) -> Rehearsed:
        terrain = self.terrain()
        if (key := identity_of(terrain)) not in self._plans:
            self._plans = {key: best_plan(self.task, terrain, self.params.gamma)}
        return self._plans[key]

    def policy(self) -> GridPolicy:
        if self.count == 1:
            return self._shared_plan().policy
        return personal_policy(
            self.task, self.terrains(identity_of), self._followed(), self.params.gamma
        )

    def warnings(self) -> list[str]:
        if self.count > 1:
            return []
        _, itinerary, verdict = self._shared_plan()
        if itinerary and not verdict.is_good_enough and (problem := itinerary.problem()):
            return [
                f"on the {len(itinerary.terrain.sites):,} cells that agents have seen, {problem[1]}"
            ]
        return []
