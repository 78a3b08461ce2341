"""An output folder: how it is chosen and claimed, and how text is written to it."""

import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from swarm_envs.support.errors import InputError
from swarm_envs.support.files import write_text

CONFIG, CHECKPOINT, METRICS, RESULT = "config.json", "checkpoint.npz", "metrics.csv", "result.json"
CURVE, ANIMATION = "curve.png", "episode.gif"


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
