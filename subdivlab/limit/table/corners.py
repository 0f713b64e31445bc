"""What surrounds each corner of one level, and from that which faces are patches and what their control points are."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.limit.bases import regular as bases
from subdivlab.limit.bases.sectors import CLOSED, JOINED, OPEN, OUTER, Sector
from subdivlab.limit.bases.single_crease import SingleCrease
from subdivlab.mesh.arrays import Indices, Mask, marked
from subdivlab.mesh.rules.creases import CORNER, CREASE, SMOOTH, vertex_rule
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import Topology, edge_of

# Fewer single-crease faces of one kind are not worth matrices of their own. The next level has twice as many.
_FEWEST_SINGLE_CREASE_FACES = 8


class ExtraordinaryPatches(NamedTuple):
    """Extraordinary patches whose sectors are of one kind."""

    sector: Sector
    members: Indices  # which of the faces asked about
    rings: Indices  # the control points of each sector
    owners: Indices  # each patch's sector
    positions: Indices  # each patch's place in it
    outer: Indices  # each patch's OUTER points


class Corners:
    """The corners of a structure that is not linear. A face is given as a row of its corners."""

    def __init__(self, structure: Structure) -> None:
        topology = structure.topology
        self._structure = structure
        self._topology = topology
        self._sides = structure.rules.face_size
        edges, vertices = structure.data_sharpness
        sharp = edges >= INFINITE
        self._sharp_edges = sharp

        # For each corner: whether its leaving edge is sharp; its vertex's rule; its fan, named by the fan's last
        # corner; that fan's number of faces; and below, the fan's shape as a sector.
        self._sharp = sharp.take(edge_of(topology.sides))
        self._rule = vertex_rule(topology.count_at_vertices(sharp), vertices >= INFINITE).take(topology.corners)
        self._fan = topology.fans(sharp)
        self._faces = np.bincount(self._fan).astype(np.int32).take(self._fan)

        shape = np.full(len(self._fan), CLOSED, np.int8)
        first = np.flatnonzero(self._sharp)  # of each open fan
        last = self._fan[first]
        joined = topology.sides[first] >> 1 == topology.sides[topology.polygons.previous[last]] >> 1
        shape[last] = np.where(joined, JOINED, OPEN)
        self._shape = shape.take(self._fan)

    def classify(self, faces: Indices) -> tuple[Mask, Mask, Indices]:
        """Which faces are regular patches, which are extraordinary patches, and where each of those has its vertex."""
        regular_valence = 6 if self._sides == 3 else 4
        shape = self._shape.take(faces)
        rule = self._rule.take(faces)
        count = self._faces.take(faces)
        inside = (shape == CLOSED) & (rule == SMOOTH) & (count == regular_valence)
        on_crease = (shape == OPEN) & (rule == CREASE) & (count == regular_valence // 2)
        at_corner = (rule == CORNER) & (count == 1)
        extraordinary_corners = ~(inside | on_crease | at_corner)
        extraordinary_count = _count_in_rows(extraordinary_corners)
        settled = _count_in_rows(self._unsettled().take(faces)) == 0
        regular = settled & (extraordinary_count == 0)
        extraordinary = settled & (extraordinary_count == 1)

        # Around an extraordinary patch, only the creases that leave its vertex may pass.
        chosen = np.flatnonzero(extraordinary)
        turn = extraordinary_corners[chosen].argmax(axis=1)
        after = (turn + 1) % self._sides
        before = (turn - 1) % self._sides
        fits = np.where(self._sharp[faces[chosen, turn]], on_crease[chosen, after], inside[chosen, after])
        fits &= np.where(self._sharp[faces[chosen, before]], on_crease[chosen, before], inside[chosen, before])
        if self._sides == 4:
            across = (turn + 2) % self._sides
            fits &= inside[chosen, across]
        extraordinary[chosen] = fits
        return regular, extraordinary, turn[fits]

    def single_creases(self, faces: Indices) -> Iterator[tuple[SingleCrease, Indices]]:
        """The faces that lie along a straight crease of even, finite sharpness, by kind."""
        structure = self._structure
        topology = self._topology
        if self._sides != 4 or structure.rules.creasing != "uniform" or not len(structure.semi_sharp_edges):
            return
        edges, vertices = structure.data_sharpness
        special = self._on_other_polygons(topology) | (vertices > 0)
        plain = (self._shape == CLOSED) & (self._faces == 4) & ~special.take(topology.corners)
        leaving = edges.take(edge_of(topology.sides))  # the sharpness of each corner's leaving edge

        # Such a face has two crease edges at each end of one side, and none at its other corners.
        wanted = 4
        crease_counts = topology.count_at_vertices(edges > 0).take(topology.corners)
        crease_counts = np.where(plain, crease_counts, wanted + 1).take(faces)  # which rules out any other corner
        chosen = np.flatnonzero(crease_counts @ np.ones(4, int) == wanted)

        # The crease must go straight on at both ends, with the same sharpness.
        side = leaving.take(faces[chosen]).argmax(axis=1)
        first = faces[chosen, side]
        second = faces[chosen, (side + 1) % 4]
        sharpness = leaving[first]
        fits = (leaving[self._ahead[self._ahead[first]]] == sharpness) & (leaving[self._behind[second]] == sharpness)
        fits &= (sharpness > 0) & (sharpness < INFINITE)

        values, value_numbers = np.unique(sharpness[fits], return_inverse=True)
        chosen = chosen[fits]
        kinds = 4 * value_numbers + side[fits]
        for kind in np.flatnonzero(np.bincount(kinds) >= _FEWEST_SINGLE_CREASE_FACES).tolist():
            value_number, crease_side = divmod(kind, 4)
            yield SingleCrease(crease_side, float(values[value_number])), chosen[kinds == kind]

    def control_points(self, faces: Indices) -> Indices:
        """(faces, SLOTS). Where a sharp edge is in the way, the face's first vertex stands in."""
        polygons = self._topology.polygons
        ahead = self._ahead
        points = np.empty((*faces.shape, 4), np.int32)
        points[..., 0] = polygons.corners.take(faces)

        # A corner's other three points are each a vertex of a face that lies some way around it.
        first = ahead.take(faces)
        if self._sides == 4:
            sources = (self._before, first), (self._across, first), (self._across, ahead.take(first))
        else:
            behind = self._behind.take(self._behind.take(faces))
            sources = (self._before, first), (self._before, ahead.take(first)), (self._after, behind)
        for slot, (vertices, corners) in enumerate(sources, 1):
            points[..., slot] = vertices.take(corners)
        points = points.reshape(len(faces), 4 * self._sides)
        np.copyto(points, points[:, :1], where=points < 0)
        return points

    def mirror_codes(self, faces: Indices) -> Indices:
        """The code of each regular face for `mirror_matrix`."""
        if self._sides == 4:
            return self._sharp.take(faces) @ (1 << np.arange(4))
        first = self._sharp.take(faces)  # in its fan
        last = self._ahead.take(faces) < 0
        conditions = [first & last, first, last, self._shape.take(faces) == OPEN]
        cases = np.select(conditions, [bases.ALONE, bases.FIRST, bases.LAST, bases.MIDDLE], bases.INSIDE)
        return cases @ bases.CORNER_CASES ** np.arange(3)

    def extraordinary_patches(self, faces: Indices) -> Iterator[ExtraordinaryPatches]:
        """Group extraordinary patches, whose rows start at their extraordinary corner, by their kind of sector."""
        corner = faces[:, 0]
        outer_slots = [bases.SLOTS[self._sides].index(point) for point in OUTER[self._sides]]
        outer = self.control_points(faces)[:, outer_slots]

        # One number for each kind: there are three shapes and three rules.
        kinds = (self._faces[corner].astype(np.int64) * 3 + self._shape[corner]) * 3 + self._rule[corner]
        position = np.empty(len(self._fan), np.int32)  # of each corner in its fan
        for kind in np.unique(kinds).tolist():
            members = np.flatnonzero(kinds == kind)
            sector = Sector(self._sides, faces=kind // 9, shape=kind // 3 % 3, rule=kind % 3)
            last, owners = np.unique(self._fan[corner[members]], return_inverse=True)
            fans = np.empty((sector.faces, len(last)), np.int32)  # each fan's corners, found from its last
            fans[-1] = last
            for step in range(sector.faces - 1, 0, -1):
                fans[step - 1] = self._behind.take(fans[step])
            position[fans] = np.arange(sector.faces)[:, None]
            rings = self._rings(sector, fans.T)
            yield ExtraordinaryPatches(sector, members, rings, owners, position[corner[members]], outer[members])

    def _rings(self, sector: Sector, fans: Indices) -> Indices:
        """(sectors, ring_size): the vertices of each ring, from the (sectors, faces) corners of its fan."""
        topology = self._topology
        vertex = topology.corners[fans[:, :1]]
        parts = [vertex, self._after[fans]]
        if sector.shape == OPEN:
            parts.append(self._before[fans[:, -1:]])
        if sector.far_corners:
            parts.append(self._across[fans])
        if sector.extras:
            # Of the two sharp sides that leave each vertex, take those that are not its sector's first spoke.
            sides = np.flatnonzero(self._sharp_edges.repeat(2) & np.isin(topology.origins, vertex))
            sides = sides[np.argsort(topology.origins[sides], kind="stable")]
            creases = sides[np.searchsorted(topology.origins[sides], vertex) + np.arange(2)]
            outside = creases[creases != topology.sides[fans[:, :1]]]
            far_ends = topology.origins[outside ^ 1]
            parts.append(far_ends.reshape(len(fans), sector.extras))
        return np.hstack(parts)

    def _unsettled(self) -> Mask:
        """Corners whose vertex will change its rules: it has finite sharpness left, or a face of another size."""
        structure = self._structure
        surface = structure.surface
        vertices = marked(surface.edges[structure.semi_sharp_edges], surface.vertex_count)
        vertices |= (structure.vertex_sharpness > 0) & (structure.vertex_sharpness < INFINITE)
        return (vertices | self._on_other_polygons(surface)).take(surface.corners)

    def _on_other_polygons(self, topology: Topology) -> Mask:
        """The vertices of faces that are not of the regular size."""
        sizes = topology.polygons.sizes
        corners = [] if self._structure.gridded else topology.corners[(sizes != self._sides).repeat(sizes)]
        return marked(np.asarray(corners, int), topology.vertex_count)

    # Tables by corner. Each ends in a -1, so that a walk that meets a sharp edge stays at -1.

    @cached_property
    def _ahead(self) -> Indices:
        """The next corner counter-clockwise in the fan."""
        return _ended(np.where(self._topology.polygons.at_previous(self._sharp), -1, self._topology.around))

    @cached_property
    def _behind(self) -> Indices:
        behind = np.full(len(self._ahead), -1, np.int32)
        behind[self._ahead] = np.arange(len(behind), dtype=np.int32)
        behind[-1] = -1
        return behind

    @cached_property
    def _after(self) -> Indices:
        """The next vertex of the corner's face."""
        return _ended(self._topology.polygons.at_next(self._topology.corners))

    @cached_property
    def _before(self) -> Indices:
        return _ended(self._topology.polygons.at_previous(self._topology.corners))

    @cached_property
    def _across(self) -> Indices:
        return _ended(self._topology.polygons.at_next(self._after[:-1]))


def _ended(table: Indices) -> Indices:
    return np.append(table, np.int32(-1))


def _count_in_rows(mask: Mask) -> NDArray[np.int8]:
    """`mask.sum(axis=1)`, which is slow for short rows."""
    return reduce(np.add, mask.view(np.int8).T)
