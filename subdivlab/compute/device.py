"""The Device, as users see it."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import ArrayLike, DTypeLike, NDArray

from subdivlab.compute import drivers, forks
from subdivlab.compute.call import read
from subdivlab.compute.copy import copy
from subdivlab.compute.drivers import Limits
from subdivlab.compute.fill import fill, fill_many
from subdivlab.compute.launches import Recording
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.source import Constant
from subdivlab.compute.stream import Stream
from subdivlab.compute.tuning import tuning_for
from subdivlab.compute.user_programs import Program, compiled
from subdivlab.errors import DeviceError
from subdivlab.tensors import untraced_methods
from subdivlab.text import html_table, size_in_bytes

_DESCRIPTION = ("name", "driver", "kind", "selector", "limits")  # what a pickle holds


@untraced_methods
class Device:
    """An OpenCL device. Get one from `subdivlab.device()`. Several threads may use it at once.

    It has a `name`, a `driver`, a `kind` ("gpu", "cpu" or "accelerator") and `limits`. Its `selector` is the value
    of PYOPENCL_CTX that picks it on this machine.

    From a pickle it becomes that process's device of the same name and driver, with the same selector if there are
    several. If there is none, it can still be passed on, and using it raises `DeviceError`.
    """

    _absence: str | None = None  # why a device from a pickle is not in this process
    _runtime: Runtime | None = None  # made on first use, so that listing devices opens none of them

    def __init__(self, handle: cl.Device | cl.CommandQueue) -> None:
        forks.starting_drivers()
        self._queue = None
        if isinstance(handle, cl.CommandQueue):
            if handle.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
                raise DeviceError("The queue runs commands out of order. Pass an in-order queue, PyOpenCL's default.")
            self._queue = handle
            self._context = handle.context  # Intel's queues do not keep their context alive
            handle = handle.device
        self._handle = handle
        self._opening = threading.Lock()
        self.name: str = handle.name.strip()
        self.driver = drivers.driver_of(handle)
        self.kind = drivers.kind_of(handle)
        self.selector = drivers.selector_of(handle)
        self.limits: Limits = drivers.limits_of(handle)
        _all_devices.add(self)

    @property
    def label(self) -> str:
        """The device's name and its driver's."""
        return f"{self.name}, {self.driver}"

    @property
    def usable(self) -> bool:
        """False after a fork, and for a device from a pickle that is not in this process."""
        return not (self._absence or forks.inherited())

    @property
    def handle(self) -> cl.Device:
        """The PyOpenCL device."""
        _refuse_if_unusable(self)
        return self._handle

    @property
    def queue(self) -> cl.CommandQueue:
        """The PyOpenCL queue on which all of this device's work runs, in order."""
        return runtime_of(self).stream.queue

    @property
    def context(self) -> cl.Context:
        """The queue's PyOpenCL context."""
        return runtime_of(self).stream.context

    def real(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """The type in which this device computes with data of type `dtype`."""
        return runtime_of(self).real(dtype)

    def array(self, host_array: ArrayLike) -> cla.Array:
        """A copy of a NumPy array of any shape and type on this device, in C order."""
        return runtime_of(self).array(host_array)

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> cla.Array:
        """An array on this device, with its contents not yet set."""
        template = np.broadcast_to(np.empty((), dtype), shape)  # NumPy checks the shape, and allocates nothing
        return runtime_of(self).empty(template.shape, template.dtype)

    def read(self, array: cla.Array) -> NDArray[Any]:
        """A NumPy copy of a device array. Unlike `array.get()`, it takes slices with gaps and shows in profiles."""
        return read(runtime_of(self), array)

    def fill(self, array: cla.Array, value: Any, count: int | cla.Array | None = None) -> None:
        """Set the first `count` rows of a device array, or of a slice of one, to a number, a record or a row.

        `array` is (rows, ...), and `value` broadcasts to (...).
        `count` is an int, or a one-element device array that is read and clamped on the device. This does not wait.
        """
        fill(runtime_of(self), array, value, count)

    def fill_many(self, pairs: Iterable[tuple[cla.Array, Any]]) -> None:
        """`fill` each (array, value) in turn. Small arrays share a launch, up to 120 of them."""
        fill_many(runtime_of(self), pairs)

    def copy(self, target: cla.Array, source: Any, count: int | cla.Array | None = None, indices: Any = None) -> None:
        """Set `target[:count]` to `source[:count]`, or to `source[indices[:count]]`. The two may overlap.

        `target` is (m, ...), `source` is (n, ...) of the same type, and `indices` is (k,).
        `count` is as for `fill`, and by default all of `source` or of `indices`. This does not wait.
        An index out of range is an error on the host. On the device, it leaves its row of `target` as it was.
        """
        copy(runtime_of(self), target, source, count, indices)

    def record(self) -> Recording:
        """`with device.record() as steps:` runs the block and keeps this thread's launches for `steps.replay()`."""
        return Recording(runtime_of(self).stream)

    def compile(self, source: str, **constants: Constant) -> Program:
        """Build OpenCL C source, with each keyword defined as a macro. Kernels are the result's attributes.

        A program is built once for each source and set of constants.
        """
        return compiled(runtime_of(self), source, constants)

    def synchronize(self) -> None:
        """Wait until all work sent to this device is done."""
        runtime_of(self).synchronize()

    def release(self) -> None:
        """Give back the memory kept for reuse, and forget compiled programs. Arrays and the device stay usable."""
        runtime_of(self).release()

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, ({name: getattr(self, name) for name in _DESCRIPTION},)

    def __copy__(self) -> Device:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Device:
        return self

    def __repr__(self) -> str:
        return f"<Device {self.label} ({self.kind})>"

    def _repr_html_(self) -> str:
        rows = {
            "driver": f"{self.driver} {self.handle.driver_version}",
            "kind": self.kind,
            "compute units": self.limits.compute_units,
            "memory": size_in_bytes(self.limits.memory),
            "largest buffer": size_in_bytes(self.limits.largest_buffer),
            "local memory": size_in_bytes(self.limits.local_memory),
            "largest work-group": self.limits.work_group,
            "float64": "yes" if self.limits.float64 else "no",
        }
        return html_table(self.name, rows)


def runtime_of(device: Device) -> Runtime:
    """The machinery behind a device."""
    _refuse_if_unusable(device)
    if device._runtime is None:
        with device._opening:
            if device._queue is None:
                device._context = cl.Context([device._handle])
                device._queue = cl.CommandQueue(device._context)
            if device._runtime is None:
                stream = Stream(device._queue, device.label, device)
                device._runtime = Runtime(stream, device.limits, tuning_for(device.kind, device.name))
    return device._runtime


def device_of(runtime: Runtime) -> Device:
    """The device that a runtime is behind."""
    return runtime.stream.device


# ---- One Device for each of PyOpenCL's devices and queues

_known: dict[cl.Device | cl.CommandQueue, Device] = {}
_known_lock = threading.Lock()


def device_for(handle: cl.Device | cl.CommandQueue) -> Device:
    """The Device for a PyOpenCL device or queue. It is the same one each time."""
    forks.starting_drivers()
    with _known_lock:
        if handle not in _known:
            _known[handle] = _owner_of(handle) or Device(handle)
        return _known[handle]


def devices() -> list[Device]:
    """Every OpenCL device of this machine, best first. The list is empty if there is no driver."""
    return [device_for(handle) for handle in drivers.installed_devices()]


def listing(found: list[Device]) -> str:
    """A sentence that lists devices, for an error."""
    listed = "; ".join(f"{each.label} ({each.kind}, {each.selector})" for each in found)
    return f"This machine has: {listed or 'no device'}."


def _owner_of(handle: cl.Device | cl.CommandQueue) -> Device | None:
    """The known Device that has made a queue for itself."""
    if isinstance(handle, cl.CommandQueue):
        for device in _known.values():
            if device._queue is not None and device._queue == handle:
                return device
    return None


# ---- Other processes


def _unpickled(description: dict[str, Any]) -> Device:
    """The device that a pickle describes. This never raises, as a pool of workers would lose the task and wait."""
    absent = object.__new__(Device)
    vars(absent).update(description)
    if forks.inherited():
        absent._absence = forks.ADVICE
        return absent
    found = devices()
    alike = [each for each in found if each.label == absent.label]
    if alike:
        return next((each for each in alike if each.selector == absent.selector), alike[0])
    absent._absence = (
        f"{absent.label} came from another process, and is not here. {listing(found)} "
        'Send a choice such as "gpu" in its place, or none.'
    )
    return absent


def _refuse_if_unusable(device: Device) -> None:
    forks.refuse_if_inherited()
    if device._absence:
        raise DeviceError(device._absence)


def _keep_devices_after_fork() -> None:
    for device in _all_devices:
        forks.keep_for_good(device)


_all_devices: weakref.WeakSet[Device] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_keep_devices_after_fork)
