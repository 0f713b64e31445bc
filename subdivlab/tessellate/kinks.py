"""Where the limit surface has more than one normal: along *kinks*, and at *tips*.

A kink is an infinitely sharp edge, or any edge of a bilinear surface. A semi-sharp crease is smooth in the limit.
A tip is a vertex that keeps the corner rule for ever. In general it has no tangent plane, so each face has its own
normal there.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, Reals, compacted
from subdivlab.mesh.mesh import Mesh, hierarchy_of, layout_of
from subdivlab.mesh.rules.creases import CORNER, vertex_rule
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.structure import Structure

_INSET_ULPS = 16  # of a coordinate near 1


class Kinks(NamedTuple):
    """The kinks and tips of one level. A *fan* is the corners at one vertex, from one kink to the next."""

    edges: Mask  # boundaries included
    fans: Indices  # of each corner
    tip_fans: Mask  # which fans lie at a tip

    def split_normals(self, structure: Structure) -> bool:
        """Whether any point of the surface has several normals."""
        surface = structure.surface
        if (self.edges & ~surface.boundary_edges).any():
            return True
        return bool((surface.face_valence[surface.corners[self.tip_fans[self.fans]]] > 1).any())


def kinks_of(structure: Structure) -> Kinks:
    """Those that lie on a structure's own edges and vertices."""
    surface = structure.surface
    edges = np.ones(surface.edge_count, bool) if structure.linear else structure.edge_sharpness >= INFINITE
    tips = vertex_rule(surface.count_at_vertices(edges), structure.vertex_sharpness >= INFINITE) == CORNER
    fan_corners, fans = compacted(surface.fans(edges), len(surface.corners))
    return Kinks(edges, fans, tips[surface.corners[fan_corners]])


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
