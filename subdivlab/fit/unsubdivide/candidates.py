"""The cages that a mesh's connectivity allows, all found at once.

Subdivision keeps each corner of a cage, and the order of the corners about each vertex. So a cage is some of the
mesh's own corners, and only the way round each face differs. One step back, an edge is two edges in a straight line:

    c +-------+ . . . +        a is a corner, and b the one before it in its face.
      |       |                Turning about b's vertex to the far end of that straight line gives b'.
    b'+-------+ . . . +        The corner before b' is c, which comes before a in the coarser face.
    b |       |
    a +-------+ . . . +

That is done for every corner. The vertices that these longer edges join make a *candidate*: a cage for one connected
part of the mesh, if its faces cover that part once. A closed mesh of quads has two, a cage and its dual. A torus has
four at each step, which are shifts of one another.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, compacted, marked
from subdivlab.mesh.matching import components
from subdivlab.mesh.topology import Topology, edge_of

NO_CORNER = -1  # A table by corner ends in one more entry, with this value, so that it leads from here to here.

_FACES_ALONG_A_LINE = {3: 3, 4: 2}  # on each side of a regular vertex, by the size of the faces


class Candidates(NamedTuple):
    """All the candidates that are `level` steps coarser than the mesh. No two share a vertex."""

    level: int
    corners: Indices  # those of the mesh's corners that a candidate has
    owners: Indices  # the candidate that has each of them
    parts: Indices  # for each candidate, the part that it is for
    previous: Indices  # a table by corner: the one before it in its candidate's face

    def only(self, kept: Mask) -> Candidates:
        """Some of the candidates."""
        stays = kept[self.owners]
        new_numbers = np.cumsum(kept) - 1
        return self._replace(
            corners=self.corners[stays], owners=new_numbers[self.owners[stays]], parts=self.parts[kept]
        )


@dataclass(frozen=True, eq=False)
class FineMesh:
    """The connectivity of a mesh of triangles, or of quads."""

    surface: Topology

    @property
    def triangles(self) -> bool:
        return self.surface.polygons.size == 3

    @cached_property
    def itself(self) -> Candidates:
        """Level 0, at which each part is its own one candidate."""
        surface = self.surface
        labels = components(surface.edges[:, 0], surface.edges[:, 1], surface.vertex_count)
        used_labels, owners = compacted(labels.take(surface.corners), surface.vertex_count)
        corners = np.arange(len(surface.corners), dtype=np.int32)
        return Candidates(0, corners, owners, np.arange(len(used_labels)), _table(surface.polygons.previous))

    @property
    def part_count(self) -> int:
        return len(self.itself.parts)

    @cached_property
    def part_corner_counts(self) -> Indices:
        return np.bincount(self.itself.owners)

    @cached_property
    def part_vertex_counts(self) -> Indices:
        corner_at = self.surface.corner_at
        return np.bincount(self.itself.owners[corner_at[corner_at != NO_CORNER]])

    def has_every_part(self, candidates: Candidates) -> bool:
        """Whether each part has a candidate."""
        return bool(marked(candidates.parts, self.part_count).all())

    def coarser(self, finer: Candidates) -> Candidates:
        """The candidates that one step of subdivision turns into some of these."""
        surface = self.surface
        corners = finer.corners
        midway = finer.previous.take(corners)
        before = finer.previous.take(self._turned.take(midway))
        previous = np.full_like(finer.previous, NO_CORNER)
        previous[corners] = before

        joined = before != NO_CORNER
        vertices = surface.corners.take(corners)
        labels = components(vertices[joined], surface.corners.take(before[joined]), surface.vertex_count)
        used_labels, owners = compacted(labels.take(vertices), surface.vertex_count)
        parts = np.empty(len(used_labels), np.int32)
        parts[owners] = finer.parts.take(finer.owners)
        found = Candidates(finer.level + 1, corners, owners, parts, previous)

        sound = joined & (previous.take(before) != corners)  # a face needs three corners
        if finer.level and not self.triangles:  # the finer faces must be quads, as those of the mesh are
            opposite = finer.previous.take(midway)
            sound &= finer.previous.take(finer.previous.take(opposite)) == corners
        all_sound = ~marked(owners[~sound], len(parts))
        covers_once = np.bincount(owners) * 4**found.level == self.part_corner_counts[parts]
        return found.only(all_sound & covers_once)

    @cached_property
    def _turned(self) -> Indices:
        """A table by corner: b' for each b in the picture above, where b's vertex is regular. No level changes it."""
        surface = self.surface
        line_faces = _FACES_ALONG_A_LINE[surface.polygons.size]
        around = _table(surface.around)
        turned = surface.around
        for _ in range(line_faces - 2):
            turned = around.take(turned)

        is_inner = (surface.count_at_vertices(surface.open_edges) == 0) & ~surface.non_manifold
        regular_inside = (is_inner & (surface.face_valence == 2 * line_faces)).take(surface.corners)
        # On a boundary, or where sheets meet, the line must be the open edges on both sides of the fan.
        regular_on_open_edge = surface.open_edges.take(edge_of(surface.sides)) & (around.take(turned) == NO_CORNER)
        return _table(np.where(regular_inside | regular_on_open_edge, turned, NO_CORNER))


def _table(corners: Indices) -> Indices:
    return np.append(corners, np.int32(NO_CORNER))
