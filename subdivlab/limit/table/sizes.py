"""Refusing a limit surface that cannot fit. Each step of building it is counted before it is allocated."""

from __future__ import annotations

import numpy as np

from subdivlab.compute.runtime import Runtime
from subdivlab.errors import TooLargeError
from subdivlab.limit.bases.sectors import FINE, SPLINE_RINGS
from subdivlab.limit.table.entries import EntryBits
from subdivlab.limit.table.parts import Children
from subdivlab.mesh.arrays import LARGEST_INDEX
from subdivlab.mesh.ptex import Ptex
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import Counts, edge_of
from subdivlab.text import size_in_bytes

MOST_PATCHES = EntryBits.ENTRY_RECORD_MASK.value
_MOST_FACES = 2**29  # of all parts together, since a node's entry has the slot of one

# In float64, and rounded up. A part's are needed only until the table is built.
_BYTES_FOR_FACE = 96  # of a part
_BYTES_FOR_EDGE = 40
_BYTES_FOR_VERTEX = 32
_BYTES_FOR_POINT = 28  # a control point, and the start of its weights
_BYTES_FOR_WEIGHT = 12
_BYTES_FOR_PATCH = 40
_BYTES_FOR_INDEX = 4

_ADVICE = (
    "A face with two extraordinary corners takes 4 patches, and a triangle under Catmull-Clark 12. An edge of finite "
    "sharpness s takes about 12 * 2**s under Loop's scheme, or else 6 * 2**s under Chaikin's rule. "
    "A sharpness of 10 counts as infinite, and adds none."
)


class TableSize:
    """A running count of what a table and one set of its control points take."""

    def __init__(self, runtime: Runtime, ptex: Ptex) -> None:
        self._runtime = runtime
        self._bytes = 0
        self._faces = ptex.count
        self._points = 0

    def add_cage(self, counts: Counts) -> None:
        self._add_part(counts.faces, counts.edges, counts.vertices)

    def foresee_creases(self, cage: Structure) -> None:
        """Refuse a cage at once, and not levels later, if its creases alone are too much. Edits could undo those."""
        patch_count = least_patches_along_creases(cage)
        _check_patches(patch_count)
        self._check_bytes(patch_count * (_BYTES_FOR_PATCH + _BYTES_FOR_FACE + _BYTES_FOR_EDGE + _BYTES_FOR_POINT))

    def add_level(self, children: Children) -> None:
        _check_indices(children.weights)
        self._bytes += _BYTES_FOR_WEIGHT * children.weights
        self._add_part(children.faces, children.edges, children.points)

    def add_patches(self, patch_count: int, index_count: int) -> None:
        _check_patches(patch_count)
        _check_indices(index_count)
        self._add_bytes(_BYTES_FOR_PATCH * patch_count + _BYTES_FOR_INDEX * index_count)

    def foresee_states(self, patch_count: int, sides: int) -> None:
        """Refuse so many high-valence patches before the host makes their matrices. Each has its own FINE points."""
        self._check_bytes(self._bytes + _BYTES_FOR_POINT * SPLINE_RINGS * len(FINE[sides]) * patch_count)

    def add_states(self, state_rows: int) -> None:
        """Those of the high-valence sectors."""
        self._add_points(SPLINE_RINGS * state_rows)

    def _add_part(self, faces: int, edges: int, vertices: int) -> None:
        self._faces += faces
        if self._faces > _MOST_FACES or faces > MOST_PATCHES:
            raise TooLargeError(f"The limit surface needs more than {MOST_PATCHES:,} patches. {_ADVICE}")
        self._bytes += _BYTES_FOR_FACE * faces + _BYTES_FOR_EDGE * edges + _BYTES_FOR_VERTEX * vertices
        self._add_points(vertices)

    def _add_points(self, count: int) -> None:
        self._points += count
        _check_indices(self._points)
        self._add_bytes(_BYTES_FOR_POINT * count)

    def _add_bytes(self, count: int) -> None:
        self._bytes += count
        self._check_bytes(self._bytes)

    def _check_bytes(self, count: int) -> None:
        memory = self._runtime.limits.memory
        if count > memory:
            raise TooLargeError(
                f"The limit surface needs at least {size_in_bytes(count)}, which is more than the "
                f"{size_in_bytes(memory)} of {self._runtime.label}. {_ADVICE}"
            )


def least_patches_along_creases(cage: Structure) -> int:
    """A lower bound on the patches that semi-sharp edges add where there are no single-crease patches to cover them.

    For each level d at which an edge is still sharp, a row of 2**d faces is split on each side of it, or two rows of
    triangles. Each split adds three patches. Two faces of each row are not counted, since other edges may share them.
    """
    has_single_creases = not cage.rules.triangles and cage.rules.creasing == "uniform"
    if has_single_creases or cage.linear or len(cage.semi_sharp_edges) == 0:
        return 0
    surface = cage.surface
    sharpness = cage.data_sharpness.edges[edge_of(cage.topology.sides)]  # of each half-edge
    halves = np.flatnonzero((sharpness > 0) & (sharpness < INFINITE) & ~cage.holes[surface.polygons.face_of])
    sharpness = sharpness[halves]
    if cage.rules.creasing == "chaikin":  # an edge's sharpness is averaged with that of the others at its ends
        softest = np.full(surface.vertex_count, INFINITE)
        np.minimum.at(softest, surface.edges[cage.semi_sharp_edges], cage.edge_tags[cage.semi_sharp_edges, None])
        sharpness = softest[surface.edges[edge_of(surface.sides[halves])]].min(axis=1)
    levels = np.ceil(sharpness)
    rows = 2 if cage.rules.triangles else 1
    return int(3 * rows * (2**levels - 2 * levels).sum())


def _check_patches(count: int) -> None:
    if count > MOST_PATCHES:
        raise TooLargeError(
            f"The limit surface needs at least {count:,} patches, and the limit is {MOST_PATCHES:,}. {_ADVICE}"
        )


def _check_indices(count: int) -> None:
    if count >= LARGEST_INDEX:  # at which a prefix sum stops
        raise TooLargeError("The limit surface has too many control points for 32-bit indices.")
