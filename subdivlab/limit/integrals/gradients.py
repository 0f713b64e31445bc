"""The gradients of area, volume and centroid by the cage's points (kernels/limit/integrals/gradients.cl).

They take one frame. No samples are stored, so they need about as much memory as the patch table.
"""

from __future__ import annotations

import numpy as np

from subdivlab.compute.call import Call
from subdivlab.compute.rows import move_rows, new_rows
from subdivlab.limit.geometry import LimitGeometry
from subdivlab.limit.integrals import measures
from subdivlab.limit.integrals.cells import GaussCells, listed_cells, placed
from subdivlab.limit.integrals.shells import shells_of
from subdivlab.limit.table.transposed import slots_of
from subdivlab.limit.transposed import BackwardSteps, edits_that_set
from subdivlab.mesh.arrays import Reals

# By the sides of a patch: the nodes that make the gradient of a solid's first moments exact.
_LEAST_ORDERS = {4: 6, 3: 8}
_UNIFORM = np.array([[0.0, 0, 0, 1]])  # the density 1


def area_gradient(geometry: LimitGeometry) -> Reals:
    """(vertices, 3)."""
    scale = placed(geometry).scales[0]
    return _gradients(geometry, _UNIFORM[None], over_solid=False)[0] / scale


def volume_gradient(geometry: LimitGeometry) -> Reals:
    """(vertices, 3)."""
    scale = placed(geometry).scales[0]
    return _gradients(geometry, _UNIFORM[None], over_solid=True)[0] / scale / scale


def centroid_gradient(geometry: LimitGeometry) -> Reals:
    """(3, vertices, 3). A coordinate of the centroid moves as the moment about it does, divided by the whole mass."""
    surface = placed(geometry)
    over_solid = bool(measures.solid_frames(geometry)[0])
    mass = measures.centroid_moments(geometry)[0, :, 3].sum()
    apexes_from_centroid = (surface.apexes[0] - measures.centroid(geometry)) * surface.scales[0]

    densities = np.empty((3, len(apexes_from_centroid), 4))
    densities[..., :3] = np.eye(3)[:, None]
    densities[..., 3] = apexes_from_centroid.T
    return _gradients(geometry, densities[:, shells_of(geometry.topology).of_faces], over_solid=over_solid) / mass


def _gradients(geometry: LimitGeometry, densities: Reals, *, over_solid: bool) -> Reals:
    """For each of some (Ptex faces or 1, 4) densities, the gradient of its integral, in the units of `Placed`."""
    topology = geometry.topology
    surface = placed(geometry)
    signs = measures.solid_of(geometry).outward_signs[0] if over_solid else np.ones(topology.ptex.count)
    if not surface.table.patch_count:
        return np.zeros((len(densities), *topology.cage.points.shape))
    cells = listed_cells(surface, _LEAST_ORDERS[surface.table.sides])
    return np.stack([_gradient(geometry, cells, signs[:, None] * density, over_solid) for density in densities])


def _gradient(geometry: LimitGeometry, cells: GaussCells, density: Reals, over_solid: bool) -> Reals:
    surface = placed(geometry)
    table = surface.table
    runtime = table.runtime
    vertex_count, width = geometry.topology.cage.points.shape
    layout = slots_of(table)
    slots = new_rows(runtime, table.wide, 1, layout.total, width)
    surface.kernel("gradients.cl", "integrate_gradients", OVER_SOLID=over_solid).run(
        table.patch_count,
        **surface.arguments,
        cells=cells.cells.base_data,
        first_cells=cells.first_cells.base_data,
        patch_count=table.patch_count,
        densities=runtime.memory.upload(density.astype(table.wide, order="C")),
        first_slots=layout.first_slots,
        slots=slots.buffer,
    )

    steps = BackwardSteps(table, table.wide, 1, width)
    points = steps.sums_of_slots(slots)
    steps.to_level_0(points, edits_that_set(geometry.topology, None, width))
    with Call(runtime) as call:
        move_rows(runtime, steps.to_rows(points, vertex_count), call.output((vertex_count, width), table.wide))
        return call.results()[0].astype(np.float64, copy=False)
