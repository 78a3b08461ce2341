"""What a run records: its config and its checkpoint."""

import json
import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from pydantic import Field

from swarm_envs.support.documents import Document
from swarm_envs.support.errors import InputError
from swarm_envs.support.models import Model, validate
from swarm_envs.task.spec import TaskSpec
from trainers.base.algorithms import resolve_params
from trainers.base.archives import FORMAT_VERSION, read_archive, require_readable, write_archive
from trainers.base.learner import Learner
from trainers.base.loading import load_policy
from trainers.base.params import FOREVER
from trainers.base.policy import POLICY_FILE
from trainers.runs.folder import CHECKPOINT, CONFIG, has_contents
from trainers.runs.migrations import params_as_trained, task_as_trained

_FIXED = ("task", "algo", "seed", "params", "eval_every", "eval_episodes")
_PACKAGES = ("swarm-envs", "numpy", "numba", "scipy", "pettingzoo", "gymnasium", "ray", "torch")
Rows = list[dict[str, Any]]


class RunConfig(Model):
    """All that decides a run's numbers."""

    format_version: int = FORMAT_VERSION
    algo: str
    seed: int = Field(ge=0)
    steps: int = Field(ge=0, lt=FOREVER)
    until_settled: bool = False  # stop before `steps` once the policy is solved and settled
    eval_every: int | None = Field(ge=1)
    eval_episodes: int = Field(ge=1, le=10**7)
    params: dict[str, Any]
    task: dict[str, Any]
    versions: dict[str, str] = Field(default_factory=lambda: versions())


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


def read_config(folder: Path) -> RunConfig | None:
    """None if no run has begun there."""
    path = folder / CONFIG
    if not has_contents(folder):
        return None
    try:
        data = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError, RecursionError):
        raise InputError(f"{folder} is not a run folder: {CONFIG} is missing or damaged") from None
    return _current(data, path)


def _current(data: dict[str, Any], path: Path) -> RunConfig:
    """A stored config in today's format, with any newer keys at their defaults."""
    require_readable(data.get("format_version", 0), path)
    with Document(str(path), data).locating():
        config = validate(RunConfig, data)
    with Document(str(path), data).locating():
        task = validate(TaskSpec, task_as_trained(config.task, config.algo)).model_dump(mode="json")
    params = resolve_params(
        config.algo, params_as_trained(config.params, config.task, config.algo)
    ).model_dump()
    return config.model_copy(
        update={"format_version": FORMAT_VERSION, "task": task, "params": params}
    )


def save_checkpoint(
    folder: Path, learner: Learner[Any], config: RunConfig, rows: Rows, seconds: float
) -> None:
    header = {"config": config.model_dump(), "rows": rows, "seconds": seconds}
    write_archive(folder / CHECKPOINT, header, learner.state())


def load_checkpoint(folder: Path, learner: Learner[Any], config: RunConfig) -> tuple[Rows, float]:
    """The evaluations and training seconds so far."""
    if not (folder / CHECKPOINT).exists():
        if (folder / POLICY_FILE).exists():
            raise InputError(f"cannot resume: {folder} has a policy, but {CHECKPOINT} is gone")
        return [], 0.0
    header, arrays = read_archive(folder / CHECKPOINT, "checkpoint")
    if "config" in header:
        trained = _current(header["config"], folder / CHECKPOINT)
        edited = [key for key in _FIXED if getattr(trained, key) != getattr(config, key)]
    elif (folder / POLICY_FILE).exists():  # in format 1, only the policy has a copy of the task
        edited = ["task"] if load_policy(folder).task.spec != learner.task.spec else []
    else:
        edited = []
    if edited:
        raise InputError(
            f"cannot resume: the {edited[0]} in {folder / CONFIG} is not what was trained; "
            "undo the edit, or start a new run"
        )
    learner.restore(arrays)
    return header["rows"], header["seconds"]
