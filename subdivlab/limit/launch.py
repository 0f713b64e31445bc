"""Launching kernels/limit/evaluate.cl."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import pyopencl as cl

from subdivlab.compute.drivers import driver_of
from subdivlab.compute.rows import Rows
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import c_type, pack, struct
from subdivlab.limit.polynomials import Polynomials

DERIVATIVES = ("points", "du", "dv", "duu", "duv", "dvv")
CURVATURES = ("mean_curvature", "gaussian_curvature", "principal_curvatures")
OUTPUTS = (*DERIVATIVES, "normals", *CURVATURES, "patch")  # in the kernel's order
_PARAMETERS = ("point", *DERIVATIVES[1:], "normal", "mean", "gaussian", "principal", "patch")  # for each of OUTPUTS
_EACH_OUTPUT = (np.int64, len(OUTPUTS))
SAMPLES = struct(
    "Samples", count=np.int64, face_start=np.int64, uv_start=np.int64, starts=_EACH_OUTPUT, steps=_EACH_OUTPUT
)
TRIANGLE_SLACK = 1e-6  # by which rounding may put a sample outside a triangle


def enqueue(data: Polynomials, face: Rows, uv: Rows, targets: Mapping[str, Rows], copies: list[cl.Buffer]) -> None:
    """Launch the kernel. The rows of each target are its samples."""
    table, count = data.table, face.frames * face.rows * face.width
    batch, group = table.runtime.tuning.evaluate_batch, table.runtime.tuning.evaluate_group
    options: dict[str, Constant] = {
        "BATCH": batch,
        "LANES": min(batch, 16),
        "PREFETCH": batch > 1 and driver_of(table.runtime.stream.handle).startswith(("PoCL", "Intel")),
        "BILINEAR": table.linear and table.sides == 4,
        "FACE": c_type(face.dtype),
        "UV": c_type(uv.dtype),
        "WANTED": sum(1 << OUTPUTS.index(name) for name in targets),
    }
    kernel = table.runtime.kernel("limit/evaluate.cl", "evaluate", group, **data.constants, **options)
    views = [targets.get(name) for name in OUTPUTS]
    samples = pack(
        SAMPLES,
        count=count,
        face_start=face.start,
        uv_start=uv.start,
        starts=[view.start if view else 0 for view in views],
        steps=[view.row_step if view else 0 for view in views],
    )
    kept_faces, kept_uvs = copies or (None, None)
    kernel.run(
        -(-count // batch),
        **data.arguments,
        stored=data.stored,
        top=table.top.base_data,
        entries=table.entries.base_data,
        samples=samples,
        faces=face.buffer,
        uvs=uv.buffer,
        kept_faces=kept_faces,
        kept_uvs=kept_uvs,
        **{name: view and view.buffer for name, view in zip(_PARAMETERS, views, strict=True)},
    )
