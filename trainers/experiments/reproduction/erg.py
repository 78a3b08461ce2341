"""The Multi-ERG paper's Tables II to V."""

import time
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from swarm_envs.task.loading import load_task
from swarm_envs.task.task import Task
from trainers.base.algorithms import make_learner
from trainers.erg.learners import ErgQ
from trainers.erg.optimality import Judge
from trainers.experiments.comparison import OnProgress, in_parallel

MOST_EPISODES = 200
UNSEEN_MAPS = range(1000, 1030)
LEARNERS = ("q", "sarsa", "dyna-q")
EXPLORATIONS = {"ε = 0.09": 0.09, "random walk": 1.0}
PAPER_EPISODES = {"q": (30.1, 18.1, 7.9), "sarsa": (21.7, 14.3, 7.2), "dyna-q": (13.6, 9.0, 3.66)}
PAPER_MS = {
    "q": (3370, 2225.6, 1709.6),
    "sarsa": (3655, 2955.6, 2404.6),
    "dyna-q": (2088, 1595.6, 1044.6),
}
PLAIN, CONTROLLER, MULTI, CONTROL = "plain", "ERG", "Multi-ERG", "3 plain, one table"
SAVINGS = {
    "Table III: saved by ERG over the plain learner": (0, 1),
    "Table IV: saved by Multi-ERG over ERG": (1, 2),
    "Table V: saved by Multi-ERG over the plain learner": (0, 2),
}
DEFAULTS = "Our defaults on 30 other maps, one agent"

PaperTables = dict[str, list[dict[str, Any]]]


class Cost(NamedTuple):
    episodes: float  # each agent's
    steps: float  # of all agents together
    hazard_entries: float
    ms: float
    unfinished: float


def cost_of_optimal(
    task: Task, judge: Judge, algo: str, seed: int, params: Mapping[str, Any]
) -> Cost:
    """Train until the policy is optimal from the first agent's start. Nothing is ever reset."""
    learner: Any = make_learner(task, algo, seed, params)
    learner.advance(0)
    seconds, optimal, avoided = 0.0, False, np.zeros(task.grid.cells, bool)
    while not optimal and learner.episodes < MOST_EPISODES:
        began = time.process_time()
        learner.advance(episodes=1)
        seconds += time.process_time() - began
        # The paper's rule judges the inner learner's table. PPFERG only runs once it has stopped.
        planning = getattr(learner.params, "planning", False)
        actions = (learner.policy() if planning else learner.greedy_policy()).actions[0, 0]
        if isinstance(learner, ErgQ):
            avoided = learner.avoided_cells(0)
        optimal = judge.is_optimal(actions, task.grid.starts[:1], avoided)
    began = time.process_time()
    learner.policy()
    seconds += time.process_time() - began
    counts = (int(learner.progress[name]) for name in ("episodes", "agent_steps", "hazards"))
    return Cost(*counts, 1000 * seconds, not optimal)  # type: ignore[call-arg]


def _variants() -> dict[tuple[str, str, str], tuple[int, str, dict[str, Any]]]:
    variants = {}
    for exploration, epsilon in EXPLORATIONS.items():
        paper = {"preset": "paper", "epsilon": epsilon}
        for algo in LEARNERS:
            variants[exploration, algo, PLAIN] = 1, algo, paper
            variants[exploration, algo, CONTROLLER] = 1, f"erg-{algo}", paper
            variants[exploration, algo, MULTI] = 3, f"erg-{algo}", paper
            variants[exploration, algo, CONTROL] = 3, algo, paper | {"tables": "shared"}
    return variants


_DEFAULT_VARIANTS: dict[str, tuple[int, str, dict[str, Any]]] = {
    "q": (1, "q", {}),
    "q, alpha = 1": (1, "q", {"alpha": 1}),
    "erg-q": (1, "erg-q", {}),
    "erg-q, alpha = 1e-9": (1, "erg-q", {"alpha": 1e-9}),
    "erg-q, no constraints": (1, "erg-q", {"theta": -1e9}),
}


def _on_map(
    seed: int, runs: int, variants: list[tuple[int, str, dict[str, Any]]]
) -> list[list[Cost]]:
    tasks = {
        agents: load_task("ErgGrid-v0", agents=agents, map={"seed": seed}) for agents in (1, 3)
    }
    judge = Judge(tasks[1], 0.9)
    return [
        [cost_of_optimal(tasks[agents], judge, algo, run, params) for run in range(runs)]
        for agents, algo, params in variants
    ]


def tables(
    maps: int = 10,
    runs: int = 10,
    jobs: int | None = None,
    on_progress: OnProgress = lambda done, total: None,
) -> PaperTables:
    for algo in ("q", "erg-q"):
        make_learner("ErgGrid-v0", algo).advance(0)  # compile once, not in every process
    variants = _variants()
    calls = [partial(_on_map, seed, runs, list(variants.values())) for seed in range(maps)]
    calls += [
        partial(_on_map, seed, runs, list(_DEFAULT_VARIANTS.values())) for seed in UNSEEN_MAPS
    ]
    done = in_parallel(calls, jobs, on_progress)
    costs = dict(zip(variants, np.concatenate(done[:maps], axis=1), strict=True))
    kinds = (PLAIN, CONTROLLER, MULTI)

    result: PaperTables = {"Table II: means until the policy is optimal": []}
    for (exploration, algo, kind), measured in costs.items():
        paper = PAPER_EPISODES[algo][kinds.index(kind)] if kind in kinds else None
        names = {"exploration": exploration, "learner": algo, "kind": kind}
        result["Table II: means until the policy is optimal"].append(
            names | _means(measured) | {"paper_episodes": paper}
        )
    for title, (old, new) in SAVINGS.items():
        result[title] = []
        for exploration in EXPLORATIONS:
            for algo in LEARNERS:
                before, after = (_means(costs[exploration, algo, kinds[k]]) for k in (old, new))
                saved = {
                    f"{key}_%": _saving(before[key], after[key])
                    for key in before
                    if key != "unfinished"
                }
                saved["paper_episodes_%"] = _saving(
                    PAPER_EPISODES[algo][old], PAPER_EPISODES[algo][new]
                )
                saved["paper_ms_%"] = _saving(PAPER_MS[algo][old], PAPER_MS[algo][new])
                result[title].append({"exploration": exploration, "learner": algo, **saved})
    unseen = zip(_DEFAULT_VARIANTS, np.concatenate(done[maps:], axis=1), strict=True)
    result[DEFAULTS] = [{"learner": name, **_means(measured)} for name, measured in unseen]
    return result


def _means(costs: Any) -> dict[str, Any]:
    means = Cost(*costs.mean(0).round(2).tolist())._asdict()
    return {
        "episodes": means.pop("episodes"),
        "episodes_sd": round(float(costs[:, 0].std()), 2),
        **means,
    } | {"unfinished": int(costs[:, -1].sum())}


def _saving(before: float, after: float) -> int | None:
    return round(100 * (1 - after / before)) if before else None
