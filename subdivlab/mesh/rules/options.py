"""A mesh's subdivision options."""

from dataclasses import dataclass

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import one_of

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
