"""Looking up what is constant over each face, on the host or on a device."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.compute.call import AnyArray
from subdivlab.compute.device import Device, runtime_of
from subdivlab.compute.selection import on_host
from subdivlab.limit.evaluate import copied
from subdivlab.limit.launch import DERIVATIVES

# What stands for no value, by NumPy's kind of type. Other kinds take their zero, such as False or "".
_MISSING = {"f": np.nan, "c": np.nan, "i": -1, "u": -1, "m": "NaT", "M": "NaT", "O": None}
_NUMBERS = "biuf"


def rows_at(device: Device, table: NDArray[Any], indices: AnyArray) -> AnyArray:
    """`table[indices]`, with the missing value for an index of -1. Numbers are on the device if the indices are."""
    shape, missing = (*indices.shape, *table.shape[1:]), _missing(table.dtype)
    if isinstance(indices, cla.Array) and table.dtype.kind in _NUMBERS:
        rows = device.empty((indices.size, *table.shape[1:]), table.dtype)
        if rows.size:
            device.fill(rows, missing)
            device.copy(rows, table, indices=copied(runtime_of(device), indices).reshape(-1))
        return rows.reshape(shape)
    indices = on_host(indices)
    rows, found = np.full(shape, missing), indices >= 0
    rows[found] = table[indices[found]]
    return rows


def results_for(values: NDArray[Any]) -> tuple[str, ...]:
    """The results that per-face values have: only numbers have derivatives."""
    return DERIVATIVES if values.dtype.kind in _NUMBERS else DERIVATIVES[:1]


def evaluate_per_face(
    device: Device, values: NDArray[Any], faces: AnyArray, wanted: Mapping[str, AnyArray | None]
) -> dict[str, AnyArray]:
    """The `wanted` values and derivatives on some faces of the cage, each into its array if it has one."""
    zeros = np.broadcast_to(np.zeros((), device.real(values.dtype)), values.shape)
    results = {name: rows_at(device, values if name == "points" else zeros, faces) for name in wanted}
    outs = {name: out for name, out in wanted.items() if out is not None}
    for name, out in outs.items():
        _check_fits(out, results[name])
    for name, out in outs.items():
        if isinstance(out, cla.Array):
            copied(runtime_of(device), results[name], out)
        else:
            out[...] = on_host(results[name])
    return {name: outs.get(name, unwrapped(result)) for name, result in results.items()}


def unwrapped(array: AnyArray) -> AnyArray:
    """The value in a NumPy array with no axes, as indexing would give it. Any other array stays as it is."""
    return array[()] if isinstance(array, np.ndarray) and not array.shape else array


def _missing(dtype: np.dtype[Any]) -> NDArray[Any]:
    """An unsigned -1 wraps around to the largest value."""
    return np.array(_MISSING[dtype.kind]).astype(dtype) if dtype.kind in _MISSING else np.zeros((), dtype)


def _check_fits(out: Any, result: AnyArray) -> None:
    if not isinstance(out, np.ndarray | cla.Array):
        raise TypeError(f"out must be a NumPy or PyOpenCL array, not {type(out).__name__}.")
    if out.shape != result.shape or out.dtype != result.dtype:
        raise ValueError(
            f"out must have shape {result.shape} and type {result.dtype}, not {out.shape} and {out.dtype}."
        )
