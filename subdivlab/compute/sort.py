"""Bitonic sort."""

from __future__ import annotations

import math
from operator import attrgetter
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
    """How work is cut up. Most fields are constants of kernels/sort.cl."""

    lane_bits: int
    depth: int
    run: int
    reach: int
    batch: int
    tile_bytes: int  # at most
    group: int  # at most


# A CPU core sorts a tile alone, in vectors. A GPU's work-items share it. Up to _FEW keys a GPU mostly waits for
# launches, so it gets fewer of them; beyond that it waits for memory, so each pass does more.
_CPU = Shape(lane_bits=3, depth=4, run=64, reach=0, batch=8, tile_bytes=1 << 17, group=1)
_GPU_FEW = Shape(lane_bits=0, depth=4, run=1, reach=3, batch=8, tile_bytes=1 << 15, group=256)
_GPU_MANY = Shape(lane_bits=0, depth=5, run=1, reach=0, batch=4, tile_bytes=1 << 15, group=128)
_FEW = 1 << 19
_MERGE_GROUP = 128
_LONGEST = 2**31
_kind = attrgetter("shape", "dtype")


class Launch(NamedTuple):
    """A kernel with its first arguments. The work buffers come next, by number, and then the arrays."""

    kernel: Kernel
    size: tuple[int]
    local: tuple[int]
    numbers: tuple[Any, ...]
    work: tuple[int, ...]  # -1 is no buffer
    nulls: tuple[Any, ...] | None  # in place of the arrays, if it does not touch them


class Plan(NamedTuple):
    """How to sort arrays of one shape and type."""

    launches: list[Launch]
    work_bytes: list[int]
    dtypes: list[np.dtype[Any]]
    value_units: int  # in one element of the values


def bitonic_sort(
    keys: Any, values: Any = None, descending: bool = False, *, device: DeviceLike = None, work_group: int | None = None
) -> Any:
    """Sort along the last axis. Returns new arrays: the keys, or (keys, values).

    Keys are (..., n) 32- or 64-bit integers or floats, and NaN sorts last. Values are (..., n) or (..., n, ...), of
    any type. Equal keys keep their values' order, and `descending` gives the exact reverse.
    Device arrays give device arrays, without waiting. `work_group` overrides the size chosen for the device.

    >>> keys, names = bitonic_sort([2.5, np.nan, -1.0], np.array(["b", "c", "a"]))
    >>> keys.tolist(), names.tolist()
    ([-1.0, 2.5, nan], ['a', 'b', 'c'])
    """
    arrays = [as_array(keys, "keys")]
    if values is not None:
        arrays.append(values if isinstance(values, cla.Array) else np.asarray(values))
    queue = getattr(arrays[0], "queue", None) or getattr(arrays[-1], "queue", None)
    chosen = choose_device(queue if device is None else device)
    if work_group is not None:
        work_group = whole_number(work_group, "work_group", least=1)
    key = Plan, bool(descending), work_group, *map(_kind, arrays)
    plan = chosen.remember(key, lambda: _plan(chosen, arrays, bool(descending), work_group))

    with Call(chosen, *arrays) as call:
        targets = [call.output(array.shape, dtype).buffer for array, dtype in zip(arrays, plan.dtypes, strict=True)]
        if plan.launches:
            sources = list(map(call.input, arrays, plan.dtypes))
            first, last = sources[0], sources[-1]
            starts = np.int64(first.start), np.int64(last.start * plan.value_units)
            buffers = first.buffer, starts[0], last.buffer, starts[1], targets[0], targets[-1]
            work = [*map(chosen.memory.buffer, plan.work_bytes), None].__getitem__
            for kernel, size, local, numbers, used, nulls in plan.launches:
                kernel.launch(size, local, *numbers, *map(work, used), *(buffers if nulls is None else nulls))
        results = call.results()
    return results[0] if values is None else tuple(results)


def _plan(device: Device, arrays: list[AnyArray], descending: bool, work_group: int | None) -> Plan:
    _check(*arrays)
    keys = arrays[0]
    shape = _CPU if device.kind == "cpu" else _GPU_FEW if keys.size <= _FEW else _GPU_MANY
    dtypes = [array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=") for array in arrays]
    if not keys.size:
        return Plan([], [], dtypes, 0)
    rows, length = keys.size // keys.shape[-1], keys.shape[-1]
    element = keys.dtype.itemsize * len(arrays)
    program, largest_bits = _program(device, arrays, shape, element)
    limit = min(kernel.work_group for kernel in program.kernels.values())
    if work_group and work_group > limit:
        raise ValueError(f"work_group is {work_group}, but the sort allows {limit} at most on {device.label}.")

    row_bits, held_bits = stage_count(length), shape.lane_bits + shape.depth
    tile_bits = min(max(row_bits + stage_count(rows), held_bits), largest_bits)
    tiles = -(-length >> tile_bits)
    all_tiles = -(-rows >> max(tile_bits - row_bits, 0)) * tiles
    job = np.void(np.array([rows, length, tiles, row_bits, tile_bits, descending], np.int64).tobytes())
    work_bytes = (all_tiles << tile_bits) * element
    schedule = list(passes(length, tile_bits, shape.depth, shape.reach))
    tile_group = work_group or min(shape.group, limit, 1 << (largest_bits - held_bits))
    merge_group = work_group or min(shape.group, limit, _MERGE_GROUP)
    launches, here = [], 0  # the work buffer that holds the tiles
    for each in schedule:
        kernel = program.kernels[each.kernel]
        numbers = job, np.int32(each.steps), np.int32(each.steps == each.stage)
        if each.kernel == "global_merge":
            items = -(-(tiles << tile_bits) >> each.steps) << (each.steps - held_bits)
            groups = -(-items // (merge_group * shape.run))
            size = rows * groups * merge_group
            launches.append(Launch(kernel, (size,), (merge_group,), (*numbers, np.uint32(groups)), (here,), ()))
            continue
        there = -1 if each is schedule[-1] else here ^ (each.steps > tile_bits)
        first, work = (numbers[:2], (there,)) if each.kernel == "local_sort" else (numbers, (here, there))
        nulls = None if each in (schedule[0], schedule[-1]) else (None, np.int64(0), None, np.int64(0), None, None)
        launches.append(Launch(kernel, (all_tiles * tile_group,), (tile_group,), first, work, nulls))
        here = there
    buffers = 1 + max(max(launch.work) for launch in launches)
    return Plan(launches, [work_bytes] * buffers, dtypes, dtypes[-1].itemsize // _unit(dtypes[-1]))


def _program(device: Device, arrays: list[AnyArray], shape: Shape, element: int) -> tuple[Program, int]:
    """The kernels for elements of so many bytes, and the bits of their largest tile."""
    keys, values = arrays[0], arrays[-1]
    room = min(shape.tile_bytes, int(device.limits.local_memory / (1 + 2**-shape.depth)) - 64)
    tile_bits = (room // element).bit_length() - 1
    if tile_bits < shape.lane_bits + shape.depth:
        raise DeviceError(f"{device.label} has too little local memory to sort: {device.limits.local_memory} bytes.")
    unit = _unit(values.dtype)
    constants = {
        "KEY_BITS": 8 * keys.dtype.itemsize,
        "SIGNED": keys.dtype.kind == "i",
        "FLOATING": keys.dtype.kind == "f",
        "PAIRS": len(arrays) == 2,
        "VALUE_WIDTH": math.prod(values.shape[keys.ndim :]) * values.dtype.itemsize // unit,
        "TILE_BITS": tile_bits,
    } | {name.upper(): getattr(shape, name) for name in ("lane_bits", "depth", "run", "reach", "batch")}
    return device.program("sort", VALUE=UNITS[unit], **constants), tile_bits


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
