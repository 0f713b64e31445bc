"""Which shells of a closed surface add to its volume, and which are cavities.

A shell is a cavity if it lies within others that face the opposite way. So a hollow ball is hollow even when all of it
is inside out, and a mirrored copy beside its original adds to it. This agrees with the sign of a distance.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from subdivlab.limit.coordinates import Coordinates
from subdivlab.limit.evaluate import evaluate
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.integrals.shells import shells_of
from subdivlab.limit.integrals.winding import Clusters, clustered, winding_numbers
from subdivlab.limit.orientation import face_signs
from subdivlab.mesh.arrays import Indices, Reals, unit_scale
from subdivlab.mesh.numbering import ORIGINS
from subdivlab.mesh.ptex import cells

_MOST_LEVELS = 4  # of the mesh that stands in for the surface
_ENOUGH_CELLS = 10_000  # in that mesh


def shell_signs(geometry: LimitGeometry, volumes: Reals) -> Indices:
    """For the (frames, shells) signed volumes, the signs with which they count."""
    signs = np.where(volumes < 0, -1, 1).astype(np.int8)
    is_mixed = (volumes < 0).any(axis=1) & (volumes > 0).any(axis=1)
    if is_mixed.any():
        triangles, shell_of_triangle = _triangles(geometry)
        for frame in np.flatnonzero(is_mixed):
            signs[frame, _cavities(triangles[frame], shell_of_triangle, signs[frame])] *= -1
    return signs


def _triangles(geometry: LimitGeometry) -> tuple[Reals, Indices]:
    """(frames, triangles, 3, 3) on the surface, turned to agree and sorted by shell, and the shell of each."""
    ptex = geometry.topology.ptex
    level = 1
    while level < _MOST_LEVELS and ptex.count * 4**level < _ENOUGH_CELLS:
        level += 1
    origins, sizes = cells(ptex.size, level)
    fan = [[0, k, k + 1] for k in range(1, ptex.size - 1)]
    uv = (origins[:, None, None] + sizes[:, None, None, None] * ORIGINS[ptex.size][fan]).reshape(-1, 3, 2)

    shell_of_face = shells_of(geometry.topology).of_faces
    face = np.argsort(shell_of_face, kind="stable").astype(np.int32)
    uv_of_faces = np.where(face_signs(geometry)[face, None, None, None] > 0, uv, uv[:, ::-1]).reshape(-1, 2)
    at = Coordinates(face.repeat(3 * len(uv)), uv_of_faces, (len(uv_of_faces),), on_device=False)
    points = evaluate(geometry.polynomials, at, {"points": None}, frame_shape=geometry.frame_shape)["points"]
    return points.reshape(-1, len(face) * len(uv), 3, 3).astype(np.float64), shell_of_face[face].repeat(len(uv))


def _cavities(triangles: Reals, shell_of_triangle: Indices, signs: Indices) -> list[int]:
    """The shells round which the others wind against their own sign."""
    triangles = triangles - triangles[0, 0]
    triangles *= unit_scale(triangles)
    starts = np.searchsorted(shell_of_triangle, np.arange(len(signs)))
    shells = np.split(triangles, starts[1:])
    lows = np.minimum.reduceat(triangles.min(axis=1), starts)
    highs = np.maximum.reduceat(triangles.max(axis=1), starts)

    @cache
    def clusters_of(number: int) -> Clusters:
        return clustered(shells[number])

    found = []
    for number, shell in enumerate(shells):
        # A shell that only cuts into another is no cavity, so all its outermost points must be within. They are
        # middles of triangles, since a cavity may touch its surroundings at a vertex or along an edge.
        middles = shell.mean(axis=1)
        outermost = middles[np.r_[middles.argmin(axis=0), middles.argmax(axis=0)]]
        is_around = ((lows <= outermost.min(axis=0)) & (highs >= outermost.max(axis=0))).all(axis=1)
        is_around[number] = False
        around = np.flatnonzero(is_around)
        if (signs[around] == signs[number]).all():
            continue
        windings = sum(winding_numbers(clusters_of(other), outermost) for other in around)
        if np.all(windings * signs[number] < 0):
            found.append(number)
    return found
