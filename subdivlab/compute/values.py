"""How work-items share rows of real numbers: the constants of kernels/compute/values.cl."""

from typing import Any, NamedTuple

import numpy as np

from subdivlab.compute.runtime import Runtime
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import c_type

_VECTOR_LANES = (16, 8, 4, 3, 2, 1)  # that OpenCL has
_WIDEST_NARROW_ROW = 4
_MOST_SHARING = 32  # work-items on one row: a GPU's warp


class RowSharing(NamedTuple):
    """Each row of `width` numbers is shared by `spread` work-items, which take `lanes` of them at a time."""

    dtype: np.dtype[Any]
    width: int
    lanes: int
    spread: int

    @property
    def constants(self) -> dict[str, Constant]:
        return {"REAL": c_type(self.dtype), "WIDTH": self.width, "LANES": self.lanes, "SPREAD": self.spread}


def whole_rows(dtype: np.dtype[Any], width: int) -> RowSharing:
    """A work-item takes a whole row, in the widest vectors that fit."""
    return RowSharing(dtype, width, lanes=next(lanes for lanes in _VECTOR_LANES if lanes <= width), spread=1)


def spread_rows(dtype: np.dtype[Any], width: int) -> RowSharing:
    """Neighbouring work-items take neighbouring numbers of a row."""
    return RowSharing(dtype, width, lanes=1, spread=min(width, _MOST_SHARING))


def usual_sharing(runtime: Runtime, dtype: np.dtype[Any], width: int) -> RowSharing:
    """Whichever suits the device and the width."""
    if runtime.tuning.spreads_wide_rows and width > _WIDEST_NARROW_ROW:
        return spread_rows(dtype, width)
    return whole_rows(dtype, width)
