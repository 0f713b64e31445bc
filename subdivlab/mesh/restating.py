"""Stating a mesh so that its listed faces, on their own, make the same surface.

A refined mesh knows more than its faces and tags say: that boundary="none" has hidden its faces already, and what the
faults of its cage imply. Files, repairs and `Mesh.replace` all start from a `Statement`, which spells that out.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.layout import CageLayout, Layout, Tags
from subdivlab.mesh.matching import distinct
from subdivlab.mesh.rules.options import INFINITE, Rules
from subdivlab.mesh.topology import Topology, pair_keys


class Statement(NamedTuple):
    """All that a layout needs besides its faces."""

    rules: Rules
    tags: Tags
    holes: Indices
    ancestry: Ancestry

    @property
    def creases(self) -> dict[tuple[int, int], float]:
        return dict(zip(map(tuple, self.tags.pairs.tolist()), self.tags.pair_sharpness.tolist(), strict=True))

    @property
    def corners(self) -> dict[int, float]:
        return dict(zip(self.tags.vertices.tolist(), self.tags.vertex_sharpness.tolist(), strict=True))


def stated(layout: Layout) -> Statement:
    """A layout's statement. A cage's is what it was given."""
    rules, holes = stated_rules(layout)
    faulty = layout.inherits_faults
    if not faulty and not layout.tagged:  # which spares a refined mesh its topology
        no_tags = Tags(np.empty((0, 2), np.int32), np.empty(0), np.empty(0, np.int32), np.empty(0))
        return Statement(rules, no_tags, holes, Ancestry())
    structure = layout.structure
    surface, edge_tags, vertex_tags = structure.surface, structure.edge_tags, structure.vertex_tags
    listed = np.arange(surface.face_count) if layout.listed is None else layout.listed
    ancestry = Ancestry()
    if faulty:  # as tags too, for other programs, and for when the faces are mended
        edge_tags = _infinite_at(edge_tags, np.flatnonzero(surface.non_manifold_edges))
        vertex_tags = _infinite_at(vertex_tags, np.flatnonzero(surface.pinned & surface.non_manifold))
        ancestry = _ancestry(surface, listed)
    edges = np.flatnonzero((edge_tags > 0) & surface.edges_of(listed))
    vertices = np.flatnonzero(vertex_tags)
    tags = Tags(np.sort(surface.edges[edges]), edge_tags[edges], vertices, vertex_tags[vertices])
    return Statement(rules, tags, holes, ancestry)


def stated_rules(layout: Layout) -> tuple[Rules, Indices]:
    """The rules and holes of a statement. Once "none" has hidden faces, it must not hide the next ones in."""
    if layout.rules.boundary != "none" or layout.rules.scheme == "bilinear":
        return layout.rules, layout.holes
    rules = replace(layout.rules, boundary="edge-only")
    if not isinstance(layout, CageLayout):
        return rules, layout.holes
    if layout.listed is None:  # a cage, whose faces "none" has still to hide
        return layout.rules, layout.holes
    return rules, np.flatnonzero(layout.structure.holes[layout.listed])


def _infinite_at(tags: Reals, places: Indices) -> Reals:
    raised = tags.copy()
    raised[places] = np.maximum(tags[places], INFINITE)
    return raised


def _ancestry(surface: Topology, listed: Indices) -> Ancestry:
    edge_of = surface.sides[surface.polygons.corners_of(listed)] >> 1
    sliding = (surface.count_at_vertices(surface.non_manifold_edges) > 0) & ~surface.non_manifold
    pair_of = distinct(pair_keys(surface.edges[:, 0], surface.edges[:, 1], surface.vertex_count))[1]
    doubled = np.bincount(pair_of)[pair_of] > 1
    parallel = np.flatnonzero(doubled[edge_of])
    labels = np.unique(edge_of[parallel], return_inverse=True)[1]
    return Ancestry(np.flatnonzero(sliding), np.flatnonzero(surface.non_manifold_edges[edge_of]), parallel, labels)
