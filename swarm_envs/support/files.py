"""Reading users' text, and writes that leave either the old file or the new one."""

import io
import os
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from swarm_envs.support import limits
from swarm_envs.support.errors import InputError

Target = str | os.PathLike[str] | BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a scratch file that takes the place of `path` once it is whole and on disk."""
    target = Path(path)
    scratch = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with open(scratch, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(scratch, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(target)) from None
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: str | os.PathLike[str], text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def read_text(path: str | PathLike[str]) -> str:
    """Read a UTF-8 file of bounded size, with its line ends, spaces and accents normalised."""
    try:
        with open(path, "rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(content) > limits.FILE_BYTES:
        raise InputError(f"{path}: the file is over the limit of {limits.FILE_BYTES >> 20} MiB")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not UTF-8 text; save it as UTF-8") from None
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
