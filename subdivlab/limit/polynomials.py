"""Data on a patch table: its control points, and from those the patches' polynomials."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.launches import divided_up, is_recording
from subdivlab.compute.rows import Rows
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import c_type, pack, struct
from subdivlab.compute.tuning import Tuning
from subdivlab.limit.bases import sectors, single_crease
from subdivlab.limit.bases.regular import COEFFICIENTS
from subdivlab.limit.control_points import control_points
from subdivlab.limit.table.patches import PatchTable
from subdivlab.mesh.edits.kinds import Edit

COUNTS = struct(
    "PatchCounts",
    point_count=np.int32,  # in each frame
    stored_count=np.int32,  # of polynomials in each frame
    stored_rings=np.int32,  # the spline rings of each extraordinary patch that are among those
    first_single_crease=np.int32,  # among the records
    first_extraordinary=np.int32,
    top_depth=np.int32,  # at which searches of the quadtree start
    face_count=np.int32,
)
_STORED_SHARE = 1 / 8  # of the device's largest buffer, at most
CHUNK_COLUMNS = 4  # the kernels take wide data as vectors of this many columns
_STORES_FOR_ONE_SAMPLE = 4  # a sample that works its polynomial out takes about as long as storing this many


class PolynomialCount(IntEnum):
    """How many polynomials the patches have, for the kernels."""

    BANDS = single_crease.BANDS
    PATCHES_PER_RING = sectors.PATCHES_PER_RING
    SPLINE_RINGS = sectors.SPLINE_RINGS


class Stored(NamedTuple):
    """How many polynomials are stored for each frame, and how many spline rings of each extraordinary patch that is."""

    polynomials: int
    rings: int


NOTHING_STORED = Stored(polynomials=0, rings=0)


class Polynomials:
    """Frames of data as polynomial patches. They are worked out in float64 where the device can, whatever `dtype`.

    `edits` stand for those that the table was built with, in order; None leaves one out. `with_high_valence` may be
    false if no sample will be in a high-valence patch, which saves subdividing those.

    Only the control points are made at once. Kernels work out each polynomial that they need, until there have been so
    many samples that it pays to store the common ones. The results are the same.
    """

    def __init__(
        self,
        table: PatchTable,
        data: Rows,
        dtype: np.dtype[Any],
        edits: Sequence[Edit | None],
        *,
        with_high_valence: bool = True,
    ) -> None:
        self.table = table
        self.dtype = dtype
        self.width = data.width
        self.points = control_points(table, data, edits, with_high_valence=with_high_valence)

        pitch = _pitch(self.width, dtype, table.runtime.tuning)
        self._bytes_each = data.frames * COEFFICIENTS * pitch * divided_up(self.width, CHUNK_COLUMNS) * dtype.itemsize
        has_all_rings = with_high_valence or not table.high_valence_steps
        self._to_store = _what_to_store(table, max(self._bytes_each, 1), with_rings=has_all_rings)
        self._samples_so_far = 0
        self._arguments = self._named(NOTHING_STORED, None)
        self.constants = column_constants(table, dtype, self.width)
        if is_recording(table.runtime.stream):  # a replay must renew all that was made from the control points
            self.arguments_for(self._to_store.polynomials)

    def arguments_for(self, sample_count: int) -> dict[str, Any]:
        """PATCH_DATA_PARAMETERS, `counts` and `stored`, for a kernel that will take so many samples."""
        self._samples_so_far += sample_count
        count = self._to_store.polynomials
        if self._arguments["stored"] is None and 0 < count <= _STORES_FOR_ONE_SAMPLE * self._samples_so_far:
            runtime = self.table.runtime
            arguments = self._named(self._to_store, runtime.memory.buffer(count * self._bytes_each))
            store = runtime.kernel(
                "limit/store_patches.cl", "store_patches", runtime.tuning.store_group, **self.constants
            )
            store.run(count, self.points.frames, **arguments)
            self._arguments = arguments
        return self._arguments

    def _named(self, stored: Stored, buffer: cl.Buffer | None) -> dict[str, Any]:
        table = self.table
        return {
            "records": table.records.base_data,
            "indices": table.indices.base_data,
            "matrices": table.matrices.base_data,
            "points": self.points.buffer,
            "counts": patch_counts(table, self.points.rows, stored),
            "stored": buffer,
        }


def column_constants(table: PatchTable, dtype: np.dtype[Any], width: int) -> dict[str, Constant]:
    """The constants of kernels/limit/store.cl, for data of some type and width."""
    return {
        "REAL": c_type(dtype),
        "WIDE": c_type(table.wide),
        "WIDTH": width,
        "CHUNK_COLUMNS": CHUNK_COLUMNS,
        "PITCH": _pitch(width, dtype, table.runtime.tuning),
    }


def patch_counts(table: PatchTable, point_count: int, stored: Stored) -> bytes:
    """COUNTS, for frames with so many control points each."""
    return pack(
        COUNTS,
        point_count=point_count,
        stored_count=stored.polynomials,
        stored_rings=stored.rings,
        first_single_crease=table.regular_count,
        first_extraordinary=table.regular_count + table.single_crease_count,
        top_depth=table.top_depth,
        face_count=table.face_count,
    )


def _pitch(width: int, dtype: np.dtype[Any], tuning: Tuning) -> int:
    """The numbers in one stored coefficient: a chunk's columns, and any padding."""
    if width == 3 and dtype == np.float32 and tuning.pads_coefficients:
        return CHUNK_COLUMNS
    return min(width, CHUNK_COLUMNS)


def _what_to_store(table: PatchTable, bytes_each: int, *, with_rings: bool) -> Stored:
    """The polynomials of the other patches, if they fit, and then as many spline rings as there is room for."""
    tuning = table.runtime.tuning
    buffer_bytes = _STORED_SHARE * table.runtime.limits.largest_buffer
    others = table.regular_count + single_crease.BANDS * table.single_crease_count
    if others * bytes_each > buffer_bytes:
        return NOTHING_STORED
    room = int(min(buffer_bytes, tuning.most_stored_bytes)) // bytes_each
    room_for_rings = min(max(room - others, 0), tuning.most_stored_ring_patches)
    in_one_ring_of_all = sectors.PATCHES_PER_RING * table.extraordinary_count
    rings = min(tuning.stored_rings, room_for_rings // max(in_one_ring_of_all, 1)) if with_rings else 0
    return Stored(others + rings * in_one_ring_of_all, rings)
