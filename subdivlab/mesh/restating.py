"""Stating a mesh so that its listed faces, on their own, make the same surface.

A refined mesh knows more than its faces and tags say: that boundary="none" has hidden its faces already, and what the
faults of its cage imply. Files, repairs and `Mesh.replace` all start from a `Statement`, which spells that out.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.connect import connect
from subdivlab.mesh.layout import CageLayout, Layout, Tags, corner_dictionary, crease_dictionary
from subdivlab.mesh.matching import distinct
from subdivlab.mesh.rules.options import INFINITE, Rules
from subdivlab.mesh.topology import Topology, edge_of, pair_keys


class Statement(NamedTuple):
    """All that a layout needs besides its faces."""

    rules: Rules
    tags: Tags
    holes: Indices
    ancestry: Ancestry

    @property
    def creases(self) -> dict[tuple[int, int], float]:
        return crease_dictionary(self.tags.pairs, self.tags.pair_sharpness)

    @property
    def corners(self) -> dict[int, float]:
        return corner_dictionary(self.tags.vertices, self.tags.vertex_sharpness)


def stated(layout: Layout) -> Statement:
    """A layout's statement. A cage's is what it was given."""
    rules, holes = stated_rules(layout)
    if not layout.inherits_faults and not layout.tagged:  # which spares a refined mesh its topology
        no_tags = Tags(np.empty((0, 2), np.int32), np.empty(0), np.empty(0, np.int32), np.empty(0))
        return Statement(rules, no_tags, holes, Ancestry())
    surface = layout.structure.surface
    edge_tags = layout.structure.edge_tags
    vertex_tags = layout.structure.vertex_tags
    listed = np.arange(surface.face_count) if layout.listed is None else layout.listed
    ancestry = Ancestry()
    if layout.inherits_faults:
        # What the faults make sharp is tagged too. Other programs read no ancestry, and a repair may mend the faults.
        edge_tags = _infinite_at(edge_tags, np.flatnonzero(surface.non_manifold_edges))
        vertex_tags = _infinite_at(vertex_tags, np.flatnonzero(surface.pinned & surface.non_manifold))
        ancestry = _ancestry(surface, listed)
    edges = np.flatnonzero((edge_tags > 0) & surface.edges_of(listed))
    vertices = np.flatnonzero(vertex_tags)
    tags = Tags(np.sort(surface.edges[edges]), edge_tags[edges], vertices, vertex_tags[vertices])
    return Statement(rules, tags, holes, ancestry)


def stated_rules(layout: Layout) -> tuple[Rules, Indices]:
    """The rules and holes of a statement.

    In a refined mesh, boundary="none" has already removed the faces along the boundary. Applied to the faces that are
    left, it would remove another row, so the statement says "edge-only".
    """
    if layout.rules.boundary != "none" or layout.rules.scheme == "bilinear":
        return layout.rules, layout.holes
    rules = replace(layout.rules, boundary="edge-only")
    if not isinstance(layout, CageLayout):  # a refined mesh, which lists no hidden face
        return rules, layout.holes
    if layout.listed is None:  # a cage, whose faces "none" has still to hide
        return layout.rules, layout.holes
    # A refined mesh with new tags or rules, under which some of its listed faces may be hidden.
    return rules, np.flatnonzero(layout.structure.holes[layout.listed])


def listed_topology(layout: Layout) -> Topology:
    """The connectivity of the listed faces on their own."""
    if layout.listed is None:
        return layout.structure.surface
    if not layout.face_count:
        raise MeshError("This mesh has no faces: all of its cage's were holes.")
    return connect(layout.polygons, layout.vertex_count, stated(layout).ancestry)


def _infinite_at(tags: Reals, places: Indices) -> Reals:
    raised = tags.copy()
    raised[places] = np.maximum(tags[places], INFINITE)
    return raised


def _ancestry(surface: Topology, listed: Indices) -> Ancestry:
    """What `connect` needs to find this topology again from the listed faces."""
    listed_edges = edge_of(surface.sides[surface.polygons.corners_of(listed)])  # one for each half-edge
    on_non_manifold_edge = surface.count_at_vertices(surface.non_manifold_edges) > 0
    sliding = np.flatnonzero(on_non_manifold_edge & ~surface.non_manifold)
    non_manifold = np.flatnonzero(surface.non_manifold_edges[listed_edges])

    _, pair_of_edge = distinct(pair_keys(surface.edges[:, 0], surface.edges[:, 1], surface.vertex_count))
    shares_pair = np.bincount(pair_of_edge)[pair_of_edge] > 1
    parallel = np.flatnonzero(shares_pair[listed_edges])
    _, labels = np.unique(listed_edges[parallel], return_inverse=True)
    return Ancestry(sliding, non_manifold, parallel, labels)
