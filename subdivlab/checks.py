"""Checks of arguments that every package needs."""

import operator
from typing import Any

_LARGEST = 2**63 - 1


def whole_number(
    value: Any, name: str, least: int = 0, most: int = _LARGEST, *, error: type[Exception] | None = None
) -> int:
    """`value` as an int from `least` to `most`, or an error that calls it `name`.

    The error is a TypeError or a ValueError, unless `error` gives another class.
    """
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is not None and least <= number <= most:
        return number
    bounded = most < _LARGEST or (number is not None and number > most)
    allowed = f"from {least} to {most:,}" if bounded else f"from {least} up"
    kind = error or (TypeError if number is None else ValueError)
    raise kind(f"{name} must be a whole number {allowed}, not {value!r}.")
