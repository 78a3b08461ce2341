"""The papers' claims, each beside our figure. Every verdict is computed from the measurements."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from trainers.evaluation.scores import SOLVED
from trainers.experiments.comparison import Trial, summary
from trainers.experiments.reproduction import erg, plan
from trainers.experiments.reproduction.measuring import Measurements

Claim = tuple[str, str, bool | None]  # the paper's, ours, and whether it is reproduced
NEAR = 0.75  # a saving counts as reproduced at this share of the paper's
_VERDICTS = {True: "reproduced", False: "not reproduced", None: "not run"}


def claims(measured: Measurements) -> list[dict[str, Any]]:
    return [
        {"paper": paper, "claim": claim, "ours": ours, "verdict": _VERDICTS[held]}
        for paper, found in (
            ("Swarm-QRM", _swarm_qrm(measured)),
            ("Multi-ERG", _multi_erg(measured)),
        )
        for claim, ours, held in found
    ]


def _success_at(trials: Sequence[Trial], step: int) -> float:
    latest = ([row for row in trial.rows if row["env_steps"] <= step][-1] for trial in trials)
    return float(np.mean([row["success_rate"] for row in latest]))


def _speed(trials: Sequence[Trial]) -> str:
    figures = summary(trials)
    median = f", median {figures['steps_to_solve']:,} steps" if figures["steps_to_solve"] else ""
    return f"{figures['solved']} of {figures['seeds']} seeds solve it{median}"


def _swarm_qrm(measured: Measurements) -> Iterator[Claim]:
    for study, task, budget in (1, plan.PICKUP, 20_000), (2, plan.RESCUE, 250_000):
        trials = measured.trials[task]
        for name, words in (
            (plan.QRM, "Swarm-QRM (with our shared draws)"),
            (plan.PRINTED, plan.PRINTED),
        ):
            median = summary(trials[name])["steps_to_solve"]
            claim = f"{words} solves Case Study {study} within {budget:,} steps"
            yield claim, _speed(trials[name]), median is not None and median <= budget
        if study == 1:
            share = _success_at(trials[plan.QAS], budget)
            ours = f"{share:.0%} success at {budget:,} steps; {_speed(trials[plan.QAS])}"
            yield "QAS has only reached 50% by then", ours, 0.25 <= share <= 0.75
        for name in (plan.DDQN,) if study == 1 else (plan.QAS, plan.DDQN):
            claim = f"{name} stays at zero in Case Study {study}"
            if name not in trials:
                yield claim, "needs --full", None
                continue
            last = trials[name][0].rows[-1]["env_steps"]
            share = _success_at(trials[name], last)
            yield (
                claim,
                f"{share:.0%} success at {last:,} steps; {_speed(trials[name])}",
                share < 0.05,
            )
    scattered = measured.trials[plan.SCATTERED[0]][f"{plan.QRM}, a table each"]
    last = scattered[0].rows[-1]["env_steps"]
    share = _success_at(scattered, last)
    yield (
        "Each agent converges to its optimal policy (Section VII)",
        f"when scattered, {share:.0%} success at {last:,} steps (a run cannot refute a limit)",
        share >= SOLVED,
    )
    still = measured.errors["Still agents"]
    ours = (
        f"after {len(still.measured) - 1} steps the error is {still.measured[-1]:.2g}, Equation 10 "
        f"gives {still.printed[-1]:.2g}, and the corrected bound {still.corrected[-1]:.2g}"
    )
    yield (
        "Equation 10 bounds the error",
        ours,
        bool(np.less_equal(still.measured, still.printed).all()),
    )


def _multi_erg(measured: Measurements) -> Iterator[Claim]:
    found = [report["avoid"] == [["A"], ["B"], ["A", "B"]] for report in measured.erg_example]
    yield (
        "The controller learns to avoid A, B and A∧B",
        f"in {sum(found)} of {len(found)} runs",
        all(found),
    )
    subjects = ("ERG over Q-learning", "Multi-ERG over ERG", "Multi-ERG over Q-learning")
    for title, subject in zip(erg.SAVINGS, subjects, strict=True):
        rows = [row for row in measured.erg_tables[title] if row["learner"] == "q"]
        for row in rows:
            paper = row["paper_episodes_%"]
            claim = f"{subject} saves {paper}% of episodes ({row['exploration']})"
            ours = f"{row['episodes_%']}% of episodes, {row['steps_%']}% of total steps"
            yield claim, ours, row["episodes_%"] >= NEAR * paper
            paper, saved = row["paper_ms_%"], row["ms_%"]
            claim = f"{subject} saves {paper}% of the time ({row['exploration']})"
            yield claim, f"{saved}% of processor time", saved >= NEAR * paper
