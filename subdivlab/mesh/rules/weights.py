"""The weights of the subdivision rules."""

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals


def neighbour_weight(valence: Indices | int, triangles: bool) -> Reals:
    """The weight of each neighbour of a smooth vertex; the vertex itself has the rest.

    Loop (1987): the neighbours are the far ends of its edges.
    Catmull and Clark (1978): they are those and the centres of its faces.
    """
    n = np.maximum(valence, 1)
    return (5 / 8 - (3 / 8 + np.cos(2 * np.pi / n) / 4) ** 2) / n if triangles else 1.0 / n**2
