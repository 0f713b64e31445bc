"""All that decides how one kind of data is subdivided: connectivity, rules, sharpness and holes."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from subdivlab.mesh.arrays import Indices, Mask, Reals, fields_only
from subdivlab.mesh.numbering import Grid, Numbering, Pinwheel
from subdivlab.mesh.rules.options import INFINITE, Rules
from subdivlab.mesh.rules.sharpness import child_sharpness, decayed
from subdivlab.mesh.split import split
from subdivlab.mesh.topology import Topology


@dataclass(frozen=True, eq=False)
class Structure:
    """Tags belong to `surface`. The data lies on `topology`: the same faces, cut open along any seams."""

    rules: Rules
    surface: Topology
    edge_tags: Reals
    vertex_tags: Reals
    holes: Mask
    topology: Topology
    linear: bool
    seam_mode: str | None = None  # of face-varying data
    # Pairs of a face-varying value and the one across its seam, whose finite sharpness it shares.
    followers: Indices = field(default_factory=lambda: np.empty((0, 2), np.int32))
    # `side_sharpness` of a part of a mesh, which under Chaikin's rule depends on edges outside that part.
    inherited: Reals | None = None

    __getstate__ = fields_only

    @cached_property
    def cache(self) -> dict[Any, Any]:
        """What later layers derive from this structure."""
        return {}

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
        surface = self.surface
        sharpness[surface.pinned] = INFINITE
        if self.rules.boundary == "edge-and-corner":
            rim = surface.halves.reshape(-1, 2)[np.flatnonzero(surface.open_edges)].ravel()
            rim = rim[rim >= 0]
            sharpness[surface.corners[rim[surface.around[rim] < 0]]] = INFINITE
        return sharpness

    @cached_property
    def semi_sharp_edges(self) -> Indices:
        """The surface's edges whose sharpness is finite and not yet zero."""
        sharp = np.flatnonzero(self.edge_tags > 0)
        return sharp[(self.edge_tags[sharp] < INFINITE) & ~self.surface.open_edges[sharp]]

    @cached_property
    def side_sharpness(self) -> Reals:
        """For each of the surface's edges, the sharpness of its two children."""
        if self.inherited is not None:
            return self.inherited
        children = np.zeros((self.surface.edge_count, 2))
        children[np.flatnonzero(self.edge_tags >= INFINITE)] = INFINITE
        semi_sharp = self.semi_sharp_edges
        children[semi_sharp] = child_sharpness(
            self.edge_tags[semi_sharp, None], self.surface.edges[semi_sharp], self.rules
        )
        return children

    @cached_property
    def surface_edges(self) -> Indices | slice:
        """The surface's edge under each edge of `topology`."""
        return slice(None) if self.topology is self.surface else self.surface.sides[self.topology.half_at] >> 1

    @cached_property
    def surface_vertices(self) -> Indices | slice:
        """The surface's vertex under each vertex of `topology`."""
        return slice(None) if self.topology is self.surface else self.surface.corners[self.topology.corner_at]

    @cached_property
    def data_sharpness(self) -> tuple[Reals, Reals]:
        """The sharpness of the edges and vertices of `topology`, where seams are infinite too."""
        if self.topology is self.surface:
            return self.edge_sharpness, self.vertex_sharpness
        edges = np.where(self.topology.open_edges, INFINITE, self.edge_sharpness[self.surface_edges])
        return edges, np.where(self.topology.pinned, INFINITE, self.vertex_sharpness[self.surface_vertices])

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
        return (Grid if self.gridded or not level else Pinwheel)(self.topology, level)

    def children_per_face(self, level: int) -> Indices | int:
        """The number of faces that each face becomes after `level` steps."""
        return 4**level if self.gridded or not level else self.surface.polygons.sizes * 4 ** (level - 1)

    def split(self) -> Structure:
        """The structure after one step."""
        surface = split(self.surface, self.rules.triangles)
        topology = surface if self.topology is self.surface else split(self.topology, self.rules.triangles)
        edge_tags, vertex_tags = np.zeros(surface.edge_count), np.zeros(surface.vertex_count)
        if self.inherited is not None or self.edge_tags.any():
            edge_tags[: 2 * self.surface.edge_count] = self.side_sharpness.ravel()
        if self.vertex_tags.any():
            vertex_tags[: self.surface.vertex_count] = decayed(self.vertex_tags)
        holes = self.holes.repeat(self.children_per_face(1)) if self.holes.any() else np.zeros(surface.face_count, bool)
        tags = edge_tags, vertex_tags, holes
        return Structure(self.rules, surface, *tags, topology, self.linear, self.seam_mode, self.followers)

    def refined(self, level: int) -> Structure:
        """The structure after `level` steps, numbered as `numbering(level)` says, kept."""
        if not level:
            return self
        if level not in self.cache:
            self.cache[level] = self.split_again(level).renumbered(self, level)
        return self.cache[level]

    def split_again(self, steps: int) -> Structure:
        """The structure after some steps, numbered one step at a time."""
        fine = self
        for _ in range(steps):
            fine = fine.split()
        return fine

    def renumbered(self, cage: Structure, level: int) -> Structure:
        """This structure, which is `cage` after `level` steps, with the vertex numbers of `cage.numbering(level)`."""
        if level < 2:
            return self
        numbering = cage.numbering(level)
        surface, order = _renumbered(self.surface, replace(numbering, cage=cage.surface))
        topology, values = (surface, order) if self.topology is self.surface else _renumbered(self.topology, numbering)
        followers = np.argsort(values)[self.followers] if len(self.followers) else self.followers
        tags = self.vertex_tags[order]
        return replace(self, surface=surface, topology=topology, vertex_tags=tags, followers=followers)

    def subset(self, faces: Indices) -> tuple[Structure, Indices]:
        """Some faces on their own, and the indices here of their data's vertices.

        One step gives true results at every vertex that keeps all of its faces, and on those faces' edges there.
        """
        surface, vertices, edges = self.surface.subset(faces)
        cut = self.topology is not self.surface
        topology, values = self.topology.subset(faces)[:2] if cut else (surface, vertices)
        followers = np.searchsorted(values, self.followers[np.isin(self.followers, values).all(axis=1)])
        inherited = self.side_sharpness[edges] if self.rules.creasing == "chaikin" else None
        tags = self.edge_tags[edges], self.vertex_tags[vertices], self.holes[faces]
        # Under "none", a mesh made anew from these faces would hide those along the cut.
        rules = replace(self.rules, boundary="edge-only") if self.rules.boundary == "none" else self.rules
        return Structure(rules, surface, *tags, topology, self.linear, self.seam_mode, followers, inherited), values


def _renumbered(topology: Topology, numbering: Numbering) -> tuple[Topology, Indices]:
    """A topology that was split step by step, with other vertex numbers, and each vertex's former number."""
    corners = numbering.all_corners()
    new = np.arange(topology.vertex_count, dtype=np.int32)
    new[topology.corners] = corners
    old = np.empty_like(new)
    old[new] = np.arange(len(new), dtype=np.int32)
    flags = topology.non_manifold[old], topology.pinned[old]
    polygons = topology.polygons.with_corners(corners)
    return Topology(polygons, topology.sides, new.take(topology.origins), topology.halves, *flags), old
