"""The arrays of one call: NumPy in, NumPy out; device arrays in, device arrays out, with no wait."""

from __future__ import annotations

from types import TracebackType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.compute import forks
from subdivlab.compute.rows import Rows, move_rows, new_rows, packed_rows, stack_shape, views_of
from subdivlab.compute.runtime import Runtime, packed_strides
from subdivlab.compute.stream import Stream
from subdivlab.errors import DeviceError
from subdivlab.tensors import without_tensors

AnyArray: TypeAlias = NDArray[Any] | cla.Array

_MOST_EVENTS = 8  # that a device array collects before those that no longer matter are dropped


def as_array(data: Any, name: str) -> AnyArray:
    """`data` itself if it is on a device, or else as a NumPy array. Either must hold real numbers."""
    data = without_tensors(data, name)
    try:
        array = data if isinstance(data, cla.Array) else np.asarray(data)
    except ValueError:
        raise ValueError(f"{name} must be a rectangular array, but its rows differ in length.") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}.")
    return array


class _Output(NamedTuple):
    """One result of a call."""

    rows: Rows  # where kernels write it
    shape: tuple[int, ...]
    out: AnyArray | None  # the caller's array for it
    host: NDArray[Any] | None  # the NumPy array that receives `rows`, unless the result stays on the device
    staged: bool  # whether it must still be copied into `out`, whose layout kernels cannot write


class Call:
    """Brings a call's arrays to a device and its results back. Declare outputs first, then inputs, then launch.

        with Call(runtime, points) as call:
            target = call.output(shape, dtype, out)
            source = call.input(points, dtype)
            ...
            return call.results()[0]

    Results stay on the device if any of the `inputs` is there, or with `on_device`.
    """

    __slots__ = ("_borrowed", "_on_device", "_other_queues", "_outputs", "_overwritten", "_runtime")

    def __init__(self, runtime: Runtime, *inputs: AnyArray, on_device: bool = False) -> None:
        forks.refuse_if_inherited()
        self._runtime = runtime
        self._on_device = on_device
        for array in inputs:
            if not isinstance(array, np.ndarray):
                self._on_device = True
        self._outputs: list[_Output] = []
        self._other_queues: list[cl.CommandQueue] = []  # of the caller's arrays
        self._overwritten: list[cl.Buffer] = []  # of the caller's arrays
        self._borrowed: list[cl.Buffer] = []  # over host memory, which kernels may still be reading

    def __enter__(self) -> Call:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is not None:
            self._runtime.synchronize()  # kernels must not outlive the host memory that they use

    def output(self, shape: tuple[int, ...], dtype: np.dtype[Any], out: Any = None, *, strided: bool = False) -> Rows:
        """Where kernels write a result. It is packed, unless `strided` says that they can step over rows."""
        if out is not None:
            check_out(out, shape, dtype)
        if isinstance(out, cla.Array) or (out is None and self._on_device):
            output = self._output_on_device(shape, dtype, out, strided)
        else:
            output = self._output_on_host(shape, dtype, out)
        self._outputs.append(output)
        return output.rows

    def input(self, array: AnyArray, dtype: np.dtype[Any], *, strided: bool = False) -> Rows:
        """`array` on the device as `dtype`. It is packed, unless `strided` says that kernels can step over rows."""
        if isinstance(array, cla.Array):
            return self._input_from_device(array, dtype, strided)
        if not _is_packed(array) or array.dtype != dtype:
            array = array.astype(dtype, order="C")
        memory = self._runtime.memory
        # Kernels may read the caller's own memory only if `results` will wait for them, and if they do not write it.
        host_results = [output.host for output in self._outputs if output.host is not None]
        if host_results and not any(np.may_share_memory(array, result) for result in host_results):
            buffer = memory.borrow(array)
            self._borrowed.append(buffer)
        else:
            buffer = memory.upload(array)
        return packed_rows(buffer, dtype, *stack_shape(array.shape))

    def use(self, array: cla.Array, *, written: bool = False) -> None:
        """Let kernels use a device array where it lies, in order with the work on its own queue."""
        if written:
            self._overwritten.append(array.base_data)
        stream = self._runtime.stream
        queue = stream.queue
        if array.queue is queue:
            return
        if array.context != stream.context:
            raise DeviceError(
                f"The array belongs to another OpenCL context than {stream.label}. "
                "Pass device=array.queue, or make the array with device.array()."
            )
        if array.queue is not None and array.queue != queue:
            _put_in_order(array.queue, queue)
            self._other_queues.append(array.queue)
        if array.events:
            cl.enqueue_barrier(queue, wait_for=array.events)

    def results(self) -> list[AnyArray]:
        """The outputs, in the order declared. This waits only for those that are NumPy arrays."""
        results = [self._result(output) for output in self._outputs]
        if self._other_queues:
            self.finish()
        return results

    def finish(self, *written: cla.Array) -> None:
        """In place of `results`, for a call that only changed arrays in place."""
        stream = self._runtime.stream
        for array in written:
            _note_last_launch(stream, array)
        for queue in self._other_queues:
            _put_in_order(stream.queue, queue)

    def _output_on_device(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], out: cla.Array | None, strided: bool
    ) -> _Output:
        if out is not None:
            self.use(out, written=True)
            view = _usable_view(out, strided)
            if view:
                return _Output(view, shape, out, None, False)
        rows = new_rows(self._runtime, dtype, *stack_shape(shape))
        return _Output(rows, shape, out, None, out is not None)

    def _output_on_host(self, shape: tuple[int, ...], dtype: np.dtype[Any], out: NDArray[Any] | None) -> _Output:
        memory = self._runtime.memory
        staged = out is not None and not _is_packed(out)
        host = memory.host_array(shape, dtype) if out is None or staged else out
        rows = packed_rows(memory.borrow(host, write=True), dtype, *stack_shape(shape))
        return _Output(rows, shape, out, host, staged)

    def _input_from_device(self, array: cla.Array, dtype: np.dtype[Any], strided: bool) -> Rows:
        self.use(array)
        view = _usable_view(array, strided)
        if view and array.dtype == dtype and view.buffer not in self._overwritten:
            return view
        copy = new_rows(self._runtime, dtype, *stack_shape(array.shape))
        for part, part_of_copy in _paired_views(array, copy):
            move_rows(self._runtime, part, part_of_copy)
        return copy

    def _result(self, output: _Output) -> AnyArray:
        runtime = self._runtime
        rows, shape, out, host, staged = output
        if host is not None:
            runtime.memory.receive(host, rows.buffer)
            if out is not None and staged:
                out[...] = host
            return host if out is None else out
        if staged:
            for part, part_of_rows in _paired_views(out, rows):
                move_rows(runtime, part_of_rows, part)
        if out is None:
            return written_array(runtime, rows.buffer, shape, rows.dtype)
        _note_last_launch(runtime.stream, out)
        return out


def ready_buffer(runtime: Runtime, array: AnyArray, dtype: np.dtype[Any]) -> cl.Buffer | None:
    """The buffer of an array that needs no `Call`: it is in the device's queue, packed from the start, and `dtype`."""
    if isinstance(array, np.ndarray) or array.queue is not runtime.stream.queue:
        return None
    is_packed = array.offset == 0 and array.strides == packed_strides(array.shape[1:], dtype.itemsize)
    return array.base_data if is_packed and array.dtype == dtype else None


def written_array(runtime: Runtime, buffer: cl.Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> cla.Array:
    """A device array over a buffer that the launches so far will have filled."""
    array = runtime.wrap(buffer, shape, dtype)
    _note_last_launch(runtime.stream, array)
    return array


def read(runtime: Runtime, array: cla.Array) -> NDArray[Any]:
    """A NumPy copy of a device array, with any strides."""
    if not isinstance(array, cla.Array):
        raise TypeError(f"array must be a device array, not {type(array).__name__}.")
    host = runtime.memory.host_array(array.shape, array.dtype)
    with Call(runtime, array) as call:
        if host.size:
            rows = call.input(array if array.shape else array.reshape(1), array.dtype)
            runtime.memory.read(host, rows.buffer, rows.start * array.dtype.itemsize)
    return host


def _is_packed(array: NDArray[Any]) -> bool:
    flags = array.flags
    return flags.c_contiguous and flags.aligned


def _usable_view(array: cla.Array, strided: bool) -> Rows | None:
    """The array as kernels can use it in place, or None."""
    views = views_of(array)
    if len(views) == 1 and (views[0].packed or (strided and views[0].column_step == 1)):
        return views[0]
    return None


def _paired_views(array: cla.Array, packed: Rows) -> list[tuple[Rows, Rows]]:
    """Each view of `array` with the same frames of a packed copy."""
    return [
        (view, packed._replace(frames=view.frames, start=number * view.frames * packed.frame_step))
        for number, view in enumerate(views_of(array))
    ]


def _note_last_launch(stream: Stream, array: cla.Array) -> None:
    """Make other queues wait for the launch that wrote an array. PyOpenCL's `add_event` blocks once there are many."""
    events = array.events
    if len(events) > _MOST_EVENTS:
        events[:] = [event for event in events if _still_matters(stream, event)]
    if stream.last_launch is not None:
        events.append(stream.last_launch)


def _still_matters(stream: Stream, event: cl.Event) -> bool:
    """Whether an event is unfinished, and not an earlier launch of this stream, which the last one implies."""
    if event.command_execution_status == cl.command_execution_status.COMPLETE:
        return False
    return event.command_type != cl.command_type.NDRANGE_KERNEL or event.command_queue != stream.queue


def _put_in_order(first: cl.CommandQueue, then: cl.CommandQueue) -> None:
    """Make later work on `then` wait for what `first` holds now, without blocking the host."""
    marker = cl.enqueue_marker(first)
    first.flush()
    cl.enqueue_barrier(then, wait_for=[marker])


def check_out(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    """Refuse an `out` that cannot take a result of some shape and type."""
    if not isinstance(out, np.ndarray | cla.Array):
        raise TypeError(f"out must be a NumPy or PyOpenCL array, not {type(out).__name__}.")
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(f"out must have shape {shape} and type {dtype}, not {out.shape} and {out.dtype}.")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise ValueError("out is read-only.")
