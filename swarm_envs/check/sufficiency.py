"""Whether a task's gossip is enough for it.

`stops` is how many machine states the agents must agree on before the last.
"""

import math
from typing import Any

import numpy as np

from swarm_envs.gossip.bounds import contraction, error_bound, geometric_sum, lambda2
from swarm_envs.gossip.channel import hops_to_confirm, meetings_a_step
from swarm_envs.task.task import Task


def error_report(task: Task, stops: int) -> dict[str, Any]:
    """A figure that cannot be worked out for this task is None."""
    channel, confirming, second = task.rules.channel, task.rules.confirming, lambda2(task)
    report = {
        "lambda2": second,
        "exchanges": channel.exchanges,
        "confirm": confirming.streak,
        "patience": confirming.patience,
    }
    if task.spec.scope == "agent":
        return report
    expected = 0.0 if task.moves_as_one else _expected_error(task, second)
    covered = confirming.streak > 0 or (
        expected is not None and expected <= task.spec.gossip.margin
    )
    enough: bool | None = not exchange_shortage(task, stops)
    if enough and task.shortest_steps is None and not task.moves_as_one:
        enough = None  # with no route to time, there is nothing to judge by
    return report | {
        "expected_error": expected,
        "error_bound": _worst_error(task, second),
        "margin_enough": covered or not stops,
        "exchanges_enough": enough,
    }


def _expected_error(task: Task, second: float | None) -> float | None:
    """A typical agent's error after the shortest path, if all move alike."""
    if second is None or task.shortest_steps is None:
        return None
    spec, channel, steps = task.spec, task.rules.channel, task.shortest_steps
    spread = np.var(task.grid.xy(task.grid.starts), axis=1).max()
    # Slip and noise each nudge an agent along an axis, and uncorrelated nudges add in squares.
    nudge = 2 * spec.slip / spec.moves + spec.noise
    squared = contraction(second, channel.exchanges, channel.loss) ** 2
    return math.sqrt(squared**steps * spread + nudge * geometric_sum(squared, steps))


def _worst_error(task: Task, second: float | None) -> float | None:
    """The bound for a coordinate, whatever the agents do."""
    if task.agents == 1:
        return float(task.spec.noise > 0)
    if second is None:
        return None
    channel, steps = task.rules.channel, task.shortest_steps or task.deadline
    # A reading can be a cell off. So two readings can be two cells further apart than the truth,
    # and the mean of all readings one cell from the true mean.
    off = float(task.spec.noise > 0)
    farthest = float(np.ptp(task.grid.xy(task.grid.starts), axis=1).max()) + 2 * off
    move = 1 + 2 * off
    return off + error_bound(
        steps, second, task.agents, farthest, move, channel.exchanges, channel.loss
    )


def exchange_shortage(task: Task, stops: int) -> str | None:
    """A rule of thumb: confirming and spreading take two or three meetings for each hop."""
    channel, confirming = task.rules.channel, task.rules.confirming
    if not stops or task.spec.scope == "agent" or (task.moves_as_one and not confirming.streak):
        return None
    if not channel.exchanges:
        return "with no exchanges, agents that drift apart can never agree on the machine's state"
    hops = confirming.streak or hops_to_confirm(
        task.spec.gossip, channel, task.agents, (task.grid.width, task.grid.height)
    )
    # One slip moves an agent's estimate of a share by a whole 1, which breaks streaks.
    shaky = task.spec.slip and task.labelling.is_share.any()
    wait = (3 if shaky else 2) * hops / meetings_a_step(channel, task.agents)
    needed = (task.shortest_steps or 0) / max(1 - task.spec.slip, 0.01) + stops * wait
    if needed <= task.deadline:
        return None
    return (
        f"with {channel.exchanges:,} a step, agreeing at each stop makes an episode take about "
        f"{needed:,.0f} steps, and the deadline is {task.deadline:,}; raise gossip.exchanges "
        "(as a rate, such as agents/2 or agents*2) or the deadline"
    )
