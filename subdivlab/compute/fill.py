"""Filling rows on a device."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.caching import memoized
from subdivlab.compute.call import Call
from subdivlab.compute.copy import copy_rows
from subdivlab.compute.dispatch import Count, checked_count, dispatch
from subdivlab.compute.launches import divided_up
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.spans import BLOCK_BYTES, LEAST_BLOCKS, LINE_BYTES, ByteRows, byte_rows
from subdivlab.compute.structs import struct
from subdivlab.tensors import without_tensors

_MOST_IN_BATCH = 120  # buffers in one launch: every device takes 1,024 bytes of arguments
_LARGEST_IN_BATCH = 2**18  # bytes. A larger array deserves a launch of its own
_LARGEST_KEPT_PATTERN = 2**12  # bytes. Up to this size, a pattern stays on the device for the next fill
_BUFFER_NAMES = [f"buffer_{number}" for number in range(_MOST_IN_BATCH)]
_BUFFER_CONSTANTS = {
    "BUFFER_PARAMETERS": ", ".join(f"global uchar *{name}" for name in _BUFFER_NAMES),
    "BUFFERS": ", ".join(_BUFFER_NAMES),
}

# One span of `fill_many`. The table of these is followed by the patterns, whose places count blocks from its start.
FILL_ENTRY = struct("FillEntry", start=np.int64, bytes=np.int64, pattern_start=np.int64, period=np.int64)


class _Fill(NamedTuple):
    rows: ByteRows
    pattern: bytes  # that repeats: one element, or one row


def fill(runtime: Runtime, array: cla.Array, value: Any, count: Any) -> None:
    """See `Device.fill`."""
    rows = byte_rows(array, "array")
    pattern = _pattern(array, value)
    with Call(runtime, on_device=True) as call:
        call.use(array)
        checked = checked_count(runtime, call, rows.rows if count is None else count, rows.rows, [array])
        _fill_rows(runtime, checked, rows, pattern)
        call.finish(array)


def fill_many(runtime: Runtime, pairs: Iterable[tuple[cla.Array, Any]]) -> None:
    """See `Device.fill_many`."""
    arrays = []
    fills = []
    for number, pair in enumerate(pairs):
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise TypeError(f"fill_many takes (array, value) pairs, but item {number} is not one.")
        array, value = pair
        arrays.append(array)
        fills.append(_Fill(byte_rows(array, f"The array of pair {number}"), _pattern(array, value)))
    with Call(runtime, on_device=True) as call:
        for array in arrays:
            call.use(array)
        _fill_in_batches(runtime, [each for each in fills if each.rows.nbytes])
        call.finish(*arrays)


def _fill_in_batches(runtime: Runtime, fills: list[_Fill]) -> None:
    """Small spans wait in a batch. That is launched before any fill that overlaps it, so that the later one wins."""
    batch: list[_Fill] = []
    waiting: dict[int, list[ByteRows]] = {}  # the batch's spans, by buffer
    for each in fills:
        rows = each.rows
        overlaps = any(rows.may_overlap(other) for other in waiting.get(rows.buffer.int_ptr, ()))
        if overlaps or len(batch) == _MOST_IN_BATCH:
            _fill_batch(runtime, batch)
            batch.clear()
            waiting.clear()
        if rows.packed and rows.nbytes <= _LARGEST_IN_BATCH:
            batch.append(each)
            waiting.setdefault(rows.buffer.int_ptr, []).append(rows)
        else:
            _fill_rows(runtime, Count(rows.rows), rows, each.pattern)
    if batch:
        _fill_batch(runtime, batch)


def _fill_rows(runtime: Runtime, count: Count, rows: ByteRows, pattern: bytes) -> None:
    if not count.limit or not rows.size:
        return
    if not rows.packed:  # copy one row to them all
        row = _uploaded(runtime, pattern * (rows.size // len(pattern)))
        copy_rows(runtime, count, rows, ByteRows(row, start=0, step=0, rows=rows.rows, size=rows.size))
        return
    blocks = _as_blocks(pattern, rows.start)
    dispatch(
        runtime,
        runtime.kernel("compute/fill.cl", "fill", runtime.tuning.dispatch_group, **_BUFFER_CONSTANTS),
        divided_up(count.limit * rows.size, BLOCK_BYTES),
        count,
        least_run=LEAST_BLOCKS,
        row_bytes=rows.size,
        target=rows.buffer,
        start=rows.start,
        pattern=_uploaded(runtime, blocks) if len(blocks) > BLOCK_BYTES else None,
        period=len(blocks) // BLOCK_BYTES,
        only_block=blocks[:BLOCK_BYTES],
    )


def _fill_batch(runtime: Runtime, batch: list[_Fill]) -> None:
    patterns = [_as_blocks(pattern, rows.start) for rows, pattern in batch]
    table = np.empty(len(batch), FILL_ENTRY)
    table["start"] = [rows.start for rows, _ in batch]
    table["bytes"] = [rows.nbytes for rows, _ in batch]
    table["period"] = [len(blocks) // BLOCK_BYTES for blocks in patterns]
    table["pattern_start"] = table.nbytes // BLOCK_BYTES + np.cumsum(table["period"]) - table["period"]

    buffers = dict.fromkeys(_BUFFER_NAMES)
    buffers.update(zip(_BUFFER_NAMES, (rows.buffer for rows, _ in batch), strict=False))
    kernel = runtime.kernel("compute/fill.cl", "fill_many", runtime.tuning.fill_many_group, **_BUFFER_CONSTANTS)
    kernel.run(kernel.group, len(batch), table=_uploaded(runtime, table.tobytes() + b"".join(patterns)), **buffers)


def _pattern(array: cla.Array, value: Any) -> bytes:
    """The bytes that repeat: one element's, or a row's."""
    dtype = array.dtype
    value = without_tensors(value, "value")
    if value is None or isinstance(value, cla.Array):
        raise TypeError(f"value must be a number, a record or a row on the host, not {type(value).__name__}.")
    try:
        if dtype.kind in "biuf" and np.asarray(value).dtype.kind in "cSU":
            raise ValueError("it is not a real number")
        with np.errstate(invalid="ignore"):
            converted = np.asarray(value, dtype)
        if dtype.kind in "iu" and type(value) is not int and not np.array_equal(converted, value):
            raise ValueError("it would change")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"An array of {dtype} cannot hold the value {value!r}: {error}.") from None
    if converted.size == 1:
        return converted.tobytes()
    row_shape = array.shape[1:]
    try:
        return np.broadcast_to(converted, row_shape).tobytes()
    except ValueError:
        raise ValueError(f"value has shape {converted.shape}, which does not fit rows of shape {row_shape}.") from None


def _as_blocks(pattern: bytes, start: int) -> bytes:
    """A pattern as whole blocks, turned to begin where the first block of a span from byte `start` on does."""
    repeated = pattern * (BLOCK_BYTES // math.gcd(len(pattern), BLOCK_BYTES))
    head = -start % LINE_BYTES
    turn = head % len(repeated)
    return repeated[turn:] + repeated[:turn]


def _uploaded(runtime: Runtime, data: bytes) -> cl.Buffer:
    return _kept_upload(runtime, data) if len(data) <= _LARGEST_KEPT_PATTERN else _upload(runtime, data)


def _upload(runtime: Runtime, data: bytes) -> cl.Buffer:
    return runtime.memory.upload(np.frombuffer(data, np.uint8))


_kept_upload = memoized(_upload)
