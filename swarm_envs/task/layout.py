"""The layout of an observation: where each part stands, and how to read it back."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.core.observe import ABSENT, View
from swarm_envs.support.errors import KeyedError
from swarm_envs.task.grid import Grid
from swarm_envs.task.labelling import Labelling
from swarm_envs.task.spec import Observed

_ROUNDING = 0.07  # cells: what float32 can lose of a position on the widest map
_CONTINUOUS = {"position", "estimates", "rank"}


def place_parts(
    observed: Sequence[str], states: int, labels: int, features: int
) -> dict[str, slice]:
    sizes = {
        "position": 2,
        "machine_state": states,
        "labels": labels,
        "label_history": labels,
        "estimates": features,
        "neighbour_labels": 4 * labels,
        "rank": 1,
        "neighbours": 5,
    }
    parts, end = {}, 0
    for part in observed:
        parts[part] = slice(end, end + sizes[part])
        end += sizes[part]
    if not end:
        raise KeyedError(("observe",), "the observation would be empty")
    return parts


def view_of(parts: Mapping[str, slice], coordinates: Array, ranges: Array) -> View:
    starts = {part: parts[part].start if part in parts else ABSENT for part in get_args(Observed)}
    return View(**starts, coordinates=coordinates, ranges=ranges)


class ObservationLayout:
    def __init__(
        self, observed: Sequence[str], states: int, labelling: Labelling, grid: Grid
    ) -> None:
        labels, features = len(labelling.labeller.propositions.entry), labelling.features
        self._grid, self.parts = grid, place_parts(observed, states, labels, len(features))
        self.size = max(part.stop for part in self.parts.values())
        span = np.ptp(features, axis=1)
        scale = 1 / np.where(span > 0, span, 1)
        coordinates = np.ascontiguousarray(features[:2].T * scale[:2], np.float32)
        self.view = view_of(self.parts, coordinates, np.stack([features.min(1), scale], 1))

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
