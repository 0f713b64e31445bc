"""Where the limit surface has more than one normal: along *kinks*, and at *tips*.

A kink is an infinitely sharp edge, or any edge of a bilinear surface. A semi-sharp crease is smooth in the limit.
A tip is a vertex that keeps the corner rule for ever. In general it has no tangent plane, so each face has its own
normal there.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, Reals, compacted
from subdivlab.mesh.mesh import Mesh, hierarchy_of, layout_of
from subdivlab.mesh.rules.creases import CORNER, vertex_rule
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.structure import Structure

_INSET_ULPS = 16  # of a coordinate near 1


class Kinks:
    """Those that lie on a structure's own edges and vertices. Boundaries count among the `edges`."""

    def __init__(self, structure: Structure) -> None:
        surface = structure.surface
        self._surface = surface
        self.edges: Mask = structure.edge_sharpness >= (0 if structure.linear else INFINITE)
        rules = vertex_rule(surface.count_at_vertices(self.edges), structure.vertex_sharpness >= INFINITE)
        self.tips: Mask = rules == CORNER

    @property
    def split_normals(self) -> bool:
        """Whether any point of the surface has several normals."""
        surface = self._surface
        return bool((self.edges & ~surface.boundary_edges).any() or (surface.face_valence[self.tips] > 1).any())

    @cached_property
    def fans(self) -> Indices:
        """The number of each corner's *fan*: the corners at one vertex, from one kink to the next."""
        _, fans = compacted(self._surface.fans(self.edges), len(self._surface.corners))
        return fans


def edited_level(cage: Mesh) -> int:
    """The deepest level at which an edit may make a kink or a tip. Only those can lie inside a Ptex face."""
    levels = [each.level for each in hierarchy_of(cage).located.sharpenings if len(each.halves) or len(each.corners)]
    if cage.scheme == "bilinear":
        levels += [edit.level for edit in cage.value_edits()]
    return max(levels, default=0)


def kink_level(cage: Mesh) -> int:
    """The first level that has all kinks among its edges. A bilinear n-gon has some between its Ptex faces."""
    has_spokes = cage.scheme == "bilinear" and not layout_of(cage).structure.gridded
    return max(edited_level(cage), 1 if has_spokes else 0)


def inset(corners: Reals, dtype: np.dtype[np.floating]) -> Reals:
    """The (faces, sides, 2) coordinates of faces' corners, moved a few roundings toward each face's middle.

    A sample on a kink inside a Ptex face would get the normal of either side. This way it gets that of its own.
    The Ptex face's own corners stay, since the surface may move very fast with u and v at an extraordinary vertex.
    """
    inward = corners.mean(axis=1, keepdims=True) - corners
    inward /= np.abs(inward).max(axis=2, keepdims=True)
    is_ptex_corner = (corners % 1 == 0).all(axis=2, keepdims=True)
    return np.where(is_ptex_corner, corners, corners + _INSET_ULPS * np.finfo(dtype).eps * inward)
