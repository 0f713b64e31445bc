"""Words as numbers.

NumPy's parser says what a number is, but it is slow. So the plain forms that programs write go a faster way, which
gives the same values or else None.
"""

from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from subdivlab.mesh.arrays import Indices, Reals

WINDOW = 8  # bytes

_EACH_BYTE = 0x0101010101010101
_NOT_IN_NUMBERS = b',"[{tfn'  # JSON's separator, and how its other values start


def windows(data: bytes, at: Indices) -> NDArray[np.uint64]:
    """The 8 bytes from each place on, with the first lowest. Past the end they are 0."""
    return np.ndarray(len(data) + 1, "<u8", data + bytes(WINDOW), strides=(1,))[at]


def any_form(data: bytes, dtype: Any, count: int) -> NDArray[Any] | None:
    """The `count` numbers of a text, or None if it is anything else."""
    try:
        values = np.fromstring(data + b" 0", dtype, sep=" ")  # the last shows that all before it was read
    except (ValueError, DeprecationWarning):
        return None
    return values[:-1] if len(values) == count + 1 else None


def plain_integers(data: bytes, starts: Indices) -> Indices | None:
    """The words at `starts`, if each is 1 to 7 digits. Pairs of digits are joined, then fours, then all eight."""
    window = windows(data, starts)
    blanks = (window.view(np.uint8) <= ord(" ")).view("<u8")
    if not blanks.all():
        return None
    window ^= ord("0") * _EACH_BYTE
    window <<= 65 - np.bitwise_count(blanks ^ (blanks - 1))  # the word ends at the top, with zeros before it
    if window.view(np.uint8).max(initial=0) > 9:
        return None
    for bits, mask in (8, 0x00FF00FF00FF00FF), (16, 0x0000FFFF0000FFFF), (32, 0xFFFFFFFF):
        window *= (10 ** (bits // 8) << bits) + 1
        window >>= bits
        window &= mask
    return window.view(np.int64)


def plain_reals(data: bytes, starts: Indices) -> Reals | None:
    """The words at `starts`, if each is a number as JSON has them: not .5, 5., +5 or 05."""
    if not len(starts) or any(letter in data for letter in _NOT_IN_NUMBERS):
        return None
    text = np.frombuffer(b" " + data + b"]", np.uint8).copy()
    text[starts], text[starts[0]] = ord(","), ord("[")
    try:
        values = np.fromiter(orjson.loads(text.data), np.float64, len(starts))
    except ValueError:
        return None
    zeros = np.flatnonzero(values == 0)
    values[zeros[text[starts[zeros] + 1] == ord("-")]] = -0.0  # JSON's -0 is a whole number, with no sign
    return values
