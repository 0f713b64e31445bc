"""Launching users' kernels, with a size from the host (direct) or a count in device memory (indirect)."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.call import Call
from subdivlab.compute.counts import Count, count_of, launch_shared, whole_number
from subdivlab.errors import DeviceError
from subdivlab.text import counted

if TYPE_CHECKING:
    from subdivlab.compute.program import Kernel


def dispatch(kernel: Kernel, size: Any, arguments: tuple[Any, ...], local: Any, limit: int | None) -> None:
    """See `Kernel.__call__`."""
    device, parameters = kernel.device, kernel.parameters
    takes_count = bool(parameters) and parameters[0].name == "sl_counter"
    parameters = parameters[len(Count._fields) * takes_count :]
    if len(arguments) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        wanted = counted(len(parameters), "argument")
        raise TypeError(f"{kernel.name} takes a size and then {wanted} ({names}), but it got {len(arguments)}.")
    values, arrays, written, lengths, local_bytes = [], [], [], set(), 0
    for parameter, argument in zip(parameters, arguments, strict=True):
        values.append(parameter.argument(argument))
        if isinstance(argument, cla.Array | cl.MemoryObjectHolder):
            lengths.add(parameter.length(argument))
        if isinstance(argument, cla.Array):
            arrays.append(argument)
            if parameter.writable:
                written.append(argument)
        elif isinstance(argument, cl.LocalMemory):
            local_bytes += argument.size
    if local_bytes + kernel.local_memory > device.limits.local_memory:
        raise ValueError(
            f"{kernel.name} needs {local_bytes + kernel.local_memory:,} bytes of local memory, "
            f"but {device.label} has {device.limits.local_memory:,}."
        )
    group = kernel.required_group if local is None else _checked_group(kernel, local)

    with Call(device, on_device=True) as call:
        for array in arrays:
            call.use(array)
        try:
            if takes_count:
                if group and math.prod(group) != group[0]:
                    raise ValueError(f"{kernel.name} takes SL_COUNT, so its work-group has one dimension, not {group}.")
                count = count_of(device, call, size, _limit(kernel, size, lengths, limit), written)
                launch_shared(kernel, int(count.limit), count, *values, group=group[0] if group else None)
            elif isinstance(size, cla.Array) or limit is not None:
                raise TypeError(
                    f"For a count on the device or a limit, the first parameter of {kernel.name} must be SL_COUNT, "
                    "and its work must be inside SL_FOR_EACH(i)."
                )
            else:
                _launch_grid(kernel, _sizes(size, "size", least=0), group, values)
        except cl.Error as error:
            raise DeviceError(f"{device.label} refused to launch {kernel.name}: {error}") from None
        call.finish(*written)


def _launch_grid(kernel: Kernel, size: tuple[int, ...], group: tuple[int, ...] | None, values: list[Any]) -> None:
    if group:
        fitted = (*group, 1, 1)[: len(size)]
        if math.prod(fitted) != math.prod(group) or any(n % each for n, each in zip(size, fitted, strict=True)):
            raise ValueError(
                f"The size {size} of {kernel.name} must be a multiple of its work-group {group} in each dimension. "
                "Round it up and skip the extra work-items, or use SL_COUNT."
            )
        group = fitted
    if all(size):
        kernel.launch(size, group, *values)


def _limit(kernel: Kernel, count: Any, lengths: set[int], limit: int | None) -> int:
    """The largest count that is safe: the one given, or else the arrays' length if they agree on it."""
    if limit is not None:
        return whole_number(limit, "limit")
    if len(lengths) == 1:
        return lengths.pop()
    if isinstance(count, cla.Array):
        raise ValueError(
            f"The arrays of {kernel.name} do not have one length to clamp the count to: they have {sorted(lengths)}. "
            "Pass limit=len(array) for the shortest one that SL_FOR_EACH indexes."
        )
    return max(lengths, default=2**63)


def _sizes(sizes: Any, name: str, least: int) -> tuple[int, ...]:
    each = sizes if isinstance(sizes, tuple | list) else (sizes,)
    if not 1 <= len(each) <= 3:
        raise ValueError(f"{name} must have one to three dimensions, not {len(each)}.")
    return tuple([whole_number(size, name, least) for size in each])


def _checked_group(kernel: Kernel, local: Any) -> tuple[int, ...]:
    group, sides = _sizes(local, "local", least=1), kernel.device.handle.max_work_item_sizes
    if math.prod(group) > kernel.work_group or any(map(int.__gt__, group, sides)):
        raise ValueError(
            f"local is {group}, but a work-group of {kernel.name} has at most {kernel.work_group} work-items on "
            f"{kernel.device.label}, and at most {tuple(sides)} along its sides."
        )
    return group
