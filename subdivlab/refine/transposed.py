"""The transpose of a route, which takes gradients from a level back to the cage with no table of weights."""

from __future__ import annotations

import numpy as np
import pyopencl as cl

from subdivlab.compute.device import Device
from subdivlab.compute.rows import Rows, move_rows, new_rows
from subdivlab.compute.values import value_constants
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import grouped
from subdivlab.refine.route import Route
from subdivlab.refine.stencils import Sparse, uploaded_rows
from subdivlab.refine.steps import step_arguments
from subdivlab.refine.tables import tables_of


def run_back(route: Route, source: Rows, target: Rows) -> None:
    """Enqueue the transpose of `route`'s linear part. Both are packed, and `source` is left as it is."""
    device, given = route.device, source

    def like(rows: int) -> Rows:
        return new_rows(device, source.dtype, source.frames, rows, source.width)

    if route.order:
        source = like(source.rows)
        move_rows(device, given, source, route.order.back)
    for level in reversed(range(len(route.stages) + 1)):
        if level in route.edits and route.edits[level].sets:
            if source is given:
                source = like(source.rows)
                move_rows(device, given, source)
            route.edits[level].clear(source)
        if level:
            start, structure = route.stages[level - 1]
            last = level == 1 and route.channel.picks is None
            fine, source = source, target if last else like(structure.numbering(level - 1 - start).vertex_count)
            _step_back(device, structure, level - 1 - start, fine, source)
    if route.channel.picks is not None:
        _sums(device, route.channel.structure, route.channel.picks, target.rows).enqueue(source, [target])
    elif source is not target:
        move_rows(device, source, target)


def _step_back(device: Device, structure: Structure, level: int, source: Rows, target: Rows) -> None:
    """From `level + 1` to `level`."""
    tables, values = tables_of(device, structure), value_constants(device, source.dtype, source.width)
    run, batch, group = (256, 64, 4) if device.kind == "cpu" else (1, 1, 128)
    files = "values", "numbering", "masks", "lines", "job", "transposed"
    program = device.program(*files, **values, **tables.scheme, RUN=run, BATCH=batch)

    vertices, edges, faces, _ = tables.counts
    n, pinwheel = 1 << level, tables.pinwheel
    cells, patches = n >> pinwheel, tables.patches
    old_rim, new_rim = (vertices + edges * (each - 1) + faces * (pinwheel and each > 1) for each in (n, 2 * n))
    counts = {
        program.scale_rim: new_rim,
        program.filter_back: bool(cells) * patches * (cells + 1) * -(-(cells + 1) // run),
        program.sum_borders: old_rim + pinwheel * patches * max(cells - 1, 0),
    }
    spare = new_rows(device, source.dtype, source.frames, new_rim + patches * 4 * cells, source.width)
    own = _incident(device, structure), spare.buffer, np.int64(spare.rows)
    ends = source.buffer, np.int64(source.start), target.buffer, np.int64(target.start)
    for kernel, tasks in counts.items():
        known = step_arguments(tables, level, source.dtype, range(tasks), (source.rows, target.rows))
        kernel.over(-(-tasks // batch) * int(values["SPREAD"]), *known, *own, *ends, frames=source.frames, group=group)


def _incident(device: Device, structure: Structure) -> cl.Buffer:
    """The corners at each vertex and then the half-edges on each edge, after where each list starts."""
    if (_incident, device) not in structure.cache:
        topology = structure.topology
        owners = np.r_[topology.corners, topology.vertex_count + (topology.sides >> 1)]
        starts, members = _lists(owners, topology.vertex_count + topology.edge_count)
        table = np.r_[starts + len(starts), members % len(topology.corners)]
        structure.cache[_incident, device] = device.memory.upload(table)
    return structure.cache[_incident, device]


def _sums(device: Device, structure: Structure, picks: Indices, rows: int) -> Sparse:
    """The transpose of picking a structure's data from some `rows`."""
    if (_sums, device) not in structure.cache:
        ones = np.ones((1, len(picks)), np.float32)
        structure.cache[_sums, device] = uploaded_rows(device, *_lists(picks, rows), ones, len(picks))
    return structure.cache[_sums, device]


def _lists(owners: Indices, count: int) -> tuple[Indices, Indices]:
    """The positions that each owner has, as compressed lists."""
    starts = np.r_[0, np.cumsum(np.bincount(owners, minlength=count))]
    return starts.astype(np.int32), grouped(owners, count).astype(np.int32)
