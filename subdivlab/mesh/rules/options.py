"""A mesh's subdivision options, and the schemes' smooth weights."""

from dataclasses import dataclass

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices, Reals, one_of

SCHEMES = ("catmull-clark", "loop", "bilinear")
BOUNDARIES = ("edge-and-corner", "edge-only", "none")
CREASINGS = ("uniform", "chaikin")
INFINITE = 10.0  # a sharpness of this much never runs out


@dataclass(frozen=True)
class Rules:
    """OpenSubdiv's options, with USD's defaults."""

    scheme: str = "catmull-clark"
    boundary: str = "edge-and-corner"
    creasing: str = "uniform"
    smooth_triangles: bool = False

    def __post_init__(self) -> None:
        one_of(self.scheme, SCHEMES, "scheme")
        one_of(self.boundary, BOUNDARIES, "boundary")
        one_of(self.creasing, CREASINGS, "creasing")
        if self.smooth_triangles not in (True, False):
            raise MeshError(f"smooth_triangles must be True or False, not {self.smooth_triangles!r}.")

    @property
    def triangles(self) -> bool:
        """Whether faces are split into triangles rather than quads."""
        return self.scheme == "loop"

    @property
    def face_size(self) -> int:
        """The number of sides of a refined face."""
        return 3 if self.triangles else 4


def neighbour_weight(valence: Indices | int, triangles: bool) -> Reals:
    """The weight of each neighbour of a smooth vertex; the vertex itself has the rest.

    Loop (1987): the neighbours are the far ends of its edges.
    Catmull and Clark (1978): they are those and the centres of its faces.
    """
    n = np.maximum(valence, 1)
    return (5 / 8 - (3 / 8 + np.cos(2 * np.pi / n) / 4) ** 2) / n if triangles else 1.0 / n**2
