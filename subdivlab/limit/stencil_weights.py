"""Finding the weights of limit stencils.

Most are read off the evaluation kernel, as refine/probing.py describes. That takes a pass over the whole patch table
for each 16 vertices that a face depends on. So the samples on *crowded* faces, which depend on very many, and those in
high-valence patches go the other way (pulling.py).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from subdivlab.compute.call import Call
from subdivlab.compute.launches import divided_up
from subdivlab.compute.rows import Rows, new_rows
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.selection import on_host
from subdivlab.errors import TooLargeError
from subdivlab.limit.coordinates import MISS, Coordinates
from subdivlab.limit.evaluate import POINT_WIDTH, coordinates_on_device, find_patches
from subdivlab.limit.launch import enqueue
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.table.patches import PatchTable
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices, Mask, Reals, ranges
from subdivlab.mesh.edits.kinds import Edit
from subdivlab.mesh.mesh import channel_of
from subdivlab.mesh.rules.seams import Channel
from subdivlab.refine.probing import probe, row_starts
from subdivlab.refine.regions import coloured_regions, region_bounds
from subdivlab.refine.sparse import Sparse, uploaded_rows

_LARGEST_PROBED_REGION = 256  # as `region_bounds` counts. A face of a regular grid has 28
_WEIGHTS_AT_ONCE = 2**21  # that are pulled back together
_LEAST_WEIGHTS = 256  # that each sample counts for in that, since it has a row of them on its control points


def stencil_weights(
    topology: LimitTopology,
    attribute: str | None,
    probe_edits: Sequence[Edit | None],
    at: Coordinates,
    names: Sequence[str],
    dtype: np.dtype[Any],
) -> Sparse:
    """A layer of weights for each of `names`, which are the point and its derivatives up to some order."""
    table = topology.table(attribute)
    channel = channel_of(topology.cage, attribute)
    faces = _faces_of_samples(topology, at)
    bounds = region_bounds(channel.structure)[faces]
    is_crowded = bounds > _LARGEST_PROBED_REGION
    # Of the samples on crowded faces, only those with no patch are probed. Any vertex will do for their NaN.
    regions = np.where(is_crowded, channel.structure.topology.face_count, faces)
    is_pulled = _must_be_pulled(topology, attribute, at, is_crowded)
    if not is_pulled.any():
        return _probed(table, channel, probe_edits, at, regions, names, dtype)

    from subdivlab.limit.pulling import pulled_weights  # since SciPy is slow to import

    face = on_host(at.face).ravel()
    uv = on_host(at.uv).reshape(-1, 2)
    probed = np.flatnonzero(~is_pulled)
    others = Coordinates(face[probed], uv[probed], probed.shape, on_device=False)
    parts = [_probed(table, channel, probe_edits, others, regions[probed], names, dtype).on_host()]

    pulled = np.flatnonzero(is_pulled)
    weight_count = int(np.maximum(bounds[pulled], _LEAST_WEIGHTS).sum())
    _check_room(table.runtime, weight_count, len(names), dtype)
    for batch in np.array_split(pulled, min(divided_up(weight_count, _WEIGHTS_AT_ONCE), len(pulled))):
        layers = pulled_weights(table, channel, probe_edits, face[batch], uv[batch], len(names))
        parts.append(_on_one_pattern(layers, dtype))
    return _joined(table.runtime, parts, np.concatenate([probed, pulled]), channel.rows)


def _faces_of_samples(topology: LimitTopology, at: Coordinates) -> Indices:
    """The face that each sample lies on. Any face will do for a miss."""
    if topology.ptex.count == 0:
        return np.zeros(at.sample_count, np.int32)
    ptex_faces = on_host(at.face).ravel().astype(np.intp)
    return topology.ptex.owners().take(ptex_faces, mode="clip")


def _must_be_pulled(topology: LimitTopology, attribute: str | None, at: Coordinates, is_crowded: Mask) -> Mask:
    """The samples in a high-valence patch, or in any patch of a crowded face."""
    table = topology.table(attribute)
    if not is_crowded.any() and not table.high_valence_steps:
        return is_crowded
    # Finding patches reads no control points, so none are made.
    no_frames = new_rows(table.runtime, table.wide, 0, 0, POINT_WIDTH)
    no_edits = [None] * len(topology.cage.value_edits(attribute))
    without_data = Polynomials(table, no_frames, table.wide, no_edits, with_high_valence=False)
    patches = find_patches(without_data, at._replace(shape=at.face.shape, on_device=False)).ravel()
    in_high_valence = np.isin(patches, table.high_valence_patches)
    return (patches != MISS) & (is_crowded | in_high_valence)


def _probed(
    table: PatchTable,
    channel: Channel,
    probe_edits: Sequence[Edit | None],
    at: Coordinates,
    regions: Indices,
    names: Sequence[str],
    dtype: np.dtype[Any],
) -> Sparse:
    runtime = table.runtime
    with Call(runtime, on_device=True) as call:
        face, uv = coordinates_on_device(call, runtime, at)

        def evaluate_probes(probes: Rows, results: Rows) -> None:
            polynomials = Polynomials(table, probes, dtype, probe_edits, with_high_valence=False)
            layers = {name: results._replace(start=layer * results.frame_step) for layer, name in enumerate(names)}
            enqueue(polynomials, face, uv, layers, [])

        colouring = coloured_regions(runtime, channel, _LARGEST_PROBED_REGION)
        return probe(runtime, colouring, runtime.array(regions.astype(np.int32)), len(names), dtype, evaluate_probes)


def _check_room(runtime: Runtime, weight_count: int, layer_count: int, dtype: np.dtype[Any]) -> None:
    """`weight_count` is a bound that may count a vertex twice."""
    most = min(LARGEST_INDEX, runtime.limits.largest_buffer // (layer_count * dtype.itemsize))
    if weight_count // 2 > most:
        raise TooLargeError(f"The stencils have over {weight_count // 2:,} weights; the limit is {most:,}.")


def _on_one_pattern(layers: list[Any], dtype: np.dtype[Any]) -> tuple[Indices, Indices, Reals]:
    """The starts, columns and (layers, entries) weights of sparse matrices, with zeros where only others have any."""
    pattern = sum(abs(layer) for layer in layers[1:]) + abs(layers[0])
    pattern.eliminate_zeros()
    pattern.sort_indices()
    rows = np.arange(pattern.shape[0]).repeat(np.diff(pattern.indptr))
    for layer in layers:
        layer.sum_duplicates()  # which sorts it, so that looking entries up is a binary search
    weights = np.array([layer[rows, pattern.indices] if len(rows) else np.empty(0) for layer in layers], dtype)
    return pattern.indptr, pattern.indices, weights


def _joined(runtime: Runtime, parts: list[tuple[Indices, Indices, Reals]], rows: Indices, column_count: int) -> Sparse:
    """One matrix from several parts, whose rows end to end are its `rows`."""
    lengths = np.concatenate([np.diff(starts) for starts, _, _ in parts]).astype(np.int64)
    order = np.argsort(rows)
    entries = ranges((np.cumsum(lengths) - lengths)[order], lengths[order])
    columns = np.concatenate([columns for _, columns, _ in parts])[entries]
    weights = np.concatenate([weights for _, _, weights in parts], axis=1).take(entries, axis=1)
    return uploaded_rows(runtime, row_starts(lengths[order]), columns, weights, column_count)
