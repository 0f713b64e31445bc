"""A mesh without its values. Meshes that differ only in their points or attributes share one layout."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import (
    Indices,
    Mask,
    Reals,
    checked_indices,
    fields_only,
    first_outside,
    integers,
    joined_integers,
    marked,
    numbers,
)
from subdivlab.mesh.connect import connect
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.rules.options import INFINITE, Rules
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import Topology


class Layout(Protocol):
    """What a cage's `CageLayout` and a refined mesh's layout (refine/layout.py) have in common.

    The *listed* faces are those of `Mesh.faces`. A refined mesh lists only its visible faces, but its structure has
    the hidden ones too, because they shape the surface around them.
    """

    @property
    def rules(self) -> Rules: ...
    @property
    def vertex_count(self) -> int: ...
    @property
    def face_count(self) -> int: ...
    @property
    def corner_count(self) -> int: ...
    @property
    def polygons(self) -> Polygons:
        """The listed faces."""

    @property
    def listed(self) -> Indices | None:
        """Where the listed faces are among the structure's, or None if they are all of them."""

    @property
    def holes(self) -> Indices:
        """The listed faces that are tagged as holes."""

    @property
    def parents(self) -> Indices:
        """For each listed face, the face that it was refined from."""

    @property
    def tagged(self) -> bool:
        """False if there is certainly no crease or corner."""

    @property
    def inherits_faults(self) -> bool:
        """Whether the cage may have had *faults*: non-manifold parts, or edges that Loop's scheme doubles.

        If not, the faces alone tell the connectivity. See ancestry.py.
        """

    @property
    def refined(self) -> bool:
        """Whether subdivision made the faces, or those that they were made of. They then show the sharpness."""

    @property
    def structure(self) -> Structure: ...


def listed_edges(layout: Layout) -> Indices:
    """The two vertices of each edge of the listed faces."""
    surface = layout.structure.surface
    return surface.edges if layout.listed is None else surface.edges[surface.edges_of(layout.listed)]


def creases_in(layout: Layout) -> dict[tuple[int, int], float]:
    """The tagged edges, lower vertex first."""
    if not layout.tagged:  # which spares a refined mesh its topology
        return {}
    structure = layout.structure
    edges = np.flatnonzero(structure.edge_tags)
    return crease_dictionary(np.sort(structure.surface.edges[edges]), structure.edge_tags[edges])


def corners_in(layout: Layout) -> dict[int, float]:
    """The tagged vertices."""
    if not layout.tagged:
        return {}
    vertices = np.flatnonzero(layout.structure.vertex_tags)
    return corner_dictionary(vertices, layout.structure.vertex_tags[vertices])


def crease_dictionary(pairs: Indices, sharpness: Reals) -> dict[tuple[int, int], float]:
    """Creases as `Mesh` takes them. Of a pair that is given twice, the later sharpness counts."""
    return dict(zip(map(tuple, pairs.tolist()), sharpness.tolist(), strict=True))


def corner_dictionary(vertices: Indices, sharpness: Reals) -> dict[int, float]:
    """Corners as `Mesh` takes them. Of a vertex that is given twice, the later sharpness counts."""
    return dict(zip(vertices.tolist(), sharpness.tolist(), strict=True))


class Tags(NamedTuple):
    """Creases and corners as users give them, in arrays."""

    pairs: Indices
    pair_sharpness: Reals
    vertices: Indices
    vertex_sharpness: Reals

    def edges_in(self, topology: Topology, what: str = "creases") -> Indices:
        """The edge between each pair."""
        edges = topology.find_edges(self.pairs)
        if (edges < 0).any():
            raise MeshError(f"{what}: no edge joins the vertices {tuple(self.pairs[edges < 0][0].tolist())}.")
        return edges


def as_tags(creases: Any, corners: Any, vertex_count: int, *, signed: bool = False) -> Tags:
    """Checked arrays from {(a, b): sharpness} and {vertex: sharpness}. With `signed`, a sharpness may be negative."""
    creases = {} if creases is None else creases
    corners = {} if corners is None else corners
    if not isinstance(creases, Mapping) or not isinstance(corners, Mapping):
        raise MeshError("creases and corners must be dictionaries, such as {(0, 1): 2.5} and {3: 10}.")
    pairs = _checked_pairs(creases, vertex_count)
    vertices = _checked_vertices(corners, vertex_count)
    pair_sharpness = _checked_sharpness(creases, "crease", signed)
    vertex_sharpness = _checked_sharpness(corners, "corner", signed)
    return Tags(pairs, pair_sharpness, vertices, vertex_sharpness)


def _checked_pairs(creases: Mapping[Any, Any], vertex_count: int) -> Indices:
    try:
        are_pairs = set(map(len, creases)) <= {2}
    except TypeError:  # a key has no length
        are_pairs = False
    if not are_pairs:
        raise MeshError("Each key of creases must be a pair of vertices.")
    pairs = joined_integers(creases, "The keys of creases").reshape(-1, 2)
    position = first_outside(pairs, vertex_count)
    if position is not None:
        pair = tuple(pairs[position // 2].tolist())
        raise MeshError(f"creases: {pair} is not an edge; vertices run from 0 to {vertex_count - 1}.")
    return pairs


def _checked_vertices(corners: Mapping[Any, Any], vertex_count: int) -> Indices:
    vertices = integers(list(corners), "The keys of corners")
    if vertices.ndim != 1:
        raise MeshError("Each key of corners must be one vertex.")
    return checked_indices(vertices, vertex_count, "corners", "vertex")


def _checked_sharpness(tags: Mapping[Any, Any], what: str, signed: bool) -> Reals:
    values = numbers(list(tags.values()), f"The sharpness of each {what}").astype(np.float64)
    if values.ndim != 1:
        raise MeshError(f"The sharpness of each {what} must be one number.")
    bad = np.isnan(values)
    if not signed:
        bad |= values < 0
    if bad.any():
        first = int(bad.argmax())
        key = np.asarray(list(tags)[first]).tolist()  # as plain numbers, whatever their type
        raise MeshError(f"The sharpness of {what} {key} must be 0 or more, not {values[first]}.")
    return values


@dataclass(frozen=True, eq=False)
class CageLayout:
    """A layout given face by face. With `origin`, it shares another layout's topology, under other rules or tags."""

    rules: Rules
    vertex_count: int
    polygons: Polygons
    tags: Tags
    holes: Indices
    origin: Connectivity | None = None
    ancestry: Ancestry | None = None
    refined: bool = False

    __getstate__ = fields_only

    def __post_init__(self) -> None:
        if self.rules.triangles and self.polygons.size != 3:
            face = int(np.argmax(self.polygons.sizes != 3))
            raise MeshError(
                f"Loop subdivision needs triangles, but face {face} has {self.polygons.sizes[face]} sides. "
                "Use triangulated() first."
            )
        if len(self.tags.pairs):
            _ = self.structure  # so that the constructor refuses a crease that is not an edge

    @property
    def face_count(self) -> int:
        return len(self.polygons)

    @property
    def corner_count(self) -> int:
        return len(self.polygons.corners)

    @property
    def listed(self) -> Indices | None:
        return self.origin.listed if self.origin else None

    @property
    def parents(self) -> Indices:
        return np.arange(self.face_count, dtype=np.int32)

    @property
    def tagged(self) -> bool:
        return bool(len(self.tags.pairs) or len(self.tags.vertices))

    @property
    def inherits_faults(self) -> bool:
        if self.origin:
            return self.origin.inherits_faults
        return self.ancestry is not None and not self.ancestry.empty

    @cached_property
    def structure(self) -> Structure:
        surface = self.origin.surface if self.origin else connect(self.polygons, self.vertex_count, self.ancestry)
        edge_tags = np.zeros(surface.edge_count)
        if len(self.tags.pairs):
            edge_tags[self.tags.edges_in(surface)] = self.tags.pair_sharpness
        vertex_tags = np.zeros(surface.vertex_count)
        vertex_tags[self.tags.vertices] = self.tags.vertex_sharpness
        holes = self._hidden_faces(surface, edge_tags)
        linear = self.rules.scheme == "bilinear"
        return Structure(self.rules, surface, edge_tags, vertex_tags, holes, topology=surface, linear=linear)

    def _hidden_faces(self, surface: Topology, edge_tags: Reals) -> Mask:
        """The holes, the faces that are not listed, and those that boundary="none" hides."""
        if self.listed is None:
            hidden = marked(self.holes, surface.face_count)
        else:
            hidden = ~marked(np.delete(self.listed, self.holes), surface.face_count)
        if self.rules.boundary == "none" and self.rules.scheme != "bilinear":
            # No face shows that touches a boundary, unless the boundary is tagged infinitely sharp there.
            on_boundary = surface.count_at_vertices(surface.boundary_edges & (edge_tags < INFINITE)) > 0
            hidden[surface.polygons.face_of[on_boundary[surface.corners]]] = True
        return hidden


class Connectivity(NamedTuple):
    """The part of a layout that new tags leave as it is."""

    surface: Topology
    listed: Indices | None
    inherits_faults: bool
