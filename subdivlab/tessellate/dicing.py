"""Dicing the cells as the survey planned (kernels/tessellate/strips.cl, dice.cl and stitch.cl)."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.call import read
from subdivlab.compute.scan import scan, total_of
from subdivlab.tessellate.cells import Cells
from subdivlab.tessellate.shape import Shape
from subdivlab.tessellate.survey import Survey
from subdivlab.tessellate.targets import Targets
from subdivlab.tessellate.triangulation import Triangulation

_STRIPS_BESIDE_ROWS = 3  # at the bottom, on the right and on the left


class Dicing(NamedTuple):
    """A mesh whose triangles are not yet written, and the strips that they will fill, as a kernel's arguments."""

    mesh: Triangulation
    strip_count: int
    strips: dict[str, Any]


def dice(shape: Shape, targets: Targets, cells: Cells, device_cells: cla.Array, survey: Survey) -> Dicing:
    """Place the samples and evaluate them."""
    runtime = shape.runtime
    arcs = shape.upload(cells.arcs)
    arc_count = len(arcs)
    needs = runtime.empty(arc_count, shape.dtype)
    arc_samples = runtime.empty(arc_count + 1, np.int32)
    shape.run("dice", "measure_arcs", arc_count, arcs=arcs, **survey.tracks, needs=needs)
    shape.run("dice", "count_arc_samples", arc_count, arcs=arcs, needs=needs, arc_samples=arc_samples)
    scan(runtime, arc_samples)

    plans = read(runtime, survey.plans)
    targets.check_fits(float(plans["triangles"].sum(dtype=np.float64)))
    inner_rows = plans["inner_rows"]
    strip_counts = np.where(inner_rows > 0, inner_rows + _STRIPS_BESIDE_ROWS, 1)
    strip_count = int(strip_counts.sum())
    strip_starts = runtime.empty((strip_count + 1, 2), np.int32)
    strips = {
        "cells": device_cells,
        "plans": survey.plans,
        "strip_cells": shape.upload(np.arange(cells.count, dtype=np.int32).repeat(strip_counts)),
        "cell_strips": shape.upload((np.cumsum(strip_counts) - strip_counts).astype(np.int32)),
        "strip_starts": strip_starts,
    }
    shape.run("dice", "count_strips", strip_count, **strips, **survey.tracks, arc_samples=arc_samples)
    scan(runtime, strip_starts)

    first_inner = int(total_of(runtime, arc_samples))
    inner_count, triangle_count = total_of(runtime, strip_starts).tolist()
    targets.check_fits(triangle_count)
    inner = range(first_inner, first_inner + inner_count)
    team = runtime.tuning.dicing_team
    mesh = Triangulation(shape, device_cells, arcs, arc_samples, inner, triangle_count)
    shape.run(
        "dice",
        "place_arc_samples",
        team * arc_count,
        cells=device_cells,
        **survey.tracks,
        needs=needs,
        **mesh.arguments,
    )
    shared = {**strips, "first_inner": first_inner, **mesh.arguments}
    shape.run("dice", "place_row_samples", team * strip_count, **shared, **survey.tracks)
    mesh.evaluate(0)
    return Dicing(mesh, strip_count, {**strips, "first_inner": first_inner})


def stitch(dicing: Dicing, targets: Targets) -> None:
    """Write the triangles. They are watertight, and nearly all keep the limits."""
    mesh = dicing.mesh
    arguments = {**dicing.strips, **mesh.arguments, **targets.arguments}
    mesh.shape.run("stitch", "stitch_strips", dicing.strip_count, **arguments, triangles=mesh.triangles)
