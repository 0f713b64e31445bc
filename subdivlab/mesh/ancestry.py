"""What a refined mesh's connectivity owes to its cage, and its faces alone do not tell.

Finding the edges of refined faces anew goes wrong where the cage was not manifold. The points that subdivision added
along such an edge would be pinned, though they slide as on a crease. And the two halves of an edge from a vertex to
itself would be taken for one edge, as would Loop's new edges in two triangles that share two sides.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices, checked_indices
from subdivlab.mesh.polygons import Polygons

_NONE = np.empty(0, np.int32)


class Ancestry(NamedTuple):
    """What `connect` needs besides the faces. A cage's is empty."""

    sliding: Indices = _NONE  # vertices that subdivision added along non-manifold edges
    non_manifold: Indices = _NONE  # half-edges on non-manifold edges
    parallel: Indices = _NONE  # half-edges whose two vertices are joined by several edges
    labels: Indices = _NONE  # for each of those, a number that tells its edge from the others

    @property
    def empty(self) -> bool:
        return all(len(indices) == 0 for indices in self)

    def checked(self, vertex_count: int, corner_count: int) -> Ancestry:
        """A copy that names only what a mesh of these sizes has."""
        if self.labels.size != self.parallel.size:
            raise MeshError("The ancestry needs one label for each parallel half-edge.")
        return Ancestry(
            checked_indices(self.sliding, vertex_count, "The ancestry", "vertex"),
            checked_indices(self.non_manifold, corner_count, "The ancestry", "half-edge"),
            checked_indices(self.parallel, corner_count, "The ancestry", "half-edge"),
            checked_indices(self.labels, corner_count, "The ancestry", "label"),
        )

    def without_non_manifold_edges(self) -> Ancestry:
        return self._replace(non_manifold=_NONE)

    def shifted(self, first_vertex: int, first_corner: int) -> Ancestry:
        """The same for a mesh whose vertices and corners come after those of others. No label is then another's."""
        return Ancestry(
            self.sliding + first_vertex,
            self.non_manifold + first_corner,
            self.parallel + first_corner,
            self.labels + first_corner,
        )

    def for_faces(self, old: Polygons, new: Polygons, vertex_count: int) -> Ancestry:
        """What still holds of any `new` faces over the same vertices. Half-edges are known only in the same faces."""
        if np.array_equal(old.corners, new.corners) and np.array_equal(old.sizes, new.sizes):
            return self
        return Ancestry(sliding=self.sliding[self.sliding < vertex_count])

    def rebuilt(self, old: Polygons, new: Polygons, corners: Indices, new_vertices: Indices) -> Ancestry:
        """The same for `new` faces, which are made of some `corners` of the `old` ones, in either direction.

        `new_vertices` has the new number of each old vertex.
        """
        return self.along(old, old.halves_between(corners, new.at_next(corners)), new_vertices)

    def along(self, old: Polygons, old_halves: Indices, new_vertices: Indices) -> Ancestry:
        """The same for new faces whose half-edges lie along some `old_halves`. Those and `new_vertices` may be -1."""
        if self.empty:
            return self
        non_manifold = np.flatnonzero(np.isin(old_halves, self.non_manifold))
        parallel = np.flatnonzero(np.isin(old_halves, self.parallel))
        old_labels = np.zeros(len(old.corners), np.int32)
        old_labels[self.parallel] = self.labels
        _, labels = np.unique(old_labels[old_halves[parallel]], return_inverse=True)
        sliding = new_vertices[self.sliding]
        return Ancestry(sliding[sliding >= 0], non_manifold, parallel, labels)
