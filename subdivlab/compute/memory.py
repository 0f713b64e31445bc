"""A device's buffers, and moving arrays between them and the host."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.tools import ImmediateAllocator, MemoryPool

from subdivlab.compute.blocks import KEPT, HostPool
from subdivlab.compute.watch import Enqueue, profiles, recordings, submit, watchers
from subdivlab.errors import DeviceError, TooLargeError
from subdivlab.text import size_in_bytes

if TYPE_CHECKING:
    from subdivlab.compute.device import Device

_SMALL = 1 << 17  # host arrays under this many bytes are not worth pooling
_FLAGS = cl.mem_flags


class Memory:
    """One device's pools. A block goes back to its pool when the last array over it is gone."""

    def __init__(self, device: Device) -> None:
        self.shared = device.kind == "cpu"  # kernels read and write host arrays in place
        self._device, self._largest = device, device.limits.largest_buffer
        self._alignment = 1 if device.driver == "PoCL" else device.handle.mem_base_addr_align // 8
        self._any_pointer = self.shared and _takes_any_pointer(device.handle)
        self._buffers = MemoryPool(ImmediateAllocator(device.queue))
        self._host = HostPool()

    def buffer(self, nbytes: int) -> cl.Buffer:
        """A device buffer of at least `nbytes`."""
        pool = self._buffers
        try:
            if nbytes > self._largest * 0.9:  # the pool would round it up too far
                self._check(nbytes)
                return cl.Buffer(self._device.context, _FLAGS.READ_WRITE, nbytes)
            buffer = pool.allocate(nbytes or 1)
        except cl.Error as error:
            raise TooLargeError(f"{self._device.label} has no room for {size_in_bytes(nbytes)} more.") from error
        if pool.managed_bytes - pool.active_bytes > KEPT + 2 * nbytes:
            pool.free_held()
        return buffer

    def upload(self, array: NDArray[Any]) -> cl.Buffer:
        """A buffer with a copy of `array`, in C order."""
        if not array.nbytes:
            return self.buffer(0)
        self._check(array.nbytes)
        if watchers and profiles():  # a buffer that is made with its contents has no event to time
            buffer = cl.Buffer(self._device.context, _FLAGS.READ_WRITE, array.nbytes)
            self.write(buffer, array)
            return buffer
        flags = _FLAGS.READ_WRITE | _FLAGS.COPY_HOST_PTR
        return cl.Buffer(self._device.context, flags, hostbuf=np.ascontiguousarray(array))

    def write(self, buffer: cl.Buffer, array: NDArray[Any]) -> None:
        """Copy `array` to the start of `buffer`, after the work before it. This waits."""
        if array.nbytes:
            host = np.ascontiguousarray(array)
            self._transfer("upload", host, lambda queue, after: cl.enqueue_copy(queue, buffer, host, wait_for=after))

    def read(self, array: NDArray[Any], buffer: cl.Buffer, start: int = 0) -> None:
        """Fill a contiguous array from byte `start` of `buffer` on, after the work before it. This waits."""
        if array.nbytes:
            self._transfer(
                "download",
                array,
                lambda queue, after: cl.enqueue_copy(queue, array, buffer, src_offset=start, wait_for=after),
            )

    def borrow(self, array: NDArray[Any], *, write: bool = False) -> cl.Buffer:
        """A buffer for a contiguous array, which must outlive the kernels that use it. Memory is shared if possible."""
        if watchers:
            self._check_not_recording()
        if not (self.shared and array.nbytes):
            return self.buffer(array.nbytes) if write else self.upload(array)
        self._check(array.nbytes)
        if self._any_pointer and not watchers and (array.flags.writeable or array.nbytes < _SMALL):
            # Making a buffer and mapping it would be most of a small call. PyOpenCL refuses read-only arrays here.
            return cl.SVM(array if array.flags.writeable else array.copy())
        if not write and array.nbytes >= _SMALL and array.ctypes.data % self._alignment:
            given, array = array, self.host_array(array.shape, array.dtype)  # the driver would copy it to fresh pages
            array[...] = given
        flags = _FLAGS.USE_HOST_PTR | (_FLAGS.READ_WRITE if write else _FLAGS.READ_ONLY)
        return cl.Buffer(self._device.context, flags, hostbuf=array)

    def receive(self, array: NDArray[Any], buffer: cl.Buffer) -> None:
        """Wait until `array` holds what kernels wrote to the buffer borrowed for it."""
        if isinstance(buffer, cl.SVM):
            self._device.queue.finish()
        elif self.shared and array.nbytes >= _SMALL:  # Intel's driver would copy it onto itself for a read
            whole = buffer, cl.map_flags.READ, 0, (array.nbytes,), np.uint8
            self._transfer(
                "download", array, lambda queue, after: cl.enqueue_map_buffer(queue, *whole, wait_for=after)[1]
            )
        else:
            self.read(array, buffer)

    def host_array(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        """An empty NumPy array that the device can fill quickly."""
        nbytes = math.prod(shape) * dtype.itemsize
        if nbytes < _SMALL:
            return np.empty(shape, dtype)
        self._check(nbytes)
        return self._host.array(shape, dtype, nbytes, None if self.shared else self._device.queue)

    def release(self) -> None:
        """Free every block that is not in use."""
        self._buffers.free_held()
        self._host.release()

    def _transfer(self, name: str, array: NDArray[Any], enqueue: Enqueue) -> None:
        if not watchers:
            enqueue(self._device.queue, None)
            return
        if name == "download":
            self._check_not_recording()
        submit(self._device, "transfer", name, enqueue, bytes=array.nbytes)

    def _check_not_recording(self) -> None:
        if recordings(self._device):
            raise DeviceError(
                "A result cannot come back to the host while launches are being recorded. Use device arrays. "
                "If they are, make the same call once before recording, so that its tables are ready."
            )

    def _check(self, nbytes: int) -> None:
        if nbytes > self._largest:
            raise TooLargeError(
                f"An array of {size_in_bytes(nbytes)} is too large for {self._device.label}, "
                f"whose buffers hold {size_in_bytes(self._largest)} at most."
            )


def _takes_any_pointer(handle: cl.Device) -> bool:
    """Whether kernels can use any host memory as it is: OpenCL 2's fine-grained system sharing."""
    try:
        return bool(handle.svm_capabilities & cl.device_svm_capabilities.FINE_GRAIN_SYSTEM)
    except (cl.Error, AttributeError):  # the driver, or PyOpenCL's build, has OpenCL 1.2 only
        return False
