"""Ready-made cages. Each function also takes `Mesh`'s keywords, such as `scheme="loop"` or `creases={...}`."""

from subdivlab.shapes.models import mug, rocket, whale
from subdivlab.shapes.primitives import cone, cube, cylinder, grid, icosahedron, octahedron, tetrahedron, torus

__all__ = [
    "cone",
    "cube",
    "cylinder",
    "grid",
    "icosahedron",
    "mug",
    "octahedron",
    "rocket",
    "tetrahedron",
    "torus",
    "whale",
]
