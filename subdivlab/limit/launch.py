"""Launching kernels/limit/evaluate.cl."""

from __future__ import annotations

from collections.abc import Mapping
from enum import IntEnum

import numpy as np
import pyopencl as cl

from subdivlab.compute.launches import divided_up
from subdivlab.compute.rows import Rows
from subdivlab.compute.source import Constant
from subdivlab.compute.structs import c_type, pack, struct
from subdivlab.limit.polynomials import Polynomials
from subdivlab.limit.table.patches import PatchTable

DERIVATIVES = ("points", "du", "dv", "duu", "duv", "dvv")
CURVATURES = ("mean_curvature", "gaussian_curvature", "principal_curvatures")
OUTPUTS = (*DERIVATIVES, "normals", *CURVATURES, "patch")
TRIANGLE_SLACK = 1e-6  # by which rounding may put a sample outside a triangle

# The kernel numbers the outputs by this: POINTS is 0, DU is 1, and so on.
Output = IntEnum("Output", [name.upper() for name in OUTPUTS], start=0)  # type: ignore[misc]

# Where each array starts in its buffer, and the step between an output's rows. All are counted in numbers.
ARRAY_OFFSETS = struct(
    "ArrayOffsets",
    face_start=np.int64,
    uv_start=np.int64,
    rows_in_frame=np.int64,
    output_starts=(np.int64, len(OUTPUTS)),
    output_steps=(np.int64, len(OUTPUTS)),
)
_WIDEST_VECTOR = 16  # in OpenCL C


def enqueue(data: Polynomials, face: Rows, uv: Rows, targets: Mapping[str, Rows], copies: list[cl.Buffer]) -> None:
    """Launch the kernel. `targets` has the wanted outputs by name, each with a row for each frame and sample.

    `copies` is empty, or has two buffers that get a copy of the faces and of the coordinates.
    """
    table = data.table
    tuning = table.runtime.tuning
    constants = data.constants | locating_constants(table, face, uv)
    constants["WANTED"] = sum(1 << OUTPUTS.index(name) for name in targets)
    kernel = table.runtime.kernel("limit/evaluate.cl", "evaluate", tuning.evaluate_group, **constants)

    sample_count = face.frames * face.rows * face.width
    offsets = pack(
        ARRAY_OFFSETS,
        face_start=face.start,
        uv_start=uv.start,
        rows_in_frame=sample_count,
        output_starts=[targets[name].start if name in targets else 0 for name in OUTPUTS],
        output_steps=[targets[name].row_step if name in targets else 0 for name in OUTPUTS],
    )
    outputs = {f"out_{name}": targets[name].buffer if name in targets else None for name in OUTPUTS}
    kept_faces, kept_uvs = copies or (None, None)
    only_patches = targets.keys() == {"patch"}
    kernel.run(
        divided_up(sample_count, tuning.evaluate_batch),
        1 if only_patches else data.points.frames,
        **data.arguments_for(0 if only_patches else sample_count),
        top=table.top.base_data,
        entries=table.entries.base_data,
        sample_count=sample_count,
        offsets=offsets,
        faces=face.buffer,
        uvs=uv.buffer,
        kept_faces=kept_faces,
        kept_uvs=kept_uvs,
        **outputs,
    )


def locating_constants(table: PatchTable, face: Rows, uv: Rows) -> dict[str, Constant]:
    """The constants of a kernel that locates batches of samples, other than those of the polynomials."""
    batch = table.runtime.tuning.evaluate_batch
    return {
        "SIDES": table.sides,
        "BATCH": batch,
        "LANES": min(batch, _WIDEST_VECTOR),
        "PREFETCH": table.runtime.can_prefetch,
        "BILINEAR": table.linear and table.sides == 4,
        "FACE": c_type(face.dtype),
        "UV": c_type(uv.dtype),
        "TRIANGLE_SLACK": f"{TRIANGLE_SLACK}f",
    }
