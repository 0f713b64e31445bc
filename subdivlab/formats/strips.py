r"""Triangle strips, as PLY and glTF have them. Each vertex makes a triangle with the two before it.

0---2---4
| / | / |        0 1 2,  2 1 3,  2 3 4,  4 3 5
1---3---5
"""

import numpy as np

from subdivlab.mesh.arrays import Indices

RESTART = -1  # ends one strip, and starts the next


def triangles_of_strips(vertices: Indices) -> Indices:
    """(triangles, 3) vertices. A triangle that repeats a vertex only links two strips, and is left out."""
    positions = np.arange(len(vertices))
    last_restarts = np.maximum.accumulate(np.where(vertices == RESTART, positions, -1))
    places_in_strip = positions - last_restarts - 1
    thirds = np.flatnonzero(places_in_strip >= 2)
    a, b, c = vertices[thirds - 2], vertices[thirds - 1], vertices[thirds]
    is_odd = places_in_strip[thirds] % 2 == 1  # then it runs the other way round
    triangles = np.column_stack([np.where(is_odd, b, a), np.where(is_odd, a, b), c])
    return triangles[(a != b) & (b != c) & (c != a)]
