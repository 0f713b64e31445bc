"""Bounding volume hierarchies (BVHs), built on the device with nothing read back (kernels/query/bvh.cl)."""

from __future__ import annotations

from functools import cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.dispatch import Count, dispatch_size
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

_NODE_WIDTH = 8
_SPARE_LEVELS = 2  # that a tree may have beyond those of a full one
_LEAVES_FOR_NODE = 4  # as a rule
_SORTING_BYTES = 36  # for each leaf
_THE_BOXES = -1  # in place of where a level of a pyramid starts
_INT32 = np.dtype(np.int32)

RUN = struct("Run", first=np.int32, end=np.int32)  # of sorted leaves
NODE_SHAPE = struct("NodeShape", run=RUN, children=(np.int32, _NODE_WIDTH))


@cache
def box_type(real: np.dtype[Any]) -> np.dtype[Any]:
    """An axis-aligned box. An empty one goes from infinity to minus infinity."""
    return struct("Box", low=vector(real, 4), high=vector(real, 4))


@cache
def node_type(real: np.dtype[Any]) -> np.dtype[Any]:
    """A node with eight children. `planes` are their boxes' low x, y, z and high x, y, z, with a child in each lane.

    A child is a node's index, or the complement of a leaf's. A lane with no child has an empty box. The padding makes
    a node fill whole cache lines.
    """
    plane = vector(real, _NODE_WIDTH)
    return struct("BvhNode", planes=(plane, 6), children=(np.int32, _NODE_WIDTH), padding=(np.int32, _NODE_WIDTH))


class BvhShape(NamedTuple):
    """What a refit keeps: the leaves in their sorted order, how many nodes each level has, and their shapes."""

    leaves: cl.Buffer
    level_count: int
    node_counts: cl.Buffer
    shapes: cl.Buffer


class Bvh(NamedTuple):
    """Trees over segments of a list of boxes. Segment i has the box `bounds[i]`, and its root is `nodes[i]`."""

    nodes: cl.Buffer
    bounds: cl.Buffer
    shape: BvhShape


def bytes_for_leaf(real: np.dtype[Any]) -> int:
    """About how much memory building a BVH touches, for each leaf."""
    return (
        box_type(real).itemsize + _SORTING_BYTES + (node_type(real).itemsize + NODE_SHAPE.itemsize) // _LEAVES_FOR_NODE
    )


def most_nodes_for(leaf_count: int, root_count: int) -> int:
    """At worst, the lowest nodes have two leaves each, and those above them are a seventh as many again."""
    return root_count + leaf_count // 2 + leaf_count // _NODE_WIDTH


def new_boxes(runtime: Runtime, real: np.dtype[Any], size: int) -> cl.Buffer:
    """Room for `size` boxes."""
    if size > _MOST_LEAVES:
        raise TooLargeError(f"A BVH holds {_MOST_LEAVES:,} leaves at most, not {size:,}.")
    return runtime.memory.buffer(size * box_type(real).itemsize)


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

    # Sorting keeps each box in its segment, so either order gives the segments' bounds.
    pyramid = _pyramid(runtime, real, boxes, shape.leaves if shape else None, size)
    bounds = runtime.memory.buffer(segment_count * box_type(real).itemsize)
    segments = {"starts": runtime.memory.upload(starts.astype(np.int32)), "segment_count": segment_count}
    _kernel(runtime, real, "bound_segments").run(segment_count, **pyramid, **segments, bounds=bounds)

    most_nodes = most_nodes_for(size, segment_count)
    if shape is None:
        keys, leaves = _sorted_leaves(runtime, real, boxes, size, segments, bounds)
        level_count = _level_count(int(np.diff(starts).max()))
        shape = BvhShape(
            leaves,
            level_count,
            node_counts=runtime.memory.buffer((level_count + 1) * _INT32.itemsize),
            shapes=runtime.memory.buffer(most_nodes * NODE_SHAPE.itemsize),
        )
        _link(runtime, real, shape, keys, segments, count or Count(size), most_nodes)
        pyramid = _pyramid(runtime, real, boxes, leaves, size)

    nodes = runtime.memory.buffer(most_nodes * node_type(real).itemsize)
    levels = {"level_count": shape.level_count, "node_counts": shape.node_counts, "shapes": shape.shapes}
    _share_out(runtime, real, "fit_nodes", _NODE_WIDTH * most_nodes, **pyramid, **levels, nodes=nodes)
    return Bvh(nodes, bounds, shape)


def _pyramid(
    runtime: Runtime, real: np.dtype[Any], boxes: cl.Buffer, leaves: cl.Buffer | None, size: int
) -> dict[str, Any]:
    """The arguments for PYRAMID_PARAMETERS."""
    level_sizes = [size]
    while level_sizes[-1] >= _FAN:
        level_sizes.append(divided_up(level_sizes[-1], _FAN))
    unions = new_boxes(runtime, real, sum(level_sizes[1:]))
    pyramid = {"boxes": boxes, "leaves": leaves, "size": size, "unions": unions}
    level_starts = [_THE_BOXES, 0, *accumulate(level_sizes[1:])]
    for start, level_size in zip(level_starts, level_sizes[:-1], strict=False):
        join_boxes = _kernel(runtime, real, "join_boxes")
        join_boxes.run(divided_up(level_size, _FAN), **pyramid, start=start, level_size=level_size)
    return pyramid


def _sorted_leaves(
    runtime: Runtime, real: np.dtype[Any], boxes: cl.Buffer, size: int, segments: dict[str, Any], bounds: cl.Buffer
) -> tuple[cl.Buffer, cl.Buffer]:
    """The keys and the numbers of the leaves, along a Morton curve."""
    keys = runtime.empty(size, np.uint64)
    leaves = runtime.empty(size, np.int32)
    _kernel(runtime, real, "morton_codes").run(
        size, boxes=boxes, size=size, **segments, bounds=bounds, keys=keys.base_data, leaves=leaves.base_data
    )
    if size > 1:
        keys, leaves = sort(runtime, keys, leaves, plain=True)
    return keys.base_data, leaves.base_data


def _level_count(leaf_count: int) -> int:
    """The most levels of nodes that a tree may have."""
    levels = 1
    while _NODE_WIDTH**levels < leaf_count:
        levels += 1
    return levels + _SPARE_LEVELS if levels > 1 else 1


def _link(
    runtime: Runtime,
    real: np.dtype[Any],
    shape: BvhShape,
    keys: cl.Buffer,
    segments: dict[str, Any],
    count: Count,
    most_nodes: int,
) -> None:
    """Fill in a shape's nodes, from the roots down."""
    tree = {"node_counts": shape.node_counts, "shapes": shape.shapes}
    root_count = segments["segment_count"]
    plant_roots = _kernel(runtime, real, "plant_roots")
    plant_roots.run(root_count, **count.arguments, **segments, level_count=shape.level_count, **tree)
    for level in range(shape.level_count):
        most_in_level = min(root_count * _NODE_WIDTH**level, most_nodes)
        most_in_child = min(_NODE_WIDTH ** (shape.level_count - level - 1), _MOST_LEAVES)
        arguments = {"keys": keys, "leaves": shape.leaves, "level": level, "most_in_child": most_in_child}
        _share_out(runtime, real, "link_level", most_in_level, **arguments, **tree)


def _share_out(runtime: Runtime, real: np.dtype[Any], name: str, most: int, **arguments: Any) -> None:
    """Launch a kernel that finds out on the device how many items it has, of `most`."""
    kernel = _kernel(runtime, real, name, runtime.tuning.dispatch_group)
    kernel.run(dispatch_size(runtime, kernel.group, most, Count(most)), **arguments)


def _kernel(runtime: Runtime, real: np.dtype[Any], name: str, group: int | None = None) -> Launcher:
    return runtime.kernel("query/bvh.cl", name, group, REAL=c_type(real), FAN=_FAN, MORTON_BITS=_MORTON_BITS)
