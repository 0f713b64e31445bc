"""Random samples that are spread evenly by area.

The patches are divided into many small cells, and each cell's area is measured at its centre. Stratified sampling then
chooses cells in proportion to their areas, and each sample lies uniformly in its cell.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from subdivlab.checks import whole_number
from subdivlab.errors import MeshError, TooLargeError
from subdivlab.limit.coordinates import checked_coordinates
from subdivlab.limit.evaluate import evaluate
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.inspection import Patches
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.ptex import cells

_LEAST_CELLS = 200_000
_UV_BYTES = 2 * np.dtype(np.float64).itemsize


class _AreaCells(NamedTuple):
    """Each cell covers `origin + size * (s, t)` of its Ptex `face`. An upside-down triangle has a negative size."""

    face: Indices
    origin: Reals
    size: Reals


def even_samples(geometry: LimitGeometry, count: int, seed: Any) -> tuple[Indices, Reals]:
    """See `LimitSurface.sample`."""
    topology = geometry.topology
    device = topology.device
    count = whole_number(count, "count", error=ValueError)
    if count * _UV_BYTES > device.limits.largest_buffer:
        raise TooLargeError(f"{count:,} samples are more than the buffers of {device.label} hold.")
    random = np.random.default_rng(seed)

    sides = topology.ptex.size
    parts = _divided(topology.patches, sides)
    chosen = _chosen_by_area(_areas(geometry, parts), count, random)
    within = _uniform_in_cell(sides, count, random)
    return parts.face[chosen], parts.origin[chosen] + parts.size[chosen, None] * within


def _divided(patches: Patches, sides: int) -> _AreaCells:
    """All patches, split in four as often as it takes to make enough cells."""
    level = 0
    while max(len(patches), 1) * 4**level < _LEAST_CELLS:
        level += 1
    origin_in_patch, size_in_patch = cells(sides, level)
    origin = patches.origin[:, None] + patches.size[:, None, None] * origin_in_patch
    size = patches.size[:, None] * size_in_patch
    return _AreaCells(patches.face.repeat(4**level), origin.reshape(-1, 2), size.ravel())


def _areas(geometry: LimitGeometry, parts: _AreaCells) -> Reals:
    """Each cell's area on the surface, by the midpoint rule. For triangles, it is twice the area."""
    ptex = geometry.topology.ptex
    to_centre = parts.size / 3 if ptex.size == 3 else parts.size / 2
    centres = checked_coordinates(ptex, parts.face, parts.origin + to_centre[:, None])
    tangents = evaluate(geometry.polynomials, centres, {"du": None, "dv": None})
    stretch = np.linalg.norm(np.cross(tangents["du"].astype(np.float64), tangents["dv"]), axis=1)
    return stretch * parts.size**2


def _chosen_by_area(areas: Reals, count: int, random: np.random.Generator) -> Indices:
    """One cell from each of `count` equal shares of the whole area, in random order."""
    area_so_far = np.cumsum(areas)
    has_area = len(areas) > 0 and area_so_far[-1] > 0
    if not has_area:
        raise MeshError("The surface has no area to sample.")
    share = area_so_far[-1] / max(count, 1)
    chosen = np.searchsorted(area_so_far, (np.arange(count) + random.random(count)) * share)
    return random.permutation(chosen.clip(max=len(areas) - 1))  # rounding may reach past the last cell


def _uniform_in_cell(sides: int, count: int, random: np.random.Generator) -> Reals:
    """Random (s, t) in the unit square. For a triangle, those beyond the diagonal are turned back into it."""
    within = random.random((count, 2))
    if sides == 3:
        beyond_diagonal = within.sum(axis=1, keepdims=True) > 1
        return np.where(beyond_diagonal, 1 - within, within)
    return within
