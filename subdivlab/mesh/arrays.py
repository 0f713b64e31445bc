"""The array types of this layer, checks of users' arrays, and small operations on arrays of indices."""

import math
import sys
from array import array as packed_array
from collections import deque
from collections.abc import Iterable
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from subdivlab.checks import whole_number
from subdivlab.errors import MeshError
from subdivlab.tensors import without_tensors

Indices: TypeAlias = NDArray[np.integer[Any]]
Reals: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]

LARGEST_INDEX = 2**31 - 1
_LARGEST_WHOLE_FLOAT = 2.0**62  # that is taken for an integer: it safely fits an int64

_Array = TypeVar("_Array", bound=NDArray[Any])


def frozen(array: _Array) -> _Array:
    """The same array, made read-only."""
    array.flags.writeable = False
    return array


def fields_only(self: Any) -> dict[str, Any]:
    """A dataclass's `__getstate__` that leaves out all that it has derived, since some of that lives on a device."""
    return {name: getattr(self, name) for name in self.__dataclass_fields__}


def host_array(data: Any, what: str) -> NDArray[Any]:
    """`data` as a NumPy array, which may be the caller's own."""
    if type(data).__module__ == "pyopencl.array":
        raise MeshError(f"{what} must be in host memory: call .get() on the device array first.")
    data = without_tensors(data, what)
    try:
        return np.asarray(data)
    except ValueError:
        raise MeshError(f"{what} must be a rectangular array, but the rows differ in length.") from None


def numbers(data: Any, what: str) -> NDArray[Any]:
    """A read-only copy of real numbers, in their own type."""
    array = host_array(data, what)
    if array.dtype.kind not in "biuf":
        raise MeshError(f"{what} must be real numbers, not {array.dtype}.")
    native_type = array.dtype.newbyteorder("=")
    return frozen(array.astype(native_type, order="C"))


def finite(data: Any, what: str, row: str) -> Reals:
    """A read-only copy of finite numbers, in float64 unless they are float32. Errors call each row a `row`."""
    array = numbers(data, what)
    if array.dtype not in (np.float32, np.float64):
        array = frozen(array.astype(np.float64))
    if not np.isfinite(array).all():
        rows = np.atleast_1d(array)
        first = np.argwhere(~np.isfinite(rows))[0, 0]
        raise MeshError(f"{what} must be finite, but {row} {first} is {rows[first].tolist()}.")
    return array


def integers(data: Any, what: str) -> Indices:
    """`data` as integers, which may be the caller's own array. Whole floats are accepted."""
    array = host_array(list(data) if isinstance(data, set | frozenset) else data, what)
    if array.dtype.kind in "iu":
        return array
    if array.dtype.kind != "f":
        raise MeshError(f"{what} must be integers, not {array.dtype}.")
    whole = (np.abs(array) < _LARGEST_WHOLE_FLOAT) & (array == np.round(array))
    if not whole.all():
        raise MeshError(f"{what} must be integers, not {array[~whole].flat[0]}.")
    return array.astype(np.int64)


def joined_integers(lists: Iterable[Iterable[Any]], what: str) -> Indices:
    """Lists of integers, end to end."""
    flat: list[Any] = []
    deque(map(flat.extend, lists), maxlen=0)  # extends `flat` by each list, with no loop in Python
    try:
        # This is quicker than NumPy, refuses floats, and is twice as quick for unsigned numbers as for signed ones.
        return np.frombuffer(packed_array("I", flat), np.uintc).astype(np.int64)
    except (OverflowError, TypeError):
        joined = integers(flat, what)
        if joined.ndim != 1:
            raise MeshError(f"{what} must be lists of integers, not lists of lists.") from None
        return joined


def first_outside(indices: Indices, count: int) -> int | None:
    """The flat position of the first index that is not in `range(count)`."""
    if not indices.size or (indices.min() >= 0 and indices.max() < count):
        return None
    return int(np.argmax((indices < 0) | (indices >= count)))


def checked_indices(data: Any, count: int, what: str, element: str) -> Indices:
    """A flat, read-only int32 copy of indices of `count` things, each called an `element`."""
    indices = integers(data, what).ravel()
    position = first_outside(indices, count)
    if position is not None:
        raise MeshError(f"{what}: there is no {element} {indices[position]}; they run from 0 to {count - 1}.")
    return frozen(indices.astype(np.int32))


def one_of(value: Any, choices: tuple[str, ...], what: str) -> None:
    """Refuse an option that is not among `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise MeshError(f"{what} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def checked_level(level: Any) -> int:
    """A subdivision level as an int."""
    return whole_number(level, "A level", error=MeshError)


def unit_scale(*arrays: Reals) -> float:
    """A power of two that brings the largest magnitude near 1, so that products neither overflow nor vanish.

    Multiplying by it rounds nothing.
    """
    largest = max(max(float(array.max(initial=0)), -float(array.min(initial=0))) for array in arrays)
    _, exponent = math.frexp(largest)
    return math.ldexp(1, -max(exponent, sys.float_info.min_exp))  # the limit keeps the scale itself finite


def ranges(starts: Indices, counts: Indices) -> Indices:
    """`arange(start, start + count)` for each pair, end to end."""
    places = np.cumsum(counts) - counts  # where each range begins in the result
    return np.repeat(starts - places, counts) + np.arange(counts.sum())


def marked(indices: Indices, count: int) -> Mask:
    """A mask of length `count` that is true at `indices`."""
    mask = np.zeros(count, bool)
    mask[indices] = True
    return mask


def compacted(indices: Indices, count: int) -> tuple[Indices, Indices]:
    """The distinct values of `indices`, which lie in `range(count)`, and each index's rank among them."""
    used = np.flatnonzero(marked(indices, count))
    rank = np.empty(count, np.int32)
    rank[used] = np.arange(len(used), dtype=np.int32)
    return used, rank.take(indices)
