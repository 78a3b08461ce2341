"""Named tuples of arrays, which is how kernels take their state.

A field's annotation gives its type and axes, as in `Annotated[Array, np.uint32, "agent"]`. A batch
has one more leading axis on every array.
"""

import hashlib
import math
import operator
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np
from numba import types
from numba.extending import intrinsic, overload

Array = np.ndarray[Any, Any]
T = TypeVar("T")


def zeros(kind: type[T], count: int, sizes: Mapping[str, int]) -> T:
    """A batch of that many. `sizes` gives the length of each named axis."""
    fields: dict[str, Any] = {}
    for name, hint in get_type_hints(kind, include_extras=True).items():
        if get_args(hint):
            fields[name] = np.zeros((count, *_shape(hint, sizes)), get_args(hint)[1])
        else:
            fields[name] = zeros(hint, count, sizes)
    return kind(**fields)


def bytes_of(kind: type, sizes: Mapping[str, int]) -> int:
    """What one item of a batch takes."""
    return sum(
        math.prod(_shape(hint, sizes)) * np.dtype(get_args(hint)[1]).itemsize
        if get_args(hint)
        else bytes_of(hint, sizes)
        for hint in get_type_hints(kind, include_extras=True).values()
    )


def _shape(hint: Any, sizes: Mapping[str, int]) -> list[int]:
    return [sizes[axis] if isinstance(axis, str) else axis for axis in get_args(hint)[2:]]


def named_arrays(name: str, part: Any) -> Iterator[tuple[str, Array]]:
    """Every array in nested named tuples, with its dotted path."""
    if isinstance(part, np.ndarray):
        yield name, part
    elif hasattr(part, "_asdict"):
        for field, inner in part._asdict().items():
            yield from named_arrays(f"{name}.{field}", inner)


def item_at(batch: T, index: int) -> T:
    """Views of one item of a batch. Compiled code can call this too."""
    fields: Any = batch
    return type(fields)(
        *(part[index] if isinstance(part, np.ndarray) else item_at(part, index) for part in fields)
    )


@overload(item_at, jit_options={"forceinline": True, "_nrt": False}, strict=False)
def _compiled_item_at(batch: Any, index: Any) -> Any:
    return lambda batch, index: _index_each(batch, index)


@intrinsic
def _index_each(typing_context: Any, batch: Any, index: Any) -> Any:
    """Numba cannot loop over a tuple of mixed types, so the loop runs while compiling."""

    def item_type(kind: Any) -> Any:
        if isinstance(kind, types.Array):
            return kind.copy(ndim=kind.ndim - 1)
        return types.BaseTuple.from_types([item_type(part) for part in kind], kind.instance_class)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def item(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                get = context.get_function(operator.getitem, item_type(kind)(kind, index))
                return get(builder, (value, arguments[1]))
            parts = [item(part, builder.extract_value(value, i)) for i, part in enumerate(kind)]
            return context.make_tuple(builder, item_type(kind), parts)

        return item(batch, arguments[0])

    return item_type(batch)(batch, index), generate


def digest_of(*parts: Any) -> bytes:
    """Of arrays, numbers and nested tuples of them."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(digest_of(*part) if isinstance(part, tuple) else np.asarray(part).tobytes())
    return digest.digest()
