"""Random samples that are spread evenly by area (kernels/limit/even_sampling.cl).

The patches are divided into many small cells, and each cell's area is measured at its centre. Stratified sampling then
chooses cells in proportion to their areas, and each sample lies uniformly in its cell.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla

from subdivlab.caching import memoized
from subdivlab.checks import whole_number
from subdivlab.compute.call import Call
from subdivlab.compute.launches import Launcher
from subdivlab.compute.scan import scan, total_of
from subdivlab.compute.structs import c_type
from subdivlab.errors import MeshError, TooLargeError
from subdivlab.limit.coordinates import Coordinates
from subdivlab.limit.evaluate import evaluate
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.results import derivative_names
from subdivlab.mesh.arrays import Indices, Reals

_LEAST_CELLS = 200_000
_UV_BYTES = 2 * np.dtype(np.float64).itemsize


class _Areas(NamedTuple):
    """`cells` has the arguments for CELL_PARAMETERS, and `area_before` the prefix sum of those cells' areas."""

    cells: dict[str, Any]
    area_before: cla.Array


def even_samples(geometry: LimitGeometry, count: int, seed: Any) -> tuple[Indices, Reals]:
    """See `LimitSurface.sample`."""
    geometry.refuse_stack("Sampling by area")
    runtime = geometry.topology.runtime
    count = whole_number(count, "count", error=ValueError)
    if count * _UV_BYTES > runtime.limits.largest_buffer:
        raise TooLargeError(f"{count:,} samples are more than the buffers of {runtime.label} hold.")
    order_seed, place_seed = np.random.default_rng(seed).integers(2**63, size=2).tolist()

    polynomials = geometry.polynomials
    areas = _areas_of(polynomials)
    with Call(runtime) as call:
        _kernel(polynomials, "draw_samples").run(
            count,
            **areas.cells,
            area_before=areas.area_before.base_data,
            count=count,
            order_seed=order_seed,
            place_seed=place_seed,
            faces=call.output((count,), np.dtype(np.int32)).buffer,
            uvs=call.output((count, 2), polynomials.table.wide).buffer,
        )
        face, uv = call.results()
    return face, uv.astype(np.float64, copy=False)


@memoized
def _areas_of(polynomials: Polynomials) -> _Areas:
    table = polynomials.table
    runtime = table.runtime
    level = 0
    while max(table.patch_count, 1) * 4**level < _LEAST_CELLS:
        level += 1
    count = table.patch_count * 4**level
    cells = {"records": table.records.base_data, "sides": table.sides, "level": level, "cell_count": count}

    face = runtime.empty(count, np.int32)
    uv = runtime.empty((count, 2), table.wide)
    _kernel(polynomials, "find_centres").run(count, **cells, faces=face.base_data, uvs=uv.base_data)
    # The points are not needed, but this way the kernel is the one that most callers will want next.
    jets = {name: runtime.empty((count, 3), polynomials.dtype) for name in derivative_names(1)}
    evaluate(polynomials, Coordinates(face, uv, (count,), on_device=True), jets)
    tangents = {"du": jets["du"].base_data, "dv": jets["dv"].base_data}

    sizes = runtime.empty(count + 1, table.wide)
    _kernel(polynomials, "size_tangents").run(count, cell_count=count, **tangents, sizes=sizes.base_data)
    scan(runtime, sizes)
    areas = runtime.empty(count + 1, table.wide)
    measure = _kernel(polynomials, "measure_cells")
    measure.run(count, **cells, **tangents, size_before=sizes.base_data, areas=areas.base_data)
    scan(runtime, areas)
    if not total_of(runtime, areas) > 0:
        raise MeshError("The surface has no area to sample.")
    return _Areas(cells, areas)


def _kernel(polynomials: Polynomials, name: str) -> Launcher:
    table = polynomials.table
    return table.runtime.kernel("limit/even_sampling.cl", name, WIDE=c_type(table.wide), REAL=c_type(polynomials.dtype))
