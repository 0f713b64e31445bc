"""Operations that work alike on NumPy arrays and on device arrays."""

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.call import AnyArray, Call
from subdivlab.compute.rows import move_rows
from subdivlab.compute.runtime import Runtime


def copied(runtime: Runtime, array: AnyArray, out: cla.Array | None = None) -> AnyArray:
    """A packed copy of an array, where the array lies or else in `out`."""
    if isinstance(array, np.ndarray) and out is None:
        return array.copy()
    if not array.shape:  # a call takes arrays of rows
        one_row = copied(runtime, array.reshape(1), None if out is None else out.reshape(1))
        return one_row.reshape(())
    with Call(runtime, array) as call:
        target = call.output(array.shape, array.dtype, out, strided=True)
        move_rows(runtime, call.input(array, array.dtype, strided=True), target)
        return call.results()[0]


def spread_to(array: AnyArray, shape: tuple[int, ...]) -> AnyArray:
    """An array broadcast to `shape`, with no copy."""
    if array.shape == shape:
        return array
    if isinstance(array, np.ndarray):
        return np.broadcast_to(array, shape)
    # A stride of zero repeats the array along an axis that it lacks, or along which it has one element.
    new_axes = [0] * (len(shape) - array.ndim)
    own_axes = [0 if length == 1 else stride for length, stride in zip(array.shape, array.strides, strict=True)]
    return cla.Array(
        array.queue or array.context,
        shape,
        array.dtype,
        strides=(*new_axes, *own_axes),
        data=array.base_data,
        offset=array.offset,
        events=array.events,
    )
