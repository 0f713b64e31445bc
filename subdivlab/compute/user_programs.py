"""Users' own programs, and launching their kernels with checked arguments."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import pyopencl as cl
import pyopencl.array as cla

from subdivlab.caching import memoized
from subdivlab.checks import whole_number
from subdivlab.compute.call import Call
from subdivlab.compute.compiler import BuiltProgram
from subdivlab.compute.dispatch import Count, checked_count, dispatch_size
from subdivlab.compute.launches import Launcher
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.source import Constant, definitions, with_own_lines
from subdivlab.compute.stream import Size
from subdivlab.compute.user_parameters import Parameter, reported_parameters
from subdivlab.errors import DeviceError
from subdivlab.tensors import untraced_methods
from subdivlab.text import counted

_COUNT_PARAMETERS = list(Count(0).arguments)  # the names that SL_COUNT declares
_GROUP_INFO = cl.kernel_work_group_info


class Program:
    """OpenCL C, built for one device. Its kernels are attributes, and `kernels` has them by name."""

    def __init__(self, runtime: Runtime, built: BuiltProgram) -> None:
        self._handle = runtime.stream.handle
        self._built = built
        self.kernels = {kernel.function_name: Kernel(runtime, built, kernel) for kernel in built.program.all_kernels()}

    @property
    def log(self) -> str:
        """What the compiler said, warnings included. A driver that finds the program in its cache may say nothing."""
        log = self._built.program.get_build_info(self._handle, cl.program_build_info.LOG)
        return with_own_lines(log.strip(), self._built.text)

    def __repr__(self) -> str:
        return f"<Program: {', '.join(self.kernels) or 'no kernels'}>"

    def __getattr__(self, name: str) -> Kernel:
        kernels = vars(self).get("kernels", {})
        if name not in kernels:
            raise AttributeError(f"The program has no kernel {name!r}. It has: {', '.join(kernels) or 'none'}.")
        return kernels[name]


class _Arguments(NamedTuple):
    """The arguments of one launch, once they are checked."""

    values: list[Any]  # as a Launcher takes them
    arrays: list[cla.Array]
    written: list[cla.Array]  # those of the arrays that the kernel may change
    lengths: set[int]  # of the arrays and buffers


@untraced_methods
class Kernel:
    """One kernel of a program. `work_group` is the most work-items that one of its groups can have."""

    def __init__(self, runtime: Runtime, built: BuiltProgram, kernel: cl.Kernel) -> None:
        handle = runtime.stream.handle
        self.name: str = kernel.function_name
        self.work_group = built.group_limits[self.name]
        self._runtime = runtime
        self._local_bytes = kernel.get_work_group_info(_GROUP_INFO.LOCAL_MEM_SIZE, handle)
        required = kernel.get_work_group_info(_GROUP_INFO.COMPILE_WORK_GROUP_SIZE, handle)
        self._required_group = tuple(required) if any(required) else None  # from reqd_work_group_size

        parameters = reported_parameters(kernel)
        self._takes_count = [each.name for each in parameters[: len(_COUNT_PARAMETERS)]] == _COUNT_PARAMETERS
        self._parameters = parameters[len(_COUNT_PARAMETERS) :] if self._takes_count else parameters
        types = {parameter.name: parameter.scalar for parameter in parameters}
        group = runtime.compiler.group_within(runtime.tuning.dispatch_group, self.work_group)
        self._launcher = Launcher(runtime.stream, built.program, self.name, types, group)

    def __call__(self, size: Any, *arguments: Any, local: Any = None, limit: int | None = None) -> None:
        """Launch the kernel without waiting. Arguments are device arrays and numbers, checked against its parameters.

        `size` is the number of work-items in one to three dimensions, and `local` that of a work-group.
        If the first parameter is SL_COUNT, `size` is the count for SL_FOR_EACH: an int, or a one-element device array.
        That is clamped on the device to `limit`, by default the length of the arrays.
        """
        checked = self._checked_arguments(arguments)
        group = self._required_group if local is None else self._checked_group(local)
        if not self._takes_count and (isinstance(size, cla.Array) or limit is not None):
            raise TypeError(
                f"For a count on the device or a limit, the first parameter of {self.name} must be SL_COUNT, "
                "and its work must be inside SL_FOR_EACH(i)."
            )
        with Call(self._runtime, on_device=True) as call:
            for array in checked.arrays:
                call.use(array)
            try:
                if self._takes_count:
                    safe_limit = self._safe_limit(size, checked.lengths, limit)
                    count = checked_count(self._runtime, call, size, safe_limit, checked.written)
                    self._launch_with_count(count, group, checked.values)
                else:
                    self._launch_grid(_checked_size(size, "size", least=0), group, checked.values)
            except cl.Error as error:
                raise DeviceError(f"{self._runtime.label} refused to launch {self.name}: {error}") from None
            call.finish(*checked.written)

    def __repr__(self) -> str:
        return f"<Kernel {self.name}>"

    def _launch_with_count(self, count: Count, group: Size | None, values: list[Any]) -> None:
        if group and math.prod(group) != group[0]:
            raise ValueError(f"{self.name} takes SL_COUNT, so its work-group has one dimension, not {group}.")
        group_size = group[0] if group else self._launcher.group
        size = dispatch_size(self._runtime, group_size, count.limit, count)
        self._launcher.enqueue((size,), (group_size,), [*count.arguments.values(), *values])

    def _launch_grid(self, size: Size, group: Size | None, values: list[Any]) -> None:
        if group:
            fitted = (*group, 1, 1)[: len(size)]  # with as many dimensions as the size
            divides = all(items % side == 0 for items, side in zip(size, fitted, strict=True))
            if math.prod(fitted) != math.prod(group) or not divides:
                raise ValueError(
                    f"The size {size} of {self.name} must be a multiple of its work-group {group} in each dimension. "
                    "Round it up and skip the extra work-items, or use SL_COUNT."
                )
            group = fitted
        self._launcher.enqueue(size, group, values)

    def _checked_arguments(self, arguments: tuple[Any, ...]) -> _Arguments:
        if len(arguments) != len(self._parameters):
            names = ", ".join(parameter.name for parameter in self._parameters)
            wanted = counted(len(self._parameters), "argument")
            raise TypeError(f"{self.name} takes a size and then {wanted} ({names}), but it got {len(arguments)}.")
        checked = _Arguments(values=[], arrays=[], written=[], lengths=set())
        local_bytes = self._local_bytes
        for parameter, argument in zip(self._parameters, arguments, strict=True):
            checked.values.append(parameter.argument(argument))
            if isinstance(argument, cla.Array):
                checked.arrays.append(argument)
                checked.lengths.add(parameter.length(argument))
                if parameter.writable:
                    checked.written.append(argument)
            elif isinstance(argument, cl.MemoryObjectHolder):
                checked.lengths.add(parameter.length(argument))
            elif isinstance(argument, cl.LocalMemory):
                local_bytes += argument.size
        room = self._runtime.limits.local_memory
        if local_bytes > room:
            raise ValueError(
                f"{self.name} needs {local_bytes:,} bytes of local memory, but {self._runtime.label} has {room:,}."
            )
        return checked

    def _checked_group(self, local: Any) -> Size:
        group = _checked_size(local, "local", least=1)
        longest_sides = tuple(self._runtime.stream.handle.max_work_item_sizes)
        too_long = any(side > longest for side, longest in zip(group, longest_sides, strict=False))
        if math.prod(group) > self.work_group or too_long:
            raise ValueError(
                f"local is {group}, but a work-group of {self.name} has at most {self.work_group} work-items on "
                f"{self._runtime.label}, and at most {longest_sides} along its sides."
            )
        return group

    def _safe_limit(self, count: Any, lengths: set[int], limit: int | None) -> int:
        """The largest count that is safe: the one given, or else the arrays' length if they agree on it."""
        if limit is not None:
            return whole_number(limit, "limit")
        if len(lengths) != 1 and isinstance(count, cla.Array):
            raise ValueError(
                f"The arrays of {self.name} do not have one length to clamp the count to: they have {sorted(lengths)}. "
                "Pass limit=len(array) for the shortest one that SL_FOR_EACH indexes."
            )
        return max(lengths, default=2**63)


def compiled(runtime: Runtime, source: str, constants: dict[str, Constant]) -> Program:
    """See `Device.compile`."""
    if not isinstance(source, str):
        raise TypeError(f"source must be OpenCL C in a string, not {type(source).__name__}.")
    return _program(runtime, source, definitions(dict(sorted(constants.items()))))


def parameters_of(kernel: Kernel) -> list[Parameter]:
    """The parameters that a launch gives arguments for, which leaves out those of SL_COUNT."""
    return kernel._parameters


@memoized
def _program(runtime: Runtime, source: str, defines: str) -> Program:
    return Program(runtime, runtime.compiler.user_program(source, defines))


def _checked_size(size: Any, name: str, least: int) -> Size:
    sides = size if isinstance(size, tuple | list) else [size]
    if not 1 <= len(sides) <= 3:
        raise ValueError(f"{name} must have one to three dimensions, not {len(sides)}.")
    return tuple(whole_number(side, name, least) for side in sides)
