"""A device: one in-order queue, with its programs and its memory."""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import ArrayLike, DTypeLike

from subdivlab.compute.drivers import kind_of
from subdivlab.compute.memory import Memory
from subdivlab.compute.program import Constant, Program, packaged_source
from subdivlab.errors import DeviceError
from subdivlab.text import html_table, size_in_bytes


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
    """An OpenCL device. Get one from `subdivlab.device()`. Several threads may use it at once."""

    def __init__(self, handle: cl.Device | cl.CommandQueue) -> None:
        self._queue = handle if isinstance(handle, cl.CommandQueue) else None
        if self._queue and self._queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
            raise DeviceError("The queue runs commands out of order. Pass an in-order queue, PyOpenCL's default.")
        if self._queue:
            self.context = self._queue.context
        self.handle: cl.Device = self._queue.device if self._queue else handle
        self.name: str = self.handle.name.strip()
        self.driver: str = self.handle.platform.name.replace("Portable Computing Language", "PoCL")
        self.kind = kind_of(self.handle)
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
        self._compiling, self._opening = threading.Lock(), threading.Lock()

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
    def context(self) -> cl.Context:
        """The queue's PyOpenCL context."""
        return self.queue.context

    @cached_property
    def memory(self) -> Memory:
        """The pools that temporary buffers and results come from."""
        return Memory(self)

    def owns(self, queue: cl.CommandQueue) -> bool:
        """Whether `queue` is this device's."""
        return self._queue is not None and self._queue == queue

    def real(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """The type in which this device computes with data of type `dtype`."""
        single = (dtype.kind == "f" and dtype.itemsize == 4) or not self.limits.float64
        return _FLOAT32 if single else _FLOAT64

    def array(self, host_array: ArrayLike) -> cla.Array:
        """A copy of a NumPy array on this device."""
        host = np.asarray(host_array, order="C")
        if host.dtype.hasobject:
            raise TypeError("An array of Python objects cannot go to a device.")
        host = host.astype(host.dtype.newbyteorder("="), copy=False)
        return self.wrap(self.memory.upload(host), host.shape, host.dtype)

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> cla.Array:
        """An array on this device, with its contents not yet set."""
        template = np.broadcast_to(np.empty((), dtype), shape)
        return self.wrap(self.memory.buffer(template.nbytes), template.shape, template.dtype)

    def wrap(self, buffer: cl.Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> cla.Array:
        """A C-ordered array over `buffer`, made without PyOpenCL's checks, which take longer than a launch."""
        strides = [dtype.itemsize] * len(shape)
        for axis in range(len(shape) - 1, 0, -1):
            strides[axis - 1] = strides[axis] * max(shape[axis], 1)
        known = {"_size": math.prod(shape), "_context": self.context, "_queue": self.queue, "_fast": True}
        return cla.Array(None, shape, dtype, data=buffer, strides=tuple(strides), **known)

    def compile(self, source: str, **constants: Constant) -> Program:
        """Build OpenCL C source, with each keyword defined as a macro. Kernels are the result's attributes.

        A program is built once for each source and set of constants, and cached on disk.
        """
        key = (source, *sorted((name, repr(value)) for name, value in constants.items()))
        with self._compiling:
            if key not in self._programs:
                self._programs[key] = Program(self, source, constants)
            return self._programs[key]

    def program(self, *files: str, **constants: Constant) -> Program:
        """Like `compile`, for the named files of `subdivlab.kernels`, joined in order."""
        return self.compile(packaged_source(files), **constants)

    def synchronize(self) -> None:
        """Wait until all work sent to this device is done."""
        self.queue.finish()

    def release(self) -> None:
        """Give back the memory kept for reuse, and forget compiled programs. Arrays and the device stay usable."""
        self.synchronize()
        with self._compiling:
            self._programs.clear()
        self.memory.release()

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


_FLOAT32, _FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
