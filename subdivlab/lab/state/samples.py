"""Places on the limit surface, as (Ptex face, uv)."""

from __future__ import annotations

import numpy as np

from subdivlab.lab.state.refinement import Refinement
from subdivlab.mesh.arrays import Indices, Reals

_MOST_ARROWS = 6000


def face_samples(refinement: Refinement) -> tuple[Indices, Reals]:
    """The Ptex face of each refined face, and the (faces, sides, 2) parameters of its corners."""
    return refinement.keep(face_samples, lambda: refinement.limit.face_coordinates(refinement.settings.level))


def corner_samples(refinement: Refinement) -> tuple[Indices, Reals, Indices]:
    """One sample for each refined vertex in each Ptex face that it touches, and the sample at each corner."""

    def find() -> tuple[Indices, Reals, Indices]:
        face, uv = face_samples(refinement)
        faces, mesh = face.repeat(uv.shape[1]), refinement.mesh
        keys = faces.astype(np.int64) * len(mesh.points) + mesh.polygons.corners
        _, first, rows = np.unique(keys, return_index=True, return_inverse=True)
        return faces[first], uv.reshape(-1, 2)[first], rows

    return refinement.keep(corner_samples, find)


def grid_samples(face_count: int, density: int, triangles: bool) -> tuple[Indices, Reals]:
    """The middles of a grid of cells on each face. If they are too many to draw, a fixed random choice of them."""
    cells = np.indices((density, density)).reshape(2, -1).T
    uv = (cells[cells.sum(axis=1) < density] + 1 / 3 if triangles else cells + 0.5) / density
    total = face_count * len(uv)
    chosen = np.arange(total) if total <= _MOST_ARROWS else np.random.default_rng(0).choice(total, _MOST_ARROWS, False)
    return chosen // len(uv), uv[chosen % len(uv)]
