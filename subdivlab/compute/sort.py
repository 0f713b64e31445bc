"""Bitonic sort: checking its arrays, and planning the launches of kernels/compute/sort.cl."""

import math
from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla

from subdivlab.caching import memoized
from subdivlab.checks import whole_number
from subdivlab.compute.call import AnyArray, Call, as_array
from subdivlab.compute.launches import Late, Launch, Launcher, LaunchList, divided_up
from subdivlab.compute.network import Pass, passes, stage_count
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import DeviceLike, choose_runtime
from subdivlab.compute.source import Constant
from subdivlab.compute.spans import UNIT_TYPES
from subdivlab.compute.structs import pack, struct
from subdivlab.compute.tuning import SortTuning
from subdivlab.errors import DeviceError, TooLargeError
from subdivlab.tensors import without_tensors

_LONGEST_ROW = 2**31
_LARGEST_UNIT = 8  # bytes of a value that are moved at once
_LOCAL_RESERVE = 64  # bytes of local memory that a compiler may want for itself

SORT_SIZES = struct(
    "SortSizes",
    rows=np.int64,
    length=np.int64,  # of a row
    tiles=np.int64,  # in a row
    row_bits=np.int64,  # a row is padded to 2**row_bits elements
    tile_bits=np.int64,  # a tile has 2**tile_bits
    descending=np.int64,
)

# Only the first pass reads the caller's arrays, and only the last writes the results.
_ARRAYS = {name: Late(name) for name in ("keys", "key_start", "values", "value_start", "sorted_keys", "sorted_values")}
_NO_ARRAYS = {name: 0 if name.endswith("_start") else None for name in _ARRAYS}
# Between passes the tiles lie in a work buffer. A merge that reaches into other tiles moves them to the other one.
_WORK_BUFFERS = (Late("work"), Late("other_work"))


class _SortRequest(NamedTuple):
    """All that the launches of a sort depend on."""

    key_shape: tuple[int, ...]
    key_dtype: np.dtype[Any]
    value_shape: tuple[int, ...] | None
    value_dtype: np.dtype[Any]  # the keys', if there are no values
    descending: bool
    work_group: int | None
    plain: bool


class _Schedule(NamedTuple):
    launches: LaunchList
    work_buffers: list[str]  # the names of those that it uses
    work_bytes: int  # of each
    units_per_element: int  # of the values' type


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
    keys = as_array(keys, "keys")
    if values is not None and not isinstance(values, cla.Array):
        values = np.asarray(without_tensors(values, "values"))
    if device is None:
        device = getattr(keys, "queue", None) or getattr(values, "queue", None)
    if work_group is not None:
        work_group = whole_number(work_group, "work_group", least=1)
    results = sort(choose_runtime(device), keys, values, bool(descending), work_group)
    return results[0] if values is None else tuple(results)


def sort(
    runtime: Runtime,
    keys: AnyArray,
    values: AnyArray | None,
    descending: bool = False,
    work_group: int | None = None,
    *,
    plain: bool = False,
) -> list[Any]:
    """`bitonic_sort` on a runtime. The list has the keys, and the values if there are any.

    A `plain` sort is a little slower, but far quicker to compile. That suits one that is a small part of other work.
    """
    arrays = [keys] if values is None else [keys, values]
    dtypes = [array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=") for array in arrays]
    value_shape = None if values is None else values.shape
    request = _SortRequest(keys.shape, dtypes[0], value_shape, dtypes[-1], descending, work_group, plain)
    schedule = _schedule(runtime, request)
    with Call(runtime, *arrays) as call:
        targets = [call.output(array.shape, dtype) for array, dtype in zip(arrays, dtypes, strict=True)]
        if schedule:
            sources = [call.input(array, dtype) for array, dtype in zip(arrays, dtypes, strict=True)]
            schedule.launches.run(
                keys=sources[0].buffer,
                key_start=sources[0].start,
                values=sources[-1].buffer,
                value_start=sources[-1].start * schedule.units_per_element,
                sorted_keys=targets[0].buffer,
                sorted_values=targets[-1].buffer,
                **{name: runtime.memory.buffer(schedule.work_bytes) for name in schedule.work_buffers},
            )
        return call.results()


@memoized
def _schedule(runtime: Runtime, request: _SortRequest) -> _Schedule | None:
    """The launches, or None if there is nothing to sort."""
    _check(request)
    key_count = math.prod(request.key_shape)
    if not key_count:
        return None
    small = key_count <= runtime.tuning.most_keys_in_small_sort
    tuning = runtime.tuning.small_sort if small else runtime.tuning.large_sort
    if request.plain:
        tuning = runtime.tuning.plain_sort
    element_bytes = request.key_dtype.itemsize * (1 if request.value_shape is None else 2)  # with a key's place
    largest_tile_bits = _largest_tile_bits(runtime, tuning, element_bytes)
    kernels = _kernels(runtime, request, tuning, largest_tile_bits, element_bytes)

    # A tile is part of a long row, or several short rows. It has at least what one work-item holds.
    length = request.key_shape[-1]
    rows = key_count // length
    row_bits = stage_count(length)
    held_bits = tuning.lane_bits + tuning.depth
    tile_bits = min(max(row_bits + stage_count(rows), held_bits), largest_tile_bits)
    tiles_per_row = divided_up(length, 2**tile_bits)
    rows_per_tile = 2 ** max(tile_bits - row_bits, 0)
    tile_count = divided_up(rows, rows_per_tile) * tiles_per_row
    sizes = pack(
        SORT_SIZES,
        rows=rows,
        length=length,
        tiles=tiles_per_row,
        row_bits=row_bits,
        tile_bits=tile_bits,
        descending=request.descending,
    )

    def global_merge(merge: Pass, work: Late) -> Launch:
        kernel = kernels[merge.kernel]
        runs = divided_up(tiles_per_row * 2**tile_bits, 2**merge.steps)  # that its first step compares within
        items = runs * 2 ** (merge.steps - held_bits)
        groups = divided_up(items, kernel.group * tuning.run)
        mirrored = merge.steps == merge.stage
        items = rows * groups * kernel.group
        return kernel.plan(items, sizes=sizes, steps=merge.steps, mirrored=mirrored, groups=groups, work=work)

    def on_tiles(each: Pass, **arguments: Any) -> Launch:
        kernel = kernels[each.kernel]
        return kernel.plan(tile_count * kernel.group, sizes=sizes, **arguments)

    first, *merges = passes(length, tile_bits, tuning.depth, tuning.reach)
    work, other_work = _WORK_BUFFERS
    launches = [on_tiles(first, stages=first.stage, merged=work if merges else None, **_ARRAYS)]
    for merge in merges:
        mirrored = merge.steps == merge.stage
        if merge.kernel == "global_merge":
            launches.append(global_merge(merge, work))
        elif merge is merges[-1]:
            launches.append(on_tiles(merge, steps=merge.steps, mirrored=mirrored, work=work, merged=None, **_ARRAYS))
        else:
            source = work
            if merge.steps > tile_bits:
                work, other_work = other_work, work
            arguments = {"steps": merge.steps, "mirrored": mirrored, "work": source, "merged": work}
            launches.append(on_tiles(merge, **arguments, **_NO_ARRAYS))

    late = {argument for launch in launches for argument in launch.arguments if isinstance(argument, Late)}
    return _Schedule(
        LaunchList(launches),
        work_buffers=[buffer.name for buffer in _WORK_BUFFERS if buffer in late],
        work_bytes=tile_count * 2**tile_bits * element_bytes,
        units_per_element=request.value_dtype.itemsize // _unit_bytes(request.value_dtype),
    )


def _largest_tile_bits(runtime: Runtime, tuning: SortTuning, element_bytes: int) -> int:
    """The largest tile that fits in local memory, where it has a gap after every 2**depth packs."""
    local_bytes = runtime.limits.local_memory
    room = min(tuning.tile_bytes, int(local_bytes / (1 + 2**-tuning.depth)) - _LOCAL_RESERVE)
    tile_bits = (room // element_bytes).bit_length() - 1
    if tile_bits < tuning.lane_bits + tuning.depth:
        raise DeviceError(f"{runtime.label} has too little local memory to sort: {local_bytes} bytes.")
    return tile_bits


def _kernels(
    runtime: Runtime, request: _SortRequest, tuning: SortTuning, tile_bits: int, element_bytes: int
) -> dict[str, Launcher]:
    unit_bytes = _unit_bytes(request.value_dtype)
    value_shape = (request.value_shape or ())[len(request.key_shape) :]
    constants: dict[str, Constant] = {
        "KEY_BITS": 8 * request.key_dtype.itemsize,
        "SIGNED": request.key_dtype.kind == "i",
        "FLOATING": request.key_dtype.kind == "f",
        "PAIRS": request.value_shape is not None,
        "VALUE": UNIT_TYPES[unit_bytes],
        "VALUE_WIDTH": math.prod(value_shape) * request.value_dtype.itemsize // unit_bytes,
        "ELEMENT_BYTES": element_bytes,
        "LOCAL_BYTES": runtime.limits.local_memory,
        "TILE_BITS": tile_bits,
        "LANE_BITS": tuning.lane_bits,
        "DEPTH": tuning.depth,
        "RUN": tuning.run,
        "REACH": tuning.reach,
        "BATCH": tuning.batch,
    }
    items_in_tile = 2 ** (tile_bits - tuning.lane_bits - tuning.depth)
    tile_group = min(tuning.tile_group, items_in_tile)
    groups = {"local_sort": tile_group, "global_merge": tuning.merge_group, "local_merge": tile_group}
    kernels = {
        name: runtime.kernel("compute/sort.cl", name, request.work_group or group, **constants)
        for name, group in groups.items()
    }
    allowed = min(kernel.group for kernel in kernels.values())
    if request.work_group and request.work_group > allowed:
        raise ValueError(
            f"work_group is {request.work_group}, but the sort allows {allowed} at most on {runtime.label}."
        )
    return kernels


def _unit_bytes(dtype: np.dtype[Any]) -> int:
    """The bytes of a value that can be moved at a time."""
    return math.gcd(dtype.alignment, dtype.itemsize, _LARGEST_UNIT)


def _check(request: _SortRequest) -> None:
    key_shape = request.key_shape
    key_dtype = request.key_dtype
    value_shape = request.value_shape
    if key_dtype.kind not in "iuf" or key_dtype.itemsize not in (4, 8):
        raise TypeError(f"keys must be 32- or 64-bit integers or floats, not {key_dtype}. Convert them with astype.")
    if not key_shape:
        raise ValueError("keys must be an array, not a single number.")
    if key_shape[-1] > _LONGEST_ROW:
        raise TooLargeError(f"A row of {key_shape[-1]:,} keys is too long to sort. The limit is {_LONGEST_ROW:,}.")
    if value_shape is not None and value_shape[: len(key_shape)] != key_shape:
        raise ValueError(f"The shape of values must begin with that of keys, {key_shape}, but it is {value_shape}.")
    if request.value_dtype.hasobject:
        raise TypeError("values cannot be Python objects. Sort np.arange(len(keys)) instead, and index with it.")
