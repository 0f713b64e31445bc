"""Arrays in JSON, as the record has them: {"dtype": "<f8", "shape": [4, 3], "base64": "..."}."""

import base64
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError

_SAVED_KINDS = "biufcSUMm"  # NumPy's codes for booleans, numbers, text and times


def packed(array: NDArray[Any]) -> dict[str, Any]:
    """An array as a JSON object."""
    may_hold_strings = array.dtype.kind in "OT"  # Python objects, or NumPy's strings of any length
    if may_hold_strings and all(isinstance(value, str) for value in array.flat):
        array = np.array(array.tolist(), str)
    if array.dtype.kind not in _SAVED_KINDS:
        raise MeshError(f"Only numbers and text can be saved, not values of type {array.dtype}.")
    dtype = saved_dtype(array)
    data = array.astype(dtype, copy=False).tobytes()
    return {"dtype": dtype.str, "shape": array.shape, "base64": base64.b64encode(data).decode()}


def unpacked(entry: dict[str, Any]) -> NDArray[Any]:
    """The array that `packed` was given."""
    data = base64.b64decode(entry["base64"], validate=True)
    return np.frombuffer(data, checked_dtype(entry["dtype"], _SAVED_KINDS)).reshape(entry["shape"])


def saved_dtype(array: NDArray[Any]) -> np.dtype[Any]:
    """Values are saved little-endian, and reals as float64."""
    return np.dtype("<f8") if array.dtype.kind == "f" else array.dtype.newbyteorder("<")


def checked_dtype(code: str, kinds: str) -> str:
    """A type code from a file, if it is of one of NumPy's `kinds`: a byte order, a kind, a size and a time's unit."""
    if not re.fullmatch(rf"[<|][{kinds}]\d{{1,9}}(\[\w+\])?", code):
        raise TypeError(f"{code!r} is not a type that an attribute can have")
    return code
