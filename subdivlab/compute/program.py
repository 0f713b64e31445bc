"""Compiled programs and their kernels."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Mapping
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyopencl as cl

from subdivlab.errors import DeviceError, TooLargeError

if TYPE_CHECKING:
    from subdivlab.compute.device import Device

Constant: TypeAlias = "bool | int | float | str"


@cache
def packaged_source(files: tuple[str, ...]) -> str:
    """common.cl and other packaged files, joined so that the compiler reports their own names and lines."""
    folder = resources.files("subdivlab.kernels")
    return "".join(
        f'#line 1 "{name}.cl"\n{(folder / f"{name}.cl").read_text("utf-8")}\n' for name in ("common", *files)
    )


class Program:
    """OpenCL C, built for one device. Its kernels are attributes.

    PoCL and NVIDIA's driver keep binaries on disk themselves. PyOpenCL does it for the others.
    """

    def __init__(self, device: Device, source: str, constants: Mapping[str, Constant]) -> None:
        text = "".join(_definition(*item) for item in constants.items()) + f'#line 1 "source.cl"\n{source}'
        try:
            with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                self._built = cl.Program(device.context, text).build(["-w"], devices=[device.handle])
        except cl.Error as error:
            raise DeviceError(f"The program does not build on {device.label}:\n{error}") from None
        self.kernels = {kernel.function_name: Kernel(device, kernel) for kernel in self._built.all_kernels()}

    def __getattr__(self, name: str) -> Kernel:
        kernels = vars(self).get("kernels", {})
        if name not in kernels:
            raise AttributeError(f"The program has no kernel {name!r}. It has: {', '.join(kernels) or 'none'}.")
        return kernels[name]


class Kernel:
    """One kernel of a program."""

    def __init__(self, device: Device, kernel: cl.Kernel) -> None:
        self.name: str = kernel.function_name
        self.work_group: int = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device.handle)
        self._device, self._kernel = device, kernel
        self._typed = False
        self._lock = threading.Lock()  # OpenCL keeps a kernel's arguments in the kernel object

    def over(self, count: int, *arguments: Any, frames: int = 1, group: int = 128) -> None:
        """Like `launch`, for at least `count` work-items in each of `frames`. The kernel must skip the extra ones."""
        if count and frames:
            group = min(group, self.work_group)
            self.launch((-(-count // group) * group, frames), (group, 1), *arguments)

    def launch(self, size: tuple[int, ...], local: tuple[int, ...], *arguments: Any) -> None:
        """Enqueue `size` work-items, a multiple of `local`, unchecked. Arguments are buffers and NumPy scalars."""
        device = self._device
        with self._lock:
            if not self._typed:
                self._kernel.set_scalar_arg_dtypes([a.dtype if isinstance(a, np.generic) else None for a in arguments])
                self._typed = True
            try:
                device.last_event = self._kernel(device.queue, size, local, *arguments)
            except cl.MemoryError as error:  # most drivers allocate a buffer when it is first used
                raise TooLargeError(f"{device.label} ran out of memory in the kernel {self.name}.") from error


def _definition(name: str, value: Constant) -> str:
    text = str(int(value) if isinstance(value, bool | np.bool_) else value)
    if not (name.isidentifier() and name.isascii()) or not text.isprintable() or text.endswith("\\"):
        raise ValueError(f"A constant needs a C name and a value of one line, not {name!r} = {value!r}.")
    return f"#define {name} {text}\n"
