"""A device: one in-order queue, with its programs and its memory."""

from __future__ import annotations

import math
import os
import threading
import weakref
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, TypeVar

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import ArrayLike, DTypeLike, NDArray

from subdivlab.compute import forks
from subdivlab.compute.call import Call
from subdivlab.compute.copy import copy
from subdivlab.compute.drivers import kind_of, selector_of
from subdivlab.compute.fill import fill, fill_many
from subdivlab.compute.memory import Memory
from subdivlab.compute.program import Constant, Program
from subdivlab.compute.recording import Recording
from subdivlab.errors import DeviceError
from subdivlab.text import html_table, size_in_bytes

_T = TypeVar("_T")
_REMEMBERED = 512
_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)


@dataclass(frozen=True)
class Limits:
    """What a device can hold and run. Sizes are in bytes."""

    memory: int
    largest_buffer: int
    local_memory: int
    work_group: int
    compute_units: int
    float64: bool


class Device:
    """An OpenCL device. Get one from `subdivlab.device()`. Several threads may use it at once.

    It has a `name`, a `driver`, a `kind` ("gpu", "cpu" or "accelerator") and `limits`. Its `selector` is the value
    of PYOPENCL_CTX that picks it on this machine.

    From a pickle it becomes that process's device of the same name and driver, with the same selector if there are
    several. If there is none, it can still be passed on, and using it raises `DeviceError`.
    """

    usable = True

    def __init__(self, handle: cl.Device | cl.CommandQueue) -> None:
        forks.starting_drivers()
        self._queue = handle if isinstance(handle, cl.CommandQueue) else None
        if self._queue and self._queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
            raise DeviceError("The queue runs commands out of order. Pass an in-order queue, PyOpenCL's default.")
        if self._queue:
            self.context = self._queue.context
        self.handle: cl.Device = self._queue.device if self._queue else handle
        self.name: str = self.handle.name.strip()
        self.driver: str = self.handle.platform.name.replace("Portable Computing Language", "PoCL")
        self.kind, self.selector = kind_of(self.handle), selector_of(self.handle)
        self.limits = Limits(
            memory=self.handle.global_mem_size,
            largest_buffer=self.handle.max_mem_alloc_size,
            local_memory=self.handle.local_mem_size,
            work_group=self.handle.max_work_group_size,
            compute_units=self.handle.max_compute_units,
            float64="cl_khr_fp64" in self.handle.extensions,
        )
        self.last_event: cl.Event | None = None
        self._programs: dict[Any, Program] = {}
        self._remembered: dict[Hashable, Any] = {}
        self._compiling, self._opening = threading.Lock(), threading.Lock()
        _everyone.add(self)

    @property
    def label(self) -> str:
        """The device's name and its driver's."""
        return f"{self.name}, {self.driver}"

    @cached_property
    def queue(self) -> cl.CommandQueue:
        """The PyOpenCL queue on which all of this device's work runs, in order."""
        with self._opening:
            if self._queue is None:
                self.context = cl.Context([self.handle])  # Intel's queues do not keep their context alive
                self._queue = cl.CommandQueue(self.context)
            return self._queue

    @cached_property
    def timed_queue(self) -> cl.CommandQueue:
        """Where commands run under a profile: `queue` if it has timestamps, or else a second one.

        For subdivlab's own use.
        """
        timestamps = cl.command_queue_properties.PROFILING_ENABLE
        return (
            self.queue if self.queue.properties & timestamps else cl.CommandQueue(self.context, self.handle, timestamps)
        )

    @cached_property
    def context(self) -> cl.Context:
        """The queue's PyOpenCL context."""
        return self.queue.context

    @cached_property
    def memory(self) -> Memory:
        """The pools that temporary buffers and results come from. For subdivlab's own use."""
        return Memory(self)

    def owns(self, queue: cl.CommandQueue) -> bool:
        """Whether `queue` is this device's. For subdivlab's own use."""
        return self._queue is not None and self._queue == queue

    def real(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """The type in which this device computes with data of type `dtype`."""
        single = (dtype.kind == "f" and dtype.itemsize == 4) or not self.limits.float64
        return _FLOAT32 if single else _FLOAT64

    def array(self, host_array: ArrayLike) -> cla.Array:
        """A copy of a NumPy array of any shape and type on this device, in C order."""
        host = np.asarray(host_array, order="C")
        if host.dtype.hasobject:
            raise TypeError("An array of Python objects cannot go to a device.")
        host = host.astype(host.dtype.newbyteorder("="), copy=False)
        return self.wrap(self.memory.upload(host), host.shape, host.dtype)

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> cla.Array:
        """An array on this device, with its contents not yet set."""
        template = np.broadcast_to(np.empty((), dtype), shape)
        return self.wrap(self.memory.buffer(template.nbytes), template.shape, template.dtype)

    def read(self, array: cla.Array) -> NDArray[Any]:
        """A NumPy copy of a device array. Unlike `array.get()`, it takes slices with gaps and shows in profiles."""
        if not isinstance(array, cla.Array):
            raise TypeError(f"array must be a device array, not {type(array).__name__}.")
        host = self.memory.host_array(array.shape, array.dtype)
        if host.size:
            with Call(self, array) as call:
                rows = call.input(array if array.shape else array.reshape(1), array.dtype)
                self.memory.read(host, rows.buffer, rows.start * array.dtype.itemsize)
        return host

    def fill(self, array: cla.Array, value: Any, count: int | cla.Array | None = None) -> None:
        """Set the first `count` rows of a device array, or of a slice of one, to a number, a record or a row.

        `array` is (rows, ...), and `value` broadcasts to (...).
        `count` is an int, or a one-element device array that is read and clamped on the device. This does not wait.
        """
        fill(self, array, value, count)

    def fill_many(self, pairs: Iterable[tuple[cla.Array, Any]]) -> None:
        """`fill` each (array, value) in turn. Small arrays share a launch, up to 120 of them."""
        fill_many(self, pairs)

    def copy(self, target: cla.Array, source: Any, count: int | cla.Array | None = None, indices: Any = None) -> None:
        """Set `target[:count]` to `source[:count]`, or to `source[indices[:count]]`. The two may overlap.

        `target` is (m, ...), `source` is (n, ...) of the same type, and `indices` is (k,).
        `count` is as for `fill`, and by default all of `source` or of `indices`. This does not wait.
        An index out of range is an error on the host. On the device, it leaves its row of `target` as it was.
        """
        copy(self, target, source, count, indices)

    def record(self) -> Recording:
        """`with device.record() as steps:` runs the block and keeps this thread's launches for `steps.replay()`."""
        return Recording(self)

    def wrap(self, buffer: cl.Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> cla.Array:
        """A C-ordered array over `buffer`, made without PyOpenCL's slow checks. For subdivlab's own use."""
        strides = [dtype.itemsize] * len(shape)
        for axis in range(len(shape) - 1, 0, -1):
            strides[axis - 1] = strides[axis] * max(shape[axis], 1)
        known = {"_size": math.prod(shape), "_context": self.context, "_queue": self.queue, "_fast": True}
        return cla.Array(None, shape, dtype, data=buffer, strides=tuple(strides), **known)

    def compile(self, source: str, **constants: Constant) -> Program:
        """Build OpenCL C source, with each keyword defined as a macro. Kernels are the result's attributes.

        A program is built once for each source and set of constants.
        """
        if not isinstance(source, str):
            raise TypeError(f"source must be OpenCL C in a string, not {type(source).__name__}.")
        return self._build(("dispatch",), source, constants)

    def program(self, *files: str, **constants: Constant) -> Program:
        """Like `compile`, for the named files of `subdivlab.kernels`, joined in order. For subdivlab's own use."""
        return self._build(("common", *files), None, constants)

    def remember(self, key: Hashable, make: Callable[[], _T]) -> _T:
        """`make()`, kept under `key` until `release` or until many others have come. For subdivlab's own use."""
        found = self._remembered.get(key)
        if found is None:
            if len(self._remembered) >= _REMEMBERED:
                self._remembered.clear()
            found = self._remembered[key] = make()
        return found

    def synchronize(self) -> None:
        """Wait until all work sent to this device is done."""
        self.queue.finish()

    def release(self) -> None:
        """Give back the memory kept for reuse, and forget compiled programs. Arrays and the device stay usable."""
        self.synchronize()
        with self._compiling:
            self._programs.clear()
        self._remembered.clear()
        self.memory.release()

    def _build(self, files: tuple[str, ...], source: str | None, constants: dict[str, Constant]) -> Program:
        key = (files, source, *sorted((name, repr(value)) for name, value in constants.items()))
        with self._compiling:
            if key not in self._programs:
                self._programs[key] = Program(self, files, source, constants)
            return self._programs[key]

    def __reduce__(self) -> tuple[Any, ...]:
        from subdivlab.compute.selection import arrived

        return arrived, ({name: getattr(self, name) for name in ("name", "driver", "kind", "selector", "limits")},)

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


class Unreachable(Device):
    """A device that this process cannot use. Every way to its driver, and to its locks, raises an error."""

    usable = False

    def __init__(self, description: dict[str, Any], reason: str) -> None:
        vars(self).update(description, reason=reason)

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise DeviceError(vars(self)["reason"])

    handle = queue = timed_queue = context = memory = property(_refuse)
    owns = real = remember = _build = _refuse  # type: ignore[assignment]


def _disown_after_fork() -> None:
    """Changing the devices' class reaches all that hold one, and costs other processes' calls nothing."""
    inherited = [device for device in _everyone if device.usable]
    if queues := {device._queue for device in inherited if device._queue is not None}:
        forks.guard_arrays(queues)
        forks.skip_drivers_at_exit()
    for device in inherited:
        forks.keep_for_good(device)
        device.__class__, vars(device)["reason"] = Unreachable, forks.ADVICE


_everyone: weakref.WeakSet[Device] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_disown_after_fork)
