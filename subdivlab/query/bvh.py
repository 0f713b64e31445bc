"""Bounding volume hierarchies, built on the device with nothing read back."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.counts import Count, direct, launch_shared
from subdivlab.compute.device import Device
from subdivlab.compute.program import Program
from subdivlab.compute.rows import c_type
from subdivlab.compute.sort import bitonic_sort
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


def new_boxes(device: Device, dtype: np.dtype[Any], size: int) -> cl.Buffer:
    """Room for `size` boxes and the pyramid over them."""
    if size > _MOST_LEAVES:
        raise TooLargeError(f"A hierarchy holds {_MOST_LEAVES:,} leaves at most, not {size:,}.")
    return device.memory.buffer(sum(_levels(size)) * _BOX * dtype.itemsize)


def build(
    device: Device,
    dtype: np.dtype[Any],
    boxes: cl.Buffer,
    starts: Indices,
    count: Count | None = None,
    links: Links | None = None,
) -> Hierarchy:
    """One tree for each segment `starts[i]:starts[i + 1]` of `boxes`. No segment is empty, but boxes may be.

    Boxes beyond `count` must be empty, and cost no nodes. With the `links` of an earlier hierarchy, this is a refit.
    """
    size, segments, buffer = int(starts[-1]), len(starts) - 1, device.memory.buffer
    if segments > _MOST_SEGMENTS:
        raise TooLargeError(f"One batch holds {_MOST_SEGMENTS:,} surfaces at most, not {segments:,}.")
    program = device.program("dispatch", "nodes", "bvh", REAL=c_type(dtype), FAN=_FAN)
    count = count or direct(size)
    on_device, bounds = device.memory.upload(starts.astype(np.int32)), buffer(segments * _BOX * dtype.itemsize)
    layout = np.int32(size), on_device, np.int32(segments), bounds
    _raise_pyramid(program, boxes, size)
    program.bound_segments.over(segments, boxes, *layout)
    if links is None:
        keys, leaves = device.empty(size, np.uint64), device.empty(size, np.int32)
        program.morton_codes.over(size, boxes, *layout, keys.base_data, leaves.base_data)
        keys, leaves = bitonic_sort(keys, leaves, device=device)
        links = Links(leaves.base_data, buffer(size * 20))
        launch_shared(program.link_nodes, size, count, keys.base_data, on_device, links.runs)
    in_order, nodes = new_boxes(device, dtype, size), buffer(size * _NODE * dtype.itemsize)
    program.gather_boxes.over(size, boxes, links.leaves, np.int32(size), in_order)
    _raise_pyramid(program, in_order, size)
    launch_shared(program.fit_nodes, size, count, in_order, np.int32(size), *links, nodes)
    return Hierarchy(nodes, bounds, links)


def _levels(size: int) -> list[int]:
    return [size, *_levels(-(-size // _FAN))] if size >= _FAN else [size]


def _raise_pyramid(program: Program, boxes: cl.Buffer, size: int) -> None:
    start = 0
    for level in _levels(size)[:-1]:
        program.join_boxes.over(-(-level // _FAN), boxes, np.int32(start), np.int32(level))
        start += level
