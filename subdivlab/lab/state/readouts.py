"""The numbers behind one point of the limit surface, and behind one refined vertex."""

from typing import Any, NamedTuple

import numpy as np

from subdivlab.lab.state.state import State, refinement_of
from subdivlab.mesh.arrays import Indices, Reals

_TIE_DECIMALS = 9  # weights that agree to so many decimals count as equal, and are listed by vertex


class Probe(NamedTuple):
    """One point of the limit surface."""

    at: Any  # what `LimitSurface.evaluate` gives there, with second derivatives
    patch: int  # -1 in a hole
    is_extraordinary: bool  # whether this is an extraordinary vertex itself, which has no second derivatives


def probe(state: State) -> Probe:
    """Evaluate at the state's (face, u, v). On a triangle, a place past the far edge is drawn back onto it."""
    u, v = state.u, state.v
    if state.scheme == "loop" and u + v > 1:
        u = u / (u + v)
        v = 1 - u
    face = np.array([state.face])
    uv = np.array([[u, v]])
    at = state.surface.evaluate(face, uv, derivatives=2)
    patch = int(state.surface.find(face, uv)[0])
    at_corner = np.isin(uv, (0, 1)).all()
    is_irregular = patch >= 0 and state.surface.patches.kind[patch] == "irregular"
    # `evaluate` gives exactly 0 for the second derivatives that do not exist.
    return Probe(at, patch, bool(at_corner and is_irregular and not np.any([at.duu, at.duv, at.dvv])))


def stencil(state: State) -> tuple[Indices, Reals]:
    """The cage vertices that the state's `fine_vertex` is made of, and their weights, heaviest first."""
    refinement = refinement_of(state)
    matrix = refinement.cached("stencil matrix", lambda: refinement.refiner.stencils().to_scipy().tocsr())
    row = slice(matrix.indptr[state.fine_vertex], matrix.indptr[state.fine_vertex + 1])
    vertices = matrix.indices[row]
    weights = matrix.data[row]
    heaviest_first = np.lexsort((vertices, -weights.round(_TIE_DECIMALS)))
    positive = heaviest_first[: np.count_nonzero(weights > 0)]
    return vertices[positive], weights[positive]
