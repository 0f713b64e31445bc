"""Face-varying data as ordinary vertex data on a mesh that is cut open along its seams.

Which values stay in place under each of the six modes follows OpenSubdiv's Vtr::FVarLevel.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, marked
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import Topology, linked

LINEAR_MODES = ("none", "corners-only", "corners-plus1", "corners-plus2", "boundaries", "all")


class Channel(NamedTuple):
    """How one array of a mesh is subdivided."""

    structure: Structure
    rows: int  # of the array
    picks: Indices | None = None  # the array's row for each vertex of the structure, if some rows serve several


def cut_open(structure: Structure, indices: Indices, value_count: int, linear: str) -> Channel:
    """The channel of face-varying data that has value `indices[h]` at corner h."""
    surface = structure.surface
    values, picks = _one_vertex_each(surface, indices, value_count)
    seams = _seams(surface, values)
    topology = cut_along(surface, seams, values, value_count if picks is None else len(picks))
    cut = replace(structure, topology=topology, linear=structure.linear or linear == "all", seam_mode=linear)
    topology.pinned[:], followers = _sharp_values(cut, seams, linear)
    return Channel(replace(cut, followers=followers), value_count, picks)


def cut_along(surface: Topology, seams: Mask, corners: Indices, vertex_count: int) -> Topology:
    """The same faces over other vertices, no longer joined at `seams`."""
    # One half-edge keeps each seam's edge, and every other one there gets an edge of its own.
    edge = surface.sides >> 1
    moved = np.flatnonzero(seams[edge] & (surface.half_at[edge] != np.arange(len(edge))))
    edge[moved] = surface.edge_count + np.arange(len(moved))
    crossed = np.concatenate([surface.non_manifold_edges & ~seams, np.zeros(len(moved), bool)])
    return linked(surface.polygons.with_corners(corners), 2 * edge + (surface.sides & 1), crossed, vertex_count)


def _one_vertex_each(surface: Topology, indices: Indices, count: int) -> tuple[Indices, Indices | None]:
    """Renumber so that no value is at two vertices. The copies that this takes follow the given values."""
    owner = np.empty(count, np.int32)
    owner[indices] = surface.corners
    shared = owner[indices] != surface.corners
    returns = _second_returns(surface, indices)
    if not shared.any() and not len(returns):
        return indices, None
    shared[returns] = True
    shared = np.flatnonzero(shared)
    keys = (indices[shared].astype(np.int64) * surface.vertex_count + surface.corners[shared]) * 2 + np.isin(
        shared, returns
    )
    copies, inverse = np.unique(keys, return_inverse=True)
    values = indices.copy()
    values[shared] = count + inverse
    return values, np.concatenate([np.arange(count), copies // (2 * surface.vertex_count)]).astype(np.int32)


def _second_returns(surface: Topology, indices: Indices) -> Indices:
    """Where the values about a vertex begin A, B, A, B: that last run's corners. To OpenSubdiv it is a third value."""
    changes = (surface.around >= 0) & (indices != indices[surface.around])
    busy = (np.bincount(surface.corners[changes], minlength=surface.vertex_count) >= 3) & ~surface.non_manifold
    corners = np.flatnonzero(busy[surface.corners])
    on_rim = surface.open_edges[surface.sides[corners] >> 1]
    corners = corners[
        np.argsort(~on_rim, kind="stable")
    ]  # a vertex's first corner is that on a boundary, or its lowest
    corner: Indices
    corner = first = corners[np.unique(surface.corners[corners], return_index=True)[1]]
    value, earlier, run = indices[corner], np.full(len(corner), -1), np.zeros(len(corner), int)
    found = [corner[:0]]
    while len(corner):
        corner = surface.around[corner]
        new = indices[corner] != value
        run = run + new
        alive = (corner >= 0) & (corner != first) & (run <= 3) & (~new | (run == 1) | (indices[corner] == earlier))
        earlier, value = np.where(new, value, earlier), indices[corner]
        corner, first, value, earlier, run = (column[alive] for column in (corner, first, value, earlier, run))
        found.append(corner[run == 3])
    return np.concatenate(found)


def _seams(surface: Topology, values: Indices) -> Mask:
    """Edges whose faces disagree on the value at either end."""
    ahead, sides = surface.polygons.at_next(values), surface.sides
    at_origin = np.empty(2 * surface.edge_count, np.int32)
    at_origin[sides], at_origin[sides ^ 1] = values, ahead
    return marked(sides[(at_origin[sides] != values) | (at_origin[sides ^ 1] != ahead)] >> 1, surface.edge_count)


def _sharp_values(cut: Structure, seams: Mask, linear: str) -> tuple[Mask, Indices]:
    """The values that never move, and the pairs for `Structure.followers`."""
    surface, topology = cut.surface, cut.topology
    faces, used = topology.face_valence, topology.face_valence > 0
    vertex = surface.corners[topology.corner_at]

    def at_vertex(chosen: Mask) -> Indices:
        """For each value, how many of the values at its vertex are chosen."""
        return np.bincount(vertex[chosen & used], minlength=surface.vertex_count)[vertex]

    siblings = at_vertex(used)
    on_seam = (surface.count_at_vertices(seams) > 0)[vertex] | (siblings > 1)
    on_boundary = (surface.count_at_vertices(surface.boundary_edges) > 0)[vertex]
    scattered = topology.count_at_vertices(topology.open_edges) > 2  # over more than one fan of faces
    pinned = ~used | (on_seam & (surface.non_manifold[vertex] | scattered))
    followers = np.empty((0, 2), np.int32)
    if linear != "none":
        pinned |= faces == 1
    if linear in ("boundaries", "all"):
        pinned |= on_seam | on_boundary
    if linear == "corners-plus2":
        pinned |= (on_seam & (siblings == 1) & ~on_boundary) | ((siblings == 2) & (at_vertex(faces == 1) > 0))
    if linear in ("corners-plus1", "corners-plus2"):
        sharpness = np.where(topology.open_edges, 0, cut.edge_sharpness[cut.surface_edges])
        creased = topology.count_at_vertices(sharpness >= INFINITE) > 0
        along_crossing = (surface.count_at_vertices(surface.non_manifold_edges) > 0)[vertex]  # made by subdivision
        pinned |= ~along_crossing & ((siblings > 2) | ((siblings == 2) & (at_vertex(creased | scattered) > 0)))
        semi_sharp = topology.count_at_vertices((sharpness > 0) & (sharpness < INFINITE)) > 0
        free = (siblings == 2) & ~pinned & (cut.vertex_sharpness[vertex] == 0)
        follows = np.flatnonzero(free & ~semi_sharp & (at_vertex(semi_sharp) == 1))
        leader = np.empty(surface.vertex_count, np.int32)
        leader[vertex[semi_sharp]] = np.flatnonzero(semi_sharp)
        followers = np.stack([follows, leader[vertex[follows]]], axis=1)
    return pinned, followers
