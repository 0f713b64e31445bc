"""Bitonic sort."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.compute.counts import whole_number
from subdivlab.compute.device import Device
from subdivlab.compute.network import passes, stage_count
from subdivlab.compute.program import Kernel, Program
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.compute.spans import UNITS
from subdivlab.errors import DeviceError, TooLargeError


class Shape(NamedTuple):
    """How a kind of device likes its work. The first three are constants of kernels/sort.cl."""

    lane_bits: int
    depth: int
    run: int
    tile_bytes: int  # at most
    tile_group: int
    merge_group: int


# A CPU core sorts a tile alone, in vectors. A GPU's work-items share it.
_CPU = Shape(lane_bits=3, depth=4, run=64, tile_bytes=1 << 17, tile_group=1, merge_group=1)
_GPU = Shape(lane_bits=0, depth=4, run=1, tile_bytes=1 << 15, tile_group=256, merge_group=128)
_LONGEST = 2**31


class Plan(NamedTuple):
    """Each launch is a kernel, its size, its work-group, and its arguments before and after the work buffer."""

    launches: list[tuple[Kernel, tuple[int], tuple[int], tuple[Any, ...], tuple[Any, ...] | None]]
    work_bytes: int


def bitonic_sort(
    keys: Any, values: Any = None, descending: bool = False, *, device: DeviceLike = None, work_group: int | None = None
) -> Any:
    """Sort along the last axis. Returns new arrays: the keys, or (keys, values).

    Keys are 32- or 64-bit integers or floats, and NaN sorts last. Values have any type and the keys' shape, to which
    they may add axes. Equal keys keep their values' order, and `descending` gives the exact reverse.
    Device arrays give device arrays, without waiting. `work_group` overrides the size chosen for the device.

    >>> keys, names = bitonic_sort([2.5, np.nan, -1.0], np.array(["b", "c", "a"]))
    >>> keys.tolist(), names.tolist()
    ([-1.0, 2.5, nan], ['a', 'b', 'c'])
    """
    arrays = [as_array(keys, "keys")]
    if values is not None:
        arrays.append(values if isinstance(values, cla.Array) else np.asarray(values))
    if device is None:
        device = next((array.queue for array in arrays if isinstance(array, cla.Array)), None)
    chosen = choose_device(device)
    if work_group is not None:
        work_group = whole_number(work_group, "work_group", least=1)
    key = Plan, bool(descending), work_group, *[(array.shape, array.dtype) for array in arrays]
    plan = chosen.remember(key, lambda: _plan(chosen, arrays, bool(descending), work_group))
    dtypes = [array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=") for array in arrays]

    with Call(chosen, *arrays) as call:
        targets = [call.output(array.shape, dtype).buffer for array, dtype in zip(arrays, dtypes, strict=True)]
        if plan.launches:
            sources = [call.input(array, dtype) for array, dtype in zip(arrays, dtypes, strict=True)]
            first, last = sources[0], sources[-1]
            value_start = np.int64(last.start * last.dtype.itemsize // _unit(last.dtype))
            buffers = first.buffer, np.int64(first.start), last.buffer, value_start, targets[0], targets[-1]
            work = chosen.memory.buffer(plan.work_bytes) if plan.work_bytes else None
            for kernel, size, local, before, after in plan.launches:
                kernel.launch(size, local, *before, work, *(after or buffers))
        results = call.results()
    return results[0] if values is None else tuple(results)


def _plan(device: Device, arrays: list[AnyArray], descending: bool, work_group: int | None) -> Plan:
    _check(*arrays)
    keys, shape = arrays[0], _CPU if device.kind == "cpu" else _GPU
    if not keys.size:
        return Plan([], 0)
    rows, length = keys.size // keys.shape[-1], keys.shape[-1]
    element = keys.dtype.itemsize * len(arrays)
    program, largest_bits = _program(device, arrays, shape, element)
    limit = min(kernel.work_group for kernel in program.kernels.values())
    if work_group and work_group > limit:
        raise ValueError(f"work_group is {work_group}, but the sort's kernels allow {limit} at most on {device.label}.")

    row_bits, held_bits = stage_count(length), shape.lane_bits + shape.depth
    tile_bits = min(max(row_bits + stage_count(rows), held_bits), largest_bits)
    tiles = -(-length >> tile_bits)
    all_tiles = -(-rows >> max(tile_bits - row_bits, 0)) * tiles
    job = np.void(np.array([rows, length, tiles, row_bits, tile_bits, descending], np.int64).tobytes())
    schedule = list(passes(length, tile_bits, shape.depth))
    launches: list[Any] = []
    for each in schedule:
        kernel, steps = program.kernels[each.kernel], np.int32(each.steps)
        if each.kernel == "global_merge":
            group = work_group or min(shape.merge_group, limit)
            items = -(-(tiles << tile_bits) >> each.steps) << (each.steps - held_bits)
            groups = -(-items // (group * shape.run))
            before = job, steps, np.int32(each.steps == each.stage)
            launches.append((kernel, (rows * groups * group,), (group,), before, (np.uint32(groups),)))
        else:
            group = work_group or min(shape.tile_group, limit, 1 << (tile_bits - held_bits))
            launches.append(
                (kernel, (all_tiles * group,), (group,), (job, steps, np.int32(each is schedule[-1])), None)
            )
    return Plan(launches, (all_tiles << tile_bits) * element if tiles > 1 else 0)


def _program(device: Device, arrays: list[AnyArray], shape: Shape, element: int) -> tuple[Program, int]:
    """The kernels for elements of so many bytes, and the bits of their largest tile."""
    keys, values = arrays[0], arrays[-1]
    room = min(shape.tile_bytes, int(device.limits.local_memory / (1 + 2**-shape.depth)) - 64)
    tile_bits = (room // element).bit_length() - 1
    if tile_bits < shape.lane_bits + shape.depth:
        raise DeviceError(f"{device.label} has too little local memory to sort: {device.limits.local_memory} bytes.")
    unit = _unit(values.dtype)
    program = device.program(
        "sort",
        KEY_BITS=8 * keys.dtype.itemsize,
        SIGNED=keys.dtype.kind == "i",
        FLOATING=keys.dtype.kind == "f",
        PAIRS=len(arrays) == 2,
        VALUE=UNITS[unit],
        VALUE_WIDTH=math.prod(values.shape[keys.ndim :]) * values.dtype.itemsize // unit,
        LANE_BITS=shape.lane_bits,
        DEPTH=shape.depth,
        RUN=shape.run,
        TILE_BITS=tile_bits,
    )
    return program, tile_bits


def _unit(dtype: np.dtype[Any]) -> int:
    """The bytes that can be moved at a time."""
    return math.gcd(dtype.alignment, dtype.itemsize, 8)


def _check(keys: AnyArray, values: AnyArray | None = None) -> None:
    if keys.dtype.kind not in "iuf" or keys.dtype.itemsize not in (4, 8):
        raise TypeError(f"keys must be 32- or 64-bit integers or floats, not {keys.dtype}. Convert them with astype.")
    if not keys.shape:
        raise ValueError("keys must be an array, not a single number.")
    if keys.shape[-1] > _LONGEST:
        raise TooLargeError(f"A row of {keys.shape[-1]:,} keys is too long to sort. The limit is {_LONGEST:,}.")
    if values is not None and values.shape[: keys.ndim] != keys.shape:
        raise ValueError(f"The shape of values must begin with that of keys, {keys.shape}, but it is {values.shape}.")
    if values is not None and values.dtype.hasobject:
        raise TypeError("values cannot be Python objects. Sort np.arange(len(keys)) instead, and index with it.")
