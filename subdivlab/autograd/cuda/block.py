"""One block of GPU memory. CUDA allocates it and exports a file descriptor, which OpenCL imports."""

import math
import weakref
from contextlib import ExitStack
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pyopencl.array as cla
import torch
from cuda.bindings import driver

from subdivlab.autograd.cuda.status import checked
from subdivlab.compute.external import imported_buffer
from subdivlab.compute.launches import divided_up
from subdivlab.compute.runtime import Runtime

_AS_DESCRIPTOR = driver.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR


class Parcel(NamedTuple):
    """An array at the start of a block, as each side sees it."""

    tensor: torch.Tensor
    array: cla.Array


class Block:
    """At least `nbytes` on a GPU, as an OpenCL `buffer` and as parcels. No parcel may outlive it."""

    def __init__(self, runtime: Runtime, gpu: torch.device, nbytes: int) -> None:
        self._runtime = runtime
        self._latest: Parcel | None = None
        kind = _shareable_memory_on(gpu)
        least = driver.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
        grain = checked(driver.cuMemGetAllocationGranularity(kind, least))
        self.nbytes = divided_up(nbytes, grain) * grain

        # Each step names what undoes it. That runs, in reverse, if a later step fails or when the block is dropped.
        with ExitStack() as undo, torch.cuda.device(gpu):
            torch.cuda.synchronize(gpu)  # which also gives this thread CUDA's context
            memory = checked(driver.cuMemCreate(self.nbytes, kind, 0))
            undo.callback(driver.cuMemRelease, memory)
            address = checked(driver.cuMemAddressReserve(self.nbytes, 0, 0, 0))
            undo.callback(driver.cuMemAddressFree, address, self.nbytes)
            checked(driver.cuMemMap(address, self.nbytes, 0, memory, 0))
            undo.callback(driver.cuMemUnmap, address, self.nbytes)
            checked(driver.cuMemSetAccess(address, self.nbytes, [_full_access(kind.location)], 1))

            descriptor = int(checked(driver.cuMemExportToShareableHandle(memory, _AS_DESCRIPTOR, 0)))
            self.buffer = imported_buffer(runtime.stream.context, descriptor, self.nbytes)
            undo.callback(self.buffer.release)
            undo.callback(torch.cuda.synchronize, gpu)  # PyTorch may still be copying a result out
            self._bytes = _tensor_at(int(address), self.nbytes, gpu)
            weakref.finalize(self, undo.pop_all().close).atexit = False

    def parcel(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Parcel:
        """The latest is kept, since a training loop asks for the same again."""
        if not self._latest or (self._latest.array.shape, self._latest.array.dtype) != (shape, dtype):
            torch_type = torch.from_numpy(np.empty(0, dtype)).dtype
            with torch.inference_mode(False):
                tensor = self._bytes[: math.prod(shape) * dtype.itemsize].view(torch_type).view(shape)
            self._latest = Parcel(tensor, self._runtime.wrap(self.buffer, shape, dtype))
        return self._latest


def gpu_with(uuid: bytes) -> torch.device | None:
    """PyTorch's name for a GPU, or None if it does not see it. CUDA and OpenCL may count GPUs in different orders."""
    for index in range(torch.cuda.device_count()):
        gpu = checked(driver.cuDeviceGet(index))
        if bytes(checked(driver.cuDeviceGetUuid(gpu)).bytes) == uuid:
            return torch.device("cuda", index)
    return None


def _shareable_memory_on(gpu: torch.device) -> Any:
    kind = driver.CUmemAllocationProp()
    kind.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    kind.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    kind.location.id = gpu.index
    kind.requestedHandleTypes = _AS_DESCRIPTOR
    return kind


def _full_access(location: Any) -> Any:
    access = driver.CUmemAccessDesc()
    access.location = location
    access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    return access


def _tensor_at(address: int, nbytes: int, gpu: torch.device) -> torch.Tensor:
    """A tensor of bytes over memory that it does not own."""
    interface = {"shape": (nbytes,), "typestr": "|u1", "data": (address, False), "version": 3}
    with torch.inference_mode(False):  # a tensor that is made in that mode cannot be written outside it
        return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device=gpu)
