"""Make plans from the simplest to the most careful, rehearse each, and keep the best.

A planner reads the task's machine, zones, size and gossip settings. Walls, starts, slip, noise and
stuck agents come from the terrain alone.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from swarm_envs.formations.itinerary import Itinerary, Style
from swarm_envs.formations.terrain import Terrain
from swarm_envs.formations.worth import step_prices
from swarm_envs.task.task import Task
from trainers.base.formation_policy import StateRoutes, assemble
from trainers.base.policy import GridPolicy
from trainers.planning.alone import plan_alone
from trainers.planning.pricing import Caution, priced_routes
from trainers.planning.rehearsal import Rehearsal, Verdict

_STYLES = (
    Style(),
    Style(margin=2.0, gathers=False, seed=1),
    Style(margin=0.5, seed=2),
    Style(margin=0.25, wary=False, hasty=True, seed=3),
    Style(gathers=False, restarts=19, seed=4),
    Style(margin=4.0, gathers=False, restarts=19, seed=5),
)
_THOROUGH = _STYLES[4]
_MARGINS_ON_THE_WAY = (0.8, 0.4, 0.01)
_PRICED_ITINERARIES = 2


class Rehearsed(NamedTuple):
    policy: GridPolicy
    itinerary: Itinerary | None  # None for a plan for one body
    verdict: Verdict


def best_plan(task: Task, terrain: Terrain, gamma: float | None, timed: bool = True) -> Rehearsed:
    """Without `timed`, no route is priced over time."""
    rehearsal, tried = Rehearsal(task, terrain), list[Rehearsed]()
    for policy, itinerary in _plans(task, terrain, gamma, tried, timed):
        to_beat = max((outcome.verdict.success for outcome in tried), default=0.0)
        tried.append(Rehearsed(policy, itinerary, rehearsal.judge(policy, to_beat)))
        if tried[-1].verdict.is_good_enough:
            break
    return max(tried, key=_merit)


def _merit(outcome: Rehearsed) -> tuple[Any, ...]:
    """Among plans that never succeed, formations come first: they can say what is missing."""
    success, *others = outcome.verdict.merit
    hopeless = not success and not outcome.policy.task.guards.endless
    holds = outcome.itinerary is not None and not outcome.itinerary.problem()
    return success, hopeless and holds, hopeless and outcome.itinerary is not None, *others


def _plans(
    task: Task, terrain: Terrain, gamma: float | None, tried: list[Rehearsed], timed: bool
) -> Iterator[tuple[GridPolicy, Itinerary | None]]:
    """`tried` grows as the caller rehearses each one."""
    is_alone = task.agents == 1 or task.rules.own_machines
    if is_alone or not terrain.can_drift:
        for price in dict.fromkeys(step_prices(task.guards, task.deadline)):
            yield plan_alone(task, terrain, price, gamma), None
            if tried[-1].verdict.success == 1:  # any penalty that it paid was the least it could
                return
    if is_alone:
        return
    for itinerary in _itineraries(task, terrain, gamma):
        yield assemble(task, plain_routes(terrain, itinerary)), itinerary
    if not timed:
        return
    harmed = [
        o.itinerary for o in tried if o.itinerary and o.verdict.harm and not o.itinerary.problem()
    ]
    for itinerary in harmed[:_PRICED_ITINERARIES]:
        for routes in _priced(task, terrain, itinerary):
            yield assemble(task, routes), itinerary


def _itineraries(task: Task, terrain: Terrain, gamma: float | None) -> Iterator[Itinerary]:
    """Each distinct one. Where the first finds no formation, only a longer search is tried."""
    seen, styles = set[Any](), list(_STYLES)
    while styles:
        itinerary = Itinerary(
            task.guards, terrain, task.agents, task.deadline, styles.pop(0), gamma
        )
        if itinerary.problem() and not seen:
            styles = [_THOROUGH]
        legs = [itinerary.legs[state] for state in itinerary.path]
        key = tuple((leg.formation.posts, leg.formation.counts, leg.hazard.key) for leg in legs)
        if key not in seen:
            seen.add(key)
            yield itinerary


def plain_routes(terrain: Terrain, itinerary: Itinerary) -> dict[int, StateRoutes]:
    """Each agent takes the cheapest way to its post."""
    moves_to = cache(lambda post, key: terrain.moves_to(post, hazards[key])[None])
    hazards = {leg.hazard.key: leg.hazard for leg in itinerary.legs.values()}
    by_state = {}
    for state, leg in itinerary.legs.items():
        posts = leg.formation.posts
        routes = [moves_to(post, leg.hazard.key) for post in posts]
        if len(posts) == 1:
            by_state[state] = StateRoutes(routes, np.broadcast_to(0, len(leg.posts)), leg.posts[:1])
        else:
            by_state[state] = StateRoutes(routes, np.searchsorted(posts, leg.posts), leg.posts)
    return by_state


def _priced(task: Task, terrain: Terrain, itinerary: Itinerary) -> Iterator[dict[int, StateRoutes]]:
    guards, plain = task.guards, plain_routes(terrain, itinerary)
    legs = {state: itinerary.legs[state] for state in itinerary.path}
    read = {state: guards.features_read(leg.safety) for state, leg in legs.items()}
    # The mean must pass a hazard on one side, and prices alone cannot choose which.
    reads_mean = any((features < 2).any() for features in read.values())
    for margin in _MARGINS_ON_THE_WAY:
        for lean in (0, 1, -1) if reads_mean else (0,):
            routes = dict(plain)
            for state, leg in legs.items():
                if len(read[state]):
                    caution = Caution(margin, lean)
                    routes[state] = (
                        priced_routes(guards, terrain, leg, task.deadline, caution) or plain[state]
                    )
            yield routes
