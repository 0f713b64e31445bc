"""A mesh without its values. Meshes that differ only in their points or attributes share one layout."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import (
    Indices,
    Reals,
    checked_indices,
    fields_only,
    first_outside,
    integers,
    joined_integers,
    marked,
    numbers,
)
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.rules.options import INFINITE, Rules
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import Topology, connect


class Layout(Protocol):
    """A refined mesh lists only its visible faces. Its structure has the hidden ones too."""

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
        """False if the faces alone certainly tell the connectivity. See ancestry.py."""

    @property
    def structure(self) -> Structure: ...


class Tags(NamedTuple):
    """Sharpness as users give it."""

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
    """Checked arrays from {(a, b): sharpness} and {vertex: sharpness}."""
    creases, corners = ({} if tags is None else tags for tags in (creases, corners))
    if not isinstance(creases, Mapping) or not isinstance(corners, Mapping):
        raise MeshError("creases and corners must be dictionaries, such as {(0, 1): 2.5} and {3: 10}.")
    pairs, vertices = _pairs(creases), integers(list(corners), "The keys of corners")
    if vertices.ndim != 1:
        raise MeshError("Each key of corners must be one vertex.")
    if (position := first_outside(pairs, vertex_count)) is not None:
        pair = tuple(pairs[position // 2].tolist())
        raise MeshError(f"creases: {pair} is not an edge; vertices run from 0 to {vertex_count - 1}.")
    vertices = checked_indices(vertices, vertex_count, "corners", "vertex")
    edge_values, vertex_values = _sharpness(creases, "crease", signed), _sharpness(corners, "corner", signed)
    return Tags(pairs, edge_values, vertices, vertex_values)


def _pairs(creases: Mapping[Any, Any]) -> Indices:
    if not all(issubclass(kind, Collection) for kind in set(map(type, creases))) or set(map(len, creases)) - {2}:
        raise MeshError("Each key of creases must be a pair of vertices.")
    return joined_integers(creases, "The keys of creases").reshape(-1, 2)


def _sharpness(tags: Mapping[Any, Any], what: str, signed: bool) -> Reals:
    values = numbers(list(tags.values()), f"The sharpness of each {what}").astype(np.float64)
    if values.ndim != 1:
        raise MeshError(f"The sharpness of each {what} must be one number.")
    if (bad := np.isnan(values) if signed else ~(values >= 0)).any():
        key = np.asarray(list(tags)[int(bad.argmax())]).tolist()
        raise MeshError(f"The sharpness of {what} {key} must be 0 or more, not {values[bad][0]}.")
    return values


@dataclass(frozen=True, eq=False)
class CageLayout:
    """A layout given face by face. With `origin`, it is that layout's faces under other rules or tags."""

    rules: Rules
    vertex_count: int
    polygons: Polygons
    tags: Tags
    holes: Indices
    origin: Connectivity | None = None
    ancestry: Ancestry | None = None

    __getstate__ = fields_only

    def __post_init__(self) -> None:
        if self.rules.triangles and self.polygons.size != 3:
            face = int(np.argmax(self.polygons.sizes != 3))
            raise MeshError(
                f"Loop subdivision needs triangles, but face {face} has {self.polygons.sizes[face]} sides. "
                "Use triangulated() first."
            )
        if len(self.tags.pairs):
            _ = self.structure  # to refuse a crease that is not an edge now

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
        edge_tags, vertex_tags = np.zeros(surface.edge_count), np.zeros(surface.vertex_count)
        if len(self.tags.pairs):
            edge_tags[self.tags.edges_in(surface)] = self.tags.pair_sharpness
        vertex_tags[self.tags.vertices] = self.tags.vertex_sharpness
        holes = marked(self.holes, surface.face_count)
        if self.listed is not None:
            holes = ~marked(np.delete(self.listed, self.holes), surface.face_count)
        linear = self.rules.scheme == "bilinear"
        if self.rules.boundary == "none" and not linear:
            # No face shows that touches a boundary, unless the boundary is tagged infinitely sharp there.
            loose = surface.count_at_vertices(surface.boundary_edges & (edge_tags < INFINITE)) > 0
            holes[surface.polygons.face_of[loose[surface.corners]]] = True
        return Structure(self.rules, surface, edge_tags, vertex_tags, holes, surface, linear)


class Connectivity(NamedTuple):
    """The part of a layout that new tags leave as it is."""

    surface: Topology
    listed: Indices | None
    inherits_faults: bool
