"""What STL and glTF have in common: they hold a finished shape, as triangles in float32."""

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats.validation import in_float32
from subdivlab.mesh.arrays import Reals
from subdivlab.mesh.matching import distinct
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons

_EDGES_MEASURED = 10_000
_ROUNDING_OF_SIZE = 1e-5  # is always harmless. Around the origin, float32 rounds by 6e-8 of a mesh's size
_ROUNDING_OF_EDGE = 1e-2  # of a typical edge, which turns a face by about half a degree


def finished_faces(mesh: Mesh, format_name: str) -> Mesh:
    """The mesh without its holes. It is refused if its faces are not yet its shape.

    Those of a refined mesh are its shape at that level, whatever finer levels would add. Sharpness does not move
    those of a bilinear one.
    """
    if layout_of(mesh).refined:
        return mesh.subdivide(0) if mesh.holes or mesh.edits else mesh
    still_to_apply = ("edits",) if mesh.scheme == "bilinear" else ("creases", "corners", "holes", "edits")
    lost = [name for name in still_to_apply if getattr(mesh, name)]
    if lost:
        without = ", ".join(f"{name}=None" for name in lost)
        raise MeshError(
            f"{format_name} cannot hold this mesh's {' and '.join(lost)}; OBJ, PLY, OFF and USD can. "
            "Use one of those, or save its smooth surface, such as sl.LimitSurface(mesh).tessellate(3), "
            f"or its bare faces, mesh.replace({without})."
        )
    return mesh.subdivide(0) if mesh.holes else mesh


def survives_float32(points: Reals, faces: Polygons, format_name: str) -> bool:
    """Far from the origin, or at a tiny size, float32 may be too coarse to keep a mesh's shape."""
    rounded = in_float32(points, format_name)
    error = np.abs(rounded - points).max()
    size = max(float(axis.max()) - float(axis.min()) for axis in points.T)
    if error <= _ROUNDING_OF_SIZE * size:
        return True
    merges_vertices = _distinct_count(rounded) < _distinct_count(points)
    return error <= _ROUNDING_OF_EDGE * typical_edge(points, faces) and not merges_vertices


def typical_edge(points: Reals, faces: Polygons) -> float:
    """The median, over a sample of the faces, of how far the first edge goes along any axis."""
    stride = 1 + len(faces) // _EDGES_MEASURED
    first_corners = faces.starts[:-1:stride]
    edges = points[faces.corners[first_corners]] - points[faces.corners[first_corners + 1]]
    return float(np.median(np.abs(edges).max(axis=1)))


def _distinct_count(points: Reals) -> int:
    first_occurrences, _ = distinct(points)
    return len(first_occurrences)
