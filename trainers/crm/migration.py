"""Swarm-CRM's checkpoints of format 1."""

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.formations.terrain import cells_ahead
from swarm_envs.task.grid import Grid
from trainers.planning.experience import FULL

RETIRED_PARAMS = ("alpha", "replays", "epsilon", "epsilon_final", "epsilon_steps")


def from_format_1(stored: dict[str, Array], grid: Grid) -> dict[str, Array]:
    """The counts of where each move led carry over. The Q-values were worked out from them."""
    counts = stored["tables.counts"][:, :, :4, :5]  # [table, cell, direction, outcome]
    # An outcome was an offset, clipped to the map, so at its corners several meant one cell.
    cells = np.arange(grid.cells)[:, None]
    outcomes, ahead = (
        (cells + grid.offsets).clip(0, grid.cells - 1),
        cells_ahead(grid.height, grid.width),
    )
    arrives = (outcomes[:, None] == ahead[..., None]) & (ahead != cells)[..., None]
    tried, went = counts.sum(3), (counts * arrives).sum(3)
    scale = np.minimum(FULL / np.maximum(tried, 1), 1)
    kept = {name: array for name, array in stored.items() if not name.startswith("tables.")}
    del kept["agents.learning"]
    is_direction = stored["agents.actions"] < 4
    return kept | {
        "experience.links.tried": np.rint(tried * scale).astype(np.uint8).reshape(len(counts), -1),
        "experience.links.went": np.rint(went * scale).astype(np.uint8).reshape(len(counts), -1),
        "novelty": stored["tables.novelty"][..., :4].astype(np.float32),
        "agents.acting": stored["agents.acting"] & is_direction,
        "agents.unsettled": stored["agents.unsettled"] & is_direction,
    }
