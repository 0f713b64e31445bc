"""Choosing samples: the vertices of a refined mesh, or points spread evenly by area."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.mesh.arrays import Indices, Reals, frozen
from subdivlab.mesh.attributes import PerFace, values_of, with_values
from subdivlab.mesh.edits.hierarchy import Hierarchy
from subdivlab.mesh.mesh import Mesh, assembled, layout_of
from subdivlab.mesh.ptex import Ptex, cells
from subdivlab.refine.layout import RefinedLayout
from subdivlab.refine.refiner import Refiner, refined_layout
from subdivlab.refine.subdivide import refined_mesh

if TYPE_CHECKING:
    from subdivlab.limit.surface import LimitSurface

_LEAST_CELLS = 200_000  # in which the area is measured


def listed_corners(layout: RefinedLayout) -> Indices:
    """The corners of a refined mesh's listed faces, numbered as if none were hidden."""
    if layout.listed is None:
        return np.arange(layout.corner_count, dtype=np.int32)
    if not layout.level:
        return layout.cage.surface.polygons.corners_of(layout.listed)
    return (layout.listed[:, None] * layout.rules.face_size + np.arange(layout.rules.face_size)).ravel()


def vertex_coordinates(ptex: Ptex, layout: RefinedLayout) -> tuple[Indices, Reals]:
    """A Ptex face and coordinates for each vertex of a refined layout. The face is -1 where no listed face uses it."""
    corners = np.full(layout.vertex_count, -1, np.int32)
    corners[layout.polygons.corners] = listed_corners(layout)
    face, uv = ptex.of_corners(layout.level, corners.clip(0))
    face[corners < 0] = -1
    return face, uv


def tessellate(surface: LimitSurface, level: int) -> Mesh:
    """See `LimitSurface.tessellate`."""
    refiner = Refiner(surface.cage, level, device=surface.device)
    fine = refined_mesh(refiner)

    def on_limit(refined: np.ndarray, attribute: str | None, names: list[str]) -> dict[str, Any]:
        face, uv = (
            surface.coordinates(level)
            if attribute is None
            else vertex_coordinates(surface._topology.ptex, refined_layout(refiner, attribute))
        )
        if layout_of(fine).face_count:
            arrays = surface.evaluate(face, uv, only=names, attribute=attribute).arrays
        else:
            arrays = {name: np.empty_like(refined) for name in names}
        lost = np.flatnonzero(face < 0)
        for name, array in arrays.items():
            array[lost] = refined[lost] if name == "points" else 0
        return arrays

    attributes = dict(fine.attributes)
    for name, attribute in attributes.items():
        if not isinstance(attribute, PerFace):
            attributes[name] = with_values(attribute, on_limit(values_of(attribute), name, ["points"])["points"])
    at = on_limit(fine.points, None, ["points", "du", "dv", "normals"])
    attributes["normal"] = frozen(at["normals"])
    for name in "du", "dv":
        attributes.setdefault(name, frozen(at[name]))
    return assembled(at["points"], Hierarchy(layout_of(fine), ()), attributes, ())


def even_samples(surface: LimitSurface, count: int, seed: Any) -> tuple[Indices, Reals]:
    """See `LimitSurface.sample`."""
    if isinstance(count, bool) or not isinstance(count, int | np.integer) or count < 0:
        raise ValueError(f"count must be a whole number from 0 up, not {count!r}.")
    if 16 * count > surface.device.limits.largest_buffer:
        raise TooLargeError(f"{count:,} samples are more than the buffers of {surface.device.label} hold.")
    patches, sides, random = surface.patches, surface._topology.ptex.size, np.random.default_rng(seed)
    level = next(level for level in range(10) if max(len(patches), 1) * 4**level >= _LEAST_CELLS)
    offset, scale = cells(sides, level)
    size = (patches.size[:, None] * scale).ravel()
    origin = (patches.origin[:, None] + patches.size[:, None, None] * offset).reshape(-1, 2)
    face = patches.face.repeat(len(scale))
    at = surface.evaluate(face, origin + size[:, None] / (2 if sides == 4 else 3), only=["du", "dv"])
    areas = np.cumsum(np.linalg.norm(np.cross(at.du.astype(np.float64), at.dv), axis=1) * size**2)
    if not len(areas) or not areas[-1] > 0:
        raise MeshError("The surface has no area to sample.")

    # One sample from each of `count` equal shares of the area, in random order.
    chosen = np.searchsorted(areas, (np.arange(count) + random.random(count)) * (areas[-1] / max(count, 1)))
    chosen, within = random.permutation(chosen.clip(max=len(areas) - 1)), random.random((count, 2))
    if sides == 3:
        within = np.where(within.sum(axis=1, keepdims=True) > 1, 1 - within, within)
    return face[chosen], origin[chosen] + size[chosen, None] * within
