"""The layout of an observation."""

from typing import get_args

import numpy as np

from swarm_envs.core.types import Labeller, View
from swarm_envs.errors import KeyedError
from swarm_envs.task.spec import Observed, TaskSpec


def layout(spec: TaskSpec, states: int, labeller: Labeller) -> dict[str, slice]:
    labels = len(labeller.propositions.entry)
    sizes = {
        "position": 2,
        "machine_state": states,
        "labels": labels,
        "label_history": labels,
        "estimates": len(labeller.features),
        "neighbour_labels": 4 * labels,
    }
    parts, end = {}, 0
    for part in spec.observe:
        parts[str(part)] = slice(end, end := end + sizes[part])
    if not end:
        raise KeyedError(("observe",), "the observation would be empty")
    return parts


def compile_view(parts: dict[str, slice], labeller: Labeller) -> View:
    lowest, span = labeller.features.min(1), np.ptp(labeller.features, axis=1)
    scale = 1 / np.where(span > 0, span, 1)
    return View(
        **{part: parts[part].start if part in parts else -1 for part in get_args(Observed)},
        coordinates=np.ascontiguousarray(labeller.features[:2].T * scale[:2], np.float32),
        ranges=np.stack([lowest, scale], 1),
    )
