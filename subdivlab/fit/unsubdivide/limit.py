"""The cage of a mesh whose points were moved to the limit surface, as Blender's modifier and `tessellate` do."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr

from subdivlab.errors import TooLargeError
from subdivlab.fit.unsubdivide.solving import Problem, Solution
from subdivlab.limit.coordinates import MISS
from subdivlab.limit.refined_coordinates import vertex_coordinates
from subdivlab.limit.surface import LimitSurface, topology_of
from subdivlab.mesh.arrays import Indices, Mask, Reals, marked, unit_scale
from subdivlab.mesh.attributes import with_values
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.refine.refiner import Refiner, refined_layout

_TOLERANCE = 1e-10  # of the distance from the guess's limit to the mesh
_MOST_ITERATIONS = 200

# The mesh is compared with the surface on a lattice with so many cells along a Ptex face. Between its points, Blender
# only approximates the limit beside an extraordinary vertex.
_LATTICE_CELLS = 4

# A *smooth corner* is a vertex of one face under the rule "edge-only". Blender leaves it where a few levels put it,
# short of its limit. So it counts only where nothing else decides.
_CORNER_WEIGHT = 1e-3


class _Rows(NamedTuple):
    """The rows of the mesh's level that are on the lattice, and where they are on the surface."""

    numbers: Indices
    face: Indices
    uv: Reals
    is_smooth_corner: Mask
    share: float  # of all the rows that faces use


def on_limit_surface(problem: Problem, cage: Mesh, guess: Reals) -> Iterator[Solution]:
    """One solution, with its residual from the limit surface, unless that surface is too large to build.

    The mesh has the limit of each of the cage's vertices, and those decide the values. Other points test them.
    """
    try:
        first = _surface(problem, cage, guess)
        rows = _rows_on(problem, first)
        values = _interpolating(problem, first, rows, guess)
        at_limit = _surface(problem, cage, values).evaluate(rows.face, rows.uv, 0, attribute=problem.attribute).points
    except TooLargeError:
        return
    residual = np.zeros_like(problem.target)
    residual[rows.numbers] = (problem.target[rows.numbers] - at_limit) / np.sqrt(rows.share)  # for the norm of all
    residual[rows.numbers[rows.is_smooth_corner]] *= _CORNER_WEIGHT
    yield Solution(cage, values, residual, on_limit=True)


def _interpolating(problem: Problem, surface: LimitSurface, rows: _Rows, guess: Reals) -> Reals:
    """The values nearest to the guess whose limits are the mesh's, at the cage's vertices.

    In the face of a smooth corner, the middle of the face and those of its edges count too.
    """
    is_a_middle = _is_on_lattice(rows.uv, 2)
    is_beside_corner = marked(rows.face[rows.is_smooth_corner], surface.face_count)[rows.face]
    decides = (rows.numbers < len(guess)) | (is_a_middle & is_beside_corner)
    importance = np.where(rows.is_smooth_corner[decides], _CORNER_WEIGHT, 1)

    stencils = surface.stencils(rows.face[decides], rows.uv[decides], 0, attribute=problem.attribute)
    weights = sparse.diags_array(importance) @ stencils.to_scipy()
    offsets = importance[:, None] * problem.target[rows.numbers[decides]] - weights @ guess
    scale = unit_scale(offsets)
    moves = [
        lsqr(weights, scale * column, atol=_TOLERANCE, btol=_TOLERANCE, iter_lim=_MOST_ITERATIONS)[0]
        for column in offsets.T
    ]
    return guess + np.column_stack(moves) / scale


def _surface(problem: Problem, cage: Mesh, values: Reals) -> LimitSurface:
    name = problem.attribute
    changes = (
        {"points": values}
        if name is None
        else {"attributes": {name: with_values(cage.attributes[name], values.copy())}}
    )
    return LimitSurface(cage.replace(**changes), device=problem.device)


def _rows_on(problem: Problem, surface: LimitSurface) -> _Rows:
    cage = surface.cage
    layout = refined_layout(Refiner(cage, problem.level, device=problem.device), problem.attribute)
    face, uv = vertex_coordinates(topology_of(surface).ptex, layout)
    is_smooth_corner = np.zeros(len(face), bool)
    if problem.attribute is None and cage.boundary == "edge-only":
        is_smooth_corner[: len(cage.points)] = layout_of(cage).structure.surface.face_valence == 1
    is_used = face != MISS
    kept = np.flatnonzero(is_used & _is_on_lattice(uv, _LATTICE_CELLS))
    return _Rows(kept, face[kept], uv[kept], is_smooth_corner[kept], len(kept) / np.count_nonzero(is_used))


def _is_on_lattice(uv: Reals, cells: int) -> Mask:
    return (cells * uv % 1 == 0).all(axis=1)
