"""The numbers behind one point of the limit surface, and behind one refined vertex."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from subdivlab.lab.state.state import State
from subdivlab.mesh.arrays import Indices, Reals


class Probe(NamedTuple):
    """`at` is the limit surface's evaluation of one sample, with second derivatives. In a hole, `patch` is -1."""

    at: Any
    patch: int


def probe(state: State) -> Probe:
    """Evaluate at the state's (face, u, v). On a triangle, a place past the far edge is drawn back onto it."""
    uv = np.array([[state.u, state.v]])
    if state.scheme == "loop" and uv.sum() > 1:
        uv[0, 0] /= uv.sum()
        uv[0, 1] = 1 - uv[0, 0]
    surface, face = state.surface, np.array([state.face])
    return Probe(surface.evaluate(face, uv, derivatives=2), int(surface.find(face, uv)[0]))


def stencil(state: State) -> tuple[Indices, Reals]:
    """The cage vertices that the state's `fine_vertex` is made of, and their weights, heaviest first."""
    refinement = state.refinement
    matrix = refinement.keep(stencil, lambda: refinement.refiner.stencils().to_scipy().tocsr())
    row = slice(*matrix.indptr[state.fine_vertex : state.fine_vertex + 2])
    vertices, weights = matrix.indices[row], matrix.data[row]
    order = np.lexsort((vertices, -weights.round(9)))[: np.count_nonzero(weights > 0)]
    return vertices[order], weights[order]
