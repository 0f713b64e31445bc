"""Instances as arrays, on the host or on the device, and the hierarchy over them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.compute.dispatch import checked_count
from subdivlab.compute.structs import pack, struct
from subdivlab.mesh.arrays import first_outside
from subdivlab.query import bvh
from subdivlab.query.batches import ABSENT, INT32, VIEW, bits, brought
from subdivlab.query.forest import Forest

RECORD = np.dtype([("transform", "f4", (3, 4)), ("id", "i4"), ("mask", "u4"), ("surface", "i4"), ("spare", "i4")])
INSTANCE_INPUTS = struct(
    "InstanceInputs",
    size=np.int64,
    rows=np.int64,
    surface_count=np.int64,
    index_start=np.int64,
    transform=VIEW,
    surface=VIEW,
    id=VIEW,
    mask=VIEW,
)
_INT64 = np.dtype(np.int64)
_PLACED = 20  # the size of the struct in kernels/placed.cl, in wide numbers


class Columns(NamedTuple):
    """Instances that have been checked as far as the host can. All but `transforms` may be None."""

    transforms: AnyArray
    surface: AnyArray | None
    ids: AnyArray | None
    masks: AnyArray | None
    indices: AnyArray | None
    count: Any

    @property
    def most(self) -> int:
        """The number of instances, unless `count` is less."""
        return len(self.transforms if self.indices is None else self.indices)


class Placement(NamedTuple):
    """What rays need of the instances."""

    nodes: cl.Buffer
    placed: cl.Buffer
    bounds: cl.Buffer


def checked_transforms(data: Any) -> AnyArray:
    """(n, 4, 4) or (n, 3, 4) matrices. On the host they must be affine, finite and invertible."""
    array = as_array(data, "transforms")
    if array.ndim != 3 or array.shape[1:] not in ((4, 4), (3, 4)):
        raise ValueError(f"transforms must have shape (n, 4, 4) or (n, 3, 4), not {array.shape}.")
    if isinstance(array, np.ndarray):
        _refuse(~np.isfinite(array).all(axis=(1, 2)), "is not finite")
        askew = (np.abs(array[:, 3:] - np.array([0, 0, 0, 1])) > 1e-6).any(axis=(1, 2))
        _refuse(askew, "must end in the row 0, 0, 0, 1. It acts on column vectors, so its last column is the shift")
        columns = np.ascontiguousarray(array[:, :3, :3].T, np.float64)
        a, b, c = columns / np.abs(columns).max(axis=1, keepdims=True).clip(1e-300)
        _refuse(np.abs((a * np.cross(b, c, axis=0)).sum(axis=0)) < 1e-12, "is singular")
    return array


def checked_columns(surface_count: int, given: Columns) -> Columns:
    """Refuse arrays of the wrong shape or type, and those on the host that point at nothing."""
    transforms = checked_transforms(given.transforms)
    columns: list[Any] = []
    for name, bound in ("surface", surface_count), ("ids", None), ("masks", None), ("indices", len(transforms)):
        array = getattr(given, name)
        if array is not None:
            array = bits(array, name)
            if array.ndim != 1 if name == "indices" else array.shape not in ((), (len(transforms),)):
                wanted = "one dimension" if name == "indices" else f"shape ({len(transforms)},), as the transforms do"
                raise ValueError(f"{name} must have {wanted}, not the shape {array.shape}.")
            if bound is not None and isinstance(array, np.ndarray) and (at := first_outside(array, bound)) is not None:
                raise IndexError(f"{name}[{at}] is {array.flat[at]}, but there are {bound} to choose from.")
        columns.append(array)
    if given.surface is None and surface_count > 1:
        raise ValueError(f"There are {surface_count} surfaces, so surface= must say which one each instance shows.")
    return Columns(transforms, *columns, given.count)  # type: ignore[call-arg]


def record_columns(records: Any) -> tuple[AnyArray, ...]:
    """Views of the transforms, surfaces, ids and masks in an array of records."""
    if not (isinstance(records, np.ndarray | cla.Array) and records.dtype == RECORD and records.ndim == 1):
        raise TypeError("records must be a NumPy or runtime array of one dimension, with the dtype Instance.RECORD.")
    names = "transform", "surface", "id", "mask"
    if isinstance(records, np.ndarray):
        return tuple(records[name] for name in names)

    def view(name: str) -> cla.Array:
        dtype, offset = RECORD.fields[name][:2]  # type: ignore[index]
        shape, strides = (len(records), *dtype.shape), (*records.strides, *np.empty((), dtype).strides)
        known = {"data": records.base_data, "offset": records.offset + offset, "events": records.events}
        return cla.Array(records.queue or records.context, shape, dtype.base, strides=strides, **known)

    return tuple(map(view, names))


def place(forest: Forest, columns: Columns) -> Placement:
    """Invert the transforms, and build the hierarchy over the instances' boxes."""
    transforms, *fields, indices, given_count = columns
    rows, runtime, dtype = len(transforms), forest.runtime, forest.dtype
    most, size = columns.most, max(columns.most, 1)
    boxes, placed = bvh.new_boxes(runtime, dtype, size), runtime.memory.buffer(size * _PLACED * forest.wide.itemsize)
    with Call(runtime, on_device=True) as call:
        count = checked_count(runtime, call, most if given_count is None else given_count, most, [])
        views = [brought(call, transforms, (rows,), transforms.shape[1:], forest.wide)]
        for array, kind in zip(fields, (_INT64, INT32, INT32), strict=True):
            views.append(ABSENT if array is None else brought(call, array, (rows,), (), kind))
        picks = None if indices is None else call.input(indices, _INT64)
        layout = pack(
            INSTANCE_INPUTS,
            size=size,
            rows=rows,
            surface_count=forest.size,
            index_start=picks.start if picks else 0,
            **{name: each.view for name, each in zip(["transform", "surface", "id", "mask"], views, strict=True)},
        )
        runtime.kernel("query/instances.cl", "place_instances", **forest.types()).run(
            size,
            **count.arguments,
            layout=layout,
            **{name: each.buffer for name, each in zip(["transforms", "surfaces", "ids", "masks"], views, strict=True)},
            indices=picks.buffer if picks else None,
            anchors=forest.anchors,
            bounds=forest.hierarchy.bounds,
            placed=placed,
            boxes=boxes,
        )
        hierarchy = bvh.build(runtime, dtype, boxes, np.array([0, size]), count)
        call.results()
    return Placement(hierarchy.nodes, placed, hierarchy.bounds)


def _refuse(faulty: Any, fault: str) -> None:
    if faulty.any():
        raise ValueError(f"The transform of instance {faulty.argmax()} {fault}.")
