"""Running planned launches on PyTorch's own stream.

A GPU takes about 0.14 ms to change between CUDA's context and OpenCL's, and a pass forward and back through the bridge
changes four times. That is longer than the kernels for millions of vertices. A replay has the same kernels launched by
CUDA (kernels.py), straight on the tensors, so it neither changes context nor waits.
"""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyopencl as cl
import torch
from numpy.typing import NDArray

from subdivlab.autograd.cuda.kernels import CudaLaunch, address_of, current_stream
from subdivlab.compute.launches import Late
from subdivlab.compute.rows import with_rows
from subdivlab.refine.planned import PlannedLaunches


class Replay:
    """Planned launches on one GPU. `tables` has a copy of each buffer that they read, by its `int_ptr`."""

    def __init__(self, planned: PlannedLaunches, tables: Mapping[int, torch.Tensor], gpu: torch.device) -> None:
        self._gpu = gpu
        self._target_rows = planned.target_rows
        self._temporary_bytes = {name: size for name, size in planned.temporary_bytes.items() if size}
        self._tables = tables
        self._streams: set[int] = set()  # that have read the tables
        self._late: dict[str, NDArray[np.uint64]] = {}  # each starts as a null pointer, or as a start of 0
        self._lock = threading.Lock()  # all threads share the late arguments
        self._launches = []
        for launch in planned.launches:
            types = launch.launcher.parameters.values()
            arguments = [self._argument(*each) for each in zip(launch.arguments, types, strict=True)]
            self._launches.append(CudaLaunch(launch, arguments, gpu))

    def run(self, source: torch.Tensor) -> torch.Tensor:
        """Enqueue the launches for a tensor of the shape and the type that they were planned for."""
        if not _is_packed(source):
            source = torch.empty(source.shape, dtype=source.dtype, device=self._gpu).copy_(source.to_dense())
        target = torch.empty(with_rows(source.shape, self._target_rows), dtype=source.dtype, device=self._gpu)
        tensors = {"source": source, "target": target}
        for name, size in self._temporary_bytes.items():  # PyTorch reuses them only in the order of this stream
            tensors[name] = torch.empty(size, dtype=torch.uint8, device=self._gpu)

        with self._lock, current_stream(self._gpu) as stream:
            if int(stream) not in self._streams:
                self._keep_tables_for(torch.cuda.current_stream(self._gpu))
            for name, tensor in tensors.items():
                self._late[name][0] = tensor.data_ptr()
            for launch in self._launches:
                launch.enqueue(stream)
        return target

    def _keep_tables_for(self, stream: torch.cuda.Stream) -> None:
        """Once the tables are dropped, their memory must not be reused until a stream has finished with it."""
        for table in self._tables.values():
            table.record_stream(stream)
        self._streams.add(stream.cuda_stream)

    def _argument(self, argument: Any, dtype: np.dtype[Any] | None) -> NDArray[Any]:
        if isinstance(argument, Late):
            return self._late.setdefault(argument.name, address_of(None))
        if dtype is None:
            return address_of(None if argument is None else self._tables[argument.int_ptr])
        if isinstance(argument, bytes):
            return np.frombuffer(argument, np.uint8)
        return np.array([argument], dtype)


def tables_read_by(planned: PlannedLaunches) -> dict[int, cl.Buffer]:
    """The buffers that are the same in each run, by their `int_ptr`."""
    arguments = (argument for launch in planned.launches for argument in launch.arguments)
    return {each.int_ptr: each for each in arguments if isinstance(each, cl.MemoryObjectHolder)}


def _is_packed(tensor: torch.Tensor) -> bool:
    """Whether its memory has its values in C order. PyTorch may only note that a tensor is negated, or is all zeros."""
    return tensor.layout == torch.strided and tensor.is_contiguous() and not tensor.is_neg() and tensor.data_ptr() != 0
