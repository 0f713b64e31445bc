"""Derivatives of the third order and beyond, which take a curvature's gradient to `uv`."""

from subdivlab.compute.call import AnyArray, Call
from subdivlab.limit.coordinates import Coordinates
from subdivlab.limit.evaluate import coordinates_on_device
from subdivlab.limit.launch import locating_constants
from subdivlab.limit.polynomials import NOTHING_STORED, Polynomials, patch_counts
from subdivlab.limit.results import times_by_u_and_v


def higher_derivative(polynomials: Polynomials, at: Coordinates, name: str, frame_shape: tuple[int, ...]) -> AnyArray:
    """A derivative such as "duuv", of shape (*frames, *samples, width)."""
    table = polynomials.table
    runtime = table.runtime
    by_u, by_v = times_by_u_and_v(name)
    with Call(runtime, on_device=at.on_device) as call:
        target = call.output((*frame_shape, *at.shape, polynomials.width), polynomials.dtype)
        face, uv = coordinates_on_device(call, runtime, at)
        constants = polynomials.constants | locating_constants(table, face, uv) | {"LANES": 1}
        runtime.kernel("limit/higher_derivatives.cl", "differentiate", runtime.tuning.store_group, **constants).run(
            at.sample_count,
            polynomials.points.frames,
            records=table.records.base_data,
            indices=table.indices.base_data,
            matrices=table.matrices.base_data,
            points=polynomials.points.buffer,
            counts=patch_counts(table, polynomials.points.rows, NOTHING_STORED),
            top=table.top.base_data,
            entries=table.entries.base_data,
            sample_count=at.sample_count,
            faces=face.buffer,
            face_start=face.start,
            uvs=uv.buffer,
            uv_start=uv.start,
            by_u=by_u,
            by_v=by_v,
            derivatives=target.buffer,
        )
        return call.results()[0]
