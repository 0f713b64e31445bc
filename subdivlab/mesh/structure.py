"""All that decides how one kind of data is subdivided: connectivity, rules, sharpness and holes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from subdivlab.caching import memoized
from subdivlab.mesh.arrays import Indices, Mask, Reals, fields_only
from subdivlab.mesh.numbering import Grid, Numbering, Pinwheel
from subdivlab.mesh.rules.options import INFINITE, Rules
from subdivlab.mesh.rules.sharpness import child_sharpness, decayed
from subdivlab.mesh.split import split
from subdivlab.mesh.topology import Topology, edge_of


class DataSharpness(NamedTuple):
    """The sharpness of each edge and each vertex of a structure's `topology`."""

    edges: Reals
    vertices: Reals


@dataclass(frozen=True, eq=False)
class Structure:
    """A structure has two topologies over the same faces and corners.

    `surface` is the mesh's own, and the tags belong to it. The data lies on `topology`. For points and other vertex
    data, that is the same object. For face-varying data it is the surface cut open along the seams, with a vertex for
    each value (see rules/seams.py).

    A *tag* is a sharpness as the user gave it. The properties named "sharpness" add what the connectivity implies.
    """

    rules: Rules
    surface: Topology
    edge_tags: Reals
    vertex_tags: Reals
    holes: Mask
    topology: Topology
    linear: bool  # whether the data is interpolated linearly, whatever the scheme
    seam_mode: str | None = None  # the `linear` option of face-varying data
    # Rows of (follower, leader): a face-varying value, and the one across its seam whose finite sharpness it shares.
    followers: Indices = field(default_factory=lambda: np.empty((0, 2), np.int32))
    # `child_tags` of a part of a mesh, which under Chaikin's rule depends on edges outside that part.
    inherited_child_tags: Reals | None = None

    __getstate__ = fields_only

    @property
    def _is_cut(self) -> bool:
        return self.topology is not self.surface

    @cached_property
    def edge_sharpness(self) -> Reals:
        """Of the surface's edges, with boundary and non-manifold ones infinite."""
        sharpness = np.minimum(self.edge_tags, INFINITE)
        sharpness[self.surface.open_edges] = INFINITE
        return sharpness

    @cached_property
    def vertex_sharpness(self) -> Reals:
        """Of the surface's vertices, with pinned ones infinite, and under edge-and-corner those with one face."""
        sharpness = np.minimum(self.vertex_tags, INFINITE)
        sharpness[self.surface.pinned] = INFINITE
        if self.rules.boundary == "edge-and-corner":
            sharpness[_boundary_corners(self.surface)] = INFINITE
        return sharpness

    @cached_property
    def semi_sharp_edges(self) -> Indices:
        """The surface's edges whose sharpness is finite and not yet zero."""
        tagged = np.flatnonzero(self.edge_tags > 0)
        return tagged[(self.edge_tags[tagged] < INFINITE) & ~self.surface.open_edges[tagged]]

    @cached_property
    def child_tags(self) -> Reals:
        """(edges, 2): for each of the surface's edges, the tag of the child that starts where each side does."""
        if self.inherited_child_tags is not None:
            return self.inherited_child_tags
        children = np.zeros((self.surface.edge_count, 2))
        children[np.flatnonzero(self.edge_tags >= INFINITE)] = INFINITE
        edges = self.semi_sharp_edges
        children[edges] = child_sharpness(self.edge_tags[edges, None], self.surface.edges[edges], self.rules)
        return children

    @cached_property
    def surface_edges(self) -> Indices | slice:
        """The surface's edge under each edge of `topology`."""
        return edge_of(self.surface.sides[self.topology.half_at]) if self._is_cut else slice(None)

    @cached_property
    def surface_vertices(self) -> Indices | slice:
        """The surface's vertex under each vertex of `topology`."""
        return self.surface.corners[self.topology.corner_at] if self._is_cut else slice(None)

    @cached_property
    def data_sharpness(self) -> DataSharpness:
        """The surface's sharpness as the data feels it: seams and pinned values are infinitely sharp too."""
        if not self._is_cut:
            return DataSharpness(self.edge_sharpness, self.vertex_sharpness)
        return DataSharpness(
            edges=np.where(self.topology.open_edges, INFINITE, self.edge_sharpness[self.surface_edges]),
            vertices=np.where(self.topology.pinned, INFINITE, self.vertex_sharpness[self.surface_vertices]),
        )

    @property
    def gridded(self) -> bool:
        """Whether every face has the size that the scheme splits into."""
        return self.surface.polygons.size == self.rules.face_size

    @cached_property
    def varying(self) -> Structure:
        """The same structure for data that is interpolated linearly."""
        return replace(self, linear=True)

    def numbering(self, level: int) -> Numbering:
        """How the data is numbered after `level` steps."""
        if self.gridded or level == 0:
            return Grid(self.topology, level)
        return Pinwheel(self.topology, level)

    def children_per_face(self, level: int) -> Indices | int:
        """The number of faces that each face becomes after `level` steps."""
        if self.gridded or level == 0:
            return 4**level
        return self.surface.polygons.sizes * 4 ** (level - 1)

    def split(self) -> Structure:
        """The structure after one step. Old vertices keep their numbers, so the followers stay as they are."""
        surface = split(self.surface, self.rules.triangles)
        topology = split(self.topology, self.rules.triangles) if self._is_cut else surface

        # The children of old edges and vertices come first, and all else is smooth.
        edge_tags = np.zeros(surface.edge_count)
        if self.inherited_child_tags is not None or self.edge_tags.any():
            edge_tags[: 2 * self.surface.edge_count] = self.child_tags.ravel()
        vertex_tags = np.zeros(surface.vertex_count)
        if self.vertex_tags.any():
            vertex_tags[: self.surface.vertex_count] = decayed(self.vertex_tags)
        holes = self.holes.repeat(self.children_per_face(1)) if self.holes.any() else np.zeros(surface.face_count, bool)
        return replace(
            self,
            surface=surface,
            topology=topology,
            edge_tags=edge_tags,
            vertex_tags=vertex_tags,
            holes=holes,
            inherited_child_tags=None,
        )

    def refined(self, level: int) -> Structure:
        """The structure after `level` steps, numbered as `numbering(level)` says. It is kept while this one lives."""
        if level == 0:
            return self  # not through the memo, where a structure would keep itself alive
        return self._refined(level)

    @memoized
    def _refined(self, level: int) -> Structure:
        return self.split_again(level).renumbered(self, level)

    def split_again(self, steps: int) -> Structure:
        """The structure after some steps, numbered one step at a time."""
        fine = self
        for _ in range(steps):
            fine = fine.split()
        return fine

    def renumbered(self, cage: Structure, level: int) -> Structure:
        """This structure, which is `cage` after `level` steps, with the vertex numbers of `cage.numbering(level)`."""
        if level < 2:  # after one step, the two numberings are still the same
            return self
        numbering = cage.numbering(level)
        surface, old_vertices = _renumbered(self.surface, replace(numbering, cage=cage.surface))
        topology, old_values = _renumbered(self.topology, numbering) if self._is_cut else (surface, old_vertices)
        followers = self.followers
        if len(followers):
            new_values = np.argsort(old_values)
            followers = new_values[followers]
        vertex_tags = self.vertex_tags[old_vertices]
        return replace(self, surface=surface, topology=topology, vertex_tags=vertex_tags, followers=followers)

    def subset(self, faces: Indices) -> tuple[Structure, Indices]:
        """Some faces on their own, and the indices here of their data's vertices.

        One step gives true results at every vertex that keeps all of its faces, and on those faces' edges there.
        """
        surface, vertices, edges = self.surface.subset(faces)
        if self._is_cut:
            topology, values, _ = self.topology.subset(faces)
        else:
            topology, values = surface, vertices
        both_kept = np.isin(self.followers, values).all(axis=1)

        rules = self.rules
        if rules.boundary == "none":  # a mesh made anew from these faces must not hide those along the cut
            rules = replace(rules, boundary="edge-only")
        part = replace(
            self,
            rules=rules,
            surface=surface,
            topology=topology,
            edge_tags=self.edge_tags[edges],
            vertex_tags=self.vertex_tags[vertices],
            holes=self.holes[faces],
            followers=np.searchsorted(values, self.followers[both_kept]),
            inherited_child_tags=self.child_tags[edges] if rules.creasing == "chaikin" else None,
        )
        return part, values


def _boundary_corners(surface: Topology) -> Indices:
    """The vertices at which a face both arrives by an open edge and leaves by a boundary edge."""
    halves = surface.halves.reshape(-1, 2)[np.flatnonzero(surface.open_edges)].ravel()
    on_boundary = halves[halves >= 0]
    return surface.corners[on_boundary[surface.around[on_boundary] < 0]]


def _renumbered(topology: Topology, numbering: Numbering) -> tuple[Topology, Indices]:
    """A topology that was split step by step, with other vertex numbers, and each vertex's former number."""
    corners = numbering.all_corners()
    new_numbers = np.arange(topology.vertex_count, dtype=np.int32)  # an unused vertex keeps its number
    new_numbers[topology.corners] = corners
    old_numbers = np.empty_like(new_numbers)
    old_numbers[new_numbers] = np.arange(len(new_numbers), dtype=np.int32)
    renumbered = replace(
        topology,
        polygons=topology.polygons.with_corners(corners),
        origins=new_numbers.take(topology.origins),
        non_manifold=topology.non_manifold[old_numbers],
        pinned=topology.pinned[old_numbers],
    )
    return renumbered, old_numbers
