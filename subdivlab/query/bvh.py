"""Bounding volume hierarchies, built on the device with nothing read back."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.dispatch import Count, dispatch
from subdivlab.compute.launches import Launcher
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.sort import sort
from subdivlab.compute.structs import c_type
from subdivlab.errors import TooLargeError
from subdivlab.mesh.arrays import Indices

_FAN = 16
_MOST_LEAVES, _MOST_SEGMENTS = 2**30, 2**21
_BOX, _NODE = 8, 32  # their sizes, in real numbers


class Links(NamedTuple):
    """The shape of a hierarchy: its leaves in order, and the runs of them under each node's children."""

    leaves: cl.Buffer
    runs: cl.Buffer


class Hierarchy(NamedTuple):
    """Trees over segments of a list of boxes. Segment i has the box `bounds[i]`, and its root is `nodes[starts[i]]`."""

    nodes: cl.Buffer
    bounds: cl.Buffer
    links: Links


def new_boxes(runtime: Runtime, dtype: np.dtype[Any], size: int) -> cl.Buffer:
    """Room for `size` boxes and the pyramid over them."""
    if size > _MOST_LEAVES:
        raise TooLargeError(f"A hierarchy holds {_MOST_LEAVES:,} leaves at most, not {size:,}.")
    return runtime.memory.buffer(sum(_levels(size)) * _BOX * dtype.itemsize)


def build(
    runtime: Runtime,
    dtype: np.dtype[Any],
    boxes: cl.Buffer,
    starts: Indices,
    count: Count | None = None,
    links: Links | None = None,
) -> Hierarchy:
    """One tree for each segment `starts[i]:starts[i + 1]` of `boxes`. No segment is empty, but boxes may be.

    Boxes beyond `count` must be empty, and cost no nodes. With the `links` of an earlier hierarchy, this is a refit.
    """
    size, segments, buffer = int(starts[-1]), len(starts) - 1, runtime.memory.buffer
    if segments > _MOST_SEGMENTS:
        raise TooLargeError(f"One batch holds {_MOST_SEGMENTS:,} surfaces at most, not {segments:,}.")

    def kernel(name: str, group: int | None = None) -> Launcher:
        return runtime.kernel("query/bvh.cl", name, group, REAL=c_type(dtype), FAN=_FAN)

    count, shared = count or Count(size), runtime.tuning.dispatch_group
    on_device, bounds = runtime.memory.upload(starts.astype(np.int32)), buffer(segments * _BOX * dtype.itemsize)
    layout = {"size": size, "starts": on_device, "segments": segments, "bounds": bounds}
    _raise_pyramid(kernel("join_boxes"), boxes, size)
    kernel("bound_segments").run(segments, pyramid=boxes, **layout)
    if links is None:
        keys, leaves = runtime.empty(size, np.uint64), runtime.empty(size, np.int32)
        kernel("morton_codes").run(size, boxes=boxes, **layout, keys=keys.base_data, leaves=leaves.base_data)
        keys, leaves = sort(runtime, keys, leaves)
        links = Links(leaves.base_data, buffer(size * 20))
        link = kernel("link_nodes", shared)
        dispatch(runtime, link, size, count, keys=keys.base_data, starts=on_device, runs=links.runs)
    in_order, nodes = new_boxes(runtime, dtype, size), buffer(size * _NODE * dtype.itemsize)
    kernel("gather_boxes").run(size, boxes=boxes, leaves=links.leaves, size=size, sorted=in_order)
    _raise_pyramid(kernel("join_boxes"), in_order, size)
    fit = kernel("fit_nodes", shared)
    dispatch(runtime, fit, size, count, pyramid=in_order, size=size, leaves=links.leaves, runs=links.runs, nodes=nodes)
    return Hierarchy(nodes, bounds, links)


def _levels(size: int) -> list[int]:
    return [size, *_levels(-(-size // _FAN))] if size >= _FAN else [size]


def _raise_pyramid(join_boxes: Launcher, boxes: cl.Buffer, size: int) -> None:
    start = 0
    for level in _levels(size)[:-1]:
        join_boxes.run(-(-level // _FAN), pyramid=boxes, start=start, size=level)
        start += level
