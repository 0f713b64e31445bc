"""Refusing a limit surface that cannot fit. Each step of building it is counted before it is allocated."""

from __future__ import annotations

from subdivlab.compute.runtime import Runtime
from subdivlab.errors import TooLargeError
from subdivlab.limit.bases.sectors import SPLINE_RINGS
from subdivlab.limit.table.entries import EntryBits
from subdivlab.limit.table.parts import Children
from subdivlab.mesh.arrays import LARGEST_INDEX
from subdivlab.mesh.ptex import Ptex
from subdivlab.mesh.topology import Counts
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
    "A face with two extraordinary corners takes 4 patches, and a triangle under Catmull-Clark 12. Under Loop's scheme "
    "or Chaikin's rule, an edge of finite sharpness s takes about 6 * 2**s, but 10 counts as infinite, and adds none."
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

    def add_level(self, children: Children) -> None:
        _check_indices(children.weights)
        self._bytes += _BYTES_FOR_WEIGHT * children.weights
        self._add_part(children.faces, children.edges, children.points)

    def add_patches(self, patch_count: int, index_count: int) -> None:
        if patch_count > MOST_PATCHES:
            raise TooLargeError(f"The limit surface needs {patch_count:,} patches, of {MOST_PATCHES:,}. {_ADVICE}")
        _check_indices(index_count)
        self._add_bytes(_BYTES_FOR_PATCH * patch_count + _BYTES_FOR_INDEX * index_count)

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
        memory = self._runtime.limits.memory
        if self._bytes > memory:
            raise TooLargeError(
                f"The limit surface needs at least {size_in_bytes(self._bytes)}, which is more than the "
                f"{size_in_bytes(memory)} of {self._runtime.label}. {_ADVICE}"
            )


def _check_indices(count: int) -> None:
    if count >= LARGEST_INDEX:  # at which a prefix sum stops
        raise TooLargeError("The limit surface has too many control points for 32-bit indices.")
