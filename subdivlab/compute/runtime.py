"""The machinery behind a `Device`, which is what the other packages compute with."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from numpy.typing import ArrayLike, DTypeLike

from subdivlab.caching import forget
from subdivlab.compute.compiler import Compiler
from subdivlab.compute.drivers import Limits, driver_of
from subdivlab.compute.memory import Memory
from subdivlab.compute.stream import Stream
from subdivlab.compute.tuning import Tuning
from subdivlab.tensors import without_tensors

_FLOAT32 = np.dtype(np.float32)
_FLOAT64 = np.dtype(np.float64)
_DRIVERS_WITH_CLANG_PREFETCH = ("PoCL", "Intel")


class Runtime:
    """One device's stream of commands, memory and compiler. `kernel` is the compiler's method of that name."""

    def __init__(self, stream: Stream, limits: Limits, tuning: Tuning) -> None:
        self.label = stream.label
        self.limits = limits
        self.tuning = tuning
        self.stream = stream
        self.memory = Memory(stream, limits, tuning)
        self.compiler = Compiler(stream, limits, tuning)
        self.kernel = self.compiler.kernel
        self._has_clang_prefetch = driver_of(stream.handle).startswith(_DRIVERS_WITH_CLANG_PREFETCH)

    @property
    def can_prefetch(self) -> bool:
        """The constant PREFETCH of kernels/compute/prefetch.cl."""
        return self.tuning.prefetches and self._has_clang_prefetch

    def real(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """The type in which to compute with data of type `dtype`."""
        is_float32 = dtype.kind == "f" and dtype.itemsize == _FLOAT32.itemsize  # in either byte order
        return _FLOAT32 if is_float32 or not self.limits.float64 else _FLOAT64

    def array(self, host_array: ArrayLike) -> cla.Array:
        """A copy of a NumPy array on the device, in C order."""
        host = np.asarray(without_tensors(host_array, "The array"), order="C")
        if host.dtype.hasobject:
            raise TypeError("An array of Python objects cannot go to a device.")
        host = host.astype(host.dtype.newbyteorder("="), copy=False)
        return self.wrap(self.memory.new_copy(host), host.shape, host.dtype)

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> cla.Array:
        """A device array whose contents are not yet set. The shape is trusted."""
        shape = tuple(map(int, shape)) if isinstance(shape, tuple) else (int(shape),)
        dtype = np.dtype(dtype)
        return self.wrap(self.memory.buffer(math.prod(shape) * dtype.itemsize), shape, dtype)

    def wrap(self, buffer: cl.Buffer, shape: tuple[int, ...], dtype: np.dtype[Any]) -> cla.Array:
        """A C-ordered array over `buffer`, made without PyOpenCL's slow checks."""
        return cla.Array(
            None,
            shape,
            dtype,
            data=buffer,
            strides=packed_strides(shape[1:], dtype.itemsize) if shape else (),
            _size=math.prod(shape),
            _context=self.stream.context,
            _queue=self.stream.queue,
            _fast=True,
        )

    def synchronize(self) -> None:
        """Wait until all work is done."""
        self.stream.queue.finish()

    def release(self) -> None:
        """Forget compiled programs and planned launches, and free the memory that is kept for reuse."""
        self.synchronize()
        forget(self)
        forget(self.compiler)
        self.memory.release()


@lru_cache
def packed_strides(row_shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    """Those of an array in C order, with any number of rows."""
    strides = [itemsize]
    for length in reversed(row_shape):
        strides.insert(0, strides[0] * max(length, 1))
    return tuple(strides)
