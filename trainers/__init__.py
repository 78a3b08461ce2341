"""Learners for swarm-envs, and the runs that they leave.

The names load on first use, so that `swarm --help` imports nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trainers.base.algorithms import make_learner
    from trainers.base.loading import load_policy
    from trainers.evaluation.scores import evaluate
    from trainers.runs.training import train

__all__ = ["evaluate", "load_policy", "make_learner", "train"]

_HOMES = {
    "evaluate": "evaluation.scores",
    "load_policy": "base.loading",
    "make_learner": "base.algorithms",
    "train": "runs.training",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'trainers' has no attribute {name!r}")
    return getattr(import_module(f"trainers.{_HOMES[name]}"), name)
