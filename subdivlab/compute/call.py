"""The arrays of one call: NumPy in, NumPy out; device arrays in, device arrays out, with no wait."""

from __future__ import annotations

from types import TracebackType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import NDArray

from subdivlab.compute.rows import Rows, move_rows, new_rows, packed_rows, stack_shape, views_of
from subdivlab.errors import DeviceError
from subdivlab.tensors import without_tensors

if TYPE_CHECKING:
    from subdivlab.compute.device import Device

AnyArray: TypeAlias = "NDArray[Any] | cla.Array"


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


_is_host = np.ndarray.__instancecheck__


class Call:
    """Brings a call's arrays to a device and its results back. Declare outputs first, then inputs, then launch.

    with Call(device, points) as call:
        target = call.output(shape, dtype, out)
        source = call.input(points, dtype)
        ...
        return call.results()[0]
    """

    __slots__ = ("_device", "_kept", "_on_device", "_other_queues", "_outputs", "_overwritten")

    def __init__(self, device: Device, *inputs: AnyArray, on_device: bool = False) -> None:
        self._device = device
        self._on_device = on_device or not all(map(_is_host, inputs))
        self._outputs: list[tuple[Rows, tuple[int, ...], Any, NDArray[Any] | None, bool]] = []
        self._other_queues: list[cl.CommandQueue] = []
        self._overwritten: list[cl.Buffer] = []
        self._kept: list[cl.Buffer] = []  # buffers over host memory, which kernels may still be reading

    def __enter__(self) -> Call:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is not None and self._device.usable:
            self._device.synchronize()  # kernels must not outlive the host memory that they use

    def output(self, shape: tuple[int, ...], dtype: np.dtype[Any], out: Any = None, *, strided: bool = False) -> Rows:
        """Where kernels write a result. It is packed, unless `strided` says that they can step over rows."""
        device, sizes = self._device, stack_shape(shape)
        host, direct = None, True
        if out is not None:
            _check_out(out, shape, dtype)
        if isinstance(out, cla.Array):
            view = self._single_view(out, strided)
            self._overwritten.append(out.base_data)
            rows, direct = view or new_rows(device, dtype, *sizes), view is not None
        elif out is None and self._on_device:
            rows = new_rows(device, dtype, *sizes)
        else:
            direct = out is None or (out.flags.c_contiguous and out.flags.aligned)
            host = out if out is not None and direct else device.memory.host_array(shape, dtype)
            rows = packed_rows(device.memory.borrow(host, write=True), dtype, *sizes)
        self._outputs.append((rows, shape, out, host, direct))
        return rows

    def input(self, array: AnyArray, dtype: np.dtype[Any], *, strided: bool = False) -> Rows:
        """`array` on the device as `dtype`. It is packed, unless `strided` says that kernels can step over rows."""
        device = self._device
        if isinstance(array, cla.Array):
            view = self._single_view(array, strided)
            if view and array.dtype == dtype and view.buffer not in self._overwritten:
                return view
            copy = new_rows(device, dtype, *stack_shape(array.shape))
            for part, whole in _paired(array, copy):
                move_rows(device, part, whole)
            return copy
        if not (array.dtype == dtype and array.flags.c_contiguous and array.flags.aligned):
            array = array.astype(dtype, order="C")
        sizes = stack_shape(array.shape)
        hosts = [host for *_, host, _ in self._outputs if host is not None]
        if not hosts or any(np.may_share_memory(array, host) for host in hosts):
            return packed_rows(device.memory.upload(array), dtype, *sizes)
        self._kept.append(device.memory.borrow(array))  # safe, since `results` will wait
        return packed_rows(self._kept[-1], dtype, *sizes)

    def results(self) -> list[AnyArray]:
        """The outputs, in the order declared. This waits only for those that are NumPy arrays."""
        device, results = self._device, []
        for rows, shape, out, host, direct in self._outputs:
            if host is not None:
                device.memory.receive(host, rows.buffer)
                if not direct:
                    out[...] = host
                results.append(host if out is None else out)
                continue
            if not direct:
                for part, whole in _paired(out, rows):
                    move_rows(device, whole, part)
            result = device.wrap(rows.buffer, shape, rows.dtype) if out is None else out
            _mark(device, result)
            results.append(result)
        if self._other_queues:
            self.finish()
        return results

    def finish(self, *written: cla.Array) -> None:
        """In place of `results`, for a call that only changed arrays in place."""
        for array in written:
            _mark(self._device, array)
        for queue in self._other_queues:
            _order(self._device.queue, queue)

    def use(self, array: cla.Array, *, written: bool = False) -> None:
        """Let kernels use a device array where it lies, in order with the work on its own queue."""
        device = self._device
        if written:
            self._overwritten.append(array.base_data)
        if array.queue is not device.queue:
            if array.context != device.context:
                raise DeviceError(
                    f"The array belongs to another OpenCL context than {device.label}. "
                    "Pass device=array.queue, or make the array with device.array()."
                )
            if array.queue is not None and array.queue != device.queue:
                _order(array.queue, device.queue)
                self._other_queues.append(array.queue)
            if array.events:
                cl.enqueue_barrier(device.queue, wait_for=array.events)

    def _single_view(self, array: cla.Array, strided: bool) -> Rows | None:
        """The array as kernels can use it in place, or None."""
        if array.queue is not self._device.queue:
            self.use(array)
        views = views_of(array)
        usable = len(views) == 1 and (views[0].packed or (strided and views[0].column_step == 1))
        return views[0] if usable else None


def _paired(array: cla.Array, packed: Rows) -> list[tuple[Rows, Rows]]:
    """Each view of `array` with the same frames of a packed copy."""
    return [
        (view, packed._replace(frames=view.frames, start=i * view.frames * packed.frame_step))
        for i, view in enumerate(views_of(array))
    ]


def _mark(device: Device, array: cla.Array) -> None:
    """Note the latest launch on an array that it wrote. PyOpenCL's `add_event` would wait once there are many."""
    events = array.events
    if len(events) > 8:
        events[:] = [event for event in events if event.command_execution_status and not _is_ours(device, event)]
    if device.last_event is not None:
        events.append(device.last_event)


def _is_ours(device: Device, event: cl.Event) -> bool:
    return event.command_type == cl.command_type.NDRANGE_KERNEL and event.command_queue == device.queue


def _order(first: cl.CommandQueue, then: cl.CommandQueue) -> None:
    """Make later work on `then` wait for what `first` holds now, without blocking the host."""
    marker = cl.enqueue_marker(first)
    first.flush()
    cl.enqueue_barrier(then, wait_for=[marker])


def _check_out(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if not isinstance(out, np.ndarray | cla.Array):
        raise TypeError(f"out must be a NumPy or PyOpenCL array, not {type(out).__name__}.")
    if out.shape != shape or out.dtype != dtype:
        raise ValueError(f"out must have shape {shape} and type {dtype}, not {out.shape} and {out.dtype}.")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise ValueError("out is read-only.")
