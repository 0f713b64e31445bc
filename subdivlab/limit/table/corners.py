"""What surrounds each corner of one level, and from that which faces are patches and what their control points are."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subdivlab.limit.bases import regular as bases
from subdivlab.limit.bases.sectors import CLOSED, JOINED, OPEN, OUTER, Sector
from subdivlab.limit.bases.single_crease import Strip
from subdivlab.mesh.arrays import Indices, Mask, marked
from subdivlab.mesh.rules.creases import CORNER, CREASE, SMOOTH, vertex_rule
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import Topology

_FEWEST_STRIPS = 8  # that are worth matrices of their own. Others have twice as many at the next level


class Leaves(NamedTuple):
    """Leaves whose sectors are of one kind."""

    sector: Sector
    members: Indices  # which of the leaves asked about
    rings: Indices  # the control points of each sector
    owners: Indices  # each leaf's sector
    positions: Indices  # each leaf's place in it
    outer: Indices  # each leaf's OUTER points


class Corners:
    """The corners of a structure that is not linear. A face is given as a row of its corners."""

    def __init__(self, structure: Structure) -> None:
        self._structure, self._size = structure, structure.rules.face_size
        self._topology = topology = structure.topology
        edges, vertices = structure.data_sharpness
        self._sharp_edges = sharp = edges >= INFINITE
        self._sharp = sharp.take(topology.sides >> 1)  # each corner's leaving edge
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
        """Which faces are regular, which are leaves, and each leaf's irregular corner."""
        full = 6 if self._size == 3 else 4
        shape, rule, count = self._shape.take(faces), self._rule.take(faces), self._faces.take(faces)
        inside = (shape == CLOSED) & (rule == SMOOTH) & (count == full)
        beside = (shape == OPEN) & (rule == CREASE) & (count == full // 2)
        irregular = ~(inside | beside | ((rule == CORNER) & (count == 1)))
        settled = ~_any(self._unsettled().take(faces))
        leaf = settled & (irregular.view(np.int8) @ np.ones(self._size, np.int8) == 1)

        # Around a leaf, only the creases that leave its vertex may pass.
        chosen = np.flatnonzero(leaf)
        turn = irregular[chosen].argmax(axis=1)
        after, before, across = ((turn + step) % self._size for step in (1, -1, 2))
        fits = np.where(self._sharp[faces[chosen, turn]], beside[chosen, after], inside[chosen, after])
        fits &= np.where(self._sharp[faces[chosen, before]], beside[chosen, before], inside[chosen, before])
        if self._size == 4:
            fits &= inside[chosen, across]
        leaf[chosen] = fits
        return settled & ~_any(irregular), leaf, turn[fits]

    def strips(self, faces: Indices) -> Iterator[tuple[Strip, Indices]]:
        """The faces that lie along a straight crease of even, finite sharpness, by kind."""
        structure, topology = self._structure, self._topology
        if self._size != 4 or structure.rules.creasing != "uniform" or not len(structure.semi_sharp_edges):
            return
        edges, vertices = structure.data_sharpness
        special = self._on_other_polygons(topology) | (vertices > 0)
        plain = (self._shape == CLOSED) & (self._faces == 4) & ~special.take(topology.corners)
        too_many = 9
        creases = np.where(plain, topology.count_at_vertices(edges > 0).take(topology.corners), too_many).take(faces)
        leaving = edges.take(topology.sides >> 1)
        chosen = np.flatnonzero(creases @ np.ones(4, int) == 4)  # two at each end of one side, if it fits below
        side = leaving.take(faces[chosen]).argmax(axis=1)
        first, second = faces[chosen, side], faces[chosen, (side + 1) % 4]
        sharpness, ahead = leaving[first], self._ahead
        fits = (leaving[ahead[ahead[first]]] == sharpness) & (leaving[self._behind[second]] == sharpness)
        fits &= (sharpness > 0) & (sharpness < INFINITE)
        values, kinds = np.unique(sharpness[fits], return_inverse=True)
        chosen, kinds = chosen[fits], 4 * kinds + side[fits]
        for kind in np.flatnonzero(np.bincount(kinds) >= _FEWEST_STRIPS).tolist():
            yield Strip(kind % 4, float(values[kind // 4])), chosen[kinds == kind]

    def control_points(self, faces: Indices) -> Indices:
        """(faces, SLOTS). Where a sharp edge is in the way, the face's first vertex stands in."""
        polygons, ahead = self._topology.polygons, self._ahead
        points = np.empty((*faces.shape, 4), np.int32)
        points[..., 0] = polygons.corners.take(faces)
        first = ahead.take(faces)
        if self._size == 4:
            routes = (self._before, first), (self._across, first), (self._across, ahead.take(first))
        else:
            behind = self._behind.take(self._behind.take(faces))
            routes = (self._before, first), (self._before, ahead.take(first)), (self._after, behind)
        for slot, (vertices, corners) in enumerate(routes, 1):
            points[..., slot] = vertices.take(corners)
        points = points.reshape(len(faces), 4 * self._size)
        np.copyto(points, points[:, :1], where=points < 0)
        return points

    def mirror_codes(self, faces: Indices) -> Indices:
        """The code of each regular face for `mirror_matrix`."""
        if self._size == 4:
            return self._sharp.take(faces) @ (1 << np.arange(4))
        first, last = self._sharp.take(faces), self._ahead.take(faces) < 0
        cases = [first & last, first, last, self._shape.take(faces) == OPEN]
        return np.select(cases, [bases.ALONE, bases.FIRST, bases.LAST, bases.MIDDLE], bases.INSIDE) @ 5 ** np.arange(3)

    def leaves(self, faces: Indices) -> Iterator[Leaves]:
        """Group leaves, whose rows start at the irregular corner, by their kind of sector."""
        corner = faces[:, 0]
        outer = self.control_points(faces)[:, [bases.SLOTS[self._size].index(point) for point in OUTER[self._size]]]
        kinds = (self._faces[corner].astype(np.int64) * 3 + self._shape[corner]) * 3 + self._rule[corner]
        position = np.empty(len(self._fan), np.int32)
        for kind in np.unique(kinds).tolist():
            sector, members = Sector(self._size, kind // 9, kind // 3 % 3, kind % 3), np.flatnonzero(kinds == kind)
            last, owners = np.unique(self._fan[corner[members]], return_inverse=True)
            fans = np.empty((sector.faces, len(last)), np.int32)
            fans[-1] = last
            for step in range(sector.faces - 1, 0, -1):
                fans[step - 1] = self._behind.take(fans[step])
            position[fans] = np.arange(sector.faces)[:, None]
            yield Leaves(
                sector, members, self._rings(sector, fans.T), owners, position[corner[members]], outer[members]
            )

    def _rings(self, sector: Sector, fans: Indices) -> Indices:
        topology = self._topology
        vertex = topology.corners[fans[:, :1]]
        parts = [vertex, self._after[fans], self._before[fans[:, -1:]][:, : sector.shape == OPEN]]
        parts += [self._across[fans]] if self._size == 4 else []
        if sector.extras:
            sides = np.flatnonzero(self._sharp_edges.repeat(2) & np.isin(topology.origins, vertex))
            sides = sides[np.argsort(topology.origins[sides], kind="stable")]
            creases = sides[np.searchsorted(topology.origins[sides], vertex) + np.arange(2)]
            outside = creases[creases != topology.sides[fans[:, :1]]]
            parts.append(topology.origins[outside ^ 1].reshape(len(fans), sector.extras))
        return np.hstack(parts)

    def _unsettled(self) -> Mask:
        """Corners whose vertex will change its rules: it has finite sharpness left, or a face of another size."""
        structure, surface = self._structure, self._structure.surface
        vertices = marked(surface.edges[structure.semi_sharp_edges], surface.vertex_count)
        vertices |= (structure.vertex_sharpness > 0) & (structure.vertex_sharpness < INFINITE)
        return (vertices | self._on_other_polygons(surface)).take(surface.corners)

    def _on_other_polygons(self, topology: Topology) -> Mask:
        """The vertices of faces that are not of the regular size."""
        sizes = topology.polygons.sizes
        corners = [] if self._structure.gridded else topology.corners[(sizes != self._size).repeat(sizes)]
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


def _any(mask: Mask) -> Mask:
    """`mask.any(axis=1)`, which is slow for short rows."""
    return np.logical_or.reduce(list(mask.T))
