"""What an agent has learned of options, and which one it picks.

An option is "in this state, rally at this cell". Its record is a small model of what follows:

    Q(u, g) = reward(u, g) + carry(u, g) V(next(u, g))        V(u) = max over g of Q(u, g)

`carry` is the chance that the state changes, times the discount over the time that takes.
"""

from typing import Any, NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.jit import rule
from trainers.planning.survey import steps_apart

OPTION = np.dtype(
    [
        ("trials", np.uint16),
        ("next", np.uint16),  # the state that it last led to
        ("reward", np.float32),  # both are running means
        ("carry", np.float32),
    ]
)
_SLOWEST_RATE = 0.1  # so that old trials fade: what an option does depends on the one before it
_DOUBT = 1.0  # every option counts as having failed this often, so that luck is not trusted
_COARSEST = 2  # cells at first left untried on each side of a tried one
_BLIND_ALLEY = 100.0  # how much more a state draws agents while no way out of it is known
_SWEEPS = 3
NO_CELL = -1


class Knowledge(NamedTuple):
    """One table's."""

    options: Array  # [state, cell] of OPTION
    value: Array  # [state] V
    curiosity: Array  # [state] the same, for finding untried options
    sites: Array  # [cell] it is known to be within reach


@rule
def record_trial(option: Any, reward: float, after: int, carry: float) -> None:
    """`carry` is 0 if the state did not change, or the episode ended."""
    option.trials = min(option.trials + 1, 2**16 - 1)
    rate = max(1 / option.trials, _SLOWEST_RATE)
    if carry > 0 and after != option.next:
        option.next, option.carry = after, 0.0
    option.reward += rate * (reward - option.reward)
    option.carry += rate * (carry - option.carry)


@rule
def _trust(option: Any) -> float:
    return option.trials / (option.trials + _DOUBT)


@rule
def worth(known: Knowledge, state: int, cell: int) -> float:
    option = known.options[state, cell]
    return _trust(option) * (option.reward + option.carry * known.value[option.next])


@rule
def best_option(known: Knowledge, state: int, but: int) -> int:
    """The best cell other than `but`, or `NO_CELL` if none is worth anything."""
    best, highest = NO_CELL, 0.0
    for cell in range(len(known.sites)):
        if (
            known.options[state, cell].trials
            and cell != but
            and worth(known, state, cell) > highest
        ):
            best, highest = cell, worth(known, state, cell)
    return best


@rule
def way_to_the_unknown(known: Knowledge, state: int, but: int) -> tuple[int, float]:
    """The option that leads to a less tried state, or `NO_CELL` if this is the state to try."""
    best, highest, trials, has_way_out = NO_CELL, 0.0, 0, False
    for cell in range(len(known.sites)):
        option = known.options[state, cell]
        trials += option.trials > 0
        if option.carry > 0 or option.reward > 0:
            has_way_out = True
            draw = _trust(option) * option.carry * known.curiosity[option.next]
            if draw > highest and cell != but:
                best, highest = cell, draw
    own = (1.0 if has_way_out else _BLIND_ALLEY) / (1 + trials) ** 2
    return (best, highest) if highest > own else (NO_CELL, own)


@rule
def update_values(known: Knowledge) -> None:
    for _ in range(_SWEEPS):
        for state in range(len(known.value) - 1, -1, -1):
            best = best_option(known, state, NO_CELL)
            known.value[state] = 0.0 if best == NO_CELL else worth(known, state, best)
            known.curiosity[state] = way_to_the_unknown(known, state, NO_CELL)[1]


@rule
def _trials_around(known: Knowledge, state: int, width: int, cell: int, reach: int) -> int:
    (y, x), total = divmod(cell, width), 0
    for row in range(max(y - reach, 0), min(y + reach + 1, len(known.sites) // width)):
        for column in range(max(x - reach, 0), min(x + reach + 1, width)):
            total += known.options[state, row * width + column].trials
    return total


@rule
def least_tried(known: Knowledge, state: int, width: int, origin: int) -> int:
    """Cover the map coarsely, then finely. Of equals take the nearest, to keep walks short."""
    best = origin
    for reach in range(_COARSEST, -1, -1):
        fewest, nearest = 2**62, 0
        for cell in range(len(known.sites)):
            away = steps_apart(width, cell, origin)
            if known.sites[cell] and (fewest or away < nearest):
                trials = _trials_around(known, state, width, cell, reach)
                if (trials, away) < (fewest, nearest):
                    best, fewest, nearest = cell, trials, away
        if not fewest:
            break
    return best
