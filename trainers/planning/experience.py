"""What agents record of the world: where their moves led, and where they started.

Every count stops at 255. That is plenty to judge one move, and it lets the model settle.
"""

from typing import Annotated, NamedTuple

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.jit import rule
from trainers.base.senses import Senses

FULL = 255
LINK = np.dtype(
    [
        ("tried", np.uint8),
        ("went", np.uint8),  # it arrived next door
        ("jumped", np.uint8),  # it seemed to cover two cells or more, which only noise does
    ]
)
UNKNOWN, START_KNOWN, MOBILITY_KNOWN = range(3)
START = np.dtype(
    [
        ("known", np.uint8),
        ("strayed", np.uint8),  # the farthest that the agent got from it, up to BEYOND_NOISE
        ("cell", np.uint32),
    ]
)
BEYOND_NOISE = 3  # cells: two readings of one position can be two apart
_STARTS_WANTED = 200
_STUCK_AFTER = 32  # steps of trying to move


class Experience(NamedTuple):
    links: Annotated[Array, LINK, "link"]  # by `cell * 4 + direction`
    starts: Annotated[Array, START, "start"]  # by `episode * agents + agent`, for a few episodes


def experience_axes(cells: int, agents: int) -> dict[str, int]:
    """Two episodes are the fewest that can tell dealt starts from drawn ones."""
    return {"link": 4 * cells, "start": agents * max(2, -(-_STARTS_WANTED // agents))}


@rule
def record_move(links: Array, ahead: Array, origin: int, direction: int, cell: int) -> None:
    link = links[origin * 4 + direction]
    if link.tried < FULL:
        link.tried += 1
        if cell != origin:
            link.went += cell == ahead[origin, direction]
            beside = ahead[origin]
            link.jumped += (
                cell != beside[0] and cell != beside[1] and cell != beside[2] and cell != beside[3]
            )


@rule
def record_start(starts: Array, senses: Senses, agent: int, trying: bool, strayed: int) -> None:
    """`trying` says that the agent has been trying to move."""
    start = starts[(senses.episodes * len(senses.cell) + agent) % len(starts)]
    if senses.time == 0 and start.known == UNKNOWN:
        start.known, start.cell = START_KNOWN, senses.cell[agent]
    elif senses.time == _STUCK_AFTER and trying and start.known == START_KNOWN:
        start.known, start.strayed = MOBILITY_KNOWN, strayed


@rule
def tells_of_starts(senses: Senses) -> bool:
    return not senses.episode_over and (senses.time == 0 or senses.time == _STUCK_AFTER)
