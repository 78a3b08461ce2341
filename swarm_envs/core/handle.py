"""A handle holds a tuple of arrays on the compiled side.

Passing forty arrays to a kernel takes longer than a step does. A handle is one pointer.
"""

from typing import Any

from numba import types
from numba.experimental import structref


@structref.register
class HandleType(types.StructRef):
    """Numba's type for a `Handle`."""


class Handle(structref.StructRefProxy):
    """In compiled code, `Handle(contents)` makes one and `.contents` opens it."""

    contents: Any


structref.define_proxy(Handle, HandleType, ["contents"])
