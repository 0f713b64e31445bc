"""The Mesh: points and attributes, on a layout, with edits. arguments.py checks what it is given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subdivlab.errors import MeshError
from subdivlab.immutable import Immutable
from subdivlab.mesh import boundaries, summary
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arguments import LAYOUT_ARGUMENTS, changed_layout, checked_edits, checked_layout, checked_points
from subdivlab.mesh.arrays import Indices, Reals, frozen
from subdivlab.mesh.asset import Asset, checked_asset
from subdivlab.mesh.attributes import Attribute, FaceVarying, checked_attributes, find_channel, values_of
from subdivlab.mesh.edits.hierarchy import Hierarchy, structural
from subdivlab.mesh.edits.kinds import AnyEdit, Edit, PathEdit
from subdivlab.mesh.layout import CageLayout, Connectivity, Layout, corners_in, creases_in, listed_edges
from subdivlab.mesh.polygons import Polygons, as_polygons
from subdivlab.mesh.restating import listed_topology
from subdivlab.mesh.rules.options import Rules
from subdivlab.mesh.rules.seams import Channel
from subdivlab.tensors import untraced_methods, without_tensors

if TYPE_CHECKING:
    from subdivlab.compute.selection import DeviceLike
    from subdivlab.refine.tiles import Tiles


@untraced_methods
class Mesh(Immutable):
    """A polygon mesh with all that decides its subdivision surface. It never changes: `replace` makes another.

    Args:
        points: (vertices, 3). float32 is kept, and anything else becomes float64.
        faces: an (m, k) array of vertex indices, or lists of any lengths.
        scheme: "catmull-clark", "loop" or "bilinear".
        boundary: "edge-and-corner", "edge-only" or "none".
        creases: {(vertex, vertex): sharpness}. A sharpness of 10 or more is infinite.
        corners: {vertex: sharpness}.
        holes: faces that shape the surface around them but do not show.
        creasing: "uniform" or "chaikin".
        smooth_triangles: use Catmull-Clark's special weights beside triangles.
        attributes: {name: array, `Varying`, `PerFace` or `FaceVarying`}. An array is subdivided like the points.
        edits: `Edit`, `SharpnessEdit` and `HoleEdit` objects, applied in order.
        asset: an `Asset`, with the up axis, the unit, the names of the parts, and the materials.

    >>> square = Mesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2, 3]])
    >>> square.subdivide(2).faces.shape
    (16, 4)
    """

    __slots__ = ("__weakref__", "_asset", "_attributes", "_edits", "_hierarchy", "_points")

    def __init__(
        self,
        points: ArrayLike,
        faces: ArrayLike | Iterable[Iterable[int]],
        *,
        scheme: str = "catmull-clark",
        boundary: str = "edge-and-corner",
        creases: Mapping[tuple[int, int], float] | None = None,
        corners: Mapping[int, float] | None = None,
        holes: ArrayLike | None = None,
        creasing: str = "uniform",
        smooth_triangles: bool = False,
        attributes: Mapping[str, Any] | None = None,
        edits: Iterable[AnyEdit | PathEdit] | None = None,
        asset: Asset | None = None,
    ) -> None:
        rules = Rules(scheme, boundary, creasing, smooth_triangles)
        self._points = checked_points(points)
        polygons = as_polygons(faces, len(self._points))
        layout = checked_layout(rules, len(self._points), polygons, creases, corners, holes)
        self._attributes = checked_attributes({} if attributes is None else attributes, layout, {})
        self._edits = checked_edits(edits, layout, self._attributes)
        self._hierarchy = Hierarchy(layout, structural(self._edits, self._attributes))
        self._asset = checked_asset(asset)

    @property
    def points(self) -> Reals:
        """(vertices, 3), read-only."""
        return self._points

    @property
    def faces(self) -> Indices | Polygons:
        """An (m, k) int32 array if all faces have k sides, or else a sequence of arrays."""
        return layout_of(self).polygons.simplest()

    @property
    def polygons(self) -> Polygons:
        """The faces as a sequence with flat `.corners` and `.sizes`, whatever their sizes."""
        return layout_of(self).polygons

    @property
    def edges(self) -> Indices:
        """(edges, 2): the vertices of each edge of `faces`."""
        return frozen(listed_edges(layout_of(self)))

    @property
    def parents(self) -> Indices:
        """For each face, its face in the mesh that this one was subdivided from. A cage's faces are their own."""
        return frozen(layout_of(self).parents)

    @property
    def scheme(self) -> str:
        """One of "catmull-clark", "loop" or "bilinear"."""
        return layout_of(self).rules.scheme

    @property
    def boundary(self) -> str:
        """One of "edge-and-corner", "edge-only" or "none"."""
        return layout_of(self).rules.boundary

    @property
    def creasing(self) -> str:
        """One of "uniform" or "chaikin"."""
        return layout_of(self).rules.creasing

    @property
    def smooth_triangles(self) -> bool:
        """Whether Catmull-Clark has special weights beside triangles."""
        return layout_of(self).rules.smooth_triangles

    @property
    def creases(self) -> dict[tuple[int, int], float]:
        """A new dictionary of the sharp edges, lower vertex first. A refined mesh has what sharpness is left."""
        return creases_in(layout_of(self))

    @property
    def corners(self) -> dict[int, float]:
        """A new dictionary of the sharp vertices."""
        return corners_in(layout_of(self))

    @property
    def holes(self) -> list[int]:
        """The faces that are holes. A refined mesh has none to list, since it leaves them out of `faces`."""
        return layout_of(self).holes.tolist()

    @property
    def attributes(self) -> Mapping[str, Any]:
        """By name, read-only: arrays, and `Varying`, `PerFace` and `FaceVarying` objects."""
        return MappingProxyType(self._attributes)

    @property
    def edits(self) -> tuple[AnyEdit, ...]:
        """The edits, all addressed by index. A refined mesh has those of deeper levels."""
        return self._edits

    @property
    def asset(self) -> Asset:
        """The up axis, the unit, the names of the parts, and the materials."""
        return self._asset

    @property
    def is_closed(self) -> bool:
        """Whether the surface encloses a solid: it has no holes, and no edge with one face or another odd number."""
        return boundaries.is_closed(self._hierarchy)

    def boundary_loops(self) -> list[Indices]:
        """The vertices of each loop of edges that have only one face, in the direction that those faces run.

        No loop passes a vertex twice. A boundary that ends on a non-manifold edge makes no loop. Holes are faces too.
        """
        if not layout_of(self).face_count:
            return []
        topology = listed_topology(layout_of(self))
        loops = boundaries.boundary_loops(topology)
        return list(loops.with_corners(topology.corners[loops.corners]))

    def values(self, attribute: str | None = None) -> NDArray[Any]:
        """The array of the points or of an attribute, whatever its kind."""
        return self._points if attribute is None else values_of(self._attributes[attribute])

    def value_edits(self, attribute: str | None = None) -> list[Edit]:
        """The edits of the points, or of an attribute."""
        return [edit for edit in self._edits if isinstance(edit, Edit) and edit.attribute == attribute]

    def replace(self, **changes: Any) -> Mesh:
        """A mesh with some of the constructor's arguments changed. It shares all that does not depend on them.

        A bilinear mesh whose points move loses its attribute "normal", unless that is passed in `attributes`.
        """
        unknown = changes.keys() - {"points", "attributes", "edits", "asset", *LAYOUT_ARGUMENTS}
        if unknown:
            raise TypeError(f"A mesh has no {min(unknown)!r} to replace.")
        points = checked_points(changes["points"]) if "points" in changes else self._points
        asset = checked_asset(changes.get("asset", self._asset))
        old_layout = layout_of(self)
        layout = changed_layout(old_layout, changes, len(points))
        if "attributes" not in changes and self._has_stale_normals_at(points):
            changes["attributes"] = {name: each for name, each in self._attributes.items() if name != "normal"}
        if changes.keys() <= {"points", "asset"}:
            return assembled(points, self._hierarchy, self._attributes, self._edits, asset)

        renumbered = "faces" in changes or layout.rules.triangles != old_layout.rules.triangles
        if renumbered and "edits" not in changes and any(edit.level > 0 for edit in self._edits):
            raise MeshError("This change renumbers the refined vertices that the edits name. Pass edits= as well.")
        given = changes.get("attributes", self._attributes)
        attributes = checked_attributes({} if given is None else given, layout, self._attributes)
        edits = checked_edits(changes.get("edits", self._edits), layout, attributes)

        hierarchy = self._hierarchy
        structural_edits = structural(edits, attributes)
        if layout is not old_layout or structural_edits != hierarchy.edits:
            hierarchy = Hierarchy(layout, structural_edits)
        return assembled(points, hierarchy, attributes, edits, asset)

    def _has_stale_normals_at(self, points: Reals) -> bool:
        """Whether these are finished polygons with normals, which belong to other points. Rounding moves no point."""
        if "normal" not in self._attributes or self.scheme != "bilinear" or self._edits or points is self._points:
            return False
        return not np.array_equal(points, self._points.astype(points.dtype, copy=False))

    def subdivide(self, level: int = 1, *, device: DeviceLike = None) -> Mesh:
        """The mesh after `level` steps, with its attributes and its edits applied. Vertex i stays vertex i."""
        from subdivlab.refine.subdivide import subdivide

        return subdivide(self, level, device)

    def tiles(self, level: int, max_faces: int = 10**7, *, device: DeviceLike = None) -> Tiles:
        """The faces of `subdivide(level)`, in order, as a sequence of meshes with `max_faces` faces at most.

        Each is computed when it is asked for, so the whole may be larger than memory. The sequence has a length,
        can be indexed, and pickles. Tiles from one device agree bit for bit on the vertices that they share.
        """
        from subdivlab.refine.tiles import tiles

        return tiles(self, level, max_faces, device)

    def normals(self, *, device: DeviceLike = None) -> FaceVarying:
        """Unit normals, split at sharp edges: corner h of the faces has `values[indices[h]]`.

        A bilinear mesh that has the attribute "normal", as a tessellation does, gives those.
        """
        from subdivlab.refine.normals import normals

        return normals(self, device)

    def creased(self, angle: float = 30.0, sharpness: float = 10.0) -> Mesh:
        """With a crease added wherever two faces' normals differ by more than `angle` degrees."""
        from subdivlab.model import repair

        return repair.creased(self, without_tensors(angle, "angle"), sharpness)

    def welded(self, tolerance: float | None = None) -> Mesh:
        """With vertices merged that lie within `tolerance`, by default 1e-9 of the mesh's size.

        No vertex moves further than that, so a chain of near vertices does not shrink to one point.
        Attributes that differ between merged vertices become face-varying, so UV seams are kept.
        """
        from subdivlab.model import repair

        return repair.welded(self, without_tensors(tolerance, "tolerance"))

    def oriented(self) -> Mesh:
        """With faces turned to agree with their neighbours. Closed parts face outward; others follow most faces."""
        from subdivlab.model import repair

        return repair.oriented(self)

    def triangulated(self) -> Mesh:
        """With each polygon, convex or not, cut into triangles."""
        from subdivlab.model import repair

        return repair.triangulated(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return assembled, (self._points, self._hierarchy, self._attributes, self._edits, self._asset)

    def __repr__(self) -> str:
        return summary.line(layout_of(self), self._attributes, len(self._edits))

    def _repr_html_(self) -> str:
        return summary.table(self._points, layout_of(self), self._attributes, len(self._edits))


# ---- What the other packages use of a mesh, and users do not


def assembled(
    points: Reals, hierarchy: Hierarchy, attributes: dict[str, Attribute], edits: tuple[AnyEdit, ...], asset: Asset
) -> Mesh:
    """A mesh that takes over parts known to fit each other."""
    mesh = object.__new__(Mesh)
    mesh._points = frozen(points)
    mesh._hierarchy = hierarchy
    mesh._attributes = attributes
    mesh._edits = edits
    mesh._asset = asset
    for attribute in attributes.values():
        if isinstance(attribute, np.ndarray):  # the other kinds look after their own
            frozen(attribute)
    return mesh


def hierarchy_of(mesh: Mesh) -> Hierarchy:
    """The layout with the sharpness and hole edits."""
    return mesh._hierarchy


def layout_of(mesh: Mesh) -> Layout:
    """All but the values and edits."""
    return mesh._hierarchy.layout


def channel_of(mesh: Mesh, attribute: str | None = None) -> Channel:
    """How the points or an attribute are subdivided."""
    return find_channel(layout_of(mesh), mesh._attributes, attribute)


def linear_part(mesh: Mesh) -> Mesh:
    """The mesh with zeros for the values of its edits, so that subdividing it is linear."""
    edits = tuple(edit.replace(values=0 * edit.values) if isinstance(edit, Edit) else edit for edit in mesh.edits)
    return assembled(mesh.points, mesh._hierarchy, mesh._attributes, edits, mesh.asset)


def with_ancestry(mesh: Mesh, ancestry: Ancestry) -> Mesh:
    """A mesh that has no edits, with its faces joined as `ancestry` says."""
    if ancestry.empty:
        return mesh
    old = layout_of(mesh)
    ancestry = ancestry.checked(old.vertex_count, old.corner_count)
    layout = checked_layout(
        old.rules,
        old.vertex_count,
        old.polygons,
        mesh.creases,
        mesh.corners,
        mesh.holes,
        ancestry=ancestry,
        refined=old.refined,
    )
    return assembled(mesh.points, Hierarchy(layout, ()), mesh._attributes, (), mesh.asset)


def as_refined(mesh: Mesh) -> Mesh:
    """A mesh that was given face by face and has no edits, marked as one that subdivision made."""
    old = layout_of(mesh)
    assert isinstance(old, CageLayout)
    origin = Connectivity(old.structure.surface, None, old.inherits_faults) if len(old.tags.pairs) else None
    layout = replace(old, origin=origin, refined=True)  # creases have needed the topology, which is then shared
    return assembled(mesh.points, Hierarchy(layout, ()), mesh._attributes, (), mesh.asset)
