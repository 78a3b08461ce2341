"""Whether a task's gossip is enough for it."""

import math
from typing import Any

import numpy as np

from swarm_envs.gossip.bounds import contraction, error_bound, lambda2
from swarm_envs.task.task import Task


def gossip_report(task: Task, stops: int) -> tuple[dict[str, Any], list[str]]:
    """Figures and warnings. `stops` is how many states agents must agree on before the last."""
    channel, spec = task.rules.channel, task.spec
    second, shortest = lambda2(task), task.shortest_steps
    report: dict[str, Any] = {
        "lambda2": second,
        "exchanges": channel.exchanges,
        "confirm": channel.confirm,
    }
    if spec.scope == "agent":
        return report, []

    expected = bound = None
    if task.moves_as_one:
        expected = bound = 0.0
    elif second is not None:
        steps, starts = shortest or task.deadline, np.array(task.grid.xy(task.grid.starts))
        # Uncorrelated nudges add in squares. Slip and noise each nudge an agent along an axis.
        nudge = 2 * spec.slip / spec.moves + spec.noise
        squared = contraction(second, channel.exchanges, channel.loss) ** 2
        nudges = steps if squared == 1 else (1 - squared**steps) / (1 - squared)
        expected = math.sqrt(squared**steps * starts.var(1).max() + nudge * nudges)
        farthest = float(np.ptp(starts, axis=1).max())
        bound = error_bound(
            steps, second, task.agents, farthest, 1.0, channel.exchanges, channel.loss
        )

    wait = 0.0 if task.moves_as_one and not channel.confirm else _steps_to_agree(task)
    needed = (shortest or 0) / (1 - spec.slip if spec.slip < 1 else 1) + (stops and stops * wait)
    covered = channel.confirm > 0 or (expected is not None and expected <= spec.gossip.margin)
    report |= {
        "expected_error": expected,
        "error_bound": bound,
        "margin_enough": bool(covered or not stops),
        "exchanges_enough": bool(not (stops and wait) or needed <= task.deadline),
    }
    warnings = []
    if not report["margin_enough"] and spec.gossip.confirm is not None:
        warnings.append(
            "gossip.margin does not cover the estimates' error, so agents may see labels that are "
            "false; set gossip.confirm to auto"
        )
    if not report["exchanges_enough"]:
        about = f"about {needed:,.0f} steps" if channel.exchanges else "for ever"
        warnings.append(
            f"too few exchanges: with {channel.exchanges:,} a step, agreeing at each stop makes an "
            f"episode take {about}, and the deadline is {task.deadline:,}; raise gossip.exchanges "
            "(agents/2 works well) or the deadline"
        )
    return report, warnings


def _steps_to_agree(task: Task) -> float:
    """A rule of thumb: confirming, then spreading, each take about one meeting for each hop."""
    channel = task.rules.channel
    meetings = 2 * channel.exchanges * (1 - channel.loss) / task.agents
    return 2 * max(channel.confirm, math.log2(task.agents)) / meetings if meetings else math.inf
