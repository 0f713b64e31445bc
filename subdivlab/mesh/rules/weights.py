"""The weights of the subdivision rules. This is their one statement in Python.

The limit surface's bases are derived from these, and the kernels get the weights of smooth vertices from here. The
kernels state the regular weights for themselves, in kernels/refine/weights.cl. A test ties the two together.

Sources: Catmull and Clark (1978); Loop (1987); for creases and corners, Hoppe et al. (1994); for semi-sharp creases,
DeRose, Kass and Truong (1998).
"""

import numpy as np

from subdivlab.mesh.arrays import Indices, Reals

# The cubic B-spline curve. It is the rule along a crease in both schemes, and its tensor product is Catmull-Clark on
# a regular grid.
#
#      1/8 --- 3/4 --- 1/8         1/2 --- * --- 1/2
#          an old vertex               an old edge
SPLINE_VERTEX_MASK = (1 / 8, 3 / 4, 1 / 8)
SPLINE_EDGE_MASK = (1 / 2, 1 / 2)
CORNER_VERTEX_MASK = (0.0, 1.0, 0.0)  # a corner stays where it is

# Loop's rule for an edge weighs its two ends, and its two wings: the vertices opposite it.
#
#               1/8
#             /     \
#          3/8 - * - 3/8
#             \     /
#               1/8
LOOP_END_WEIGHT = 3 / 8
LOOP_WING_WEIGHT = 1 / 8


def semi_sharp_vertex_mask(sharpness: float) -> Reals:
    """The mask of a curve's vertex. As its sharpness goes from 0 to 1, it blends from the B-spline to a corner."""
    smooth = np.array(SPLINE_VERTEX_MASK)
    sharp = np.array(CORNER_VERTEX_MASK)
    return smooth + min(sharpness, 1) * (sharp - smooth)


def neighbour_weight(valence: Indices | int, triangles: bool) -> Reals:
    """The weight of each neighbour of a smooth vertex. The vertex itself has the rest.

    In Loop's scheme the neighbours are the far ends of its edges. In Catmull-Clark they are those and the new points
    of its faces.
    """
    n = np.maximum(valence, 1)  # a vertex with no edges has no use for its weight
    if triangles:
        return (5 / 8 - subdominant_eigenvalue(n, triangles) ** 2) / n
    return 1.0 / n**2


def subdominant_eigenvalue(valence: Indices | float, triangles: bool) -> Reals:
    """The factor by which each step shrinks the ring around a smooth vertex. It grows with the valence.

    Loop's is 3/8 + cos(2 pi / n) / 4. Catmull-Clark's is from Ball and Storry (1988).
    """
    angle = 2 * np.pi / valence
    cosine = np.cos(angle)
    if triangles:
        return LOOP_END_WEIGHT + 2 * LOOP_WING_WEIGHT * cosine
    return (5 + cosine + np.cos(angle / 2) * np.sqrt(2 * (9 + cosine))) / 16


def loop_limit_mask(valence: int) -> tuple[float, float]:
    """The weights of a smooth vertex, and of each of its neighbours, in its limit under Loop's scheme.

    They are the left eigenvector, for the eigenvalue 1, of one step on the vertex and its neighbours.
    """
    own_share = LOOP_END_WEIGHT / float(neighbour_weight(valence, triangles=True))  # where a neighbour has 1
    total = own_share + valence
    return own_share / total, 1 / total
