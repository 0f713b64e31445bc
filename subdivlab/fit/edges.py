"""A cage's edges, as the smoothness term of a fit weighs them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute.runtime import Runtime
from subdivlab.mesh.mesh import Mesh
from subdivlab.mesh.topology import edge_of, grouped, opposite

_MOST_WEIGHT = 50  # times that of a usual edge. The least is the inverse
_SHORTEST = 0.01  # of the usual length. Shorter edges count as this long


class Edges(NamedTuple):
    """The edges at each vertex, on a device, as kernels/fit/vertices.cl describes them."""

    edge_count: int
    usual_length: float
    arguments: dict[str, Any]  # for EDGE_PARAMETERS
    weights: cl.Buffer  # whose mean is 1
    lengths: cl.Buffer  # the mean of those at each vertex


def edges_of(runtime: Runtime, cage: Mesh, *, by_length: bool) -> Edges:
    """With `by_length`, short edges weigh more. The same difference between their ends would sooner fold them."""
    vertex_count = len(cage.points)
    ends = cage.edges
    lengths = np.linalg.norm(cage.points[ends[:, 0]] - cage.points[ends[:, 1]], axis=1).astype(float)
    usual_length = float(np.sqrt(np.mean(lengths**2))) or 1.0
    lengths = lengths.clip(min=_SHORTEST * usual_length)
    weights = (usual_length / lengths).clip(1 / _MOST_WEIGHT, _MOST_WEIGHT) if by_length else np.ones(len(ends))

    origins = ends.ravel()  # of the edges' sides
    sides = grouped(origins, vertex_count)
    valences = np.bincount(origins, minlength=vertex_count)
    mean_lengths = np.bincount(origins, lengths.repeat(2), vertex_count) / valences.clip(min=1)
    upload = runtime.memory.pooled_copy
    arguments = {
        "vertex_count": vertex_count,
        "starts": upload(np.r_[0, valences.cumsum()].astype(np.int32)),
        "neighbours": upload(origins[opposite(sides)].astype(np.int32)),
    }
    return Edges(
        edge_count=len(ends),
        usual_length=usual_length,
        arguments=arguments,
        weights=upload((weights / weights.mean())[edge_of(sides)].astype(np.float32)),
        lengths=upload(np.where(valences > 0, mean_lengths, usual_length).astype(np.float32)),
    )
