"""The top-level BVH, over a scene's instances (kernels/query/top_level.cl)."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.dispatch import checked_count
from subdivlab.compute.structs import struct, vector
from subdivlab.query import bvh
from subdivlab.query.batches import INT32, NO_INPUT, StridedInput, strided_input
from subdivlab.query.bottom_level import BottomLevel
from subdivlab.query.instances import InstanceArrays

_INT64 = np.dtype(np.int64)  # for numbers that choose something, so that narrowing cannot bring a bad one into range


@cache
def placed_instance_type(wide: np.dtype[Any]) -> np.dtype[Any]:
    """An instance, made ready for rays."""
    return struct(
        "PlacedInstance",
        inverse=(vector(wide, 4), 3),  # the rows of the inverse of its transform's linear part
        anchor=vector(wide, 4),  # that of its surface, in the scene
        surface=np.int32,
        row=np.int32,  # among the instances as they were given
        id=np.int32,
        mask=np.int32,
    )


class TopLevel(NamedTuple):
    """A BVH with one tree, whose leaf i is the instance `placed[i]`."""

    bvh: bvh.Bvh
    placed: cl.Buffer


def build_top_level(bottom: BottomLevel, instances: InstanceArrays) -> TopLevel:
    """Invert the transforms of checked instances, and build the BVH over their boxes."""
    runtime = bottom.runtime
    box_count = max(instances.most, 1)  # a BVH needs one leaf at least
    boxes = bvh.new_boxes(runtime, bottom.real, box_count)
    placed = runtime.memory.buffer(box_count * placed_instance_type(bottom.wide).itemsize)
    transforms = instances.transforms
    row_count = len(transforms)

    with Call(runtime, on_device=True) as call:
        given_count = instances.most if instances.count is None else instances.count
        count = checked_count(runtime, call, given_count, instances.most, written=[])
        runtime.kernel("query/top_level.cl", "place_instances", **bottom.types()).run(
            box_count,
            **count.arguments,
            box_count=box_count,
            row_count=row_count,
            surface_count=bottom.surface_count,
            **strided_input(call, transforms, (row_count,), transforms.shape[1:], bottom.wide).named("transforms"),
            **_optional_column(call, instances.surface, row_count, _INT64).named("surfaces"),
            **_optional_column(call, instances.ids, row_count, INT32).named("ids"),
            **_optional_column(call, instances.masks, row_count, INT32).named("masks"),
            **_optional_column(call, instances.indices, instances.most, _INT64).named("indices"),
            anchors=bottom.anchors,
            bounds=bottom.bvh.bounds,
            placed=placed,
            boxes=boxes,
        )
        tree = bvh.build(runtime, bottom.real, boxes, np.array([0, box_count]), count)
        call.finish()
    return TopLevel(tree, placed)


def _optional_column(call: Call, array: AnyArray | None, length: int, dtype: np.dtype[Any]) -> StridedInput:
    return NO_INPUT if array is None else strided_input(call, array, (length,), (), dtype)
