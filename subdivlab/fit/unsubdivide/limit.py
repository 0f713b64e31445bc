"""The cage of a mesh whose points were moved to the limit surface, as Blender's modifier and `tessellate` do."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse.linalg import lsqr

from subdivlab.errors import TooLargeError
from subdivlab.fit.unsubdivide.solving import Problem, Solution
from subdivlab.limit.coordinates import MISS
from subdivlab.limit.refined_coordinates import vertex_coordinates
from subdivlab.limit.surface import LimitSurface, topology_of
from subdivlab.mesh.arrays import Indices, Reals, unit_scale
from subdivlab.mesh.attributes import with_values
from subdivlab.mesh.mesh import Mesh
from subdivlab.refine.refiner import Refiner, refined_layout

_TOLERANCE = 1e-10  # of the distance from the guess's limit to the mesh
_MOST_ITERATIONS = 200


def on_limit_surface(problem: Problem, cage: Mesh, guess: Reals) -> Iterator[Solution]:
    """One solution, with its residual from the limit surface, unless that surface is too large to build.

    The mesh has the limit of each of the cage's vertices, and those alone decide the values. The rest tests them.
    """
    try:
        values = _interpolating(problem, _surface(problem, cage, guess), guess)
        surface = _surface(problem, cage, values)
        used, face, uv = _coordinates(problem, surface, problem.level)
        residual = np.zeros_like(problem.target)
        at_limit = surface.evaluate(face, uv, 0, attribute=problem.attribute).points
    except TooLargeError:
        return
    residual[used] = problem.target[used] - at_limit
    yield Solution(cage, values, residual, on_limit=True)


def _interpolating(problem: Problem, surface: LimitSurface, guess: Reals) -> Reals:
    """The values nearest to the guess whose limits are the mesh's, at the cage's vertices."""
    used, face, uv = _coordinates(problem, surface, level=0)
    weights = surface.stencils(face, uv, 0, attribute=problem.attribute).to_scipy().astype(float)
    offsets = problem.target[used] - weights @ guess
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


def _coordinates(problem: Problem, surface: LimitSurface, level: int) -> tuple[Indices, Indices, Reals]:
    """The rows of a level that some face uses, and the `face` and `uv` of each."""
    layout = refined_layout(Refiner(surface.cage, level, device=problem.device), problem.attribute)
    face, uv = vertex_coordinates(topology_of(surface).ptex, layout)
    used = np.flatnonzero(face != MISS)
    return used, face[used], uv[used]
