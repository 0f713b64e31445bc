"""A structure's tables on a device: all that the kernels know of it. They have nothing for refined vertices."""

import threading
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from subdivlab.caching import memoized
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import struct
from subdivlab.errors import TooLargeError
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices, Reals
from subdivlab.mesh.numbering import refined_counts
from subdivlab.mesh.rules.creases import Blend, Creases
from subdivlab.mesh.rules.weights import neighbour_weight
from subdivlab.mesh.structure import Structure

# A cage's counts, and where each of its tables starts in their one buffer of ints. The first table, which starts at 0,
# has the vertex at each corner.
CAGE_SIZES = struct(
    "CageSizes",
    vertices=np.int32,
    edges=np.int32,
    faces=np.int32,
    sides_at=np.int32,  # for each half-edge: its side
    edge_records_at=np.int32,  # for each edge: an EDGE_RECORD
    rings_at=np.int32,  # for each corner, grouped by vertex: a RING_ENTRY
    vertex_records_at=np.int32,  # for each vertex: a VERTEX_RECORD
    semi_sharp_rows_at=np.int32,  # for each edge: its row of weights if it is semi-sharp, or -1
    links_at=np.int32,  # for each corner of a pinwheel: its CORNER_LINKS
    starts_at=np.int32,  # for each face of a pinwheel: its first corner
)

# An edge's two vertices, and the half-edges on its two sides, which are -1 if it is always sharp.
EDGE_RECORD = struct(
    "EdgeRecord", start=np.int32, end=np.int32, forward_half_edge=np.int32, backward_half_edge=np.int32
)

# A half-edge that leaves a vertex, and the side that it lies on.
RING_ENTRY = struct("RingEntry", half_edge=np.int32, side=np.int32)

# A vertex's entries among the rings, and its row of weights if it is sharp, or -1. Records overlap in their table: the
# `ring_end` of one is the `ring_start` of the next.
VERTEX_RECORD = struct("VertexRecord", ring_start=np.int32, sharp_row=np.int32, ring_end=np.int32)

CORNER_LINKS = struct("CornerLinks", face=np.int32, next=np.int32, previous=np.int32)

# Where the parts of one step's `StepWeights` are in the buffers that hold them.
WEIGHT_OFFSETS = struct(
    "WeightOffsets",
    semi_sharp_columns=np.int32,  # the weights for each semi-sharp edge, or 0 if all of them have turned smooth
    semi_sharp_weights=np.int32,
    vertex_weights=np.int32,
    crease_sides=np.int32,
)

_INT_BYTES = np.dtype(np.int32).itemsize
_VERTEX_RECORD_STEP = VERTEX_RECORD.itemsize - _INT_BYTES
_TURNED_SMOOTH = -1  # in place of the weights of an edge that has no sharpness left


class StepWeights(NamedTuple):
    """The weights of one step. `values` has them end to end: by valence, along semi-sharp edges, at sharp vertices."""

    values: Reals
    edges_start: int
    edge_columns: int
    vertices_start: int
    crease_sides: Indices

    def offsets(self, values_start: int = 0, sides_start: int = 0) -> dict[str, int]:
        """The fields of WEIGHT_OFFSETS, if `values` and `crease_sides` start at these places in their buffers."""
        return {
            "semi_sharp_columns": self.edge_columns,
            "semi_sharp_weights": values_start + self.edges_start,
            "vertex_weights": values_start + self.vertices_start,
            "crease_sides": sides_start,
        }


_NO_WEIGHTS = StepWeights(np.zeros(0), 0, 0, 0, np.zeros((0, 2), np.int32))


class CageTables:
    """The tables of CAGE_SIZES in one `buffer`, and the weights of each step."""

    def __init__(self, runtime: Runtime, structure: Structure) -> None:
        topology = structure.topology
        faces = topology.polygons
        self.runtime = runtime
        self.rules = structure.rules
        self.counts = topology.counts
        self.linear = structure.linear
        self.pinwheel = not structure.gridded
        self.first_grid_level = 1 if self.pinwheel else 0  # at which each grid has one cell
        self.grid_count = len(faces.corners) if self.pinwheel else len(faces)
        self.corner_count = len(faces.corners)
        self.largest_face = faces.size or int(faces.sizes.max())
        self.scheme_constants: dict[str, Constant] = {
            "SIDES": self.rules.face_size,
            "PINWHEEL": self.pinwheel,
            "LINEAR": self.linear,
            "INDEX": runtime.tuning.index_type,
        }

        # The structure keeps these tables, so a strong reference back would keep both until a garbage collection.
        creases = None if self.linear else Creases(weakref.proxy(structure))
        packed, starts = _packed_tables(runtime, structure, creases)
        self.sizes = {"vertices": topology.vertex_count, "edges": topology.edge_count, "faces": len(faces), **starts}
        self.buffer = runtime.memory.buffer(packed.nbytes)
        runtime.memory.write(self.buffer, packed)

        self.sharp_edges = creases.sharp_edges if creases else np.empty(0, np.int32)
        self.has_unused_vertices = not self.linear and not topology.face_valence.all()
        self.largest_ring = 0 if self.linear else max(topology.largest_valence, self.largest_face)
        self._blends: Iterator[Blend] | None = creases.blends() if creases else None
        self._last_blend: Blend | None = None
        self._weights: list[StepWeights] = []
        self._lock = threading.Lock()

    def cells_at(self, level: int) -> int:
        """The cells along the side of each grid. A pinwheel has none at level 0."""
        return 2**level // 2**self.first_grid_level

    def rows_at(self, level: int) -> int:
        """The number of vertices at a level."""
        return refined_counts(self.counts, self.rules.triangles, level).vertices

    def weights(self, level: int) -> StepWeights:
        """The weights that take `level` to the next. New ones need the structure to be alive."""
        if self._blends is None:
            return _NO_WEIGHTS
        with self._lock:
            while len(self._weights) <= level:
                blend = next(self._blends)
                self._weights.append(self._weights[-1] if blend is self._last_blend else self._step_weights(blend))
                self._last_blend = blend
            return self._weights[level]

    def _step_weights(self, blend: Blend) -> StepWeights:
        by_valence = neighbour_weight(np.arange(self.largest_ring + 1), self.rules.triangles)
        still_sharp = blend.edges.any(axis=1, keepdims=True)
        along_edges = np.where(still_sharp, blend.edges, _TURNED_SMOOTH)
        return StepWeights(
            values=np.concatenate([by_valence, along_edges.ravel(), blend.vertices.ravel()]),
            edges_start=by_valence.size,
            edge_columns=blend.edges.shape[1] if still_sharp.any() else 0,
            vertices_start=by_valence.size + along_edges.size,
            crease_sides=blend.sides,
        )


@memoized
def tables_of(structure: Structure, runtime: Runtime) -> CageTables:
    """The tables, made once for each device."""
    return CageTables(runtime, structure)


def _packed_tables(runtime: Runtime, structure: Structure, creases: Creases | None) -> tuple[Indices, dict[str, int]]:
    """All tables end to end, and where each after the first starts. Linear data has no `creases`."""
    topology = structure.topology
    faces = topology.polygons
    corner_count = len(faces.corners)
    pinwheel = not structure.gridded
    semi_sharp_edges = creases.sharp_edges[creases.semi_sharp] if creases else np.empty(0, int)
    lengths = {
        "corners": corner_count,
        "sides": corner_count,
        "edge_records": _ints_in(EDGE_RECORD) * topology.edge_count,
        "rings": _ints_in(RING_ENTRY) * corner_count if creases else 0,
        "vertex_records": (_ints_in(VERTEX_RECORD) - 1) * topology.vertex_count + 1 if creases else 0,
        "semi_sharp_rows": topology.edge_count if len(semi_sharp_edges) else 0,
        "links": _ints_in(CORNER_LINKS) * corner_count if pinwheel else 0,
        "starts": len(faces) + 1 if pinwheel else 0,
    }
    *starts, total = np.cumsum(list(lengths.values())).tolist()
    if total > LARGEST_INDEX:
        raise TooLargeError(f"A cage of {corner_count:,} corners is too large for 32-bit indices.")
    packed = runtime.memory.host_array((total,), np.dtype(np.int32))
    table = dict(zip(lengths, np.split(packed, starts), strict=True))

    table["corners"][:] = faces.corners
    table["sides"][:] = topology.sides
    # An edge's two origins, and its two half-edges, are each copied as one number of 64 bits, which is quicker.
    edge_origins, edge_halves = table["edge_records"].view(np.int64).reshape(-1, 2).T
    edge_origins[:] = topology.origins.view(np.int64)
    edge_halves[:] = topology.halves.view(np.int64)
    if pinwheel:
        links = table["links"].view(CORNER_LINKS)
        links["face"] = faces.face_of
        links["next"] = faces.next
        links["previous"] = faces.previous
        table["starts"][:] = faces.starts
    if creases:
        edge_halves[creases.sharp_edges[~creases.semi_sharp]] = -1
        rings = table["rings"].view(RING_ENTRY)
        rings["half_edge"] = topology.rings
        rings["side"] = topology.sides.take(topology.rings)
        vertices = np.ndarray(
            topology.vertex_count, VERTEX_RECORD, table["vertex_records"], strides=_VERTEX_RECORD_STEP
        )
        vertices["ring_start"][:1] = 0
        vertices["ring_end"] = np.cumsum(topology.face_valence)
        _number_rows(vertices["sharp_row"], creases.vertices)
        _number_rows(table["semi_sharp_rows"], semi_sharp_edges)
    return packed, {f"{name}_at": start for name, start in zip(list(lengths)[1:], starts, strict=True)}


def _ints_in(record: np.dtype[Any]) -> int:
    return record.itemsize // _INT_BYTES


def _number_rows(table: Indices, chosen: Indices) -> None:
    """Count off the chosen entries of a table, and set the others to -1."""
    table[:] = -1
    table[chosen] = np.arange(len(chosen))
