"""A device's buffers, and moving arrays between them and the host."""

import math
import warnings
from functools import cached_property
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.tools import DeferredAllocator, ImmediateAllocator, MemoryPool

from subdivlab.compute import forks
from subdivlab.compute.drivers import Limits, driver_of
from subdivlab.compute.host_pool import MOST_IDLE_BYTES, HostPool
from subdivlab.compute.launches import is_recording
from subdivlab.compute.stream import Enqueue, Stream, open_profiles
from subdivlab.compute.tuning import Tuning
from subdivlab.errors import DeviceError, TooLargeError
from subdivlab.text import size_in_bytes

_SMALL_BYTES = 2**17  # a smaller host array is quicker to copy than to pool or to map
_LARGEST_POOLED_SHARE = 0.9  # of the largest buffer. The pool would round a larger size up past the limit
_KEPT_BESIDE_NEW = 2  # the idle bytes that may stay, besides the usual ones, for each byte of the latest buffer
# A buffer that is reused suggests that a call is being repeated, and will want the other idle ones soon. So those are
# freed only if they stay idle through more requests than one call makes.
_MOST_REUSES_BESIDE_IDLE = 500
_LARGEST_FILL_PATTERN = 128  # bytes. OpenCL's patterns are powers of two up to this
_ROUND_COPY_BYTES = 2**13
_FLAGS = cl.mem_flags


class Memory:
    """One device's pools. A block goes back to its pool when the last array over it is gone."""

    def __init__(self, stream: Stream, limits: Limits, tuning: Tuning) -> None:
        self._stream = stream
        self._largest_buffer = limits.largest_buffer
        self._shared = tuning.shares_host_memory
        self._takes_any_pointer = self._shared and _has_system_sharing(stream.handle)
        self._alignment = _alignment_for_sharing(stream.handle)
        self._buffers = _new_pool(stream)
        self._most_idle_bytes = max(MOST_IDLE_BYTES, limits.memory * tuning.idle_memory_share)
        self._reuses_beside_idle = 0
        self._host = HostPool(pinned_for=None if self._shared else stream.context)

    def buffer(self, nbytes: int) -> cl.Buffer:
        """A device buffer of at least `nbytes`."""
        self._check(nbytes)
        pool = self._buffers
        bytes_before = pool.managed_bytes
        try:
            if nbytes > self._largest_buffer * _LARGEST_POOLED_SHARE:
                return cl.Buffer(self._stream.context, _FLAGS.READ_WRITE, nbytes)
            buffer = pool.allocate(nbytes or 1)  # OpenCL has no empty buffers
        except cl.Error as error:
            raise TooLargeError(f"{self._stream.label} has no room for {size_in_bytes(nbytes)} more.") from error
        bytes_after = pool.managed_bytes
        if bytes_after - pool.active_bytes <= self._most_idle_bytes + nbytes * _KEPT_BESIDE_NEW:
            self._reuses_beside_idle = 0
        elif bytes_after == bytes_before and self._reuses_beside_idle < _MOST_REUSES_BESIDE_IDLE:
            self._reuses_beside_idle += 1
        else:
            pool.free_held()
        return buffer

    def upload(self, array: NDArray[Any]) -> cl.Buffer:
        """A buffer with a copy of `array`, in C order, for the kernels that follow. This does not wait."""
        if self._shared or open_profiles or not 0 < array.nbytes <= _LARGEST_FILL_PATTERN:
            return self.new_copy(array)
        # A GPU's driver is slow to make a new buffer, and to free it. A fill takes its pattern along, and needs none.
        size = 1 << (array.nbytes - 1).bit_length()
        pattern = np.frombuffer(array.tobytes().ljust(size, b"\0"), np.uint8)
        buffer = self.buffer(size)
        cl.enqueue_fill_buffer(self._stream.queue, buffer, pattern, 0, size)
        return buffer

    def pooled_copy(self, array: NDArray[Any]) -> cl.Buffer:
        """Like `upload`, but it may wait. The pool is quicker to fill than new memory, unless that is the host's."""
        if array.nbytes <= (_SMALL_BYTES if self._shared else _LARGEST_FILL_PATTERN):
            return self.upload(array)
        buffer = self.buffer(array.nbytes)
        self.write(buffer, array)
        return buffer

    def new_copy(self, array: NDArray[Any]) -> cl.Buffer:
        """Like `upload`, but any queue may use the buffer at once."""
        if not array.nbytes:
            return self.buffer(0)
        self._check(array.nbytes)
        if open_profiles:  # a buffer that is made with its contents has no event to time
            buffer = cl.Buffer(self._stream.context, _FLAGS.READ_WRITE, array.nbytes)
            self.write(buffer, array)
            return buffer
        flags = _FLAGS.READ_WRITE | _FLAGS.COPY_HOST_PTR
        return cl.Buffer(self._stream.context, flags, hostbuf=np.ascontiguousarray(array))

    def write(self, buffer: cl.Buffer, array: NDArray[Any]) -> None:
        """Copy `array` to the start of `buffer`, after the work before it. This waits."""
        bulk, rest = self._in_two_parts(np.ascontiguousarray(array))

        def enqueue(queue: cl.CommandQueue, after: list[cl.Event] | None) -> cl.Event:
            if rest is not None:
                cl.enqueue_copy(queue, buffer, rest, dst_offset=bulk.nbytes, wait_for=after)
            return cl.enqueue_copy(queue, buffer, bulk, wait_for=after)

        if array.nbytes:
            self._stream.transfer("upload", array.nbytes, enqueue)

    def start_write(self, buffer: cl.Buffer, array: NDArray[Any]) -> cl.Event:
        """Like `write`, for a contiguous array that nobody will change. This waits only when the event is dropped."""

        def enqueue(queue: cl.CommandQueue, after: list[cl.Event] | None) -> cl.Event:
            return cl.enqueue_copy(queue, buffer, array, is_blocking=False, wait_for=after)

        return self._stream.transfer("upload", array.nbytes, enqueue)

    def start_read(self, array: NDArray[Any], buffer: cl.Buffer) -> cl.Event:
        """Like `read`, but later work goes on beside it, and must leave `buffer` alone. Wait for the event."""

        def enqueue(queue: cl.CommandQueue, after: list[cl.Event] | None) -> cl.Event:
            earlier = cl.enqueue_marker(queue, wait_for=after)
            queue.flush()
            side_queue = queue if open_profiles else self._side_queue  # a profile times one command after another
            event = cl.enqueue_copy(side_queue, array, buffer, is_blocking=False, wait_for=[earlier])
            side_queue.flush()
            return event

        self._refuse_while_recording()
        return self._stream.transfer("download", array.nbytes, enqueue)

    def read(self, array: NDArray[Any], buffer: cl.Buffer, start: int = 0) -> None:
        """Fill a contiguous array from byte `start` of `buffer` on, after the work before it. This waits."""
        bulk, rest = self._in_two_parts(array)

        def enqueue(queue: cl.CommandQueue, after: list[cl.Event] | None) -> cl.Event:
            if rest is not None:
                cl.enqueue_copy(queue, rest, buffer, src_offset=start + bulk.nbytes, wait_for=after)
            return cl.enqueue_copy(queue, bulk, buffer, src_offset=start, wait_for=after)

        if array.nbytes:
            self._download(array, enqueue)

    def borrow(self, array: NDArray[Any], *, write: bool = False) -> cl.Buffer:
        """A buffer for a contiguous array, which must outlive the kernels that use it. Memory is shared if possible."""
        self._refuse_while_recording()
        if not self._shared or not array.nbytes:
            return self.buffer(array.nbytes) if write else self.upload(array)
        self._check(array.nbytes)
        small = array.nbytes < _SMALL_BYTES
        if self._takes_any_pointer and (array.flags.writeable or small):
            # Making a buffer and mapping it would be most of a small call. PyOpenCL refuses read-only arrays here.
            return cl.SVM(array if array.flags.writeable else array.copy())
        if not write and not small and array.ctypes.data % self._alignment:
            aligned = self.host_array(array.shape, array.dtype)  # the driver's own copy would go to fresh pages
            aligned[...] = array
            array = aligned
        flags = _FLAGS.USE_HOST_PTR | (_FLAGS.READ_WRITE if write else _FLAGS.READ_ONLY)
        return cl.Buffer(self._stream.context, flags, hostbuf=array)

    def receive(self, array: NDArray[Any], buffer: cl.Buffer) -> None:
        """Wait until `array` holds what kernels wrote to the buffer that was borrowed for it."""
        if isinstance(buffer, cl.SVM):
            self._stream.queue.finish()
            if open_profiles:  # nothing moves, but the result has arrived
                self._download(array, lambda queue, after: cl.enqueue_marker(queue, wait_for=after))
        elif self._shared and array.nbytes >= _SMALL_BYTES:  # for a read, Intel's driver would copy it onto itself

            def enqueue_map(queue: cl.CommandQueue, after: list[cl.Event] | None) -> cl.Event:
                flags = cl.map_flags.READ
                _, event = cl.enqueue_map_buffer(queue, buffer, flags, 0, (array.nbytes,), np.uint8, wait_for=after)
                return event

            self._download(array, enqueue_map)
        else:
            self.read(array, buffer)

    def host_array(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
        """An empty NumPy array that the device can fill quickly."""
        nbytes = math.prod(shape) * dtype.itemsize
        if nbytes < _SMALL_BYTES:
            return np.empty(shape, dtype)
        self._check(nbytes)
        return self._host.array(shape, dtype, nbytes)

    def release(self) -> None:
        """Free every block that is not in use."""
        self._buffers.free_held()
        self._host.release()

    @cached_property
    def _side_queue(self) -> cl.CommandQueue:
        return cl.CommandQueue(self._stream.context, self._stream.handle)

    def _in_two_parts(self, array: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """A contiguous array as a round number of bytes and the rest, or whole if that is as quick to copy.

        Intel's CPU driver copies in work-groups whose size divides the count. A prime count takes it 100 times as long.
        """
        rest_bytes = array.nbytes % _ROUND_COPY_BYTES
        if not self._shared or array.nbytes < 2 * _ROUND_COPY_BYTES or rest_bytes == 0 or not array.flags.c_contiguous:
            return array, None
        all_bytes = array.reshape(-1).view(np.uint8)
        return all_bytes[:-rest_bytes], all_bytes[-rest_bytes:]

    def _download(self, array: NDArray[Any], enqueue: Enqueue) -> None:
        self._refuse_while_recording()
        self._stream.transfer("download", array.nbytes, enqueue)

    def _refuse_while_recording(self) -> None:
        if is_recording(self._stream):
            raise DeviceError(
                "A result cannot come back to the host while launches are being recorded. Use device arrays. "
                "If they are, make the same call once before recording, so that its tables are ready."
            )

    def _check(self, nbytes: int) -> None:
        """Refuse an allocation that cannot work."""
        forks.refuse_if_inherited()
        if nbytes > self._largest_buffer:
            raise TooLargeError(
                f"An array of {size_in_bytes(nbytes)} is too large for {self._stream.label}, "
                f"whose buffers hold {size_in_bytes(self._largest_buffer)} at most."
            )


def _new_pool(stream: Stream) -> MemoryPool:
    """A pool whose buffers take their memory at once, so that it can free idle ones if there is none left.

    PyOpenCL does that by migrating each new buffer. NVIDIA's driver crashes if it must put such a command off, behind
    an event or while another thread builds a program. So there a buffer takes its memory when it is first used.
    """
    if "NVIDIA" not in driver_of(stream.handle):
        return MemoryPool(ImmediateAllocator(stream.queue))
    with warnings.catch_warnings(action="ignore"):  # PyOpenCL's, that a pool should allocate at once
        return MemoryPool(DeferredAllocator(stream.context))


def _has_system_sharing(device: cl.Device) -> bool:
    """Whether kernels can use any host memory as it is: OpenCL 2's fine-grained system sharing."""
    try:
        return bool(device.svm_capabilities & cl.device_svm_capabilities.FINE_GRAIN_SYSTEM)
    except (cl.Error, AttributeError):  # the driver, or PyOpenCL's build, has OpenCL 1.2 only
        return False


def _alignment_for_sharing(device: cl.Device) -> int:
    """A driver copies host memory whose address is not a multiple of this. PoCL takes any, whatever it reports."""
    return 1 if driver_of(device) == "PoCL" else device.mem_base_addr_align // 8
