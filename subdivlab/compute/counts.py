"""Counts from the host or from device memory: the arguments behind SL_COUNT in kernels/dispatch.cl."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.call import Call
from subdivlab.compute.rows import move_rows, new_rows, packed_rows

if TYPE_CHECKING:
    from subdivlab.compute.device import Device
    from subdivlab.compute.program import Kernel

_TYPES = {np.dtype(name): np.int32(code) for code, name in enumerate(["i4", "u4", "i8", "u8"])}
_NO_OFFSET, _NO_TYPE = np.int64(0), np.int32(0)
_GROUP = 256
# Work-groups for each compute unit, at most. A GPU likes many, but those beyond a device's count are a waste.
_CPU_GROUPS, _DIRECT_GROUPS, _INDIRECT_GROUPS = 4, 512, 32


class Count(NamedTuple):
    """SL_COUNT's parameters. With no counter, the limit is the count."""

    counter: cl.Buffer | None
    offset: np.int64
    type: np.int32
    limit: np.int64


def direct(count: int) -> Count:
    """A count that the host knows."""
    return Count(None, _NO_OFFSET, _NO_TYPE, np.int64(count))


def whole_number(value: Any, name: str, least: int = 0) -> int:
    """`value` as an int, or an error that calls it `name`."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {type(value).__name__}.") from None
    if not least <= number < 2**63:
        raise ValueError(f"{name} must be at least {least} and below 2**63, not {number}.")
    return number


def count_of(device: Device, call: Call, count: Any, limit: int, written: Sequence[cla.Array]) -> Count:
    """A count from the host must not exceed `limit`. One on the device is clamped to it there."""
    if not isinstance(count, cla.Array):
        number = whole_number(count, "count")
        if number > limit:
            raise ValueError(f"count is {number:,}, but the arrays allow {limit:,} rows at most.")
        return direct(number)
    if count.dtype not in _TYPES:
        raise TypeError(f"A count on the device must be a 32- or 64-bit integer, not {count.dtype}.")
    if count.size != 1 or count.offset % count.dtype.itemsize:
        raise ValueError(f"A count on the device must be one aligned element, not an array of shape {count.shape}.")
    call.use(count)
    buffer, offset = count.base_data, count.offset
    if any(array.base_data == buffer for array in written):  # or late work-items would read a changed count
        copy = new_rows(device, count.dtype, 1, 1, 1)
        move_rows(device, packed_rows(buffer, count.dtype, 1, 1, 1, offset // count.dtype.itemsize), copy)
        buffer, offset = copy.buffer, 0
    return Count(buffer, np.int64(offset), _TYPES[count.dtype], np.int64(limit))


def launch_shared(
    kernel: Kernel, items: int, count: Count, *arguments: Any, group: int | None = None, run: int = 1
) -> None:
    """Launch a kernel whose work-items share out at most `items`. A CPU core is not woken for less than a `run`."""
    if items:
        device = kernel.device
        cpu = device.kind == "cpu"
        group = group or (1 if cpu else min(_GROUP, kernel.work_group))
        needed = -(-items // (group * run if cpu else group))
        most = _CPU_GROUPS if cpu else _DIRECT_GROUPS if count.counter is None else _INDIRECT_GROUPS
        groups = min(needed, device.limits.compute_units * most)
        kernel.launch((groups * group,), (group,), *count, *arguments)
