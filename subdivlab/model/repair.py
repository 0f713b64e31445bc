"""Making a cage out of a mesh that is not quite one."""

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Mask, Reals, marked
from subdivlab.mesh.matching import clusters
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.restating import listed_topology
from subdivlab.mesh.topology import Topology, edge_of
from subdivlab.model.draft import Renumbering, draft_of
from subdivlab.model.normals import with_normals_in_front
from subdivlab.model.orientation import agreement, cone_volumes
from subdivlab.model.rebuild import rebuilt
from subdivlab.model.triangles import area_normals, dots, manifold_triangles

_ANGLE_ROUNDING = 1e-6  # degrees by which faces may pass an angle and still count as meeting at it
_WELD = 1e-9  # of a mesh's size: the default tolerance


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
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b), axis=1), dots(a, b)))


def triangulated(mesh: Mesh) -> Mesh:
    """See `Mesh.triangulated`."""
    faces = mesh.polygons
    if faces.size == 3 or not len(faces):
        return mesh
    triangles, _ = manifold_triangles(mesh.points, faces)
    draft = draft_of(mesh).picked(triangles.ravel(), 3)
    result = rebuilt(mesh, draft, verb="triangulate")
    if result.boundary != "none" or result.scheme == "bilinear":  # then the boundary hides nothing
        return result
    # A face that touches a boundary is hidden whole, though some of its triangles may not touch it.
    was_hidden = layout_of(mesh).structure.holes.repeat(faces.sizes - 2)
    exposed = was_hidden & ~layout_of(result).structure.holes
    return rebuilt(mesh, draft._replace(holes=draft.holes | exposed)) if exposed.any() else result


def oriented(mesh: Mesh) -> Mesh:
    """See `Mesh.oriented`."""
    if not len(mesh.polygons):
        return mesh
    turn_over = _faces_to_turn(mesh.points, listed_topology(layout_of(mesh)))
    if not turn_over.any():
        return mesh
    result = rebuilt(mesh, draft_of(mesh).turned_over(turn_over), mends_edges=True)
    return result.replace(attributes=with_normals_in_front(result.attributes, mesh.points, result.polygons, turn_over))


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
    merge = Renumbering(*clusters(mesh.points, tolerance))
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
    draft = draft_of(mesh).on_vertices(vertices).picked(corners, sizes[face_stays])
    return rebuilt(mesh, draft._replace(halves=corners), renumbering=merge, verb="weld")
