"""How work-items share rows of real numbers: the constants of kernels/values.cl."""

from typing import Any

import numpy as np

from subdivlab.compute.device import Device
from subdivlab.compute.program import Constant


def value_constants(device: Device, dtype: np.dtype[Any], width: int, *, spread: bool = False) -> dict[str, Constant]:
    """A work-item takes a row as vectors, or with `spread` one component, as on a GPU it does of any wide row."""
    real = "float" if dtype == np.float32 else "double"
    if spread or (device.kind != "cpu" and width > 4):
        return {"REAL": real, "WIDTH": width, "LANES": 1, "SPREAD": min(width, 32)}
    lanes = next(count for count in (16, 8, 4, 3, 2, 1) if count <= width)
    return {"REAL": real, "WIDTH": width, "LANES": lanes, "SPREAD": 1}
