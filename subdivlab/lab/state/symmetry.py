"""Mirror symmetry: finding what lies opposite, across the plane on which one coordinate is 0."""

import numpy as np

from subdivlab import Mesh
from subdivlab.lab.geometry import AXES, longest_side
from subdivlab.lab.state.selection import Selection, joined, selection_of
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.mesh import layout_of

NO_PARTNER = -1

_TOLERANCE = 1e-4  # of the model's size


def reflected(points: Reals, axis: str) -> Reals:
    """The mirror images of (..., 3) points."""
    signs = np.ones(3)
    signs[AXES.index(axis)] = -1
    return points * signs


def partners_of(points: Reals, chosen: Indices, axis: str) -> Indices:
    """For each chosen point, the one at its mirror image, or `NO_PARTNER`. A point on the plane is its own."""
    from scipy.spatial import KDTree  # slow to import, and a first picture does not need it

    distances, nearest = KDTree(points).query(reflected(points[chosen], axis))
    return np.where(distances <= _TOLERANCE * longest_side(points), nearest, NO_PARTNER)


def opposite_elements(mesh: Mesh, kind: str, elements: Indices, axis: str) -> Indices:
    """The mirror images of those elements that have one, in their order. An edge's ends keep their order too."""
    if kind == "faces":
        polygons = mesh.polygons
        centres = np.add.reduceat(mesh.points[polygons.corners], polygons.starts[:-1]) / polygons.sizes[:, None]
        partners = partners_of(centres, elements, axis)
    else:
        partners = partners_of(mesh.points, elements, axis)
    if kind != "edges":
        return partners[partners != NO_PARTNER]
    pairs = partners[(partners != NO_PARTNER).all(axis=1)]
    return pairs[layout_of(mesh).structure.surface.find_edges(pairs) >= 0]


def both_sides(mesh: Mesh, selection: Selection, axis: str | None) -> Selection:
    """A selection together with its mirror image, if there is an axis of symmetry."""
    if axis is None or not selection:
        return selection
    opposite = opposite_elements(mesh, selection.kind, selection.elements, axis)
    return joined(mesh, selection, selection_of(mesh, selection.level, selection.kind, opposite))
