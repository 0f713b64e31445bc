"""Where pictures sample the limit surface, as Ptex faces and (u, v)."""

import numpy as np

from subdivlab.lab.state.refinement import Refinement
from subdivlab.mesh.arrays import Indices, Reals

_MOST_ARROWS = 6000


def face_samples(refinement: Refinement) -> tuple[Indices, Reals]:
    """The Ptex face of each refined face, and the (faces, sides, 2) parameters of its corners."""
    return refinement.cached("face samples", lambda: refinement.limit.face_coordinates(refinement.settings.level))


def corner_samples(refinement: Refinement) -> tuple[Indices, Reals, Indices]:
    """One sample for each refined vertex in each Ptex face that it touches.

    Returns the samples' faces, their (u, v), and the number of the sample at each corner of the refined mesh.
    """

    def find() -> tuple[Indices, Reals, Indices]:
        mesh = refinement.mesh
        face, uv = face_samples(refinement)
        face_of_corner = face.repeat(uv.shape[1])
        face_and_vertex = face_of_corner.astype(np.int64) * len(mesh.points) + mesh.polygons.corners
        _, first_corner, sample_of_corner = np.unique(face_and_vertex, return_index=True, return_inverse=True)
        return face_of_corner[first_corner], uv.reshape(-1, 2)[first_corner], sample_of_corner

    return refinement.cached("corner samples", find)


def grid_samples(face_count: int, density: int, triangles: bool) -> tuple[Indices, Reals]:
    """The middles of a grid of cells on each face. If they are too many to draw, a fixed random choice of them."""
    cells = np.indices((density, density)).reshape(2, -1).T
    if triangles:
        inside = cells.sum(axis=1) < density
        uv = (cells[inside] + 1 / 3) / density  # the centroids of the triangles that point up
    else:
        uv = (cells + 0.5) / density
    total = face_count * len(uv)
    if total <= _MOST_ARROWS:
        chosen = np.arange(total)
    else:
        chosen = np.random.default_rng(0).choice(total, _MOST_ARROWS, replace=False)
    face, cell = np.divmod(chosen, len(uv))
    return face, uv[cell]
