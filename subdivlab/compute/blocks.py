"""Host memory for large results, pooled because fresh pages cost more than the kernels that fill them."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
import threading
import weakref
from collections import deque
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from subdivlab.compute.forks import keep_for_good

KEPT = 1 << 29  # bytes that a pool may keep idle, besides its latest block
_PINNED = 1 << 30  # bytes that may be locked for fast transfers
_MOVE_TO_ADDRESS = 3  # MREMAP_MAYMOVE | MREMAP_FIXED


class HostPool:
    """Blocks of whole pages, pinned for a queue's transfers if one is given."""

    def __init__(self) -> None:
        self._idle: deque[_Block] = deque()
        self._pinned = 0
        self._lock = threading.Lock()

    def array(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], nbytes: int, pinned_for: cl.CommandQueue | None
    ) -> NDArray[Any]:
        """An empty array. Its block comes back when the last view of it is gone."""
        with self._lock:
            block = next((b for b in reversed(self._idle.copy()) if nbytes <= b.size <= 1.1 * nbytes), None)
            if block:
                self._idle.remove(block)
            else:
                self._trim(KEPT)
                block = _Block(nbytes, pinned_for if self._pinned + nbytes <= _PINNED else None)
                self._pinned += block.size * block.pinned
        array = np.asarray(_Lease(block, self._idle, shape, dtype))
        return array.view(dtype) if dtype.names else array

    def release(self) -> None:
        """Free every block that is not in use."""
        with self._lock:
            self._trim(0)

    def _trim(self, kept: int) -> None:
        while sum(block.size for block in self._idle.copy()) > kept:
            block = self._idle.popleft()
            self._pinned -= block.size * block.pinned


class _Block:
    def __init__(self, size: int, queue: cl.CommandQueue | None) -> None:
        self.size, self.pinned, self.leased = size, queue is not None, False
        room = size + 2 * mmap.PAGESIZE  # so that its pages hold nothing else
        if queue is None:
            self._memory = np.empty(room, np.uint8)
        else:
            buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, room)
            flags = cl.map_flags.WRITE_INVALIDATE_REGION
            self._memory, _ = cl.enqueue_map_buffer(queue, buffer, flags, 0, (room,), np.uint8)
            _pinned_blocks.add(weakref.ref(self, _pinned_blocks.discard))
        self.address = self._memory.ctypes.data + -self._memory.ctypes.data % mmap.PAGESIZE


class _Lease:
    """The base of a pooled NumPy array, and so of all its views."""

    def __init__(self, block: _Block, idle: deque[_Block], shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._block, self._idle, block.leased = block, idle, True
        self.__array_interface__ = {"version": 3, "shape": shape, "typestr": dtype.str, "data": (block.address, False)}

    def __del__(self) -> None:
        self._block.leased = False
        self._idle.append(self._block)  # no lock: the collector may call this while the pool holds it


# A driver may leave pinned pages out of a forked child, or share them with it. So those that hold results are copied
# before a fork, and the child moves the copies to where the originals were.
_pinned_blocks: set[weakref.ref[_Block]] = set()
_copies: dict[int, list[tuple[_Block, mmap.mmap]]] = {}  # by the thread that is forking


def _copy_pinned() -> None:
    copies = _copies[threading.get_ident()] = []
    for reference in _pinned_blocks.copy():
        if (block := reference()) and block.leased:
            copies.append((block, mmap.mmap(-1, block.size, mmap.MAP_PRIVATE)))
            ctypes.memmove(_address(copies[-1][1]), block.address, block.size)


def _move_copies() -> None:
    for block, copy in _copies.pop(threading.get_ident()):
        start, size = ctypes.c_void_p(_address(copy)), ctypes.c_size_t(block.size)
        ctypes.CDLL(None).mremap(start, size, size, _MOVE_TO_ADDRESS, ctypes.c_void_p(block.address))
        keep_for_good(copy)  # closing it would unmap whatever comes to lie there
    _pinned_blocks.clear()


def _drop_copies() -> None:
    del _copies[threading.get_ident()]


def _address(pages: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(pages))


if sys.platform == "linux":
    os.register_at_fork(before=_copy_pinned, after_in_parent=_drop_copies, after_in_child=_move_copies)
