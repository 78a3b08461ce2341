"""Run the report's experiments. Each part is saved as it ends, so that a report can resume."""

import hashlib
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from swarm_envs.task.loading import load_task
from trainers.base.algorithms import make_learner
from trainers.evaluation.scores import evaluate
from trainers.experiments import comparison
from trainers.experiments.comparison import Entry, OnProgress, Trial
from trainers.experiments.reproduction import erg, gossip_error, plan
from trainers.experiments.reproduction.random_tasks import random_task
from trainers.runs.folder import write_json


class Measurements(NamedTuple):
    trials: dict[str, dict[str, list[Trial]]]  # by task and entry
    faults: dict[tuple[str, str], list[dict[str, Any]]]  # by task and fault: each seed's scores
    variants: dict[str, list[dict[str, Any]]]  # likewise, by name
    random_tasks: list[list[dict[str, Any]]]  # likewise
    erg_tables: erg.PaperTables
    erg_example: list[dict[str, Any]]
    errors: dict[str, gossip_error.Errors]


def measure(
    folder: Path, full: bool, seeds: int, jobs: int | None, on_progress: OnProgress
) -> Measurements:
    folder.mkdir(exist_ok=True)
    studies = plan.studies(full)
    for algo in {algo for study in studies.values() for algo, _ in study.entries.values()}:
        make_learner(plan.PICKUP, algo).advance(0)  # compile once, not in every process
    variants = {name: one for group in plan.VARIANTS.values() for name, one in group.items()}
    parts: dict[tuple[Any, ...], Callable[[], Any]] = {}
    for task, study in studies.items():
        for name, entry in study.entries.items():
            for seed in range(min(seeds, plan.DDQN_SEEDS) if name == plan.DDQN else seeds):
                parts[task, name, seed] = partial(_trial, task, entry, seed, study.steps)
    for seed in range(seeds):
        for task in plan.SCATTERED:
            parts["faults", task, seed] = partial(_under_faults, task, seed)
        for name, variant in variants.items():
            parts["variant", name, seed] = partial(_on_variant, variant, seed)
    for number in range(plan.RANDOM_TASKS):
        parts["random", number] = partial(_on_random_task, number, seeds)

    total = len(parts) + seeds + len(erg.UNSEEN_MAPS)
    calls = [partial(_saved, folder, key, call) for key, call in parts.items()]
    done = dict(
        zip(
            parts,
            comparison.in_parallel(calls, jobs, lambda n, _: on_progress(n, total)),
            strict=True,
        )
    )
    tables = partial(
        erg.tables, seeds, seeds, jobs, lambda n, _: on_progress(len(parts) + n, total)
    )
    trials: dict[str, dict[str, list[Trial]]] = {task: {} for task in studies}
    for key, trial in done.items():
        if key[0] in trials:
            trials[key[0]].setdefault(key[1], []).append(Trial(*trial))
    return Measurements(
        trials,
        {
            (task, name): [done["faults", task, seed][name] for seed in range(seeds)]
            for task in plan.SCATTERED
            for name in done["faults", task, 0]
        },
        {name: [done["variant", name, seed] for seed in range(seeds)] for name in variants},
        [done["random", number] for number in range(plan.RANDOM_TASKS)],
        _saved(folder, ("erg",), tables),
        [_on_example(algo, seed) for algo in erg.LEARNERS for seed in range(seeds)],
        {
            "Still agents": gossip_error.simulate(False),
            "Moving agents": gossip_error.simulate(True),
        },
    )


def _saved(folder: Path, key: tuple[Any, ...], call: Callable[[], Any]) -> Any:
    path = folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.json"
    if not path.exists():
        write_json(path, call())
    return json.loads(path.read_bytes())


def _trial(task: str, entry: Entry, seed: int, steps: int) -> Trial:
    return comparison.run_trial(load_task(task), entry, seed, steps)


def trained(task: Any, algo: str, seed: int, steps: int, **params: Any) -> Any:
    learner = make_learner(task, algo, seed, params)
    learner.advance(steps)
    return learner


def _on_variant(variant: plan.Variant, seed: int) -> dict[str, Any]:
    learner = trained(
        load_task(variant.task, **variant.overrides), variant.algo, seed, variant.steps
    )
    return evaluate(learner.policy(), seed=seed)


def _under_faults(task: str, seed: int) -> dict[str, dict[str, Any]]:
    policies = {
        name: trained(load_task(task, **overrides), "swarm-crm", seed, plan.FAULT_STEPS).policy()
        for name, overrides in plan.FAULTS.items()
    }
    policies[plan.SCALED_UP] = policies["none"].on(agents=plan.SCALED_AGENTS)
    return {name: evaluate(policy, seed=seed) for name, policy in policies.items()}


def _on_random_task(number: int, seeds: int) -> list[dict[str, Any]]:
    task = random_task(number)
    policies = (
        trained(task, "swarm-crm", seed, plan.RANDOM_TASK_STEPS).policy() for seed in range(seeds)
    )
    return [
        evaluate(p, seed=seed) | {"shortest_steps": task.shortest_steps}
        for seed, p in enumerate(policies)
    ]


def _on_example(algo: str, seed: int) -> dict[str, Any]:
    return trained("ErgExample-v0", f"erg-{algo}", seed, 20_000, preset="paper").report()
