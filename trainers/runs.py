"""The run folder: what is in it, and how it is claimed, checkpointed and finished."""

import csv
import io
import json
import platform
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import Field

from swarm_envs.documents import Document, Model, validate
from swarm_envs.errors import InputError
from swarm_envs.files import write_text
from swarm_envs.task.loading import load_task
from trainers.algorithms import resolve_params
from trainers.archives import FORMAT_VERSION, read_archive, require_readable, write_archive
from trainers.learner import FOREVER, Learner
from trainers.migrations import task_as_trained
from trainers.policy import POLICY_FILE, load_policy

CONFIG, CHECKPOINT, METRICS, RESULT = "config.json", "checkpoint.npz", "metrics.csv", "result.json"
CURVE, ANIMATION = "curve.png", "episode.gif"
_FIXED = ("task", "algo", "seed", "params", "eval_every", "eval_episodes")
_PACKAGES = ("swarm-envs", "numpy", "numba", "scipy", "pettingzoo", "gymnasium", "ray", "torch")

Rows = list[dict[str, Any]]


class RunConfig(Model):
    """All that decides a run's numbers."""

    format_version: int = FORMAT_VERSION
    algo: str
    seed: int = Field(ge=0)
    steps: int = Field(ge=0, lt=FOREVER)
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


def csv_text(rows: Sequence[Mapping[str, Any]]) -> str:
    """Text that a spreadsheet would take for a formula gets a leading quote."""
    text = io.StringIO()
    writer = csv.DictWriter(text, dict.fromkeys(key for row in rows for key in row))
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {
                key: f"'{value}"
                if isinstance(value, str) and value[:1] in tuple("=+-@\t\r")
                else value
                for key, value in row.items()
            }
        )
    return text.getvalue()


def write_json(path: Path, data: Any) -> None:
    write_text(path, _json_text(data))


def _json_text(data: Any) -> str:
    return json.dumps(data, indent=2, ensure_ascii=False, allow_nan=False) + "\n"


def has_contents(folder: Path) -> bool:
    """Our own lock and half-written files do not count."""
    ours = {folder / ".lock", *folder.glob(".*.partial")}
    return folder.exists() and (not folder.is_dir() or bool(set(folder.iterdir()) - ours))


def require_folder(out: object, resume: bool) -> None:
    if resume and out is None:
        raise InputError("--resume needs --out, the folder to go on with")


def record_or_match(path: Path, settings: dict[str, Any]) -> None:
    """Note an experiment's settings in its new folder, or check them against the note there."""
    if not has_contents(path.parent):
        write_json(path, settings)
    elif not path.is_file() or path.read_text("utf-8") != _json_text(settings):
        raise InputError(f"cannot resume: {path} is missing or has other settings")


def unused_folder(name: str) -> Path:
    """A folder under runs/, made here so that two commands never pick the same one."""
    safe = "".join(sign if sign.isalnum() or sign in "-_" else "_" for sign in name)[-80:]
    number = 1
    while True:
        folder = Path("runs") / (safe if number == 1 else f"{safe}-{number}")
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            number += 1
        else:
            return folder


@contextmanager
def claimed(folder: Path, resuming: bool) -> Iterator[None]:
    """Hold a folder against other processes. Nothing in it is overwritten unless resuming."""
    taken = InputError(f"{folder} already holds files; choose another --out, or pass --resume")
    if not resuming and has_contents(folder):
        raise taken
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another process is writing to {folder}") from None
    with lock:
        if not resuming and has_contents(folder):
            raise taken
        for leftover in folder.glob(".*.partial"):
            leftover.unlink()
        yield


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
    task = load_task(task_as_trained(config.task, config.algo)).to_dict()
    params = resolve_params(config.algo, config.params).model_dump()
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
