"""Uniform tessellation: a refined mesh, with its vertices moved onto the limit surface."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from subdivlab.limit.coordinates import MISS
from subdivlab.limit.refined_coordinates import vertex_coordinates
from subdivlab.limit.surface import LimitSurface, topology_of
from subdivlab.mesh.arrays import Indices, Reals, frozen
from subdivlab.mesh.attributes import PerFace, values_of, with_values
from subdivlab.mesh.edits.hierarchy import Hierarchy
from subdivlab.mesh.mesh import Mesh, assembled, layout_of
from subdivlab.refine.refiner import Refiner, refined_layout
from subdivlab.refine.subdivide import refined_mesh


def tessellate_uniformly(surface: LimitSurface, level: int) -> Mesh:
    """See `LimitSurface.tessellate`."""
    refiner = Refiner(surface.cage, level, device=surface.device)
    fine = refined_mesh(refiner)

    attributes = dict(fine.attributes)
    for name, attribute in fine.attributes.items():
        if not isinstance(attribute, PerFace):
            coordinates = vertex_coordinates(topology_of(surface).ptex, refined_layout(refiner, name))
            on_limit = _on_limit(surface, name, coordinates, values_of(attribute), ["points"])
            attributes[name] = with_values(attribute, on_limit["points"])

    on_limit = _on_limit(surface, None, surface.coordinates(level), fine.points, ["points", "du", "dv", "normals"])
    attributes["normal"] = frozen(on_limit["normals"])
    attributes.setdefault("du", frozen(on_limit["du"]))
    attributes.setdefault("dv", frozen(on_limit["dv"]))
    # The limit includes the cage's edits at every level, so the result has none.
    return assembled(on_limit["points"], Hierarchy(layout_of(fine), ()), attributes, (), fine.asset)


def _on_limit(
    surface: LimitSurface,
    attribute: str | None,
    coordinates: tuple[Indices, Reals],
    refined: Reals,
    names: Sequence[str],
) -> dict[str, Reals]:
    """Results at the vertices of the points or of an attribute, whose values after refinement are `refined`.

    A vertex of no visible face has no limit. It keeps its refined value, and its other results are zero.
    """
    face, uv = coordinates
    unused = face == MISS
    if unused.all():
        results = {name: np.empty_like(refined) for name in names}
    else:
        results = surface.evaluate(face, uv, only=names, attribute=attribute).arrays
    unused_rows = np.flatnonzero(unused)
    for name, array in results.items():
        array[unused_rows] = refined[unused_rows] if name == "points" else 0
    return results
