"""From experience to a terrain. Moves can be undone, so a link is judged from both its ends."""

import math

import numpy as np

from swarm_envs.core.arrays import Array, digest_of
from swarm_envs.formations.terrain import Terrain, cells_ahead
from trainers.planning.experience import BEYOND_NOISE, MOBILITY_KNOWN, UNKNOWN, Experience

_UNTRIED, _BLOCKED = 1e3, 1e6  # extra steps: routes use such a move only where no other leads on
_OPEN_RATE = 0.4  # of the usual rate of arriving; noise can make a thin wall seem passed
_LEVELS_PER_DOUBLING = 3


def estimate_terrain(
    experience: Experience, shape: tuple[int, int], moves: int, agents: int
) -> Terrain:
    links, ahead = experience.links.reshape(-1, 4), cells_ahead(*shape)
    here = np.arange(len(ahead), dtype=np.uint32)[:, None]
    tried, went, jumped = (links[field].astype(np.int32) for field in ("tried", "went", "jumped"))
    backwards = ahead, [1, 0, 3, 2]
    both_tried, both_went = tried + tried[backwards], went + went[backwards]
    usual = went.sum() / max(tried[went > 0].sum(), 1)
    is_open = (ahead != here) & (both_went > 0) & (both_went >= _OPEN_RATE * usual * both_tried)
    doubt = np.select([ahead == here, is_open, both_tried == 0], [np.inf, 0.0, _UNTRIED], _BLOCKED)

    trials = max(tried[is_open].sum(), 1)
    # A misread at either end of a move looks like a jump, about two times in three.
    noise = min(jumped[is_open].sum() / trials * 3 / 4, 0.9)
    arrivals = went[is_open].sum() / trials / (1 - noise) ** 2 if is_open.any() else 1.0
    # One random move in `moves` is the chosen one anyway.
    slip = float(np.clip((1 - arrivals) * moves / (moves - 1), 0, 1))

    judged = experience.starts[experience.starts["known"] == MOBILITY_KNOWN]
    starts, dealt = _starts(experience.starts, agents, np.flatnonzero(is_open.any(1)))
    return Terrain(
        shape=shape,
        step_to=np.column_stack([np.where(is_open, ahead, here), here])[:, :moves].copy(),
        doubt=doubt,
        starts=starts,
        dealt=dealt,
        slip=_coarse(slip),
        noise=_coarse(noise),
        stuck=float(np.mean(judged["strayed"] < (BEYOND_NOISE if noise else 1)))
        if len(judged)
        else 0.0,
    )


def _starts(records: Array, agents: int, visited: Array) -> tuple[Array, bool]:
    """The cells, and whether each agent has always had the same one."""
    known, cells = (records[field].reshape(-1, agents) for field in ("known", "cell"))
    known = known != UNKNOWN
    if known[0].all() and (cells == cells[0])[known].all():
        return cells[0].copy(), True
    if known.any():
        return cells[known], False
    return (visited if len(visited) else np.zeros(1)).astype(np.uint32), False


def _coarse(chance: float) -> float:
    """Rounded to a few levels, so that a plan need not be made again for each new count."""
    if chance <= 0:
        return 0.0
    return min(2 ** (round(math.log2(chance) * _LEVELS_PER_DOUBLING) / _LEVELS_PER_DOUBLING), 1.0)


def identity_of(terrain: Terrain) -> bytes:
    """Equal for terrains that give the same plan."""
    rates = terrain.dealt, terrain.slip, terrain.noise, terrain.stuck
    return digest_of(terrain.doubt, terrain.starts, rates)


def has_untried_moves(terrain: Terrain) -> bool:
    return bool((terrain.doubt[terrain.sites] == _UNTRIED).any())
