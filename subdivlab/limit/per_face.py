"""Looking up what is constant over each face, on the host or on a device."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.compute.arrays import copied
from subdivlab.compute.call import AnyArray, check_out
from subdivlab.compute.device import Device, runtime_of
from subdivlab.compute.selection import on_host
from subdivlab.limit.coordinates import Coordinates
from subdivlab.limit.evaluate import find_patches
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.launch import DERIVATIVES
from subdivlab.limit.results import Wanted
from subdivlab.limit.topology import LimitTopology

# What stands for no value, by NumPy's kind of type. Other kinds take their zero, such as False or "".
_MISSING = {"f": np.nan, "c": np.nan, "i": -1, "u": -1, "m": "NaT", "M": "NaT", "O": None}
_REAL_KINDS = "biuf"


def cage_faces(topology: LimitTopology, ptex_faces: AnyArray) -> AnyArray:
    """The cage's face for each Ptex face. A miss stays -1."""
    return _unwrapped(_rows_at(topology.device, topology.ptex.cage_faces, ptex_faces))


def possible_results(values: NDArray[Any]) -> tuple[str, ...]:
    """The results that per-face values have. Only real numbers have derivatives."""
    return DERIVATIVES if values.dtype.kind in _REAL_KINDS else ("points",)


def evaluate_per_face(
    geometry: LimitGeometry, values: NDArray[Any], at: Coordinates, wanted: Wanted
) -> dict[str, AnyArray]:
    """The `wanted` results for values with a row for each face of the cage. Their derivatives are zero."""
    topology = geometry.topology
    device = topology.device
    faces = visible_cage_faces(geometry, at)
    zeros = np.broadcast_to(np.zeros((), device.real(values.dtype)), values.shape)
    results = {name: _rows_at(device, values if name == "points" else zeros, faces) for name in wanted}

    outs = {name: out for name, out in wanted.items() if out is not None}
    for name, out in outs.items():  # all are checked before any is written
        check_out(out, results[name].shape, results[name].dtype)
    for name, out in outs.items():
        if isinstance(out, cla.Array):
            copied(topology.runtime, results[name], out)
        else:
            out[...] = on_host(results[name])
    return {name: outs.get(name, _unwrapped(result)) for name, result in results.items()}


def visible_cage_faces(geometry: LimitGeometry, at: Coordinates) -> AnyArray:
    """The cage's face under each sample. It is found by way of the patch, so that a hole gives -1, like a miss."""
    topology = geometry.topology
    with_an_axis = at._replace(shape=at.face.shape)  # so that a single sample gives an array too
    patches = find_patches(geometry.polynomials, with_an_axis)
    ptex_faces = _rows_at(topology.device, topology.patches.face, patches).reshape(at.shape)
    return _rows_at(topology.device, topology.ptex.cage_faces, ptex_faces)


def _rows_at(device: Device, table: NDArray[Any], indices: AnyArray) -> AnyArray:
    """`table[indices]`, with the missing value for an index of -1. Numbers are on the device if the indices are."""
    row_shape = table.shape[1:]
    missing = _missing_value(table.dtype)
    if isinstance(indices, cla.Array) and table.dtype.kind in _REAL_KINDS:
        rows = device.empty((indices.size, *row_shape), table.dtype)
        if rows.size:
            device.fill(rows, missing)
            flat_indices = copied(runtime_of(device), indices).reshape(-1)
            device.copy(rows, table, indices=flat_indices)  # which skips the indices that are out of range
        return rows.reshape((*indices.shape, *row_shape))

    indices = on_host(indices)
    found = indices >= 0
    rows = np.full((*indices.shape, *row_shape), missing)
    rows[found] = table[indices[found]]
    return rows


def _missing_value(dtype: np.dtype[Any]) -> NDArray[Any]:
    """What stands for no value in some type. An unsigned -1 wraps around to the largest value."""
    if dtype.kind in _MISSING:
        return np.array(_MISSING[dtype.kind]).astype(dtype)
    return np.zeros((), dtype)


def _unwrapped(array: AnyArray) -> AnyArray:
    """The value in a NumPy array with no axes, as indexing would give it. Any other array stays as it is."""
    return array[()] if isinstance(array, np.ndarray) and not array.shape else array
