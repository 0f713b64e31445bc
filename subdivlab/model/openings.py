"""Opening a surface, and closing it again with a face or a tube."""

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.checks import whole_number
from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices, Reals, marked, unit_scale
from subdivlab.mesh.boundaries import boundary_halves, boundary_loops
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.restating import listed_topology
from subdivlab.model.arguments import chosen
from subdivlab.model.draft import Renumbering, draft_of
from subdivlab.model.rebuild import rebuilt
from subdivlab.model.regions import inset
from subdivlab.model.triangles import area_normals, units

_LINE_WEIGHT = 0.5  # of the line between two faces, against the difference of their normals, which is up to 2 long
_MOST_HALVINGS = 12  # of an inset that is too wide for its face


def delete(cage: Mesh, faces: ArrayLike) -> Mesh:
    """Remove `faces`, and the vertices that only they use.

    >>> from subdivlab.shapes import cube
    >>> delete(cube(), [1]).boundary_loops()[0].tolist()
    [4, 7, 6, 5]
    """
    selected = chosen(faces, len(cage.polygons), "faces", "face")
    if not selected.any():
        return cage
    if selected.all():
        raise MeshError(
            f"Cannot delete every face, from face 0 to face {len(selected) - 1}: a mesh needs at least one."
        )
    draft = draft_of(cage).only(~selected)
    count = len(cage.points)
    was_used = marked(cage.polygons.corners, count)
    renumbering = Renumbering.keeping(marked(draft.faces.corners, count) | ~was_used)
    return rebuilt(cage, draft.on_vertices(renumbering.new_vertices[draft.faces.corners]), renumbering=renumbering)


def fill(cage: Mesh, vertices: ArrayLike | None = None) -> Mesh:
    """Close each boundary loop with a face, or only those loops that pass through some `vertices`.

    A new face takes its attributes from the faces round it.

    >>> from subdivlab.shapes import cube
    >>> fill(delete(cube(), [0, 1])).is_closed
    True
    """
    topology = listed_topology(layout_of(cage))
    loops = boundary_loops(topology)
    on_loop = marked(topology.corners[loops.corners], len(cage.points))
    if vertices is None:
        stray_halves = np.setdiff1d(boundary_halves(topology), loops.corners)
        _refuse_strays(topology.corners[stray_halves], "Its boundary ends on a non-manifold edge.")
    else:
        wanted = chosen(vertices, len(cage.points), "vertices", "vertex")
        _refuse_strays(np.flatnonzero(wanted & ~on_loop), "It is on no boundary loop.")
        loops = loops.take(np.unique(loops.face_of[wanted[topology.corners[loops.corners]]]))
    if not len(loops):
        return cage
    too_short = loops.corners_of(np.flatnonzero(loops.sizes < 3))
    _refuse_strays(topology.corners[loops.corners[too_short]], "Its boundary loop has fewer than 3 edges.")

    # A half-edge is also the corner that it leaves. The new face runs against the faces round it.
    old = draft_of(cage)
    lids = old.picked(loops.corners[loops.backward], loops.sizes)
    return rebuilt(cage, old.followed_by(lids.without_holes()), first_added=len(old.faces))


def _refuse_strays(vertices: Indices, reason: str) -> None:
    if len(vertices):
        raise MeshError(f"Cannot fill at vertex {vertices[0]}. {reason}")


def bridge(cage: Mesh, face_a: int, face_b: int) -> Mesh:
    """Replace two faces that have as many sides with an untwisted tube of quads, which come last.

    Faces that look at each other get a handle, and faces that look apart a tunnel. The tube takes its per-face
    attributes from `face_a`. Where an edge of the cage lies in the tube's way, as between a cube's top and bottom,
    both faces are inset first.

    >>> from subdivlab.shapes import cube
    >>> ring = bridge(cube(), 0, 1)
    >>> len(ring.points) - len(ring.edges) + len(ring.faces)
    0
    """
    faces = cage.polygons
    face_a = whole_number(face_a, "face_a", most=len(faces) - 1, error=MeshError)
    face_b = whole_number(face_b, "face_b", most=len(faces) - 1, error=MeshError)
    both = np.array([face_a, face_b])
    problem = f"Cannot bridge face {face_a} and face {face_b}"
    if face_a == face_b:
        raise MeshError(f"{problem}: they are the same face.")
    size_a, size_b = faces.sizes[both]
    if size_a != size_b:
        raise MeshError(f"{problem}: one has {size_a} sides, and the other {size_b}.")
    shared = np.intersect1d(faces[face_a], faces[face_b])
    if len(shared):
        raise MeshError(f"{problem}: they share vertex {shared[0]}. Inset them first.")

    corners_a, corners_b = faces.corners_of(both).reshape(2, -1)
    corners_b = corners_b[::-1]  # seen along the tube, the two faces run opposite ways
    outlines = cage.points[faces.corners[np.array([corners_a, corners_b])]].astype(np.float64)
    normals = units(area_normals(cage.points, faces.take(both)))
    corners_b = np.roll(corners_b, -_untwisting_shift(outlines, normals))

    rails = np.column_stack([faces.corners[corners_a], faces.corners[corners_b]])
    if (listed_topology(layout_of(cage)).find_edges(rails) >= 0).any():  # such an edge would have four faces
        return bridge(_framed(_framed(cage, face_a), face_b), face_a, face_b)

    old = draft_of(cage)
    quads = np.column_stack([corners_a, np.roll(corners_a, -1), np.roll(corners_b, -1), corners_b])
    tube = old.picked(quads.ravel(), 4).without_holes()
    others = ~marked(both, len(faces))
    return rebuilt(cage, old.only(others).followed_by(tube), first_added=int(others.sum()))


def _framed(cage: Mesh, face: int) -> Mesh:
    """With a face inset to half its width, or by less if it is too narrow somewhere."""
    outline = cage.points[cage.polygons[face]].astype(np.float64)
    scale = unit_scale(outline - outline[0])
    spokes = scale * (outline - outline[0])
    next_spokes = np.roll(spokes, -1, axis=0)
    area = np.linalg.norm(np.cross(spokes, next_spokes).sum(axis=0)) / 2
    perimeter = np.linalg.norm(next_spokes - spokes, axis=1).sum()
    if area == 0:
        raise MeshError(f"Cannot bridge face {face}: it has no area.")
    distance = area / perimeter / scale  # half the radius of a regular face's inscribed circle
    for _ in range(_MOST_HALVINGS):
        try:
            return inset(cage, face, distance)
        except MeshError:
            distance /= 2
    raise MeshError(f"Cannot bridge face {face}: an edge lies in the tube's way, and the face is too narrow to inset.")


def _untwisting_shift(outlines: Reals, normals: Reals) -> int:
    """Which point of the second of two outlines to join to the first point of the first.

    The ends of an untwisted tube, straight or bent, are nearly mirror images in a plane between them. That plane's
    normal is the difference of the faces' normals, or where they look the same way, the line from one to the other.
    """
    centres = outlines.mean(axis=1)
    line = units(centres[1:] - centres[:1])[0]
    difference = normals[0] - normals[1]
    across = units(np.array([difference + np.copysign(_LINE_WEIGHT, difference @ line) * line]))[0]
    spokes = outlines - centres[:, None]
    a, b = spokes * unit_scale(spokes)
    mirrored = a - 2 * np.outer(a @ across, across)
    # The sum of squared distances is least where the correlation is greatest. An FFT gives that for every shift.
    correlation = np.fft.ifft(np.fft.fft(mirrored, axis=0).conj() * np.fft.fft(b, axis=0), axis=0)
    return int(correlation.real.sum(axis=1).argmax())
