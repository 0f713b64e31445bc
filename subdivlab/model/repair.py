"""Making a cage out of a mesh that is not quite one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices, Mask, Reals, marked
from subdivlab.mesh.attributes import (
    FaceVarying,
    PerFace,
    Varying,
    independent_values,
    values_of,
    with_independent,
    with_values,
)
from subdivlab.mesh.matching import clusters, distinct
from subdivlab.mesh.mesh import layout_of, with_ancestry
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.restating import stated
from subdivlab.mesh.topology import Topology, connect, pair_keys
from subdivlab.model.orientation import agreement, cone_volumes
from subdivlab.model.triangles import area_normals, triangle_corners

if TYPE_CHECKING:
    from subdivlab.mesh.mesh import Mesh

_ANGLE_ROUNDING = 1e-6  # degrees by which faces may pass an angle and still count as meeting at it
_WELD = 1e-9  # of a mesh's size: the default tolerance


def creased(mesh: Mesh, angle: float, sharpness: float) -> Mesh:
    """See `Mesh.creased`."""
    if not 0 <= angle <= 180:
        raise MeshError(f"angle must be from 0 to 180 degrees, not {angle}.")
    surface = layout_of(mesh).structure.surface
    inner = np.flatnonzero(~surface.open_edges)
    left, right = area_normals(mesh.points, surface.polygons)[
        surface.polygons.face_of[surface.halves.reshape(-1, 2)[inner].T]
    ]
    bend = np.degrees(np.arctan2(np.linalg.norm(np.cross(left, right), axis=1), np.einsum("ij,ij->i", left, right)))
    pairs = np.sort(surface.edges[inner[bend > angle + _ANGLE_ROUNDING]]).tolist()
    return mesh.replace(creases=dict.fromkeys(map(tuple, pairs), sharpness) | mesh.creases)


def triangulated(mesh: Mesh) -> Mesh:
    """See `Mesh.triangulated`."""
    faces = mesh.polygons
    if faces.size == 3 or not len(faces):
        return mesh
    # A cut that is already an edge, or another face's cut, would make the mesh non-manifold. Start those elsewhere.
    order, edges = np.arange(len(faces.corners)), _pair_keys(mesh, np.arange(len(faces.corners)), faces.next)
    for _ in range(4):
        triangles = order[triangle_corners(mesh.points, faces.with_corners(faces.corners[order]))]
        a, b = triangles.ravel(), np.roll(triangles, -1, axis=1).ravel()
        cuts = np.flatnonzero((a < b) & (faces.next[a] != b) & (faces.next[b] != a))
        keys = _pair_keys(mesh, a[cuts], b[cuts])
        taken = np.sort(np.r_[keys, edges, 2**63 - 1])
        clashes = faces.face_of[a[cuts[taken[np.searchsorted(taken, keys) + 1] == keys]]]
        if not len(clashes):
            break
        order = np.where(marked(clashes, len(faces))[faces.face_of], faces.next[order], order)
    result = _rebuilt(mesh, triangles.ravel(), 3, "triangulate")
    if result.boundary != "none":
        return result
    # A face that touches a boundary is hidden whole, though some of its triangles may not touch it.
    hidden = layout_of(mesh).structure.holes
    exposed = np.flatnonzero(hidden.repeat(faces.sizes - 2) & ~layout_of(result).structure.holes)
    return result.replace(holes=np.r_[layout_of(result).holes, exposed]) if len(exposed) else result


def _pair_keys(mesh: Mesh, a: Indices, b: Indices) -> Indices:
    return pair_keys(mesh.polygons.corners[a], mesh.polygons.corners[b], len(mesh.points))


def oriented(mesh: Mesh) -> Mesh:
    """See `Mesh.oriented`."""
    faces = mesh.polygons
    if not len(faces):
        return mesh
    topology = connect(faces, len(mesh.points), stated(layout_of(mesh)).ancestry)
    turn_over = _faces_to_turn(mesh.points, topology)
    if not turn_over.any():
        return mesh
    corner = np.arange(len(faces.corners))
    first = faces.starts[faces.face_of]
    backward = first + (first - corner) % faces.sizes[faces.face_of]  # a face keeps its first corner
    return _rebuilt(mesh, np.where(turn_over[faces.face_of], backward, corner), faces.sizes, "orient")


def _faces_to_turn(points: Reals, topology: Topology) -> Mask:
    """Each part votes on its direction: an open part face by face, and a closed one by volume, so it faces outward."""
    parts, signs, one_sided = agreement(topology)
    if one_sided.any():
        raise MeshError(f"The surface around face {np.argmax(one_sided)} has only one side, like a Möbius strip.")
    edges = topology.sides >> 1
    rim_faces = topology.polygons.face_of[np.bincount(edges)[edges] != 2]
    is_open = marked(parts[rim_faces], parts.max() + 1)[parts]
    votes = np.where(is_open, 1, cone_volumes(points, topology.polygons, parts))
    like_first = signs > 0
    for_first = np.bincount(parts, np.where(like_first, votes, 0))
    against_first = np.bincount(parts, np.where(like_first, 0, votes))
    first_loses = (against_first > for_first)[parts]
    return np.where(first_loses, like_first, ~like_first)


def welded(mesh: Mesh, tolerance: float | None) -> Mesh:
    """See `Mesh.welded`."""
    if tolerance is None:
        tolerance = float(np.ptp(_WELD * mesh.points.astype(np.float64), axis=0).max())
    if not 0 <= tolerance < np.inf:
        raise MeshError(f"tolerance must be a distance of 0 or more, not {tolerance}.")
    first, new = clusters(mesh.points, tolerance)
    if len(first) == len(new):
        return mesh
    faces = mesh.polygons
    keep = new[faces.corners] != new[faces.at_next(faces.corners)]  # an edge may have shrunk to a point
    sizes = np.bincount(faces.face_of[keep], minlength=len(faces))
    if sizes.max(initial=0) < 3:
        raise MeshError(f"Welding within {tolerance:g} leaves no faces: each shrinks to an edge or a point.")
    return _rebuilt(mesh, np.flatnonzero(keep & (sizes >= 3)[faces.face_of]), sizes[sizes >= 3], "weld", (first, new))


def _rebuilt(
    mesh: Mesh, corners: Indices, sizes: Indices | int, verb: str, merge: tuple[Indices, Indices] | None = None
) -> Mesh:
    """A mesh whose faces are made of the given corners of `mesh`. `merge` is as `distinct` returns for vertices."""
    if mesh.edits:
        raise MeshError(
            f"Cannot {verb} a mesh that has edits, since they would name other places. Add them afterwards."
        )
    first, new = merge or (np.arange(len(mesh.points)),) * 2
    old_vertices = mesh.polygons.corners[corners]
    faces = Polygons(new[old_vertices].astype(np.int32), sizes)
    parents = mesh.polygons.face_of[corners[faces.starts[:-1]]]

    attributes: dict[str, Any] = {}
    for name, attribute in mesh.attributes.items():
        values = values_of(attribute)
        if isinstance(attribute, PerFace):
            attributes[name] = PerFace(values[parents])
        elif isinstance(attribute, FaceVarying):
            rebuilt = joined_seams(values, attribute.indices[corners], attribute.linear, faces, bool(merge))
            at_independent = np.isin(attribute.indices[corners], independent_values(layout_of(mesh), attribute))
            attributes[name] = with_independent(rebuilt, np.unique(rebuilt.indices[at_independent]))
        elif np.array_equal(values[first][new], values, equal_nan=True):
            attributes[name] = with_values(attribute, values[first])
        else:
            linear = "all" if isinstance(attribute, Varying) else "corners-plus1"
            attributes[name] = joined_seams(values, old_vertices, linear, faces, True)

    statement = stated(layout_of(mesh))
    ancestry = statement.ancestry.rebuilt(mesh.polygons, faces, corners, new)
    if verb == "orient":  # edges that this mends are manifold, and stay sharp through their tags
        ancestry = ancestry._replace(crossed=Ancestry().crossed)
    creases, sharp_corners = {}, {}
    if old_creases := statement.creases:
        pairs = np.sort(new[np.array(list(old_creases))])
        alive = connect(faces, len(first)).find_edges(pairs) >= 0
        creases = _sharpest(map(tuple, pairs[alive].tolist()), np.array(list(old_creases.values()))[alive])
    if old_corners := statement.corners:
        sharp_corners = _sharpest(new[list(old_corners)].tolist(), np.array(list(old_corners.values())))
    tags = {"creases": creases, "corners": sharp_corners, "holes": np.flatnonzero(np.isin(parents, statement.holes))}
    return with_ancestry(mesh.replace(points=mesh.points[first], faces=faces, attributes=attributes, **tags), ancestry)


def joined_seams(values: NDArray[Any], indices: Indices, linear: str, faces: Polygons, join: bool) -> FaceVarying:
    """With `join`, equal values at one vertex become one value, so that they make no seam."""
    if not join:
        return FaceVarying(values, indices, linear)
    first, joined = distinct(np.column_stack([faces.corners, distinct(values)[1][indices]]))
    return FaceVarying(values[indices[first]], joined, linear)


def _sharpest(keys: Any, sharpness: Reals) -> dict[Any, float]:
    return dict(sorted(zip(keys, sharpness.tolist(), strict=True), key=lambda item: item[1]))
