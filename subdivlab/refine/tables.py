"""A structure's tables on a device: all that the kernels know of it. Their size does not depend on the level."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from subdivlab.compute.device import Device
from subdivlab.errors import TooLargeError
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices, Reals
from subdivlab.mesh.creases import Blend, Creases
from subdivlab.mesh.rules import neighbour_weight
from subdivlab.mesh.structure import Structure


class Weights(NamedTuple):
    """The weights of one step, end to end: by valence, along fading edges, at sharp vertices."""

    values: Reals
    starts: tuple[int, int]  # of the second and third parts
    fading_columns: int
    crease_sides: Indices


class Tables:
    """One buffer of int32 tables, as kernels/steps.cl reads them, and the weights of each step."""

    def __init__(self, device: Device, structure: Structure) -> None:
        topology, faces = structure.topology, structure.topology.polygons
        self.counts, self.rules = topology.counts, structure.rules
        self.linear, self.pinwheel = structure.linear, not structure.gridded
        self.patches = len(faces.corners) if self.pinwheel else len(faces)  # that become grids
        self.scheme = {"SIDES": self.rules.face_size, "PINWHEEL": self.pinwheel, "LINEAR": self.linear}
        self.steps: dict[Any, Any] = {}  # made from these tables
        self.largest_face = faces.size or int(faces.sizes.max())
        self.device, self._lock = device, threading.Lock()
        self._weights: list[Weights] = []
        self._last: Blend | None = None
        self._blends: Iterator[Blend] | None = None
        corners, smooth = len(faces.corners), not structure.linear
        # The structure keeps these tables, so a strong reference back would keep both until a garbage collection.
        creases = Creases(weakref.proxy(structure)) if smooth else None
        fading = creases.sharp_edges[creases.fading] if creases else np.empty(0, int)
        sizes = {
            "corners": corners,
            "sides": corners,
            "edge_records": 4 * topology.edge_count,
            "rings": 2 * corners * smooth,
            "vertex_records": 2 * (topology.vertex_count + 1) * smooth,
            "fading_rows": topology.edge_count * bool(len(fading)),
            "links": 3 * corners * (not structure.gridded),
            "starts": (len(faces) + 1) * (not structure.gridded),
        }
        if sum(sizes.values()) > LARGEST_INDEX:
            raise TooLargeError(f"A cage of {corners:,} corners is too large for 32-bit indices.")
        ends = np.cumsum(list(sizes.values())).tolist()
        self.header = as_struct([*self.counts[:3], *ends[:-1]])  # the kernels' Cage
        packed = device.memory.host_array((ends[-1],), np.dtype(np.int32))
        table = dict(zip(sizes, np.split(packed, ends[:-1]), strict=True))

        table["corners"][:], table["sides"][:] = faces.corners, topology.sides
        pairs = table["edge_records"].view(np.int64)  # two indices at a time
        pairs[0::2], pairs[1::2] = topology.origins.view(np.int64), topology.halves.view(np.int64)
        if not structure.gridded:
            np.stack([faces.face_of, faces.next, faces.previous], axis=1, out=table["links"].reshape(-1, 3))
            table["starts"][:] = faces.starts
        if creases:
            table["rings"][0::2], table["rings"][1::2] = topology.rings, topology.sides.take(topology.rings)
            pairs[1::2][creases.sharp_edges[~creases.fading]] = -1
            table["vertex_records"][0], table["vertex_records"][2::2] = 0, np.cumsum(topology.face_valence)
            _number(table["vertex_records"][1::2], creases.vertices)
            _number(table["fading_rows"], fading)
            self.has_unused = not topology.face_valence.all()
            self.largest_ring = max(topology.largest_valence, self.largest_face)
            self._by_valence = neighbour_weight(np.arange(self.largest_ring + 1), structure.rules.triangles)
            self._blends = creases.blends()
        self.buffer = device.memory.buffer(packed.nbytes)
        device.memory.write(self.buffer, packed)

    def weights(self, step: int) -> Weights:
        """The weights that take level `step` to the next. New ones need the structure to be alive."""
        if self._blends is None:
            return Weights(np.zeros(0), (0, 0), 0, np.zeros((0, 2), np.int32))
        with self._lock:
            while len(self._weights) <= step:
                blend = next(self._blends)
                self._weights.append(self._weights[-1] if blend is self._last else self._packed(blend))
                self._last = blend
            return self._weights[step]

    def _packed(self, blend: Blend) -> Weights:
        sharp = blend.edges.any(axis=1, keepdims=True)  # kernels take the others, marked by -1, as smooth
        values = np.concatenate([self._by_valence, np.where(sharp, blend.edges, -1).ravel(), blend.vertices.ravel()])
        columns = blend.edges.shape[1] if sharp.any() else 0
        return Weights(values, (len(self._by_valence), len(values) - blend.vertices.size), columns, blend.sides)


def tables_of(device: Device, structure: Structure) -> Tables:
    """The tables, made once for each device."""
    if (Tables, device) not in structure.cache:
        structure.cache[Tables, device] = Tables(device, structure)
    return structure.cache[Tables, device]


def as_struct(fields: list[int], dtype: DTypeLike = np.int32) -> np.void:
    """A kernel argument that is a struct of integers."""
    return np.array(fields, dtype).view([("fields", dtype, len(fields))])[0]


def _number(table: Indices, chosen: Indices) -> None:
    table[:] = -1
    table[chosen] = np.arange(len(chosen))
