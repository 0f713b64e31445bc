"""Some candidates as a cage, and which of the mesh's corners and vertices its subdivision gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from subdivlab.fit.unsubdivide.candidates import Candidates, FineMesh
from subdivlab.mesh.arrays import Indices, Mask, compacted
from subdivlab.mesh.matching import components, distinct, reached
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.numbering import refined_counts
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.topology import Counts, grouped


@dataclass(frozen=True, eq=False)
class Pairing:
    """The cage of the candidates in the last of `levels`, which start with the mesh itself.

    Its vertices and faces, and the first corner of each face, come in the mesh's order. So a cage that was subdivided
    here comes back as it was. Vertices that no face uses are the cage's too.
    """

    fine: FineMesh
    levels: Sequence[Candidates]
    cage: Mesh  # with faces and a scheme, and nothing else yet
    cage_vertices: Indices  # the mesh's vertex for each of the cage's
    cage_corners: Indices  # the same for corners
    owners: Indices  # the candidate that has each corner of the cage

    @property
    def level(self) -> int:
        return len(self.levels) - 1

    @cached_property
    def corners(self) -> Indices:
        """The mesh's corner for each corner of the subdivided cage. Hidden faces count, here and below."""
        corners = self.cage_corners
        for finer in reversed(self.levels[:-1]):
            if self.fine.triangles:
                corners = _triangle_children(corners, finer.previous, self.fine.surface.around)
            elif corners is self.cage_corners:
                corners = _quad_children(corners, finer.previous, self.cage.polygons.turns)
            else:
                corners = _quad_children(corners, finer.previous, np.arange(len(corners)) & 3)
        return corners

    @property
    def faces(self) -> Indices:
        """The mesh's face for each face of the subdivided cage."""
        size = self.fine.surface.polygons.size
        return self.corners[::size] // size

    @cached_property
    def refined_corners(self) -> Indices:
        """The vertex at each corner of the subdivided cage."""
        return layout_of(self.cage).structure.numbering(self.level).all_corners()

    @cached_property
    def vertices(self) -> Indices:
        """The mesh's vertex for each vertex of the subdivided cage."""
        vertices = np.empty(layout_of(self.cage).structure.numbering(self.level).vertex_count, np.int32)
        vertices[: len(self.cage_vertices)] = self.cage_vertices
        vertices[self.refined_corners] = self.fine.surface.corners.take(self.corners)
        return vertices

    def gives_the_faces(self) -> bool:
        """Whether each vertex of the subdivided cage stands for one of the mesh's, at all of its corners."""
        return np.array_equal(self.vertices.take(self.refined_corners), self.fine.surface.corners.take(self.corners))

    def has_enough_vertices(self) -> Mask:
        """Which candidates subdivide into as many vertices as their parts have.

        One that does not is no `Mesh`, as when a tube has been halved until two edges join the same two vertices.
        """
        surface = layout_of(self.cage).structure.surface
        a_corner_at_each_vertex = surface.corner_at[surface.face_valence > 0]
        vertices = np.bincount(self.owners[a_corner_at_each_vertex])
        edges = np.bincount(self.owners[surface.half_at])
        faces = np.bincount(self.owners[surface.polygons.starts[:-1]])
        counts = np.column_stack([vertices, edges, faces, np.bincount(self.owners)])
        # The refined count is linear in those four, so one element of each kind gives its coefficient.
        each_gives = [
            refined_counts(Counts(*one), self.fine.triangles, self.level).vertices for one in np.eye(4, dtype=int)
        ]
        return counts @ each_gives == self.fine.part_vertex_counts[self.levels[-1].parts]


def pairing_of(fine: FineMesh, levels: Sequence[Candidates]) -> Pairing:
    """See `Pairing`."""
    surface = fine.surface
    candidates = levels[-1]

    # A face is a cycle of `previous`. Until they are put in order, corners are counted as the candidates list them.
    count = len(candidates.corners)
    _, previous = compacted(candidates.previous.take(candidates.corners), len(surface.corners))
    following = np.empty(count, np.int32)
    following[previous] = np.arange(count)
    first_corners, face_of = distinct(components(np.arange(count), following, count))
    walked = reached(following, first_corners)
    in_order = walked[grouped(face_of[walked], len(first_corners))]

    corners = candidates.corners[in_order]
    unused = np.flatnonzero(surface.face_valence == 0)
    vertices, numbers = compacted(np.concatenate([surface.corners[corners], unused]), surface.vertex_count)
    faces = Polygons(numbers[:count], np.bincount(face_of))
    cage = Mesh(np.zeros((len(vertices), 3)), faces, scheme="loop" if fine.triangles else "catmull-clark")
    return Pairing(fine, levels, cage, vertices, corners, candidates.owners[in_order])


# ---- One step, in the order of mesh/split.py. Each corner gives its own child, in which it is itself a corner.


def _quad_children(corners: Indices, previous: Indices, turns: Indices) -> Indices:
    """Each corner comes in its child at the place that `turns` gives."""
    children = np.empty(4 * len(corners), np.int32)
    first_places = 4 * np.arange(len(corners))
    for steps_back in range(4):
        children[first_places + ((turns - steps_back) & 3)] = corners
        corners = previous.take(corners)
    return children


def _triangle_children(corners: Indices, previous: Indices, around: Indices) -> Indices:
    children = np.empty((len(corners) // 3, 4, 3), np.int32)
    for k in range(3):
        own = corners[k::3]
        behind = previous.take(own)
        children[:, k, k] = own
        children[:, k, (k + 2) % 3] = behind
        children[:, k, (k + 1) % 3] = previous.take(behind)
        children[:, 3, (k + 1) % 3] = around.take(behind)  # the middle child's corner at the same edge point
    return children.ravel()
