"""Bounding volume hierarchies (BVHs), built on the device with nothing read back (kernels/query/bvh.cl)."""

from __future__ import annotations

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.dispatch import Count, dispatch
from subdivlab.compute.launches import Launcher, divided_up
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.sort import sort
from subdivlab.compute.structs import c_type, struct, vector
from subdivlab.errors import TooLargeError
from subdivlab.mesh.arrays import Indices

_FAN = 16  # the boxes that are joined into one, from each level of a pyramid to the next
_MORTON_BITS = 14  # for each axis
_MOST_SEGMENTS = 2 ** (64 - 3 * _MORTON_BITS - 1)  # a key also has a Morton code, and a bit for empty boxes
_MOST_LEAVES = 2**30

# Child k of a node has the sorted leaves from `starts[k]` up to `starts[k + 1]`.
CHILD_RUNS = struct("ChildRuns", starts=(np.int32, 5))


@cache
def box_type(real: np.dtype[Any]) -> np.dtype[Any]:
    """An axis-aligned box. An empty one goes from infinity to minus infinity."""
    return struct("Box", low=vector(real, 4), high=vector(real, 4))


@cache
def node_type(real: np.dtype[Any]) -> np.dtype[Any]:
    """A node with four children. `planes` are their boxes' low x, y, z and high x, y, z, with a child in each lane.

    A child is a node's index, or the complement of a leaf's. A lane with no child has an empty box. The padding makes
    the size that of eight planes, so that nodes fill whole cache lines.
    """
    plane = vector(real, 4)
    children = np.dtype((np.int32, 4))
    padding = 2 * plane.itemsize - children.itemsize
    return struct("BvhNode", planes=(plane, 6), children=children, padding=(np.uint8, padding))


class BvhShape(NamedTuple):
    """What a refit keeps: the leaves in their sorted order, and each node's CHILD_RUNS."""

    leaves: cl.Buffer
    runs: cl.Buffer


class Bvh(NamedTuple):
    """Trees over segments of a list of boxes. Segment i has the box `bounds[i]`, and its root is `nodes[starts[i]]`."""

    nodes: cl.Buffer
    bounds: cl.Buffer
    shape: BvhShape


def new_boxes(runtime: Runtime, real: np.dtype[Any], size: int) -> cl.Buffer:
    """Room for `size` boxes and the pyramid over them."""
    if size > _MOST_LEAVES:
        raise TooLargeError(f"A BVH holds {_MOST_LEAVES:,} leaves at most, not {size:,}.")
    return runtime.memory.buffer(sum(_pyramid_levels(size)) * box_type(real).itemsize)


def build(
    runtime: Runtime,
    real: np.dtype[Any],
    boxes: cl.Buffer,
    starts: Indices,
    count: Count | None = None,
    shape: BvhShape | None = None,
) -> Bvh:
    """One tree for each segment `starts[i]:starts[i + 1]` of `boxes`. No segment is empty, but boxes may be.

    Boxes beyond `count` must be empty, and cost no nodes. With the `shape` of an earlier BVH, this is a refit.
    """
    size = int(starts[-1])
    segment_count = len(starts) - 1
    if segment_count > _MOST_SEGMENTS:
        raise TooLargeError(f"One batch holds {_MOST_SEGMENTS:,} surfaces at most, not {segment_count:,}.")
    count = count or Count(size)

    bounds = runtime.memory.buffer(segment_count * box_type(real).itemsize)
    segments = {
        "size": size,
        "starts": runtime.memory.upload(starts.astype(np.int32)),
        "segment_count": segment_count,
        "bounds": bounds,
    }
    _raise_pyramid(runtime, real, boxes, size)
    _kernel(runtime, real, "bound_segments").run(segment_count, pyramid=boxes, **segments)
    shape = shape or _find_shape(runtime, real, boxes, segments, count)
    return Bvh(_fit_nodes(runtime, real, boxes, size, count, shape), bounds, shape)


def _find_shape(
    runtime: Runtime, real: np.dtype[Any], boxes: cl.Buffer, segments: dict[str, Any], count: Count
) -> BvhShape:
    size = segments["size"]
    keys = runtime.empty(size, np.uint64)
    leaves = runtime.empty(size, np.int32)
    morton_codes = _kernel(runtime, real, "morton_codes")
    morton_codes.run(size, boxes=boxes, **segments, keys=keys.base_data, leaves=leaves.base_data)
    keys, leaves = sort(runtime, keys, leaves)

    runs = runtime.memory.buffer(size * CHILD_RUNS.itemsize)
    link_nodes = _kernel(runtime, real, "link_nodes", runtime.tuning.dispatch_group)
    dispatch(runtime, link_nodes, size, count, keys=keys.base_data, starts=segments["starts"], runs=runs)
    return BvhShape(leaves.base_data, runs)


def _fit_nodes(
    runtime: Runtime, real: np.dtype[Any], boxes: cl.Buffer, size: int, count: Count, shape: BvhShape
) -> cl.Buffer:
    pyramid = new_boxes(runtime, real, size)
    _kernel(runtime, real, "gather_boxes").run(size, boxes=boxes, leaves=shape.leaves, size=size, sorted=pyramid)
    _raise_pyramid(runtime, real, pyramid, size)

    nodes = runtime.memory.buffer(size * node_type(real).itemsize)
    fit_nodes = _kernel(runtime, real, "fit_nodes", runtime.tuning.dispatch_group)
    arguments = {"pyramid": pyramid, "size": size, "leaves": shape.leaves, "runs": shape.runs, "nodes": nodes}
    dispatch(runtime, fit_nodes, size, count, **arguments)
    return nodes


def _pyramid_levels(size: int) -> list[int]:
    """How many boxes each level has."""
    levels = [size]
    while levels[-1] >= _FAN:
        levels.append(divided_up(levels[-1], _FAN))
    return levels


def _raise_pyramid(runtime: Runtime, real: np.dtype[Any], boxes: cl.Buffer, size: int) -> None:
    join_boxes = _kernel(runtime, real, "join_boxes")
    start = 0
    for level_size in _pyramid_levels(size)[:-1]:
        join_boxes.run(divided_up(level_size, _FAN), pyramid=boxes, start=start, size=level_size)
        start += level_size


def _kernel(runtime: Runtime, real: np.dtype[Any], name: str, group: int | None = None) -> Launcher:
    return runtime.kernel("query/bvh.cl", name, group, REAL=c_type(real), FAN=_FAN, MORTON_BITS=_MORTON_BITS)
