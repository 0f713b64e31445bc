"""Calling a function of device arrays on CUDA tensors.

    tensor --PyTorch copies--> block --the function--> array --OpenCL copies--> block --PyTorch copies--> tensor

A GPU copies a million points in about 10 µs. In return, results are ordinary tensors that own their memory, and blocks
are in use only during a call, so a few of them serve every call.
"""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import torch

from subdivlab.autograd.conversion import numpy_type
from subdivlab.autograd.cuda.block import Block, Parcel, gpu_with
from subdivlab.autograd.cuda.kernels import runs_as_in_opencl
from subdivlab.autograd.cuda.replay import Replay, tables_read_by
from subdivlab.compute.arrays import copied
from subdivlab.compute.call import AnyArray
from subdivlab.compute.external import acquired, uuid_of
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.stream import open_profiles
from subdivlab.errors import DeviceError, TooLargeError
from subdivlab.refine.planned import PlannedLaunches

_ROOM_TO_GROW = 1.25  # in a new block, so that arrays that grow slowly do not each need another
_MOST_COPIED_BYTES = 2**28  # of the tables for one replay. Kernels that read more take longer than a change of context


class Bridge:
    """The blocks that one OpenCL device shares with PyTorch, on the `gpu` that both of them mean."""

    def __init__(self, runtime: Runtime, gpu: torch.device) -> None:
        self.gpu = gpu
        self._runtime = runtime
        self._idle = [Block(runtime, gpu, 1)]  # which fails if the drivers cannot share
        self._in_use: list[Block] = []
        self._latest_stream = torch.cuda.current_stream(gpu)
        self._lock = threading.Lock()
        self._asked_for: WeakSet[PlannedLaunches] = WeakSet()
        self._replays: WeakKeyDictionary[PlannedLaunches, Replay | None] = WeakKeyDictionary()

    def call(self, function: Callable[..., Sequence[AnyArray]], arguments: Sequence[Any]) -> list[torch.Tensor]:
        """The function's results as tensors. Among its arguments, the tensors become device arrays."""
        stream = torch.cuda.current_stream(self.gpu)
        queue = self._runtime.stream.queue
        with self._lock:
            if stream != self._latest_stream:  # which may still be copying results out of the blocks
                torch.cuda.synchronize(self.gpu)
                self._latest_stream = stream
            try:
                arrays = [self._sent(each) if isinstance(each, torch.Tensor) else each for each in arguments]
                stream.synchronize()
                with acquired(queue, [block.buffer for block in self._in_use]):
                    results = [self._returned(result) for result in function(*arrays)]
            finally:
                queue.finish()
                self._idle += self._in_use
                self._in_use = []
            return [result.to(self.gpu, copy=True) for result in results]

    def replay_of(self, planned: PlannedLaunches) -> Replay | None:
        """A quicker way than `call`, if there is one. A single run would not earn back its making."""
        if open_profiles:  # which see only OpenCL's launches
            return None
        if planned not in self._replays and planned in self._asked_for:
            self._replays[planned] = self._new_replay(planned)
        self._asked_for.add(planned)
        return self._replays.get(planned)

    def _new_replay(self, planned: PlannedLaunches) -> Replay | None:
        buffers = tables_read_by(planned)
        if sum(buffer.size for buffer in buffers.values()) > _MOST_COPIED_BYTES or not self._can_replay:
            return None
        arrays = [self._runtime.wrap(buffer, (buffer.size,), np.dtype(np.uint8)) for buffer in buffers.values()]
        copies = [self.call(lambda array: [array], [array])[0] for array in arrays]
        torch.cuda.current_stream(self.gpu).synchronize()  # so that any stream may read them
        with suppress(DeviceError):
            return Replay(planned, dict(zip(buffers, copies, strict=True)), self.gpu)
        return None

    @cached_property
    def _can_replay(self) -> bool:
        return runs_as_in_opencl(self._runtime, self.gpu)

    def _sent(self, tensor: torch.Tensor) -> cla.Array:
        """A device array that will hold a tensor's values, once PyTorch's current stream is idle."""
        parcel = self._new_parcel(tuple(tensor.shape), numpy_type(tensor.dtype))
        parcel.tensor.copy_(tensor.detach().to_dense())
        return parcel.array

    def _returned(self, result: AnyArray) -> torch.Tensor:
        """A tensor that will hold a result, once the OpenCL queue is idle. It owns no memory."""
        if isinstance(result, np.ndarray):
            return torch.from_numpy(result)
        parcel = self._new_parcel(result.shape, result.dtype)
        if result.size:
            packed: cla.Array = result if result.flags.c_contiguous else copied(self._runtime, result)
            queue = self._runtime.stream.queue
            target = parcel.array.base_data
            with acquired(queue, [target]):
                cl.enqueue_copy(queue, target, packed.base_data, byte_count=packed.nbytes, src_offset=packed.offset)
        return parcel.tensor

    def _new_parcel(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Parcel:
        block = self._idle_block(math.prod(shape) * dtype.itemsize)
        self._in_use.append(block)
        return block.parcel(shape, dtype)

    def _idle_block(self, nbytes: int) -> Block:
        """The smallest block that is large enough. If none is, a new one takes the place of the largest."""
        self._idle.sort(key=lambda block: block.nbytes)
        for position, block in enumerate(self._idle):
            if block.nbytes >= nbytes:
                return self._idle.pop(position)
        del self._idle[-1:]
        with suppress(TooLargeError):
            return Block(self._runtime, self.gpu, int(max(nbytes, 1) * _ROOM_TO_GROW))
        self._idle.clear()
        self._runtime.memory.release()
        torch.cuda.empty_cache()
        return Block(self._runtime, self.gpu, max(nbytes, 1))


def opened_bridge(runtime: Runtime) -> Bridge | None:
    """A bridge to a device that can import memory, or None if PyTorch does not see its GPU or a driver refuses."""
    with suppress(DeviceError):
        gpu = gpu_with(uuid_of(runtime.stream.handle))
        if gpu is not None:
            return Bridge(runtime, gpu)
    return None
