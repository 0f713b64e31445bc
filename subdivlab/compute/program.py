"""Compiled programs and their kernels."""

from __future__ import annotations

import re
import threading
import time
import warnings
from collections.abc import Mapping
from functools import cache, cached_property
from importlib import resources
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pyopencl as cl

from subdivlab.compute.dispatch import dispatch
from subdivlab.compute.parameters import Parameter, parameters_of
from subdivlab.compute.watch import Command, recordings, report, submit, watchers
from subdivlab.errors import DeviceError, TooLargeError

if TYPE_CHECKING:
    from subdivlab.compute.device import Device

Constant: TypeAlias = "bool | int | float | str"

_IN_CHECKOUT = Path(__file__).parents[2] / "kernels"  # where Python started in a clone finds this package first


@cache
def packaged_source(files: tuple[str, ...]) -> str:
    """Packaged files, joined so that the compiler reports their own names and lines."""
    folder = resources.files("subdivlab.kernels") if find_spec("subdivlab.kernels") else _IN_CHECKOUT
    return "".join(f'#line 1 "{name}.cl"\n{(folder / f"{name}.cl").read_text("utf-8")}\n' for name in files)


class Program:
    """OpenCL C, built for one device. Its kernels are attributes.

    PoCL and NVIDIA's driver keep binaries on disk themselves. PyOpenCL does it for the others, but not for users'
    source, because a program loaded from a binary has lost its log and its parameters' types.
    """

    def __init__(
        self, device: Device, files: tuple[str, ...], source: str | None, constants: Mapping[str, Constant]
    ) -> None:
        """Packaged `files`, followed by a user's `source` if there is one."""
        began, self._handle = time.perf_counter(), device.handle
        shared = _definition("SL_RUNS", device.kind == "cpu") if "dispatch" in files else ""
        defined = "".join(_definition(*item) for item in constants.items())
        if source is None:
            text, option, folder = shared + defined + packaged_source(files), "-w", None
        else:
            text = f'{shared}{packaged_source(files)}{defined}#line 1 "source.cl"\n{source}\n'
            option, folder = "-cl-kernel-arg-info", False
        self._text = text
        try:
            with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                self._built = cl.Program(device.context, text).build([option], [device.handle], folder)
        except cl.Error as error:
            log = re.search(r"Build on <.*?>:\s*(.*?)\s*\(options: ", str(error), re.DOTALL)
            message = _with_own_lines(log[1] if log else str(error), text)
            raise DeviceError(f"The program does not build on {device.label}:\n{message}") from None
        self.kernels = {
            kernel.function_name: Kernel(device, self._built, kernel) for kernel in self._built.all_kernels()
        }
        name = f"{files[-1] if source is None else 'source'}.cl"
        report(Command(device, "compile", name, {}, began, time.perf_counter() - began))

    @property
    def log(self) -> str:
        """What the compiler said, warnings included. A driver that finds the program in its cache may say nothing."""
        return _with_own_lines(self._built.get_build_info(self._handle, cl.program_build_info.LOG).strip(), self._text)

    def __repr__(self) -> str:
        return f"<Program: {', '.join(self.kernels) or 'no kernels'}>"

    def __getattr__(self, name: str) -> Kernel:
        kernels = vars(self).get("kernels", {})
        if name not in kernels:
            raise AttributeError(f"The program has no kernel {name!r}. It has: {', '.join(kernels) or 'none'}.")
        return kernels[name]


class Kernel:
    """One kernel of a program. `work_group` is the most work-items that one of its groups can have."""

    def __init__(self, device: Device, program: cl.Program, kernel: cl.Kernel) -> None:
        self.name: str = kernel.function_name
        self.work_group: int = kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device.handle)
        self.local_memory: int = kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device.handle)
        self.device, self._program, self._kernel = device, program, kernel
        self._typed = False
        self._lock = threading.Lock()  # OpenCL keeps a kernel's arguments in the kernel object

    def __call__(self, size: Any, *arguments: Any, local: Any = None, limit: int | None = None) -> None:
        """Launch the kernel without waiting. Arguments are device arrays and numbers, checked against its parameters.

        `size` is the number of work-items in one to three dimensions, and `local` that of a work-group.
        If the first parameter is SL_COUNT, `size` is the count for SL_FOR_EACH: an int, or a one-element device array.
        That is clamped on the device to `limit`, by default the length of the arrays.
        """
        dispatch(self, size, arguments, local, limit)

    @cached_property
    def parameters(self) -> list[Parameter]:
        """The parameters of a user's kernel. For subdivlab's own use."""
        return parameters_of(self._kernel)

    @cached_property
    def required_group(self) -> tuple[int, ...] | None:
        """The work-group that the source asks for with reqd_work_group_size, if any. For subdivlab's own use."""
        sides = self._kernel.get_work_group_info(cl.kernel_work_group_info.COMPILE_WORK_GROUP_SIZE, self.device.handle)
        return tuple(sides) if any(sides) else None

    def bound(self, *arguments: Any) -> cl.Kernel:
        """A PyOpenCL kernel of its own, with these arguments set for good. For subdivlab's own use."""
        kernel = cl.Kernel(self._program, self.name)
        kernel.set_args(*arguments)
        return kernel

    def over(self, count: int, *arguments: Any, frames: int = 1, group: int = 128) -> None:
        """Like `launch`, for at least `count` work-items in each of `frames`. The kernel must skip the extra ones.

        For subdivlab's own use.
        """
        if count and frames:
            group = min(group, self.work_group)
            self.launch((-(-count // group) * group, frames), (group, 1), *arguments)

    def launch(self, size: tuple[int, ...], local: tuple[int, ...] | None, *arguments: Any) -> None:
        """Enqueue `size` work-items, a multiple of `local`, unchecked. Arguments are buffers and NumPy scalars.

        For subdivlab's own use.
        """
        device = self.device
        queue = device.queue  # before the lock, which a forked process may have inherited shut
        with self._lock:
            if not self._typed:
                self._kernel.set_scalar_arg_dtypes([a.dtype if isinstance(a, np.generic) else None for a in arguments])
                self._typed = True
            try:
                if watchers:
                    self._launch_watched(size, local, arguments)
                else:
                    device.last_event = self._kernel(queue, size, local, *arguments)
            except cl.MemoryError as error:  # most drivers allocate a buffer when it is first used
                raise TooLargeError(f"{device.label} ran out of memory in the kernel {self.name}.") from error

    def __repr__(self) -> str:
        return f"<Kernel {self.name}>"

    def _launch_watched(self, size: tuple[int, ...], local: tuple[int, ...] | None, arguments: tuple[Any, ...]) -> None:
        def enqueue(queue: cl.CommandQueue, after: list[cl.Event] | None) -> cl.Event:
            return self._kernel(queue, size, local, *arguments, wait_for=after)

        self.device.last_event = submit(self.device, "kernel", self.name, enqueue, size=size, local=local)
        for recording in recordings(self.device):
            recording.seen.append((self, size, local, arguments))


def _with_own_lines(log: str, text: str) -> str:
    """A build log with the files and lines of the #line directives in `text`, which NVIDIA's compiler ignores."""

    def place(match: re.Match[str]) -> str:
        for distance, line in enumerate(reversed(text.split("\n")[: int(match[1]) - 1])):
            if directive := re.fullmatch(r'#line (\d+) "(.*)"', line):
                return f"{directive[2]}:{int(directive[1]) + distance}:"
        return match[0]

    return re.sub(r"^<kernel>:(\d+):", place, log, flags=re.MULTILINE)


def _definition(name: str, value: Constant) -> str:
    text = str(int(value) if isinstance(value, bool | np.bool_) else value)
    if isinstance(value, float | np.floating):
        text = text.replace("inf", "INFINITY").replace("nan", "NAN")
    if not (name.isidentifier() and name.isascii()) or not text.isprintable() or text.endswith("\\"):
        raise ValueError(f"A constant needs a C name and a value of one line, not {name!r} = {value!r}.")
    return f"#define {name} {text}\n"
