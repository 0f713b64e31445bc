"""Copying and gathering rows on a device."""

import math
from typing import Any

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.compute.dispatch import Count, checked_count, dispatch
from subdivlab.compute.launches import divided_up
from subdivlab.compute.rows import Rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.spans import BLOCK_BYTES, LEAST_BLOCKS, UNIT_TYPES, ByteRows, byte_rows
from subdivlab.compute.structs import c_type

_WORD_BYTES = 4


def copy(runtime: Runtime, target: cla.Array, source: Any, count: Any, indices: Any) -> None:
    """See `Device.copy`."""
    target_rows = byte_rows(target, "target")
    if not isinstance(source, cla.Array):
        source = runtime.array(source)
    source_rows = byte_rows(source, "source")
    if source.dtype != target.dtype:
        raise TypeError(f"source holds {source.dtype}, but target holds {target.dtype}. A copy does not convert.")
    if source.shape[1:] != target.shape[1:]:
        raise ValueError(f"Rows of source have shape {source.shape[1:]}, but those of target have {target.shape[1:]}.")
    if indices is not None:
        indices = _checked_indices(indices, source_rows.rows, count)
    offered = source_rows.rows if indices is None else len(indices)
    if count is None and offered > target_rows.rows:
        raise ValueError(
            f"There are {offered:,} rows to copy, but target has {target_rows.rows:,}. Pass a count to copy fewer."
        )

    with Call(runtime, on_device=True) as call:
        call.use(target, written=True)
        call.use(source)
        limit = min(offered, target_rows.rows)
        rows = checked_count(runtime, call, offered if count is None else count, limit, [target])
        if rows.limit and target_rows.size and source_rows.rows:
            target_rows = target_rows._replace(rows=rows.limit)
            if indices is None:
                _copy_with_overlap(runtime, rows, target_rows, source_rows._replace(rows=rows.limit), None)
            else:
                _copy_with_overlap(runtime, rows, target_rows, source_rows, call.input(indices, indices.dtype))
        call.finish(target)


def copy_rows(runtime: Runtime, count: Count, target: ByteRows, source: ByteRows, picks: Rows | None = None) -> None:
    """Launch a copy between rows that do not overlap. `picks` has the source's row for each of the target's."""
    if picks is None and target.packed and source.packed:
        _copy_span(runtime, count, target, source)
        return
    unit = math.gcd(BLOCK_BYTES, target.size, target.start, target.step, source.start, source.step)
    kernel = runtime.kernel(
        "compute/copy_rows.cl",
        "copy_rows",
        runtime.tuning.dispatch_group,
        UNIT=UNIT_TYPES[unit],
        WIDTH=target.size // unit,
        INDEX=c_type(picks.dtype) if picks else "int",
    )
    dispatch(
        runtime,
        kernel,
        count.limit * target.size // unit,
        count,
        least_run=LEAST_BLOCKS,
        target=target.buffer,
        target_start=target.start,
        target_step=target.step,
        source=source.buffer,
        source_start=source.start,
        source_step=source.step,
        source_rows=source.rows,
        indices=picks.buffer if picks else None,
        index_start=picks.start if picks else 0,
    )


def _copy_with_overlap(runtime: Runtime, count: Count, target: ByteRows, source: ByteRows, picks: Rows | None) -> None:
    if not target.may_overlap(source):
        copy_rows(runtime, count, target, source, picks)
        return
    spare = ByteRows(runtime.memory.buffer(target.nbytes), 0, target.size, target.rows, target.size)
    if picks:  # rows whose index is out of range must come back as they were
        copy_rows(runtime, count, spare, target)
    copy_rows(runtime, count, spare, source, picks)
    copy_rows(runtime, count, target, spare)


def _copy_span(runtime: Runtime, count: Count, target: ByteRows, source: ByteRows) -> None:
    distance = source.start - target.start
    kernel = runtime.kernel(
        "compute/copy.cl",
        "copy",
        runtime.tuning.dispatch_group,
        BLOCKS_ALIGNED=distance % BLOCK_BYTES == 0,
        LEAD=-distance % _WORD_BYTES,
    )
    dispatch(
        runtime,
        kernel,
        divided_up(count.limit * target.size, BLOCK_BYTES),
        count,
        least_run=LEAST_BLOCKS,
        row_bytes=target.size,
        target=target.buffer,
        target_start=target.start,
        source=source.buffer,
        source_start=source.start,
    )


def _checked_indices(indices: Any, rows: int, count: Any) -> AnyArray:
    indices = as_array(indices, "indices")
    if indices.dtype.kind not in "iu" and indices.size:
        raise TypeError(f"indices must be integers, not {indices.dtype}.")
    if indices.ndim != 1:
        raise ValueError(f"indices must have one axis, not shape {indices.shape}.")
    if isinstance(indices, cla.Array):
        return indices
    used = indices[:count] if isinstance(count, int | np.integer) else indices
    outside = np.flatnonzero((used < 0) | (used >= rows))
    if outside.size:
        raise ValueError(f"indices[{outside[0]}] is {used[outside[0]]}, but source has {rows:,} rows.")
    return indices.astype(np.int32 if rows < 2**31 else np.int64)
