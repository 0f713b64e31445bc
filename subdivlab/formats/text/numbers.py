"""Converting many words at once.

NumPy's parser says what a number is, but it is slow. So the plain forms that programs write go a faster way, which
gives the same values or else None.

A *window* is the 8 bytes from the start of a word on, held in one uint64 with the first byte lowest. One arithmetic
operation on it then works on all 8 characters.
"""

import struct
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from subdivlab.mesh.arrays import Indices, Reals

_WINDOW_BYTES = 8
_WINDOW_BITS = 64
_EIGHT_ZEROS = int.from_bytes(b"00000000", "little")
_LETTER_COUNT = 26
_ONLY_IN_OTHER_JSON = b',"[{tfn'  # JSON's separator, and how its values start that are no numbers

# To join neighbouring groups of digits: the number of digits in a group, and a mask that keeps every other group.
_DIGIT_GROUPS = ((1, 0x00FF00FF00FF00FF), (2, 0x0000FFFF0000FFFF), (4, 0x00000000FFFFFFFF))


def any_form(data: bytes, dtype: Any, count: int) -> NDArray[Any] | None:
    """The `count` numbers of a text, or None if it is anything else."""
    try:
        # NumPy may stop silently at a bad word. If it reads the 0 that is added here, it has read everything.
        values = np.fromstring(data + b" 0", dtype, sep=" ")
    except (ValueError, DeprecationWarning):
        return None
    return values[:-1] if len(values) == count + 1 else None


def plain_integers(data: bytes, starts: Indices) -> Indices | None:
    """The words at `starts`, if each is 1 to 7 digits.

    Here is the window of "1234 56 ", with its lowest byte on the left:

        as digits                  1  2  3  4  ?  5  6  ?
        shifted to the top         0  0  0  0  1  2  3  4
        groups of 1 joined         0     0     12    34
        groups of 2 joined         0           1234
        groups of 4 joined         1234
    """
    windows = _windows(data, starts)
    blanks = _blanks(windows)
    if not blanks.all():  # some word fills its window, and may go on
        return None
    windows ^= _EIGHT_ZEROS  # the characters 0 to 9 become the numbers 0 to 9, and all others something larger
    word_bits = np.bitwise_count(_bits_below_lowest_one(blanks))
    windows <<= _WINDOW_BITS - word_bits
    if windows.view(np.uint8).max(initial=0) > 9:
        return None
    for digits, every_other_group in _DIGIT_GROUPS:
        group_bits = 8 * digits
        windows *= (10**digits << group_bits) + 1  # adds 10**digits times each group to the group above it
        windows >>= group_bits
        windows &= every_other_group
    return windows.view(np.int64)


def plain_reals(data: bytes, starts: Indices) -> Reals | None:
    """The words at `starts`, if each is a number as JSON has them: not .5, 5., +5 or 05.

    The text is turned into a JSON list, because orjson parses that much faster than NumPy parses the text.
    """
    if len(starts) == 0 or any(character in data for character in _ONLY_IN_OTHER_JSON):
        return None
    # With one byte added in front, `starts` index the blank before each word.
    text = np.frombuffer(bytearray().join([b" ", data, b"]"]), np.uint8)
    text[starts] = ord(",")
    text[starts[0]] = ord("[")
    values = np.empty(len(starts))
    try:
        struct.Struct(f"{len(values)}d").pack_into(values.data, 0, *orjson.loads(text.data))  # quicker than NumPy
    except (ValueError, struct.error):
        return None
    # JSON's -0 is a whole number, so it has lost its sign.
    zeros = np.flatnonzero(values == 0)
    has_minus = text[starts[zeros] + 1] == ord("-")
    values[zeros[has_minus]] = -0.0
    return values


def lower_case_words(data: bytes, starts: Indices) -> NDArray[np.bytes_]:
    """The first 8 bytes of the words at `starts`, in lower case."""
    windows = _windows(data, starts)
    characters = windows.view(np.uint8)
    is_capital = characters - ord("A") < _LETTER_COUNT  # bytes below "A" wrap round to large numbers
    characters += is_capital.view(np.uint8) * np.uint8(ord("a") - ord("A"))
    windows &= _bits_below_lowest_one(_blanks(windows))  # clears all from the first blank on
    return windows.view(f"S{_WINDOW_BYTES}")


def _windows(data: bytes, starts: Indices) -> NDArray[np.uint64]:
    """The window at each of `starts`. Bytes past the end of the data are 0."""
    padded = data + bytes(_WINDOW_BYTES)
    window_at_every_byte = np.ndarray(len(data) + 1, "<u8", padded, strides=(1,))
    return window_at_every_byte[starts]


def _blanks(windows: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Windows whose bytes are 1 where those given are blank, and 0 elsewhere."""
    return (windows.view(np.uint8) <= ord(" ")).view("<u8")


def _bits_below_lowest_one(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Masks of the bits below each value's lowest 1: 0b10100 gives 0b00011, and 0 gives all bits."""
    masks = -values
    masks &= values  # in two's complement, this leaves only the lowest 1
    masks -= np.uint64(1)
    return masks
