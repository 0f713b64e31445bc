"""How far values may be from a subdivision's, and still differ from it only by rounding."""

from typing import Any, NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Reals

_ROUNDINGS = 8  # units in the last place that a few levels of subdivision add up to
_SOLVED = 1e-13  # of the extent: what a solver in float64 can reach
_LAST_DIGITS = 1.5  # a file's numbers are off by half their last digit, and a cage that is fitted to those by more
_COARSEST = 2e-5  # of the extent. Anything larger is detail, however few digits the numbers have
_DIGITS = range(5, 16)  # the significant digits that a file may have kept
_SINGLE_DIGITS = 9  # with no more than these, the numbers were probably float32 before they were printed
_SAMPLE = 10_000  # numbers that tell how all were stored


class Rounding(NamedTuple):
    """The largest differences that mean nothing."""

    solved: float  # for the device's arithmetic
    computed: float  # for that, and for the array's own type
    stored: float  # for those, and for any file that the values seem to have been through


def rounding_of(values: Reals, computed_in: np.dtype[Any]) -> Rounding:
    """For (rows, width) values, in the type that the mesh has them in."""
    magnitude = float(np.abs(values).max())
    extent = max(float(column.max()) - float(column.min()) for column in values.T)
    solved = _last_places(computed_in, magnitude) + _SOLVED * extent
    computed = max(solved, _last_places(values.dtype, magnitude))
    numbers = values.ravel()[:: max(values.size // _SAMPLE, 1)].astype(np.float64)
    stored = min(_storage_error(numbers, magnitude), _COARSEST * extent)
    return Rounding(solved, computed, max(computed, stored))


def _last_places(dtype: np.dtype[Any], magnitude: float) -> float:
    return _ROUNDINGS * float(np.finfo(dtype).eps) * magnitude


def _storage_error(numbers: Reals, magnitude: float) -> float:
    """What the numbers have lost, if they were once float32, or text with a few digits."""
    single = _last_places(np.dtype(np.float32), magnitude)
    numbers = np.abs(numbers[numbers != 0])
    if not len(numbers):
        return 0.0
    mantissas, _ = np.frexp(numbers)
    if np.array_equal(mantissas, mantissas.astype(np.float32)):
        return single

    with np.errstate(all="ignore"):  # beside the ends of float64's range, no count of digits is found
        leading = numbers / 10 ** np.floor(np.log10(numbers))  # from 1 to 10
        for digits in _DIGITS:
            whole = leading * 10.0 ** (digits - 1)
            if np.allclose(whole, whole.round(), rtol=4 * np.finfo(float).eps, atol=0):
                last_digit = 10 ** (np.floor(np.log10(magnitude)) + 1 - digits)
                return float(_LAST_DIGITS * last_digit) + (single if digits <= _SINGLE_DIGITS else 0)
    return 0.0
