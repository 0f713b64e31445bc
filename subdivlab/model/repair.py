"""Making a cage out of a mesh that is not quite one."""

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices, Mask, Reals, marked
from subdivlab.mesh.connect import connect
from subdivlab.mesh.matching import clusters
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.restating import stated
from subdivlab.mesh.topology import Topology, edge_of, pair_keys
from subdivlab.model.orientation import agreement, cone_volumes
from subdivlab.model.rebuild import Merge, rebuilt
from subdivlab.model.triangles import area_normals, triangle_corners

_ANGLE_ROUNDING = 1e-6  # degrees by which faces may pass an angle and still count as meeting at it
_WELD = 1e-9  # of a mesh's size: the default tolerance
_TRIANGULATION_ATTEMPTS = 4  # after which cuts that still clash are accepted


def creased(mesh: Mesh, angle: float, sharpness: float) -> Mesh:
    """See `Mesh.creased`."""
    if not 0 <= angle <= 180:
        raise MeshError(f"angle must be from 0 to 180 degrees, not {angle}.")
    surface = layout_of(mesh).structure.surface
    inner_edges = np.flatnonzero(~surface.open_edges)
    faces_beside = surface.polygons.face_of[surface.halves.reshape(-1, 2)[inner_edges]]
    normals = area_normals(mesh.points, surface.polygons)
    bends = _degrees_between(normals[faces_beside[:, 0]], normals[faces_beside[:, 1]])
    pairs = np.sort(surface.edges[inner_edges[bends > angle + _ANGLE_ROUNDING]])
    added = dict.fromkeys(map(tuple, pairs.tolist()), sharpness)
    return mesh.replace(creases=added | mesh.creases)


def _degrees_between(a: Reals, b: Reals) -> Reals:
    """The angle between vectors of any lengths. Unlike an arc cosine, this is accurate near 0 and 180."""
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=1), np.einsum("ij,ij->i", a, b)))


def triangulated(mesh: Mesh) -> Mesh:
    """See `Mesh.triangulated`."""
    faces = mesh.polygons
    if faces.size == 3 or not len(faces):
        return mesh
    result = rebuilt(mesh, _manifold_triangles(mesh.points, faces).ravel(), 3, "triangulate")
    if result.boundary != "none" or result.scheme == "bilinear":  # then the boundary hides nothing
        return result
    # A face that touches a boundary is hidden whole, though some of its triangles may not touch it.
    was_hidden = layout_of(mesh).structure.holes.repeat(faces.sizes - 2)
    exposed = np.flatnonzero(was_hidden & ~layout_of(result).structure.holes)
    return result.replace(holes=np.r_[layout_of(result).holes, exposed]) if len(exposed) else result


def _manifold_triangles(points: Reals, faces: Polygons) -> Indices:
    """As `triangle_corners`, but a face whose cuts clash with other edges is tried again from its next corner."""
    edge_keys = pair_keys(faces.corners, faces.at_next(faces.corners), len(points))
    rotated = np.arange(len(faces.corners))  # each face's corners, from the one at which it starts
    for _ in range(_TRIANGULATION_ATTEMPTS):
        triangles = rotated[triangle_corners(points, faces.with_corners(faces.corners[rotated]))]
        clashing = _clashing_faces(triangles, faces, edge_keys, len(points))
        if not clashing.any():
            break
        rotated = np.where(clashing[faces.face_of], faces.next[rotated], rotated)
    return triangles


def _clashing_faces(triangles: Indices, faces: Polygons, edge_keys: Indices, vertex_count: int) -> Mask:
    """The faces with a cut that is already an edge, or another cut. It would make the mesh non-manifold."""
    starts = triangles.ravel()
    ends = np.roll(triangles, -1, axis=1).ravel()
    on_outline = (faces.next[starts] == ends) | (faces.next[ends] == starts)
    cuts = np.flatnonzero(~on_outline & (starts < ends))  # two triangles have each cut, in opposite directions
    cut_keys = pair_keys(faces.corners[starts[cuts]], faces.corners[ends[cuts]], vertex_count)

    beyond_all = vertex_count**2  # so that every key has a next one
    all_keys = np.sort(np.r_[cut_keys, edge_keys, beyond_all])
    occurs_twice = all_keys[np.searchsorted(all_keys, cut_keys) + 1] == cut_keys
    return marked(faces.face_of[starts[cuts[occurs_twice]]], len(faces))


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
    corners = np.where(turn_over[faces.face_of], backward, corner)
    return rebuilt(mesh, corners, faces.sizes, "orient", mends_edges=True)


def _faces_to_turn(points: Reals, topology: Topology) -> Mask:
    """Each part votes on its direction: an open part face by face, and a closed one by volume, so it faces outward."""
    parts, signs, one_sided = agreement(topology)
    if one_sided.any():
        raise MeshError(f"The surface around face {np.argmax(one_sided)} has only one side, like a Möbius strip.")
    edges = edge_of(topology.sides)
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
        scaled = _WELD * mesh.points.astype(np.float64)  # before subtracting, which could overflow
        tolerance = float(np.ptp(scaled, axis=0).max())
    if not 0 <= tolerance < np.inf:
        raise MeshError(f"tolerance must be a distance of 0 or more, not {tolerance}.")
    merge = Merge(*clusters(mesh.points, tolerance))
    if len(merge.kept) == len(mesh.points):
        return mesh

    # A corner goes if its edge has shrunk to a point, and a face goes if that leaves it fewer than three.
    faces = mesh.polygons
    vertices = merge.new_vertices[faces.corners]
    corner_stays = vertices != faces.at_next(vertices)
    sizes = np.bincount(faces.face_of[corner_stays], minlength=len(faces))
    face_stays = sizes >= 3
    if not face_stays.any():
        raise MeshError(f"Welding within {tolerance:g} leaves no faces: each shrinks to an edge or a point.")
    corners = np.flatnonzero(corner_stays & face_stays[faces.face_of])
    return rebuilt(mesh, corners, sizes[face_stays], "weld", merge=merge)
