"""How this project's functions are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_CORE = Path(__file__).parent
# `_nrt` is Numba's reference counting, which would take longer than the rules themselves.
# Without it a function cannot create an array, so every array is made in Python and passed in.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def rule(function: F) -> F:
    """A function that only compiled code calls."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))


def kernel(function: F) -> F:
    """A function that Python calls. It releases the GIL, and is cached on disk."""
    return _cached(function, nogil=True, **_OPTIONS)


def counting_kernel(function: F) -> F:
    """A kernel that counts references, so it may allocate or open a handle."""
    return _cached(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)


def _cached(function: F, **options: Any) -> F:
    # Numba only notices edits to a kernel's own file. Its cache files are named after the
    # function, so a digest in that name retires them when any compiled source changes.
    function.__qualname__ += "_" + _digest(function.__module__.partition(".")[0])
    compiled = njit(**options)(function)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles for itself
        compiled.enable_caching()
    return cast(F, compiled)


@cache
def _digest(package: str) -> str:
    sources = [path.read_bytes() for path in sorted(_CORE.rglob("*.py"))]
    others = (path.read_bytes() for path in sorted((_CORE.parents[1] / package).rglob("*.py")))
    sources += [source for source in others if b"core.jit import" in source]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]
