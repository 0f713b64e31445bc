"""Loading kernels that NVIDIA's OpenCL driver has compiled into PyTorch's CUDA context.

That driver's binaries are PTX, which CUDA reads too. They differ only in a few registers, `%envreg0` and on, through
which the driver tells a kernel about its launch. NVIDIA does not document what those hold, so `runs_as_in_opencl`
checks it on each device.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import torch
from cuda.bindings import driver
from numpy.typing import NDArray

from subdivlab.autograd.cuda.status import checked
from subdivlab.compute.launches import Launch, Launcher
from subdivlab.compute.runtime import Runtime
from subdivlab.errors import DeviceError

_IN_CUDA = {
    "%envreg0": "0",  # the first work-group's number along x
    "%envreg1": "0",  # and along y
    "%envreg3": "0",  # the first work-item's number along x
    "%envreg4": "0",  # and along y
    "%envreg6": "%nctaid.x",  # how many work-groups there are along x
    "%envreg7": "%nctaid.y",  # and along y
}
_MOST_FRAMES = 2**16 - 1  # CUDA's limit for the work-groups along y
_ROOM_FOR_STRAYS = 2**20  # rows beyond the check's own, in case its work-items are numbered otherwise


class CudaLaunch:
    """A planned launch for CUDA. Each of its `arguments` is an array, whose bytes are read at each `enqueue`."""

    def __init__(self, launch: Launch, arguments: list[NDArray[Any]], gpu: torch.device) -> None:
        items, frames = launch.size
        group = launch.launcher.group
        if frames > _MOST_FRAMES:
            raise DeviceError(f"CUDA launches at most {_MOST_FRAMES:,} frames.")
        self._function = _function(launch.launcher, gpu)
        self._sizes = (items // group, frames, 1, group, 1, 1)
        self._arguments = arguments  # an address does not keep its array alive
        self._addresses = np.array([argument.ctypes.data for argument in arguments], np.uint64)
        self._first_address = self._addresses.ctypes.data

    def enqueue(self, stream: Any) -> None:
        """Launch on a stream from `current_stream`. This does not wait."""
        checked(driver.cuLaunchKernel(self._function, *self._sizes, 0, stream, self._first_address, 0))


@contextmanager
def current_stream(gpu: torch.device) -> Iterator[Any]:
    """PyTorch's current stream as the driver knows it. Inside the block, this thread has the GPU's context."""
    checked(driver.cuCtxPushCurrent(_context_of(gpu)))
    try:
        yield driver.CUstream(torch.cuda.current_stream(gpu).cuda_stream)
    finally:
        driver.cuCtxPopCurrent()


def runs_as_in_opencl(runtime: Runtime, gpu: torch.device) -> bool:
    """Whether CUDA loads a device's kernels, and their work-items find the numbers that OpenCL would give them."""
    kernel = runtime.kernel("autograd/work_items.cl", "report_places")
    groups = 3
    frames = 2
    expected = [[group, item, frame, frames] for frame, group, item in np.ndindex(frames, groups, kernel.group)]
    places = torch.zeros((len(expected) + _ROOM_FOR_STRAYS, 4), dtype=torch.int32, device=gpu)
    launch = kernel.plan(groups * kernel.group, frames, places=None)
    try:
        with current_stream(gpu) as stream:
            CudaLaunch(launch, [address_of(places)], gpu).enqueue(stream)
    except DeviceError:
        return False
    return places[: len(expected)].tolist() == expected


def address_of(tensor: torch.Tensor | None) -> NDArray[np.uint64]:
    """The argument for a pointer. None is the null pointer."""
    return np.array([0 if tensor is None else tensor.data_ptr()], np.uint64)


def _function(launcher: Launcher, gpu: torch.device) -> Any:
    (binary,) = (each for each in launcher.program.binaries if each)  # other devices of its context have none
    return checked(driver.cuModuleGetFunction(_module(bytes(binary), gpu), launcher.name.encode()))


@cache
def _module(binary: bytes, gpu: torch.device) -> Any:
    """It stays loaded, since a CUDA graph may hold its kernels."""
    ptx = re.sub(r"%envreg\d+", _register_in_cuda, binary.decode("latin-1"))
    with current_stream(gpu):
        return checked(driver.cuModuleLoadData(ptx.encode("latin-1") + b"\0"))


def _register_in_cuda(register: re.Match[str]) -> str:
    if register[0] not in _IN_CUDA:
        raise DeviceError(f"CUDA has nothing in place of OpenCL's register {register[0]}.")
    return _IN_CUDA[register[0]]


@cache
def _context_of(gpu: torch.device) -> Any:
    """PyTorch uses each GPU's primary context."""
    return checked(driver.cuDevicePrimaryCtxRetain(checked(driver.cuDeviceGet(gpu.index))))
