"""Arrays with a JSON header in one .npz file. Nothing is pickled."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from swarm_envs.core.arrays import Array
from swarm_envs.support.errors import InputError
from swarm_envs.support.files import replacing

FORMAT_VERSION = 2
_DAMAGE = (
    ValueError,
    KeyError,
    EOFError,
    OSError,
    RuntimeError,
    MemoryError,
    zipfile.BadZipFile,
    zlib.error,
)


def write_archive(path: Path, header: Mapping[str, Any], arrays: Mapping[str, Array]) -> None:
    text = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, format_version=FORMAT_VERSION, header=text, **arrays)


def read_archive(path: Path, what: str) -> tuple[dict[str, Any], dict[str, Array]]:
    if not path.is_file():
        raise InputError(f"there is no {what} at {path}")
    try:
        with zipfile.ZipFile(path) as archive:
            # We never compress, so a file that unpacks to more than its size is not ours.
            if sum(entry.file_size for entry in archive.infolist()) > path.stat().st_size:
                raise ValueError("it is compressed")
            if archive.testzip():
                raise ValueError("a checksum fails")
        with np.load(path, allow_pickle=False) as file:
            arrays = {name: np.asarray(file[name]) for name in file}
        version = int(arrays.pop("format_version").item())
        header = dict(json.loads(arrays.pop("header").tobytes()))
    except (*_DAMAGE, TypeError) as error:
        raise InputError(f"{path} is damaged or is not a {what}: {error}") from None
    require_readable(version, path)
    return header, arrays


def require_readable(version: int, path: Path) -> None:
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{path} has format version {version}; upgrade swarm-envs to open it")
