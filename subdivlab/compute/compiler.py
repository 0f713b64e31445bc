"""Building programs for one device, and deciding the size of their kernels' work-groups."""

import re
import threading
import time
import warnings
from pathlib import PurePosixPath
from typing import NamedTuple

import pyopencl as cl

from subdivlab.caching import memoized
from subdivlab.compute import forks
from subdivlab.compute.drivers import Limits
from subdivlab.compute.launches import Launcher
from subdivlab.compute.source import (
    Constant,
    definitions,
    kernel_parameters,
    mentions,
    packaged_source,
    with_own_lines,
)
from subdivlab.compute.stream import Stream
from subdivlab.compute.tuning import Tuning
from subdivlab.errors import DeviceError


class BuiltProgram(NamedTuple):
    """A compiled program, with the text that the compiler was given."""

    program: cl.Program
    text: str
    group_limits: dict[str, int]  # the largest work-group of each of its kernels


class Compiler:
    """Builds each program once. Binaries are also kept on disk, by the driver or else by PyOpenCL."""

    def __init__(self, stream: Stream, limits: Limits, tuning: Tuning) -> None:
        self._stream = stream
        self._tuning = tuning
        self.seconds_spent = 0.0  # on all builds so far
        self._largest_group = min(limits.work_group, stream.handle.max_work_item_sizes[0])
        self._lock = threading.Lock()  # Python's filter of warnings is the same for all threads

    def kernel(self, file: str, name: str, group: int | None = None, /, **constants: Constant) -> Launcher:
        """The kernel `name` of a file under kernels/, with each keyword defined as a macro.

        Its work-groups have the size `group`, or else the tuning's, unless that is more than the device or this
        kernel allows. The launcher's `group` says what it came to, and the source can read it as GROUP.
        """
        return self._launcher(file, name, group or self._tuning.group, *constants.items())

    def group_within(self, wanted: int, kernel_limit: int | None = None) -> int:
        """The size of a work-group: the wanted one if the device and a kernel allow it, or else a power of two."""
        limit = min(self._largest_group, kernel_limit or self._largest_group)
        return wanted if wanted <= limit else power_of_two_below(limit)

    def user_program(self, source: str, defines: str) -> BuiltProgram:
        """A user's source, after the macros of dispatch.cl and the user's own `defines`.

        PyOpenCL does not keep it on disk, because a program from a binary has lost its log and its parameters' types.
        """
        text = self._with_dispatch_constant(packaged_source("compute/dispatch.cl"))
        text += f'{defines}#line 1 "source.cl"\n{source}\n'
        return self._build(text, "source.cl", "-cl-kernel-arg-info", on_disk=False)

    @memoized
    def _launcher(self, file: str, name: str, wanted_group: int, *items: tuple[str, Constant]) -> Launcher:
        constants = dict(items)
        source = packaged_source("compute/common.cl", file, **constants)
        group = self.group_within(wanted_group)
        # A kernel's own limit is known only once it is built, and may be far below the device's.
        while True:
            if mentions(source, "GROUP"):
                constants["GROUP"] = group
            built = self._packaged_program(file, definitions(constants) + self._with_dispatch_constant(source))
            if group <= built.group_limits[name]:
                return Launcher(self._stream, built.program, name, kernel_parameters(source, name, constants), group)
            group = self.group_within(group, built.group_limits[name])

    @memoized
    def _packaged_program(self, file: str, text: str) -> BuiltProgram:
        return self._build(text, PurePosixPath(file).name, "-w", on_disk=True)

    def _with_dispatch_constant(self, source: str) -> str:
        if not mentions(source, "SL_RUNS"):
            return source
        return definitions({"SL_RUNS": self._tuning.takes_runs}) + source

    def _build(self, text: str, name: str, option: str, *, on_disk: bool) -> BuiltProgram:
        forks.refuse_if_inherited()
        stream = self._stream
        began = time.perf_counter()
        try:
            with self._lock, warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                cache_folder = None if on_disk else False  # None is PyOpenCL's usual one
                program = cl.Program(stream.context, text).build([option], [stream.handle], cache_folder)
        except cl.Error as error:
            log = re.search(r"Build on <.*?>:\s*(.*?)\s*\(options: ", str(error), re.DOTALL)
            message = with_own_lines(log[1] if log else str(error), text)
            raise DeviceError(f"The program does not build on {stream.label}:\n{message}") from None
        largest_group = cl.kernel_work_group_info.WORK_GROUP_SIZE
        group_limits = {
            kernel.function_name: kernel.get_work_group_info(largest_group, stream.handle)
            for kernel in program.all_kernels()
        }
        seconds = time.perf_counter() - began
        self.seconds_spent += seconds
        stream.report("compile", name, {}, began, seconds)
        return BuiltProgram(program, text, group_limits)


def power_of_two_below(limit: int) -> int:
    """The largest power of two that is at most `limit`."""
    return 1 << (limit.bit_length() - 1)
