"""Face-varying data as ordinary vertex data on a mesh that is cut open along its seams.

A *seam* is an edge whose faces disagree on the value at either end. Cutting makes it a boundary on both sides, and
makes each value a vertex. The values that share a vertex of the surface are *siblings*.

        o-------o-------o            o-------o   o-------o
        |       :       |            |       |   |       |        The semi-sharp edge === makes value a a corner
        o=======v-------o    -->     o=======a   b-------o        for some steps. Its sibling b has no such edge,
        |       : seam  |            |       |   |       |        but may have to follow it.
        o-------o-------o            o-------o   o-------o

A value on a seam moves by the crease rule, as on any boundary, unless it is one of these:

- A *pinned* value never moves: it is an infinitely sharp corner.
- A *follower* is a corner for as long as a semi-sharp edge makes its one sibling, the *leader*, a corner. So the two
  sides of the seam stay in step. OpenSubdiv calls this "dependent sharpness", and creases.py applies it.

Which values those are under each mode follows OpenSubdiv's Vtr::FVarLevel. Each mode also pins what those above do:

    none            values that no face uses, and those on a seam where the surface or the cut is not manifold
    corners-only    values with only one face
    corners-plus1   three or more siblings; two, if either has an infinitely sharp edge or several fans of faces
    corners-plus2   a dart, where a seam ends inside the surface; two siblings, if either has only one face
    boundaries      all values on seams and boundaries
    all             the same, and all other values are interpolated linearly

Only corners-plus1 and corners-plus2 have followers.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, Reals, marked
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import Topology, direction_of, edge_of, linked, opposite

LINEAR_MODES = ("none", "corners-only", "corners-plus1", "corners-plus2", "boundaries", "all")
_PLUS_MODES = ("corners-plus1", "corners-plus2")


class Channel(NamedTuple):
    """How one array of a mesh is subdivided."""

    structure: Structure
    rows: int  # of the array
    picks: Indices | None = None  # the array's row for each vertex of the structure, if some rows serve several


def cut_open(structure: Structure, indices: Indices, value_count: int, mode: str) -> Channel:
    """The channel of face-varying data that has value `indices[h]` at corner h. `mode` is `FaceVarying.linear`."""
    surface = structure.surface
    values, picks = _one_vertex_each(surface, indices, value_count)
    seams = _find_seams(surface, values)
    topology = cut_along(surface, seams, values, value_count if picks is None else len(picks))
    cut = replace(structure, topology=topology, linear=structure.linear or mode == "all", seam_mode=mode)

    siblings = _Siblings(cut, seams)
    topology.pinned[:] = siblings.pinned(mode)
    followers = siblings.followers(topology.pinned) if mode in _PLUS_MODES else np.empty((0, 2), np.int32)
    return Channel(replace(cut, followers=followers), value_count, picks)


def cut_along(surface: Topology, seams: Mask, corners: Indices, vertex_count: int) -> Topology:
    """The same faces over other vertices, no longer joined at `seams`."""
    # One half-edge keeps each seam's edge, and every other one there gets an edge of its own.
    edges = edge_of(surface.sides)
    keeps_edge = surface.half_at[edges] == np.arange(len(edges))
    moved = np.flatnonzero(seams[edges] & ~keeps_edge)
    edges[moved] = surface.edge_count + np.arange(len(moved))
    sides = 2 * edges + direction_of(surface.sides)
    non_manifold_edges = np.concatenate([surface.non_manifold_edges & ~seams, np.zeros(len(moved), bool)])
    return linked(surface.polygons.with_corners(corners), sides, non_manifold_edges, vertex_count)


def _find_seams(surface: Topology, values: Indices) -> Mask:
    """Edges whose faces disagree on the value at either end."""
    sides = surface.sides
    opposite_sides = opposite(sides)
    end_values = surface.polygons.at_next(values)
    # Every half-edge writes its values at its edge's two ends. If two disagree, one of them reads back another value.
    at_origin = np.empty(2 * surface.edge_count, np.int32)
    at_origin[sides] = values
    at_origin[opposite_sides] = end_values
    overruled = (at_origin[sides] != values) | (at_origin[opposite_sides] != end_values)
    return marked(edge_of(sides[overruled]), surface.edge_count)


# ---- Copying values, so that each can be one vertex


def _one_vertex_each(surface: Topology, indices: Indices, count: int) -> tuple[Indices, Indices | None]:
    """Each corner's value, renumbered so that no value is at two vertices, and `Channel.picks`.

    The copies that this takes come after the `count` given values.
    """
    home = np.empty(count, np.int32)  # the one vertex at which each value keeps its number
    home[indices] = surface.corners
    needs_copy = home[indices] != surface.corners
    fourth_runs = _alternating_fourth_runs(surface, indices)
    needs_copy[fourth_runs] = True
    corners = np.flatnonzero(needs_copy)
    if not len(corners):
        return indices, None

    # There is one copy for each pair of a value and a vertex, and another for its fourth run.
    pairs = indices[corners].astype(np.int64) * surface.vertex_count + surface.corners[corners]
    keys = 2 * pairs + np.where(np.isin(corners, fourth_runs), 1, 0)
    copies, copy_of_corner = np.unique(keys, return_inverse=True)
    originals = copies // (2 * surface.vertex_count)
    values = indices.copy()
    values[corners] = count + copy_of_corner
    return values, np.concatenate([np.arange(count), originals]).astype(np.int32)


def _alternating_fourth_runs(surface: Topology, indices: Indices) -> Indices:
    """Where the values about a vertex begin with runs of A, B, A, B: the corners of that fourth run.

    OpenSubdiv does not recognise B there, and counts it as a third sibling. This walks about all vertices at once.
    """
    first = _first_corners_among_four_runs(surface, indices)
    corner = first
    run = np.ones(len(first), int)  # which run the corner is in, from 1
    earlier_value = np.full(len(first), -1)  # that of the run before
    found = [first[:0]]
    while len(corner):
        value = indices[corner]
        corner = surface.around[corner]
        starts_run = indices[corner] != value
        run = np.where(starts_run, run + 1, run)
        alternates = ~starts_run | (run == 2) | (indices[corner] == earlier_value)
        earlier_value = np.where(starts_run, value, earlier_value)

        goes_on = (corner >= 0) & (corner != first) & (run <= 4) & alternates
        first, corner, run, earlier_value = first[goes_on], corner[goes_on], run[goes_on], earlier_value[goes_on]
        found.append(corner[run == 4])
    return np.concatenate(found)


def _first_corners_among_four_runs(surface: Topology, indices: Indices) -> Indices:
    """The first corner of each manifold vertex about which the value changes three times or more.

    As in OpenSubdiv, a vertex's first corner is the one that leaves it along a boundary, or else its lowest.
    """
    changes = (surface.around >= 0) & (indices != indices[surface.around])
    change_counts = np.bincount(surface.corners[changes], minlength=surface.vertex_count)
    chosen = (change_counts >= 3) & ~surface.non_manifold
    corners = np.flatnonzero(chosen[surface.corners])
    on_boundary = surface.open_edges[edge_of(surface.sides[corners])]
    corners = np.concatenate([corners[on_boundary], corners[~on_boundary]])
    _, first_places = np.unique(surface.corners[corners], return_index=True)
    return corners[first_places]


# ---- Pinned values and followers


@dataclass(frozen=True)
class _Siblings:
    """What the modes ask about each value and its siblings. Arrays have an entry for each value, unless they say."""

    cut: Structure
    seams: Mask  # over the surface's edges

    def pinned(self, linear: str) -> Mask:
        """The values that never move under a mode. The table at the top of this file says the same."""
        surface = self.cut.surface
        one_face = self.cut.topology.face_valence == 1
        on_seam = self._vertex_is_on(self.seams) | (self._counts > 1)
        on_boundary = self._vertex_is_on(surface.boundary_edges)
        in_pair = self._counts == 2

        pinned = ~self._used | (on_seam & (surface.non_manifold[self._vertices] | self._in_several_fans))
        if linear != "none":
            pinned |= one_face
        if linear in _PLUS_MODES:
            held = self._has_edge(self._inner_sharpness >= INFINITE) | self._in_several_fans
            at_junction = (self._counts > 2) | (in_pair & (self._count_at_vertex(held) > 0))
            # The points that subdivision added along a non-manifold edge have many siblings, but slide along it.
            pinned |= at_junction & ~self._vertex_is_on(surface.non_manifold_edges)
        if linear == "corners-plus2":
            at_dart = on_seam & (self._counts == 1) & ~on_boundary
            at_concave_corner = in_pair & (self._count_at_vertex(one_face) > 0)
            pinned |= at_dart | at_concave_corner
        if linear in ("boundaries", "all"):
            pinned |= on_seam | on_boundary
        return pinned

    def followers(self, pinned: Mask) -> Indices:
        """Rows of (follower, leader): two siblings, of which only the leader has a semi-sharp edge."""
        semi_sharp = self._has_edge((self._inner_sharpness > 0) & (self._inner_sharpness < INFINITE))
        free = (self._counts == 2) & ~pinned & (self.cut.vertex_sharpness[self._vertices] == 0)
        followers = np.flatnonzero(free & ~semi_sharp & (self._count_at_vertex(semi_sharp) == 1))
        leader_at = np.empty(self.cut.surface.vertex_count, np.int32)
        leader_at[self._vertices[semi_sharp]] = np.flatnonzero(semi_sharp)
        return np.stack([followers, leader_at[self._vertices[followers]]], axis=1)

    @cached_property
    def _vertices(self) -> Indices:
        """The surface's vertex that each value is at. For an unused value it means nothing."""
        return self.cut.surface.corners[self.cut.topology.corner_at]

    @cached_property
    def _used(self) -> Mask:
        return self.cut.topology.face_valence > 0

    @cached_property
    def _counts(self) -> Indices:
        """The number of siblings, with the value itself."""
        return self._count_at_vertex(self._used)

    @cached_property
    def _in_several_fans(self) -> Mask:
        """Whether a value's faces make more than one fan, as if it were a non-manifold vertex."""
        topology = self.cut.topology
        return topology.count_at_vertices(topology.open_edges) > 2

    @cached_property
    def _inner_sharpness(self) -> Reals:
        """For each edge of the cut topology, the surface's sharpness, but 0 on seams and boundaries."""
        cut = self.cut
        return np.where(cut.topology.open_edges, 0, cut.edge_sharpness[cut.surface_edges])

    def _count_at_vertex(self, chosen: Mask) -> Indices:
        """How many of the values at each value's vertex are chosen."""
        counts = np.bincount(self._vertices[chosen & self._used], minlength=self.cut.surface.vertex_count)
        return counts[self._vertices]

    def _has_edge(self, cut_edges: Mask) -> Mask:
        """Whether a value is on one of the chosen edges of the cut topology."""
        return self.cut.topology.count_at_vertices(cut_edges) > 0

    def _vertex_is_on(self, surface_edges: Mask) -> Mask:
        """Whether a value's vertex is on one of the chosen edges of the surface."""
        return (self.cut.surface.count_at_vertices(surface_edges) > 0)[self._vertices]
