"""Direct and indirect dispatch: launching a kernel that takes SL_COUNT (kernels/compute/dispatch.cl)."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.checks import whole_number
from subdivlab.compute.call import Call
from subdivlab.compute.launches import Launcher, divided_up
from subdivlab.compute.rows import move_rows, new_rows, packed_rows
from subdivlab.compute.runtime import Runtime

# A counter's type is passed as its place in this list.
_COUNTER_TYPES = [np.dtype(np.int32), np.dtype(np.uint32), np.dtype(np.int64), np.dtype(np.uint64)]


class Count(NamedTuple):
    """A count that the host knows, which is then the `limit`, or one in a `counter` on the device, clamped to that."""

    limit: int
    counter: cl.Buffer | None = None
    offset: int = 0  # of the counter, in bytes
    counter_type: int = 0

    @property
    def arguments(self) -> dict[str, Any]:
        """For the parameters that SL_COUNT declares."""
        return {
            "sl_counter": self.counter,
            "sl_offset": self.offset,
            "sl_type": self.counter_type,
            "sl_limit": self.limit,
        }


def checked_count(runtime: Runtime, call: Call, count: Any, limit: int, written: Sequence[cla.Array]) -> Count:
    """A user's count. One from the host must not exceed `limit`. `written` are the arrays that the launch changes."""
    if not isinstance(count, cla.Array):
        number = whole_number(count, "count")
        if number > limit:
            raise ValueError(f"count is {number:,}, but the arrays allow {limit:,} rows at most.")
        return Count(number)
    dtype = count.dtype
    if dtype not in _COUNTER_TYPES:
        raise TypeError(f"A count on the device must be a 32- or 64-bit integer, not {dtype}.")
    if count.size != 1 or count.offset % dtype.itemsize:
        raise ValueError(f"A count on the device must be one aligned element, not an array of shape {count.shape}.")
    call.use(count)
    if not any(array.base_data == count.base_data for array in written):
        return Count(limit, count.base_data, count.offset, _COUNTER_TYPES.index(dtype))
    # Work-items that start late must not read a count that others have changed.
    copy = new_rows(runtime, dtype, 1, 1, 1)
    move_rows(runtime, packed_rows(count.base_data, dtype, 1, 1, 1, count.offset // dtype.itemsize), copy)
    return Count(limit, copy.buffer, 0, _COUNTER_TYPES.index(dtype))


def dispatch_size(runtime: Runtime, group: int, items: int, count: Count, least_run: int = 1) -> int:
    """The work-items that share out at most `items`: enough to keep the device busy, in whole work-groups.

    Where a work-item takes a run of items, a core is not woken for fewer than `least_run`.
    """
    tuning = runtime.tuning
    items_per_group = group * least_run if tuning.takes_runs else group
    groups_per_unit = tuning.direct_groups if count.counter is None else tuning.indirect_groups
    return group * min(divided_up(items, items_per_group), runtime.limits.compute_units * groups_per_unit)


def dispatch(
    runtime: Runtime, kernel: Launcher, items: int, count: Count, /, *, least_run: int = 1, **arguments: Any
) -> None:
    """Launch a packaged kernel whose work-items share out at most `items`. It has the tuning's `dispatch_group`."""
    kernel.run(dispatch_size(runtime, kernel.group, items, count, least_run), **count.arguments, **arguments)
