"""Each agent's estimates ζ of the swarm's raw moments (Equations 6 and 7)."""

from swarm_envs.core.arrays import Array
from swarm_envs.core.consensus.types import Readings
from swarm_envs.core.jit import rule


@rule
def start_estimates(readings: Readings, estimates: Array) -> None:
    for feature in range(len(estimates)):
        for agent in range(len(readings.now)):
            estimates[feature, agent] = readings.table[feature, readings.now[agent]]


@rule
def average_estimates(pairs: Array, estimates: Array) -> None:
    for feature in range(len(estimates)):
        values = estimates[feature]
        for meeting in range(len(pairs)):
            one, other = pairs[meeting, 0], pairs[meeting, 1]
            values[one] = values[other] = 0.5 * (values[one] + values[other])


@rule
def add_own_change(readings: Readings, estimates: Array) -> None:
    """ζ += θ(t) - θ(t - 1), which keeps the mean of the estimates equal to the true moment."""
    # Each pass takes two features, to load each agent's columns half as often. With an odd
    # number of features, the last pass writes the last feature twice.
    for first in range(0, len(estimates), 2):
        second = min(first + 1, len(estimates) - 1)
        first_table, second_table = readings.table[first], readings.table[second]
        firsts, seconds = estimates[first], estimates[second]
        for agent in range(len(readings.now)):
            now, before = readings.now[agent], readings.before[agent]
            firsts[agent], seconds[agent] = (
                firsts[agent] + (first_table[now] - first_table[before]),
                seconds[agent] + (second_table[now] - second_table[before]),
            )
