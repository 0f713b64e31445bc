"""Types that Python and OpenCL C share. Each is declared once, in Python, and its C is generated.

A struct is a NumPy dtype, laid out as OpenCL C lays it out:

>>> SPAN = struct("Span", first=np.int32, count=np.int64)
>>> print(declaration(SPAN))
typedef struct { int first; long count; } Span;
>>> SPAN.itemsize
16

A kernel file gets the declaration with `#include <module:SPAN>`, and a launch passes `pack(SPAN, first=0, count=9)`.
"""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

# OpenCL C's number types, by their names.
NUMBER_TYPES: dict[str, np.dtype[Any]] = {
    "char": np.dtype(np.int8),
    "uchar": np.dtype(np.uint8),
    "short": np.dtype(np.int16),
    "ushort": np.dtype(np.uint16),
    "int": np.dtype(np.int32),
    "uint": np.dtype(np.uint32),
    "long": np.dtype(np.int64),
    "ulong": np.dtype(np.uint64),
    "half": np.dtype(np.float16),
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
}
# Half is left out, since a kernel cannot compute with it without an extension.
_C_NAMES = {dtype: name for name, dtype in NUMBER_TYPES.items() if name != "half"} | {np.dtype(bool): "uchar"}


def c_type(dtype: np.dtype[Any]) -> str:
    """OpenCL C's name for a NumPy number type."""
    if dtype not in _C_NAMES:
        raise TypeError(f"A device array must hold integers, float32 or float64, not {dtype}.")
    return _C_NAMES[dtype]


def vector(number: DTypeLike, lanes: int) -> np.dtype[Any]:
    """A vector type such as float4, for a field of a struct. It has 2, 4, 8 or 16 lanes."""
    lane = np.dtype(number)
    described = {"c_name": f"{c_type(lane)}{lanes}", "alignment": lanes * lane.itemsize}
    return np.dtype([("lanes", lane, (lanes,))], metadata=described)


def struct(c_name: str, /, **fields: Any) -> np.dtype[Any]:
    """The dtype of a C struct. A field is a number type, a `vector` or a struct, or (type, length) for an array."""
    formats = [np.dtype(field) for field in fields.values()]
    offsets = []
    end = 0
    for field in formats:
        offsets.append(_rounded_up(end, _alignment(field)))
        end = offsets[-1] + field.itemsize
    alignment = max(map(_alignment, formats))
    layout = {"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": _rounded_up(end, alignment)}
    return np.dtype(layout, metadata={"c_name": c_name, "alignment": alignment})  # type: ignore[call-overload]


def pack(dtype: np.dtype[Any], /, **fields: Any) -> bytes:
    """A struct as a kernel's argument. Every field is given by name, and an inner struct as a dictionary."""
    return np.array(_in_order(dtype, fields), dtype).tobytes()


def declaration(shared: np.dtype[Any] | type[IntEnum]) -> str:
    """The C, in one line, of a struct or of the members of an IntEnum."""
    if not isinstance(shared, np.dtype):
        members = ", ".join(f"{name} = {member.value}" for name, member in shared.__members__.items())
        return f"enum {{ {members} }};"
    fields = []
    for name in shared.names or ():
        field = shared[name]
        lengths = "".join(f"[{length}]" for length in field.shape)
        fields.append(f"{_c_name(field.base)} {name}{lengths};")
    return f"typedef struct {{ {' '.join(fields)} }} {_c_name(shared)};"


def _in_order(dtype: np.dtype[Any], fields: Mapping[str, Any]) -> tuple[Any, ...]:
    names = dtype.names or ()
    if tuple(fields) == names and dict not in map(type, fields.values()):  # the usual case, with nothing to do
        return tuple(fields.values())
    if fields.keys() != set(names):
        raise TypeError(f"{_c_name(dtype)} has the fields {', '.join(names)}, not {', '.join(fields)}.")
    values = []
    for name in names:
        value = fields[name]
        values.append(_in_order(dtype[name], value) if isinstance(value, dict) else value)
    return tuple(values)


def _c_name(dtype: np.dtype[Any]) -> str:
    return dtype.metadata["c_name"] if dtype.metadata else c_type(dtype)


def _alignment(field: np.dtype[Any]) -> int:
    """Numbers and vectors are aligned to their size, and a struct like its largest member (OpenCL 1.2, 6.1.5)."""
    element = field.base
    return element.metadata["alignment"] if element.metadata else element.itemsize


def _rounded_up(size: int, multiple: int) -> int:
    return size + -size % multiple
