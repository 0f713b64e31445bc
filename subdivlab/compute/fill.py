"""Filling rows on a device."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.call import Call
from subdivlab.compute.copy import copy_rows
from subdivlab.compute.counts import Count, count_of, direct, launch_shared
from subdivlab.compute.program import Program
from subdivlab.compute.spans import BLOCK, LINE, RUN, ByteRows, byte_rows

if TYPE_CHECKING:
    from subdivlab.compute.device import Device

_SLOTS = 120  # buffers in one launch: every device takes 1,024 bytes of arguments
_SMALL = 1 << 18  # an array of more bytes deserves a launch of its own
_KEPT_PATTERN = 1 << 12  # patterns up to this many bytes stay on the device


def fill(device: Device, array: cla.Array, value: Any, count: Any) -> None:
    """See `Device.fill`."""
    rows, pattern = byte_rows(array, "array"), _pattern(array, value)
    with Call(device, on_device=True) as call:
        call.use(array)
        amount = count_of(device, call, rows.rows if count is None else count, rows.rows, [array])
        _fill_rows(device, amount, rows, pattern)
        call.finish(array)


def fill_many(device: Device, pairs: Iterable[tuple[cla.Array, Any]]) -> None:
    """See `Device.fill_many`."""
    jobs = []
    for index, pair in enumerate(pairs):
        if not (isinstance(pair, tuple | list) and len(pair) == 2):
            raise TypeError(f"fill_many takes (array, value) pairs, but item {index} is not one.")
        jobs.append((pair[0], byte_rows(pair[0], f"The array of pair {index}"), _pattern(*pair)))
    with Call(device, on_device=True) as call:
        for array, _, _ in jobs:
            call.use(array)
        batch: list[tuple[ByteRows, bytes]] = []
        by_buffer: dict[int, list[ByteRows]] = {}
        for _, rows, pattern in jobs:
            if not rows.rows * rows.size:
                continue
            if len(batch) == _SLOTS or any(map(rows.may_overlap, by_buffer.get(rows.buffer.int_ptr, ()))):
                _fill_batch(device, batch)
                batch, by_buffer = [], {}
            if rows.packed and rows.rows * rows.size <= _SMALL:
                batch.append((rows, _as_blocks(pattern, rows.start)))
                by_buffer.setdefault(rows.buffer.int_ptr, []).append(rows)
            else:
                _fill_rows(device, direct(rows.rows), rows, pattern)
        if batch:
            _fill_batch(device, batch)
        call.finish(*(array for array, _, _ in jobs))


def _fill_rows(device: Device, count: Count, rows: ByteRows, pattern: bytes) -> None:
    if not (count.limit and rows.size):
        return
    if not rows.packed:
        row = _uploaded(device, pattern * (rows.size // len(pattern)))
        copy_rows(device, count, rows, ByteRows(row, 0, 0, rows.rows, rows.size))
        return
    blocks = _as_blocks(pattern, rows.start)
    stored = _uploaded(device, blocks) if len(blocks) > BLOCK else None
    arguments = rows.buffer, np.int64(rows.start), stored, np.int64(len(blocks) // BLOCK), np.void(blocks[:BLOCK])
    items = -(-int(count.limit) * rows.size // BLOCK)
    launch_shared(_program(device).kernels["fill"], items, count, np.int64(rows.size), *arguments, run=RUN)


def _fill_batch(device: Device, batch: list[tuple[ByteRows, bytes]]) -> None:
    entries, first = [], 2 * len(batch)  # an entry takes two blocks
    for rows, blocks in batch:
        entries.append((rows.start, rows.rows * rows.size, first, len(blocks) // BLOCK))
        first += len(blocks) // BLOCK
    table = np.array(entries, np.int64).tobytes() + b"".join(blocks for _, blocks in batch)
    buffers = [rows.buffer for rows, _ in batch] + [None] * (_SLOTS - len(batch))
    kernel, group = _program(device).kernels["fill_many"], 1 if device.kind == "cpu" else 128
    kernel.over(1, _uploaded(device, table), *buffers, frames=len(batch), group=group)


def _pattern(array: cla.Array, value: Any) -> bytes:
    """The bytes that repeat: one element's, or a row's."""
    dtype, row_shape = array.dtype, array.shape[1:]
    if value is None or isinstance(value, cla.Array):
        raise TypeError(f"value must be a number, a record or a row on the host, not {type(value).__name__}.")
    try:
        if dtype.kind in "biuf" and np.asarray(value).dtype.kind in "cSU":
            raise ValueError("it is not a real number")
        with np.errstate(invalid="ignore"):
            element = np.asarray(value, dtype)
        if dtype.kind in "iu" and type(value) is not int and not np.array_equal(element, value):
            raise ValueError("it would change")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"An array of {dtype} cannot hold the value {value!r}: {error}.") from None
    try:
        return (np.broadcast_to(element, row_shape) if element.size != 1 else element).tobytes()
    except ValueError:
        raise ValueError(f"value has shape {element.shape}, which does not fit rows of shape {row_shape}.") from None


def _as_blocks(pattern: bytes, start: int) -> bytes:
    """The pattern of a span that begins at `start`, as kernels/fill.cl takes it."""
    repeated = pattern * (BLOCK // math.gcd(len(pattern), BLOCK))
    head = -start % LINE % len(repeated)
    return repeated[head:] + repeated[:head]


def _uploaded(device: Device, data: bytes) -> cl.Buffer:
    def upload() -> cl.Buffer:
        return device.memory.upload(np.frombuffer(data, np.uint8))

    return device.remember(data, upload) if len(data) <= _KEPT_PATTERN else upload()


def _program(device: Device) -> Program:
    def build() -> Program:
        names = [f"b{slot}" for slot in range(_SLOTS)]
        parameters = ", ".join(f"global uchar *{name}" for name in names)
        return device.program("dispatch", "spans", "fill", PARAMETERS=parameters, BUFFERS=", ".join(names))

    return device.remember("fill", build)
