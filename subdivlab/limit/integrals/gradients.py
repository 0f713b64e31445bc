"""The gradients of area, volume and centroid by the cage's points (kernels/limit/integrals/gradients.cl).

They take one frame, and stay on the device. No samples are stored, so they need about as much memory as the
patch table.
"""

from __future__ import annotations

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.call import Call
from subdivlab.compute.rows import Rows, move_rows, new_rows
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.integrals import measures
from subdivlab.limit.integrals.cells import GaussCells, listed_cells, placed
from subdivlab.limit.integrals.shells import shells_of
from subdivlab.limit.table.transposed import slots_of
from subdivlab.limit.transposed import BackwardSteps, edits_that_set
from subdivlab.mesh.arrays import Reals

# By the sides of a patch: the nodes that make the gradient of a solid's first moments exact.
_LEAST_ORDERS = {4: 6, 3: 8}
_UNIFORM = np.array([[[0.0, 0, 0, 1]]])  # the one density 1, on all shells


def area_gradient(geometry: LimitGeometry) -> cla.Array:
    """(1, vertices, 3)."""
    scale = placed(geometry).scales[0]
    return _gradients(geometry, _UNIFORM / scale, over_solid=False)


def volume_gradient(geometry: LimitGeometry) -> cla.Array:
    """(1, vertices, 3)."""
    scale = placed(geometry).scales[0]
    return _gradients(geometry, _UNIFORM / scale / scale, over_solid=True)


def centroid_gradient(geometry: LimitGeometry) -> cla.Array:
    """(3, vertices, 3). A coordinate of the centroid moves as the moment about it does, divided by the whole mass."""
    surface = placed(geometry)
    over_solid = bool(measures.solid_frames(geometry)[0])
    mass = measures.centroid_moments(geometry)[0, :, 3].sum()
    apexes_from_centroid = (surface.apexes[0] - measures.centroid(geometry)) * surface.scales[0]

    densities = np.empty((3, len(apexes_from_centroid), 4))
    densities[..., :3] = np.eye(3)[:, None]
    densities[..., 3] = apexes_from_centroid.T
    return _gradients(geometry, densities / mass, over_solid=over_solid)


def _gradients(geometry: LimitGeometry, densities: Reals, *, over_solid: bool) -> cla.Array:
    """For each of some (shells or 1, 4) densities, the gradient of its integral, in the units of `Placed`."""
    topology = geometry.topology
    runtime = topology.runtime
    surface = placed(geometry)
    shape = (len(densities), *topology.cage.points.shape)
    if not surface.table.patch_count:
        return runtime.array(np.zeros(shape, surface.dtype))
    signs = runtime.memory.upload(measures.solid_of(geometry).outward_signs[0].astype(np.int8)) if over_solid else None
    cells = listed_cells(surface, _LEAST_ORDERS[surface.table.sides])
    with Call(runtime, on_device=True) as call:
        target = call.output(shape, surface.dtype)
        for number, density in enumerate(densities):
            of_shells = np.broadcast_to(density, (shells_of(topology).count, 4))
            gradient = _gradient(geometry, cells, of_shells, signs)
            move_rows(runtime, gradient, target._replace(frames=1, start=number * target.frame_step))
        return call.results()[0]


def _gradient(geometry: LimitGeometry, cells: GaussCells, density: Reals, outward_signs: cl.Buffer | None) -> Rows:
    """Over the solid if it has `outward_signs`, and else over the area."""
    surface = placed(geometry)
    table = surface.table
    runtime = table.runtime
    vertex_count, width = geometry.topology.cage.points.shape
    layout = slots_of(table)
    slots = new_rows(runtime, table.wide, 1, layout.total, width)
    surface.kernel("gradients.cl", "integrate_gradients", OVER_SOLID=outward_signs is not None).run(
        table.patch_count,
        **surface.arguments,
        cells=cells.cells.base_data,
        first_cells=cells.first_cells.base_data,
        patch_count=table.patch_count,
        densities=runtime.memory.upload(density.astype(table.wide, order="C")),
        outward_signs=outward_signs,
        first_slots=layout.first_slots,
        slots=slots.buffer,
    )

    steps = BackwardSteps(table, table.wide, 1, width)
    points = steps.sums_of_slots(slots)
    steps.to_level_0(points, edits_that_set(geometry.topology, None, width))
    return steps.to_rows(points, vertex_count)
