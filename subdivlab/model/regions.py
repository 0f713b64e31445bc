"""Extruding and insetting: a region of faces comes loose along its rim, moves, and a band of quads fills the gap.

o-------o-------o        o-------o-------o
|       |       |        | .  band     . |      The region's faces keep their numbers. At each vertex of the
|    region     |   ->   |  x----x----x  |      rim (o), each fan of them gets a new vertex (x), so faces that
|       |       |        |  | region  |  |      touch only at a corner part company.
|       |       |        |  x----x----x  |
|       |       |        | '     |     ' |
o-------o-------o        o-------o-------o
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices, Mask, Reals, compacted, marked, unit_scale
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.restating import listed_topology
from subdivlab.mesh.topology import edge_of, opposite
from subdivlab.model.arguments import checked_number, chosen
from subdivlab.model.attributes import Blends
from subdivlab.model.draft import NONE, Draft, draft_of
from subdivlab.model.rebuild import rebuilt
from subdivlab.model.triangles import area_normals, dots, units

_MITRE_LIMIT = 4  # the most that a sharp tip is extruded, as a multiple of the distance
_CANCELLED = 1e-9  # the length below which a mean of unit vectors has no direction
_COLLAPSED = 1e-9  # the share of its length below which an edge has shrunk to a point
_STRAIGHT = 0.1  # the sine below which a corner's two edges are too nearly in line to serve as axes


class _Region(NamedTuple):
    """Some faces of a cage, come loose. Their corners are counted end to end, without those of the other faces."""

    numbers: Indices  # of the faces, in the cage
    corners: Indices  # the number of each corner in the cage
    faces: Polygons  # on the vertices that they have once they are loose
    rim: Indices  # the corners whose half-edges are on the rim
    origins: Indices  # the cage's vertex for each vertex of the result


def extrude(cage: Mesh, faces: ArrayLike, distance: float) -> Mesh:
    """Move `faces` along their normals by `distance`, and join them to where they were with walls.

    Neighbouring faces move as one. A negative distance makes a pit. The faces keep their numbers, so they can be
    extruded again. The creases and corners of their rim stay behind, and the walls stretch the rim's UVs.

    >>> from subdivlab.shapes import cube
    >>> tower = extrude(cube(), [1], 0.5)
    >>> tower.points[tower.faces[1], 2].tolist()
    [1.5, 1.5, 1.5, 1.5]
    """
    distance = checked_number(distance, "distance")
    selected = chosen(faces, len(cage.polygons), "faces", "face")
    if not selected.any():
        return cage
    region = _loosened(cage, selected)
    points = cage.points.take(region.origins, axis=0).astype(np.float64)

    # Weighted by the corners' angles, a vertex's normal does not depend on how the faces round it are cut up.
    leaving = units(_edge_vectors(points, region.faces))
    angles = np.arccos(-dots(leaving, region.faces.at_previous(leaving)).clip(-1, 1))
    normals = units(area_normals(points, region.faces)).take(region.faces.face_of, axis=0)
    vertices, directions, mitres = _mitred(region, region.faces.corners, normals, angles, "extrude")
    points[vertices] += distance * np.minimum(mitres, _MITRE_LIMIT)[:, None] * directions
    return rebuilt(cage, _with_band(cage, region), points=points, first_added=len(cage.polygons))


def inset(cage: Mesh, faces: ArrayLike, distance: float) -> Mesh:
    """Shrink `faces` within the surface by `distance` from their rim, and fill the gap with a band of quads.

    Neighbouring faces shrink as one, and keep their numbers. Attributes are interpolated, so a texture stays put.

    >>> from subdivlab.shapes import cube
    >>> framed = inset(cube(), [1], 0.25)
    >>> framed.points[framed.faces[1], 0].tolist()
    [-0.75, 0.75, 0.75, -0.75]
    """
    distance = checked_number(distance, "distance")
    if distance < 0:
        raise MeshError(f"The distance of an inset must be 0 or more, not {distance:g}.")
    selected = chosen(faces, len(cage.polygons), "faces", "face")
    if not selected.any():
        return cage
    region = _loosened(cage, selected)
    if not len(region.rim):
        raise MeshError(
            f"Cannot inset face {region.numbers[0]} with all those joined to it: together they have no rim."
        )
    region = _outskirts(region, len(cage.points))
    before = cage.points.take(region.origins, axis=0).astype(np.float64)

    normals = units(area_normals(before, region.faces))
    along_rim = units(_edge_vectors(before, region.faces)[region.rim])
    inward = units(np.cross(normals[region.faces.face_of[region.rim]], along_rim))
    both_ends = region.faces.corners[np.r_[region.rim, region.faces.next[region.rim]]]
    vertices, directions, mitres = _mitred(region, both_ends, np.tile(inward, (2, 1)), np.ones(len(both_ends)), "inset")
    points = before.copy()
    points[vertices] += distance * mitres[:, None] * directions
    _check_not_folded(region, before, points, normals, distance)

    moved = np.flatnonzero(region.faces.corners >= len(cage.points))
    blends = _blends_at(region, moved, before, points)
    return rebuilt(cage, _with_band(cage, region, blended=moved), points=points, blends=blends)


def _loosened(cage: Mesh, selected: Mask) -> _Region:
    topology = listed_topology(layout_of(cage))
    numbers = np.flatnonzero(selected)
    corners = topology.polygons.corners_of(numbers)
    sides = topology.sides[corners]
    twins = topology.halves[opposite(sides)]
    rim = np.flatnonzero((twins == NONE) | ~selected[topology.polygons.face_of[twins]])

    # A fan needs a new vertex if it ends at the rim. Any other has all the faces of its vertex, and takes that along.
    faces = topology.polygons.take(numbers)
    cuts = marked(edge_of(sides[rim]), topology.edge_count)
    fan_corners, fan_of = compacted(topology.fans(cuts)[corners], len(topology.corners))
    fan_vertices = topology.corners[fan_corners]
    is_new = marked(fan_of[rim], len(fan_corners))
    is_new |= np.bincount(fan_of) < topology.face_valence[fan_vertices]  # the vertex is non-manifold
    new_fans = np.flatnonzero(is_new)
    new_fans = new_fans[np.argsort(fan_vertices[new_fans], kind="stable")]
    origins = np.r_[np.arange(topology.vertex_count), fan_vertices[new_fans]]
    fan_vertices[new_fans] = topology.vertex_count + np.arange(len(new_fans))
    return _Region(numbers, corners, faces.with_corners(fan_vertices[fan_of]), rim, origins)


def _outskirts(region: _Region, old_vertex_count: int) -> _Region:
    """The faces of a region that have a new vertex. An inset changes no other."""
    faces = region.faces
    kept = np.unique(faces.face_of[faces.corners >= old_vertex_count])
    corners = faces.corners_of(kept)
    rim = np.searchsorted(corners, region.rim)
    return _Region(region.numbers[kept], region.corners[corners], faces.take(kept), rim, region.origins)


def _with_band(cage: Mesh, region: _Region, blended: Indices | None = None) -> Draft:
    """The cage's faces with the region loose, and then a quad for each half-edge of the rim.

    `blended` has the region's corner for each row of the blends.
    """
    old = draft_of(cage)
    vertices = old.faces.corners.copy()
    vertices[region.corners] = region.faces.corners
    blends = old.blends.copy()
    if blended is not None:
        blends[region.corners[blended]] = np.arange(len(blended))
    starts = region.corners[region.rim]
    ends = old.faces.next[starts]
    halves = old.halves.copy()
    halves[starts] = NONE  # the rim's creases stay behind
    loose = old.on_vertices(vertices)._replace(halves=halves, blends=blends)

    # Each quad runs along the old rim, and back along the new one.
    corners = np.column_stack([starts, ends, ends, starts]).ravel()
    on_new_rim = np.tile([False, False, True, True], len(starts))
    none = np.full_like(starts, NONE)
    band = Draft(
        faces=Polygons(np.where(on_new_rim, vertices[corners], old.faces.corners[corners]), 4),
        corners=corners,
        halves=np.column_stack([starts, none, none, none]).ravel(),
        blends=np.where(on_new_rim, blends[corners], NONE),
        holes=old.holes[old.faces.face_of[starts]],
    )
    return loose.followed_by(band)


def _edge_vectors(points: Reals, faces: Polygons) -> Reals:
    """Along each half-edge."""
    at_corners = points.take(faces.corners, axis=0)
    return faces.at_next(at_corners) - at_corners


def _mitred(
    region: _Region, owners: Indices, normals: Reals, weights: Reals, verb: str
) -> tuple[Indices, Reals, Reals]:
    """How vertices must move for the planes at them to advance by 1 along their unit `normals`, on average.

    `owners` has the vertex of each normal. The result is the vertices, their unit directions, and how far they go.
    """
    vertices, owner_of = compacted(owners, len(region.origins))
    weights = np.where(dots(normals, normals) > 0, weights, 0)  # a face with no area has no say
    sums: Reals = np.column_stack([np.bincount(owner_of, weights * component) for component in normals.T])
    lengths = np.sqrt(dots(sums, sums))
    totals = np.bincount(owner_of, weights)
    aimless = lengths <= _CANCELLED * totals
    if aimless.any():
        vertex = region.origins[vertices[aimless.argmax()]]
        raise MeshError(f"Cannot {verb} at vertex {vertex}: its faces have no area, or lie back to back.")
    return vertices, sums / lengths[:, None], totals / lengths


def _check_not_folded(region: _Region, before: Reals, after: Reals, normals: Reals, distance: float) -> None:
    """Refuse an inset that turns a face over, or shrinks an edge to a point or beyond."""
    faces = region.faces
    old_edges = _edge_vectors(before, faces)
    directions = units(old_edges)
    old_lengths = dots(directions, old_edges)
    turned_back = (dots(directions, _edge_vectors(after, faces)) <= _COLLAPSED * old_lengths) & (old_lengths > 0)
    folded = marked(faces.face_of[turned_back], len(faces)) | (dots(normals, area_normals(after, faces)) < 0)
    if folded.any():
        raise MeshError(f"An inset of {distance:g} is too wide for face {region.numbers[folded.argmax()]}.")


def _blends_at(region: _Region, corners: Indices, before: Reals, after: Reals) -> Blends:
    """Where some corners have moved to, in terms of each corner itself and two others of its face."""
    faces = region.faces
    vertices = faces.corners[corners]

    def toward(others: Indices) -> Reals:
        return before[faces.corners[others]] - before[vertices]

    first = faces.next[corners]
    previous = faces.previous[corners]
    starts = faces.starts[faces.face_of[corners]]
    sizes = faces.sizes[faces.face_of[corners]]
    across = starts + (corners - starts + (sizes + 1) // 2) % sizes
    sines = np.linalg.norm(np.cross(units(toward(first)), units(toward(previous))), axis=1)
    second = np.where(sines < _STRAIGHT, across, previous)

    # Solve move = a u + b v in the plane of u and v, by Cramer's rule.
    vectors = np.array([toward(first), toward(second), after[vertices] - before[vertices]])
    u, v, move = vectors * unit_scale(vectors)
    normals = np.cross(u, v)
    areas = dots(normals, normals)
    areas[areas <= _CANCELLED**2 * dots(u, u) * dots(v, v)] = np.inf  # such a corner keeps its own data
    a = dots(np.cross(move, v), normals) / areas
    b = dots(np.cross(u, move), normals) / areas
    sources = region.corners[np.column_stack([corners, first, second])]
    return Blends(sources, np.column_stack([1 - a - b, a, b]), deciding_columns=1)
