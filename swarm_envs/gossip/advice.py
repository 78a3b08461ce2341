"""Whether a task's gossip is enough for it.

`stops` is how many machine states the agents must agree on before the last.
"""

import math
from typing import Any

import numpy as np

from swarm_envs.gossip.bounds import contraction, error_bound, lambda2
from swarm_envs.gossip.channel import hops_to_confirm, weight_matrix
from swarm_envs.task.task import Task


def error_report(task: Task, stops: int) -> dict[str, Any]:
    channel, second = task.rules.channel, lambda2(task)
    report = {"lambda2": second, "exchanges": channel.exchanges, "confirm": channel.confirm}
    if task.spec.scope == "agent":
        return report
    expected, bound = (0.0, 0.0) if task.moves_as_one else _errors(task, second)
    covered = channel.confirm > 0 or (expected is not None and expected <= task.spec.gossip.margin)
    return report | {
        "expected_error": expected,
        "error_bound": bound,
        "margin_enough": covered or not stops,
        "exchanges_enough": not exchange_shortage(task, stops),
    }


def _errors(task: Task, second: float | None) -> tuple[float | None, float | None]:
    """After the shortest path: a typical agent's error if all move alike, and the worst case."""
    if second is None:
        return None, None
    spec, channel = task.spec, task.rules.channel
    steps, starts = task.shortest_steps or task.deadline, np.array(task.grid.xy(task.grid.starts))
    # Slip and noise each nudge an agent along an axis, and uncorrelated nudges add in squares.
    nudge = 2 * spec.slip / spec.moves + spec.noise
    squared = contraction(second, channel.exchanges, channel.loss) ** 2
    nudges = steps if squared == 1 else (1 - squared**steps) / (1 - squared)
    expected = math.sqrt(squared**steps * starts.var(1).max() + nudge * nudges)
    farthest = float(np.ptp(starts, axis=1).max())
    return expected, error_bound(
        steps, second, task.agents, farthest, 1.0, channel.exchanges, channel.loss
    )


def exchange_shortage(task: Task, stops: int) -> str | None:
    """A rule of thumb: confirming and spreading take two or three meetings for each hop."""
    channel = task.rules.channel
    if not stops or task.spec.scope == "agent" or (task.moves_as_one and not channel.confirm):
        return None
    if not channel.exchanges:
        return "with no exchanges, agents that drift apart can never agree on the machine's state"
    meetings = 2 * channel.exchanges * (1 - channel.loss) / task.agents
    graph = weight_matrix(channel) if len(channel.first) else None
    hops = channel.confirm or hops_to_confirm(task.spec, task.grid, graph)
    # One slip moves an agent's estimate of a share by a whole 1, which breaks streaks.
    shaky = task.spec.slip and any(name.startswith("share(") for name in task.features)
    wait = (3 if shaky else 2) * hops / meetings
    needed = (task.shortest_steps or 0) / max(1 - task.spec.slip, 0.01) + stops * wait
    if needed <= task.deadline:
        return None
    return (
        f"with {channel.exchanges:,} a step, agreeing at each stop makes an episode take about "
        f"{needed:,.0f} steps, and the deadline is {task.deadline:,}; raise gossip.exchanges "
        "(as a rate, such as agents/2 or agents*2) or the deadline"
    )
