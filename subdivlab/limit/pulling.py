"""Limit stencils for samples that depend on very many vertices, found by pulling their weights back to the cage.

A sample is a few weights on its patch's control points (kernels/limit/patch_weights.cl). Each of those is a row of
weights on the points before it, and so on up to the cage. Multiplying in that order touches only what the sample
depends on. So it costs in proportion to the stencil's length, where probing would cost in proportion to its square.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from subdivlab.caching import memoized
from subdivlab.compute.call import read
from subdivlab.compute.structs import c_type
from subdivlab.limit.bases.sectors import MOST_FACES_IF_CLOSED, OUTER, SPLINE_RINGS, Sector, SectorShape
from subdivlab.limit.launch import DERIVATIVES, TRIANGLE_SLACK
from subdivlab.limit.polynomials import NOTHING_STORED, patch_counts
from subdivlab.limit.table.patches import PatchTable
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.edits.addresses import NOWHERE
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.rules.creases import CREASE
from subdivlab.mesh.rules.seams import Channel
from subdivlab.refine.sparse import Sparse

# The most control points that a patch has: those of the largest sector that is not of high valence.
_LONGEST_LIST = Sector(4, MOST_FACES_IF_CLOSED, SectorShape.CLOSED, CREASE).ring_size + len(OUTER[4])


def pulled_weights(
    table: PatchTable, channel: Channel, set_edits: Sequence[Edit | None], face: Indices, uv: Reals, layer_count: int
) -> list[Any]:
    """For each layer, a sparse matrix from the channel's data to the samples.

    A value that one of the `set_edits` replaces owes nothing to the cage.
    """
    weights = _on_control_points(table, face, uv, layer_count)
    if table.high_valence_steps:
        first_step, later_step = table.high_valence_steps
        for ring in range(SPLINE_RINGS - 1, 0, -1):
            state = table.point_count + ring * table.state_rows
            weights = _pulled_back(weights, state, later_step, first_column=state - table.state_rows)
        weights = _pulled_back(weights, table.point_count, first_step)

    for level in reversed(table.levels):
        for number, rows in level.edited.items():
            if set_edits[number] is not None:
                weights.data[np.isin(weights.indices, rows[rows != NOWHERE])] = 0
        for product in reversed(level.products):
            weights = _pulled_back(weights, level.first + product.rows.start, product)

    if channel.picks is not None:
        copies = np.arange(len(channel.picks))
        weights = weights @ sparse.csr_array(
            (np.ones(len(copies)), (copies, channel.picks)), (len(copies), channel.rows)
        )
    return [weights[layer * len(face) : (layer + 1) * len(face)] for layer in range(layer_count)]


def _on_control_points(table: PatchTable, face: Indices, uv: Reals, layer_count: int) -> Any:
    """A sparse matrix with a row for each layer and sample, and a column for each control point."""
    runtime = table.runtime
    wide = c_type(table.wide)
    kernel = runtime.kernel(
        "limit/patch_weights.cl",
        "weigh_control_points",
        REAL=wide,
        WIDE=wide,
        UV=c_type(runtime.real(uv.dtype)),
        FACE="int",
        LANES=1,
        WIDTH=1,
        PITCH=1,
        CHUNK_COLUMNS=4,
        SIDES=table.sides,
        BILINEAR=False,
        TRIANGLE_SLACK=f"{TRIANGLE_SLACK}f",
    )
    columns = runtime.array(np.zeros((len(face), _LONGEST_LIST), np.int32))
    weights = runtime.array(np.zeros((len(DERIVATIVES), *columns.shape), table.wide))
    kernel.run(
        len(face),
        records=table.records.base_data,
        indices=table.indices.base_data,
        matrices=table.matrices.base_data,
        counts=patch_counts(table, table.point_count, NOTHING_STORED),
        top=table.top.base_data,
        entries=table.entries.base_data,
        sample_count=len(face),
        faces=runtime.memory.upload(face.astype(np.int32)),
        uvs=runtime.memory.upload(uv.astype(runtime.real(uv.dtype))),
        row_length=_LONGEST_LIST,
        columns=columns.base_data,
        weights=weights.base_data,
    )
    row_count = layer_count * len(face)
    entries = read(runtime, weights[:layer_count]).astype(np.float64).ravel()
    pattern = np.tile(read(runtime, columns).ravel(), layer_count), _LONGEST_LIST * np.arange(row_count + 1)
    matrix = sparse.csr_array((entries, *pattern), (row_count, table.point_count + SPLINE_RINGS * table.state_rows))
    matrix.eliminate_zeros()
    return matrix


def _pulled_back(weights: Any, first_made: int, product: Sparse, first_column: int = 0) -> Any:
    """`weights` without their last columns, which are the points that a product makes from `first_column` on."""
    of_made = weights[:, first_made:]
    weights = weights[:, :first_made]
    if of_made.nnz == 0:
        return weights
    passed_on = of_made @ _on_host(product)
    return weights + sparse.csr_array(
        (passed_on.data, passed_on.indices + first_column, passed_on.indptr), weights.shape
    )


@memoized
def _on_host(product: Sparse) -> Any:
    starts, columns, weights = product.on_host()
    return sparse.csr_array((weights[0], columns, starts), (len(product.rows), product.column_count))
