"""Choosing between a uniform and an adaptive tessellation."""

from __future__ import annotations

from numpy.typing import ArrayLike

from subdivlab.errors import MeshError
from subdivlab.limit.surface import LimitSurface
from subdivlab.mesh.mesh import Mesh
from subdivlab.tessellate.adaptive import tessellate_adaptively
from subdivlab.tessellate.shape import Displacement
from subdivlab.tessellate.uniform import tessellate_uniformly


def tessellate(
    surface: LimitSurface,
    level: int | None,
    tolerance: ArrayLike | None,
    max_edge: ArrayLike | None,
    displacement: Displacement | None,
) -> Mesh:
    """See `LimitSurface.tessellate`."""
    has_limits = tolerance is not None or max_edge is not None
    if level is not None and not has_limits:
        return tessellate_uniformly(surface, level, displacement)
    if level is None and has_limits:
        return tessellate_adaptively(surface, tolerance, max_edge, displacement)
    raise MeshError("Give either a level, or else tolerance=, max_edge= or both of those.")
