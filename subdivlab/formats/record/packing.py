"""Arrays in JSON, as the record has them: {"dtype": "<f8", "shape": [4, 3], "base64": "..."}."""

import binascii
import re
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Reals

_SAVED_KINDS = "biufcSUMm"  # NumPy's codes for booleans, numbers, text and times


def packed(array: NDArray[Any]) -> dict[str, Any]:
    """An array as an object of the record. Its base64 stays bytes until the record becomes text."""
    may_hold_strings = array.dtype.kind in "OT"  # Python objects, or NumPy's strings of any length
    if may_hold_strings and all(isinstance(value, str) for value in array.flat):
        array = np.array(array.tolist(), str)
    if array.dtype.kind not in _SAVED_KINDS:
        raise MeshError(f"Only numbers and text can be saved, not values of type {array.dtype}.")
    dtype = saved_dtype(array)
    data = array.astype(dtype, copy=False).tobytes()
    return {"dtype": dtype.str, "shape": array.shape, "base64": binascii.b2a_base64(data, newline=False)}


def unpacked(entry: dict[str, Any]) -> NDArray[Any]:
    """The array that `packed` was given."""
    data = binascii.a2b_base64(entry["base64"], strict_mode=True)
    return np.frombuffer(data, checked_dtype(entry["dtype"], _SAVED_KINDS)).reshape(entry["shape"])


def rounded(values: Reals) -> tuple[Reals, dict[str, Any]]:
    """float64 values in float32, and the keys of an attribute's entry with what that loses.

    Doubles that are next to each other have consecutive bits. So what is lost is a whole number of *steps* from each
    rounded value to the exact one, which takes half the room of the value.
    """
    with np.errstate(over="ignore"):
        singles = np.ascontiguousarray(values, np.float32)
    steps = singles.astype(np.float64).view(np.int64)
    np.subtract(values.view(np.int64), steps, out=steps)
    if not steps.any():
        return singles, {}
    short_steps = steps.astype(np.int32)  # which will do, unless a value is outside the range of float32
    saved_steps = packed(short_steps if np.array_equal(short_steps, steps) else steps)
    return singles, {"rounding": {"checksum": _checksum(singles), "steps": saved_steps}}


def unrounded(values: Reals, entry: dict[str, Any]) -> Reals:
    """The values that `rounded` was given. If another program has changed the rounded ones, those stay."""
    with np.errstate(over="ignore"):
        singles = values.astype(np.float32)
    if _checksum(singles) != entry["checksum"]:
        return values
    exact = singles.astype(np.float64)
    bits = exact.view(np.int64)
    bits += unpacked(entry["steps"]).reshape(values.shape)
    return exact


def _checksum(singles: Reals) -> int:
    return zlib.crc32(np.ascontiguousarray(singles, "<f4").data)


def saved_dtype(array: NDArray[Any]) -> np.dtype[Any]:
    """Values are saved little-endian, and reals as float64."""
    return np.dtype("<f8") if array.dtype.kind == "f" else array.dtype.newbyteorder("<")


def checked_dtype(code: str, kinds: str) -> str:
    """A type code from a file, if it is of one of NumPy's `kinds`: a byte order, a kind, a size and a time's unit."""
    if not re.fullmatch(rf"[<|][{kinds}]\d{{1,9}}(\[\w+\])?", code):
        raise TypeError(f"{code!r} is not a type that an attribute can have")
    return code
