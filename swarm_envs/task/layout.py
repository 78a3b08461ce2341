"""The layout of an observation: where each part stands, and how to read it back."""

from collections.abc import Sequence

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.observe import ABSENT, View
from swarm_envs.support.errors import KeyedError
from swarm_envs.task.grid import Grid
from swarm_envs.task.labelling import Labelling

_ROUNDING = 0.07  # cells: what float32 can lose of a position on the widest map
_CONTINUOUS = {"position", "estimates", "rank"}


class ObservationLayout:
    def __init__(
        self, observed: Sequence[str], states: int, labelling: Labelling, grid: Grid
    ) -> None:
        labels, features = len(labelling.labeller.propositions.entry), labelling.features
        sizes = {
            "position": 2,
            "machine_state": states,
            "labels": labels,
            "label_history": labels,
            "estimates": len(features),
            "neighbour_labels": 4 * labels,
            "rank": 1,
        }
        self._grid, self.size = grid, 0
        self.parts: dict[str, slice] = {}
        for part in observed:
            self.parts[part] = slice(self.size, self.size + sizes[part])
            self.size += sizes[part]
        if not self.size:
            raise KeyedError(("observe",), "the observation would be empty")
        span = np.ptp(features, axis=1)
        scale = 1 / np.where(span > 0, span, 1)
        self.view = View(
            **{part: self.parts[part].start if part in self.parts else ABSENT for part in sizes},
            coordinates=np.ascontiguousarray(features[:2].T * scale[:2], np.float32),
            ranges=np.stack([features.min(1), scale], 1),
        )

    def fault(self, observations: Array) -> str | None:
        """Why observations [..., value] cannot have this layout, if they cannot."""
        if observations.shape[-1:] != (self.size,):
            return f"got shape {observations.shape}"
        if not ((observations >= 0) & (observations <= 1)).all():
            return "got NaN, or a value outside [0, 1]"
        if "position" in self.parts:
            xy = self._xy(observations)
            if (np.abs(np.rint(xy) - xy) > _ROUNDING).any():
                return "a position is not that of a cell"
        for part in self.parts.keys() - _CONTINUOUS:
            values = observations[..., self.parts[part]]
            one_hot = part != "machine_state" or (values.sum(-1) == 1).all()
            if not (one_hot and ((values == 0) | (values == 1)).all()):
                return f"the values in the place of {part} cannot be that"
        return None

    def cells(self, observations: Array) -> Array:
        xy = np.rint(self._xy(observations)).astype(np.int64)
        return xy[..., 1] * self._grid.width + xy[..., 0]

    def _xy(self, observations: Array) -> Array:
        farthest = self._grid.width - 1, self._grid.height - 1
        return observations[..., self.parts["position"]] * farthest

    def numbers(self, part: str, observations: Array) -> Array:
        """The machine state, or the bits of a label, that a part shows."""
        flags = observations[..., self.parts[part]] > 0.5
        if part == "machine_state":
            return flags.argmax(-1)
        return flags @ (1 << np.arange(flags.shape[-1]))

    def flags(self, part: str, numbers: Array) -> Array:
        """The reverse of `numbers`."""
        places = np.arange(self.parts[part].stop - self.parts[part].start)
        if part == "machine_state":
            return numbers[..., None] == places
        return (numbers[..., None] >> places) & 1 == 1
