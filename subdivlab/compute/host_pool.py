"""Host memory for large results. It is pooled, because fresh pages cost more than the kernels that fill them."""

import mmap
import threading
from collections import deque
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

MOST_IDLE_BYTES = 2**29  # that a pool keeps, besides its latest block
_MOST_PINNED_BYTES = 2**30
_MOST_WASTE = 1.1  # a block serves a request if it is at most this many times as large


class _Block:
    """Whole pages of ordinary memory, which a forked process inherits like any others.

    Given a context, they are also pinned, which makes a download from a GPU about three times as fast. Drivers pin
    the memory under a USE_HOST_PTR buffer for as long as it exists. No kernel ever uses that buffer.
    """

    def __init__(self, size: int, pinned_for: cl.Context | None) -> None:
        self.size = size
        self._room = np.empty(size + 2 * mmap.PAGESIZE, np.uint8)
        first = -self._room.ctypes.data % mmap.PAGESIZE
        pages = self._room[first : first + size]
        self.address = pages.ctypes.data
        self.pinned_bytes = size if pinned_for else 0
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        self._pin = cl.Buffer(pinned_for, flags, hostbuf=pages) if pinned_for else None


class _Lease:
    """The base of a pooled NumPy array, and so of all its views. When the last of them is gone, the block is idle."""

    def __init__(self, block: _Block, idle: deque[_Block], shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._block = block
        self._idle = idle
        self.__array_interface__ = {"version": 3, "shape": shape, "typestr": dtype.str, "data": (block.address, False)}

    def __del__(self) -> None:
        self._idle.append(self._block)  # with no lock: the collector may call this while the pool holds it


class HostPool:
    """Blocks of host memory, pinned for transfers from a context's device if one is given."""

    def __init__(self, pinned_for: cl.Context | None) -> None:
        self._pinned_for = pinned_for
        self._idle: deque[_Block] = deque()  # the oldest first
        self._pinned_bytes = 0
        self._lock = threading.Lock()

    def array(self, shape: tuple[int, ...], dtype: np.dtype[Any], nbytes: int) -> NDArray[Any]:
        """An empty array. Its block comes back when the last view of it is gone."""
        with self._lock:
            block = self._idle_block(nbytes) or self._new_block(nbytes)
        array = np.asarray(_Lease(block, self._idle, shape, dtype))
        return array.view(dtype) if dtype.names else array  # the array interface has dropped a record's fields

    def release(self) -> None:
        """Free every block that is not in use."""
        with self._lock:
            self._trim(0)

    def _idle_block(self, nbytes: int) -> _Block | None:
        for block in reversed(self._idle.copy()):
            if nbytes <= block.size <= _MOST_WASTE * nbytes:
                self._idle.remove(block)
                return block
        return None

    def _new_block(self, nbytes: int) -> _Block:
        self._trim(MOST_IDLE_BYTES)
        may_pin = self._pinned_bytes + nbytes <= _MOST_PINNED_BYTES
        block = _Block(nbytes, self._pinned_for if may_pin else None)
        self._pinned_bytes += block.pinned_bytes
        return block

    def _trim(self, kept_bytes: int) -> None:
        while sum(block.size for block in self._idle.copy()) > kept_bytes:
            self._pinned_bytes -= self._idle.popleft().pinned_bytes
