"""How agents with models of their own end on one plan.

In each round, every agent claims how much it knows, and the best claim spreads. An agent that then
still holds its own claim makes a plan, and the best claimant's plan spreads. A plan is only the
posts, so it fits in a message. Each agent finds the way to its own post on its own model.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.formations.dealing import dealing_order
from swarm_envs.formations.itinerary import Itinerary, Style
from swarm_envs.formations.search import Search
from swarm_envs.formations.terrain import Terrain
from swarm_envs.formations.worth import step_prices
from swarm_envs.task.task import Task
from trainers.base.formation_policy import StateRoutes, assemble
from trainers.base.policy import GridPolicy
from trainers.base.table_policy import TablePolicy
from trainers.planning.alone import plan_alone

FIRST_CLAIM, FIRST_PLAN = 15, 20  # steps; both double each round
CLAIM = np.dtype([("rank", np.uint64)])  # the round, then the moves known, then the agent
_RUN = np.dtype(
    [
        ("state", np.uint16),
        ("target", np.uint16),
        ("post", np.uint32),
        ("end", np.uint32),  # places in the dealing order up to here take the post; 0 if unused
    ]
)
_RUNS_A_PAGE = 6
PAGE = np.dtype([("rank", np.uint64), ("runs", np.uint8, _RUNS_A_PAGE * _RUN.itemsize)])


def pages_for(task: Task) -> int:
    return int(np.count_nonzero(~task.guards.final)) + 1


def claims_at(step: int, links: Array) -> Array:
    """[agent] from `links[agent, link]`."""
    known = np.count_nonzero(links["went"], axis=1)
    return (step.bit_length() << 56 | known << 24 | np.arange(len(links))).astype(np.uint64)


def is_own(ranks: Array) -> Array:
    """[agent] whether the claim that it holds is the one that it made."""
    return ranks & np.uint64(2**24 - 1) == np.arange(len(ranks))


def write_plan(itinerary: Itinerary | None, agents: int, pages: Array) -> None:
    """Fill the pages' runs, with the states on the path first. A plan for one body has none."""
    runs = np.zeros(len(pages) * _RUNS_A_PAGE, _RUN)
    written = []
    for state, leg in itinerary.legs.items() if itinerary else ():
        posts = leg.posts[dealing_order(agents)]
        ends = np.append(np.flatnonzero(np.diff(posts)) + 1, agents)
        written += [(state, leg.target, posts[end - 1], end) for end in ends]
    runs[: len(written)] = written[: len(runs)]
    pages["runs"] = runs.view(np.uint8).reshape(len(pages), -1)


def own_posts(pages: Array, place: int) -> dict[int, tuple[int, int]]:
    """For the agent at that place in the dealing order: each state's post and next state."""
    runs = pages["runs"].copy().reshape(-1).view(_RUN)
    covering = runs[runs["end"] > place][::-1]  # reversed, so that a state's first run is kept
    return {state: (post, target) for state, target, post, _ in covering.tolist()}


def is_whole(pages: Array) -> Array:
    """[agent] whether all of its pages are from one plan."""
    return (pages["rank"] == pages["rank"][:, :1]).all(1)


def personal_policy(
    task: Task, terrains: Sequence[Terrain], pages: Array, gamma: float | None
) -> GridPolicy:
    """Each agent follows the plan on its `pages`, over its own terrain."""
    guards, places = task.guards, np.argsort(dealing_order(task.agents))
    alone = cache(
        lambda terrain: plan_alone(task, terrain, step_prices(guards, task.deadline)[0], gamma)
    )
    posts = [own_posts(own, place) for own, place in zip(pages, places, strict=True)]
    if not any(posts):
        plans = [alone(terrain) for terrain in terrains]
        actions, values = (
            np.concatenate([p.actions for p in plans]),
            np.concatenate([p.values for p in plans]),
        )
        return TablePolicy(task, "machine_state", actions, values)

    @cache
    def route(terrain: Terrain, state: int, post: int, target: int) -> Array:
        safety = guards.goal(guards.to_stay_safe(state, target), for_long=True)
        hazard = Search(guards, terrain, task.agents, Style().margin).hazard(safety, task.deadline)
        return terrain.moves_to(post, hazard)[None]

    by_state = {}
    for state in np.flatnonzero(~guards.final).tolist():
        routes = [
            route(terrain, state, *own[state]) if state in own else alone(terrain).actions[:, state]
            for terrain, own in zip(terrains, posts, strict=True)
        ]
        held = np.array([own[state][0] for own in posts if state in own], int)
        by_state[state] = StateRoutes(routes, np.arange(task.agents), held)
    return assemble(task, by_state, personal=True)
