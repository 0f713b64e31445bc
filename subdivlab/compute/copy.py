"""Copying and gathering rows on a device."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.call import Call, as_array
from subdivlab.compute.counts import Count, count_of, launch_shared
from subdivlab.compute.program import Kernel
from subdivlab.compute.rows import Rows, c_type
from subdivlab.compute.spans import BLOCK, RUN, UNITS, ByteRows, byte_rows, unit_of

if TYPE_CHECKING:
    from subdivlab.compute.device import Device


def copy(device: Device, target: cla.Array, source: Any, count: Any, indices: Any) -> None:
    """See `Device.copy`."""
    to = byte_rows(target, "target")
    if not isinstance(source, cla.Array):
        source = device.array(source)
    origin = byte_rows(source, "source")
    if source.dtype != target.dtype:
        raise TypeError(f"source holds {source.dtype}, but target holds {target.dtype}. A copy does not convert.")
    if source.shape[1:] != target.shape[1:]:
        raise ValueError(f"Rows of source have shape {source.shape[1:]}, but those of target have {target.shape[1:]}.")
    if indices is not None:
        indices = _checked_indices(indices, origin.rows, count)
    rows = origin.rows if indices is None else len(indices)
    if count is None and rows > to.rows:
        raise ValueError(f"There are {rows:,} rows to copy, but target has {to.rows:,}. Pass a count to copy fewer.")

    with Call(device, on_device=True) as call:
        call.use(target, written=True)
        call.use(source)
        amount = count_of(device, call, rows if count is None else count, min(rows, to.rows), [target])
        if amount.limit and to.size and origin.rows:
            to = to._replace(rows=int(amount.limit))
            picks = None if indices is None else call.input(indices, indices.dtype)
            if picks is None:
                origin = origin._replace(rows=to.rows)
            if to.may_overlap(origin):
                spare = ByteRows(device.memory.buffer(to.rows * to.size), 0, to.size, to.rows, to.size)
                if picks:  # rows whose index is out of range must come back as they were
                    copy_rows(device, amount, spare, to)
                copy_rows(device, amount, spare, origin, picks)
                origin, picks = spare, None
            copy_rows(device, amount, to, origin, picks)
        call.finish(target)


def copy_rows(device: Device, count: Count, target: ByteRows, source: ByteRows, picks: Rows | None = None) -> None:
    """Launch a copy between rows that do not overlap."""
    blocks = -(-int(count.limit) * target.size // BLOCK)
    to, origin = (target.buffer, np.int64(target.start)), (source.buffer, np.int64(source.start))
    if picks is None and target.packed and source.packed:
        skew = (source.start - target.start) % BLOCK
        kernel = _kernel(device, "copy", SKEW=skew if skew == 0 else skew % 4 or 4)
        launch_shared(kernel, blocks, count, np.int64(target.size), *to, *origin, run=RUN)
        return
    unit = unit_of(target.size, target.start, target.step, source.start, source.step)
    index = c_type(picks.dtype) if picks else "int"
    kernel = _kernel(device, "copy_rows", UNIT=UNITS[unit], WIDTH=target.size // unit, INDEX=index)
    indices = (picks.buffer, np.int64(picks.start)) if picks else (None, np.int64(0))
    arguments = *to, np.int64(target.step), *origin, np.int64(source.step), np.int64(source.rows), *indices
    launch_shared(kernel, int(count.limit) * target.size // unit, count, *arguments, run=RUN)


def _kernel(device: Device, name: str, **constants: int | str) -> Kernel:
    key = name, *constants.values()
    return device.remember(key, lambda: device.program("dispatch", "spans", "copy", **constants).kernels[name])


def _checked_indices(indices: Any, rows: int, count: Any) -> Any:
    indices = as_array(indices, "indices")
    if indices.dtype.kind not in "iu" and indices.size:
        raise TypeError(f"indices must be integers, not {indices.dtype}.")
    if indices.ndim != 1:
        raise ValueError(f"indices must have one axis, not shape {indices.shape}.")
    if isinstance(indices, cla.Array):
        return indices
    used = indices[:count] if isinstance(count, int | np.integer) else indices
    if (bad := np.flatnonzero((used < 0) | (used >= rows))).size:
        raise ValueError(f"indices[{bad[0]}] is {used[bad[0]]}, but source has {rows:,} rows.")
    return indices.astype(np.int32 if rows < 2**31 else np.int64)
