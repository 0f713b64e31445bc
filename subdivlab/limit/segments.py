"""Samples in the order of their polynomials, so that their gradients can be added up with no atomics.

A *segment* is a run of sorted samples in one polynomial. The samples are also cut into blocks of one length, so that no
segment is long, even if all samples lie in a few patches. The kernels are in kernels/limit/segments.cl.

    polynomial    0 0 0 0 0 0 2 2 2 5 5 5 5 - -        - has no patch
    blocks       |       |       |       |     |
    segments     |       |   |   | |     | |
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.call import Call
from subdivlab.compute.launches import Launcher, divided_up
from subdivlab.compute.radix_sort import sorted_pairs
from subdivlab.compute.scan import scan, total_of
from subdivlab.compute.structs import pack, struct
from subdivlab.errors import TooLargeError
from subdivlab.limit.bases import sectors, single_crease
from subdivlab.limit.coordinates import Coordinates
from subdivlab.limit.evaluate import coordinates_on_device
from subdivlab.limit.launch import locating_constants
from subdivlab.limit.polynomials import NOTHING_STORED, column_constants, patch_counts
from subdivlab.limit.table.patches import PatchTable
from subdivlab.mesh.arrays import LARGEST_INDEX

SEGMENT = struct(
    "Segment",
    start=np.int32,  # among the sorted samples
    end=np.int32,
    record=np.int32,  # of its patch
    number=np.int32,  # of its polynomial, in that patch
)
SEGMENT_SIZES = struct(
    "SegmentSizes", sample_count=np.int32, block_length=np.int32, polynomials_per_patch=np.uint32, no_key=np.uint32
)
_INT_BYTES = np.dtype(np.int32).itemsize


class Segments(NamedTuple):
    """Located samples and their segments, on a device."""

    sample_count: int
    segment_count: int
    order: cl.Buffer  # the samples' numbers, sorted
    places: cl.Buffer  # each sample's (s, t) in its polynomial
    jacobians: cl.Buffer  # and the derivatives of those by u and v
    segments: cl.Buffer  # of SEGMENT
    first_segments: cl.Buffer  # for each patch, and then the end


def segments_of(table: PatchTable, at: Coordinates, dtype: np.dtype[Any]) -> Segments:
    """Locate and sort at least one sample. This waits for the device, to learn the number of segments."""
    runtime = table.runtime
    count = at.sample_count
    if count > LARGEST_INDEX:
        raise TooLargeError(f"Gradients go back from {LARGEST_INDEX:,} samples at most, not {count:,}.")
    per_patch = _polynomials_per_patch(table)
    no_key = table.patch_count * per_patch
    # One work-item adds up a segment, and then one adds up the segments of a patch. The root makes those take as long.
    block_length = max(runtime.tuning.least_segment_length, math.isqrt(count // max(table.patch_count, 1)))
    block_count = divided_up(count, block_length)
    sizes = pack(
        SEGMENT_SIZES,
        sample_count=count,
        block_length=block_length,
        polynomials_per_patch=per_patch,
        no_key=no_key,
    )

    keys = runtime.empty(count, np.uint32)
    order = runtime.empty(count, np.int32)
    places = runtime.memory.buffer(count * 2 * dtype.itemsize)
    jacobians = runtime.memory.buffer(count * 4 * dtype.itemsize)
    with Call(runtime, on_device=True) as call:
        face, uv = coordinates_on_device(call, runtime, at)
        constants = column_constants(table, dtype, 1) | locating_constants(table, face, uv)

        def kernel(name: str, group: int | None = None) -> Launcher:
            return runtime.kernel("limit/segments.cl", name, group, **constants)

        kernel("key_samples", runtime.tuning.evaluate_group).run(
            divided_up(count, runtime.tuning.evaluate_batch),
            records=table.records.base_data,
            counts=patch_counts(table, table.point_count, NOTHING_STORED),
            top=table.top.base_data,
            entries=table.entries.base_data,
            sizes=sizes,
            faces=face.buffer,
            face_start=face.start,
            uvs=uv.buffer,
            uv_start=uv.start,
            keys=keys.base_data,
            order=order.base_data,
            places=places,
            jacobians=jacobians,
        )
        call.results()
    keys, order = sorted_pairs(runtime, keys, order, no_key)

    in_blocks = runtime.empty(block_count + 1, np.int32)
    kernel("count_segments").run(block_count, sizes=sizes, keys=keys.base_data, segment_counts=in_blocks.base_data)
    scan(runtime, in_blocks)
    segment_count = int(total_of(runtime, in_blocks))
    segments = runtime.memory.buffer(segment_count * SEGMENT.itemsize)
    kernel("list_segments").run(
        block_count, sizes=sizes, keys=keys.base_data, first_segments=in_blocks.base_data, segments=segments
    )

    first_segments = runtime.memory.buffer((table.patch_count + 1) * _INT_BYTES)
    kernel("find_first_segments").run(
        divided_up(table.patch_count + 1, runtime.tuning.evaluate_batch),
        segments=segments,
        segment_count=segment_count,
        patch_count=table.patch_count,
        first_segments=first_segments,
    )
    return Segments(count, segment_count, order.base_data, places, jacobians, segments, first_segments)


def _polynomials_per_patch(table: PatchTable) -> int:
    """The most that a patch of this table has for samples."""
    if table.extraordinary_count:
        return sectors.PATCHES_PER_RING * sectors.SPLINE_RINGS + 1  # with the tangent plane
    return single_crease.BANDS if table.single_crease_count else 1
