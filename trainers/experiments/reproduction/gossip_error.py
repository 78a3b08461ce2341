"""The gossip error in simulation, beside Equation 10 and the corrected bound."""

from typing import NamedTuple

import numpy as np

from swarm_envs.core.bodies.types import STAY
from swarm_envs.envs.registry import vector_env
from swarm_envs.gossip.bounds import error_bound, lambda2, printed_bound
from swarm_envs.render.colours import STRONG
from swarm_envs.support.files import Target

AGENTS, WORLDS, STEPS = 50, 200, 500


class Errors(NamedTuple):
    """For each step: the worst agent's error in the mean of x, averaged over worlds."""

    measured: list[float]
    corrected: list[float]
    printed: list[float]


def simulate(moving: bool, graph: str = "complete") -> Errors:
    task = {
        "map": "\n".join(["." * 10] * 10),
        "agents": AGENTS,
        "max_cycles": STEPS + 1,
        "machine": {"start": "idle", "edges": [{"from": "idle", "to": "idle"}]},
        "gossip": {"graph": graph, "exchanges": 1, "confirm": 0},
    }
    env, random = vector_env(task, WORLDS), np.random.default_rng(0)
    env.reset(seed=0)
    arrays, measured = env.worlds.arrays, []
    for _ in range(STEPS + 1):
        measured.append(
            float(np.abs(arrays.consensus.estimates[:, 0] - arrays.moments[:, 0]).max(1).mean())
        )
        env.step(random.integers(0 if moving else STAY, STAY + 1, (WORLDS, AGENTS)))
    settings = (lambda2(env.task) or 0.0, AGENTS, measured[0], float(moving))
    corrected, printed = (
        [bound(t, *settings) for t in range(STEPS + 1)] for bound in (error_bound, printed_bound)
    )
    return Errors(measured, corrected, printed)


def draw(target: Target, cases: dict[str, Errors]) -> None:
    from matplotlib.ticker import NullFormatter

    from swarm_envs.support.figures import figure

    labels = ("measured", "corrected bound", "Equation 10 as printed")
    with figure(target, 9, 3.6) as canvas:
        canvas.subplots_adjust(0.09, 0.14, 0.98, 0.9, wspace=0.28)
        for axes, (title, errors) in zip(
            canvas.subplots(1, len(cases)), cases.items(), strict=True
        ):
            for values, label, colour, dashes in zip(
                errors, labels, STRONG, ("-", "--", ":"), strict=False
            ):
                axes.plot(values, dashes, color=colour, label=label, linewidth=2)
            axes.set(
                title=title, xlabel="Steps", ylabel="Worst agent's error (cells)", yscale="log"
            )
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter(NullFormatter())
        canvas.axes[0].legend(loc="lower left")
