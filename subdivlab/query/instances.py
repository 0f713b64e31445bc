"""Instances as arrays with a row for each, on the host or on the device, and the checks that the host can make."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.call import AnyArray, as_array
from subdivlab.mesh.arrays import Mask, Reals, first_outside
from subdivlab.query.batches import checked_integers

RECORD = np.dtype([("transform", "f4", (3, 4)), ("id", "i4"), ("mask", "u4"), ("surface", "i4"), ("spare", "i4")])

_AFFINE_ROW = np.array([0, 0, 0, 1])
_AFFINE_TOLERANCE = 1e-6
_LEAST_DETERMINANT = 1e-12  # once each column has a size of 1
_TINY = 1e-300  # keeps a divisor above 0


class InstanceArrays(NamedTuple):
    """The arguments of `Scene.from_arrays`."""

    transforms: AnyArray
    surface: AnyArray | None = None
    ids: AnyArray | None = None
    masks: AnyArray | None = None
    indices: AnyArray | None = None
    count: Any = None

    @property
    def most(self) -> int:
        """The number of instances, unless `count` is less."""
        return len(self.transforms if self.indices is None else self.indices)


def checked_instances(given: InstanceArrays, surface_count: int) -> InstanceArrays:
    """Refuse arrays of the wrong shape or type, and those on the host that point at nothing."""
    transforms = _checked_transforms(given.transforms)
    row_count = len(transforms)
    surface = _checked_column(given.surface, "surface", row_count)
    _check_choices(surface, "surface", surface_count)
    ids = _checked_column(given.ids, "ids", row_count)
    masks = _checked_column(given.masks, "masks", row_count)
    indices = _checked_indices(given.indices)
    _check_choices(indices, "indices", row_count)
    if surface is None and surface_count > 1:
        raise ValueError(f"There are {surface_count} surfaces, so surface= must say which one each instance shows.")
    return InstanceArrays(transforms, surface, ids, masks, indices, given.count)


def record_field(records: Any, name: str) -> AnyArray:
    """A view of one field of an array of RECORD."""
    if not (isinstance(records, np.ndarray | cla.Array) and records.dtype == RECORD and records.ndim == 1):
        raise TypeError("records must be a NumPy or device array of one dimension, with the dtype Instance.RECORD.")
    if isinstance(records, np.ndarray):
        return records[name]
    field, offset = RECORD.fields[name][:2]  # type: ignore[index]
    strides_in_field = np.empty(field.shape, field.base).strides
    return cla.Array(
        records.queue or records.context,
        (len(records), *field.shape),
        field.base,
        strides=(*records.strides, *strides_in_field),
        data=records.base_data,
        offset=records.offset + offset,
        events=records.events,
    )


def _checked_transforms(data: Any) -> AnyArray:
    """(n, 4, 4) or (n, 3, 4) matrices. On the host they must be affine, finite and invertible."""
    array = as_array(data, "transforms")
    if array.ndim != 3 or array.shape[1:] not in ((4, 4), (3, 4)):
        raise ValueError(f"transforms must have shape (n, 4, 4) or (n, 3, 4), not {array.shape}.")
    if isinstance(array, np.ndarray):
        _refuse(~np.isfinite(array).all(axis=(1, 2)), "is not finite")
        last_rows = array[:, 3:]  # (n, 3, 4) has none
        not_affine = (np.abs(last_rows - _AFFINE_ROW) > _AFFINE_TOLERANCE).any(axis=(1, 2))
        _refuse(
            not_affine, "must end in the row 0, 0, 0, 1. It acts on column vectors, so its last column is the shift"
        )
        _refuse(np.abs(_scaled_determinants(array[:, :3, :3])) < _LEAST_DETERMINANT, "is singular")
    return array


def _scaled_determinants(matrices: Reals) -> Reals:
    """Those of (n, 3, 3) matrices, once each column is scaled so that its largest number has a size of 1."""
    columns = np.ascontiguousarray(matrices.T, np.float64)  # by column, row and matrix, which is quickest for NumPy
    first, second, third = columns / np.abs(columns).max(axis=1, keepdims=True).clip(_TINY)
    return (first * np.cross(second, third, axis=0)).sum(axis=0)


def _refuse(faulty: Mask | np.bool_, fault: str) -> None:
    if faulty.any():
        raise ValueError(f"The transform of instance {faulty.argmax()} {fault}.")


def _checked_column(data: Any, name: str, row_count: int) -> AnyArray | None:
    """An integer for each row, or one for all."""
    if data is None:
        return None
    array = checked_integers(data, name)
    if array.shape not in ((), (row_count,)):
        raise ValueError(f"{name} must have shape ({row_count},), as the transforms do, not the shape {array.shape}.")
    return array


def _checked_indices(data: Any) -> AnyArray | None:
    if data is None:
        return None
    array = checked_integers(data, "indices")
    if array.ndim != 1:
        raise ValueError(f"indices must have one dimension, not the shape {array.shape}.")
    return array


def _check_choices(array: AnyArray | None, name: str, choice_count: int) -> None:
    """Those on a device are left to the kernel."""
    if isinstance(array, np.ndarray):
        outside = first_outside(array, choice_count)
        if outside is not None:
            raise IndexError(
                f"{name}[{outside}] is {array.flat[outside]}, but there are {choice_count} to choose from."
            )
