"""Launching kernels: one at a time, from a list that runs again and again, or from a recording."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterable, Mapping
from types import TracebackType
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from subdivlab.compute import forks
from subdivlab.compute.stream import Size, Stream
from subdivlab.errors import DeviceError
from subdivlab.text import counted


def divided_up(count: int, divisor: int) -> int:
    """`count / divisor`, rounded up: how many parts of one size it takes to hold a count."""
    return -(-count // divisor)


class Launcher:
    """Launches one compiled kernel, with its arguments given by the names that they have in its source.

    An argument is a buffer or None for a pointer, a plain number, or the bytes of a struct. Nothing is checked but the
    names. `parameters` has each one's type, or None for a pointer, and `group` is the size of a work-group.
    """

    def __init__(
        self, stream: Stream, program: cl.Program, name: str, parameters: Mapping[str, np.dtype[Any] | None], group: int
    ) -> None:
        self.stream = stream
        self.name = name
        self.parameters = parameters
        self.group = group
        self.program = program
        self._kernel = self._new_kernel()
        self._spare_kernels: list[cl.Kernel] = []
        self._lock = threading.Lock()  # OpenCL keeps a kernel's arguments in the kernel object

    def run(self, items: int, frames: int = 1, /, **arguments: Any) -> None:
        """Enqueue at least `items` work-items for each of `frames`. The kernel must skip the extra ones."""
        self.enqueue(self._size(items, frames), (self.group, 1), self.in_order(arguments))

    def plan(self, items: int, frames: int = 1, /, **arguments: Any) -> Launch:
        """Like `run`, for later."""
        return Launch(self, self._size(items, frames), (self.group, 1), self.in_order(arguments))

    def in_order(self, arguments: Mapping[str, Any]) -> list[Any]:
        """Named arguments in the order of the kernel's parameters."""
        try:
            if len(arguments) == len(self.parameters):
                return [arguments[name] for name in self.parameters]
        except KeyError:
            pass
        missing = sorted(self.parameters.keys() - arguments.keys())
        unknown = sorted(arguments.keys() - self.parameters.keys())
        raise TypeError(f"The kernel {self.name} lacks the arguments {missing}, and does not take {unknown}.")

    def enqueue(self, size: Size, group: Size | None, arguments: list[Any]) -> None:
        """Enqueue exactly `size` work-items, a multiple of `group` in each dimension."""
        forks.refuse_if_inherited()
        if 0 in size:
            return
        with self._lock:
            self._kernel.set_args(*arguments)
            self.stream.launch(self._kernel, size, group)
        if _open_recordings:
            _record(Launch(self, size, group, arguments))

    def lent_kernel(self, borrower: object) -> cl.Kernel:
        """Another PyOpenCL kernel object, to hold arguments of its own. It comes back when `borrower` is gone."""
        try:
            kernel = self._spare_kernels.pop()
        except IndexError:
            kernel = self._new_kernel()
        weakref.finalize(borrower, self._spare_kernels.append, kernel)
        return kernel

    def _new_kernel(self) -> cl.Kernel:
        kernel = cl.Kernel(self.program, self.name)
        kernel.set_scalar_arg_dtypes(list(self.parameters.values()))
        return kernel

    def _size(self, items: int, frames: int) -> Size:
        return divided_up(items, self.group) * self.group, frames


class Late(NamedTuple):
    """Stands for an argument of a planned launch that is given anew each time that it runs."""

    name: str


class Launch(NamedTuple):
    """A kernel with its sizes and its arguments. It keeps those buffers alive."""

    launcher: Launcher
    size: Size
    group: Size | None
    arguments: list[Any]

    def enqueue(self) -> None:
        """Enqueue a launch that has no `Late` argument."""
        self.launcher.enqueue(self.size, self.group, self.arguments)

    def given(self, late: Mapping[str, Any]) -> Launch:
        """The same launch with its `Late` arguments filled in."""
        arguments = [late[each.name] if isinstance(each, Late) else each for each in self.arguments]
        return Launch(self.launcher, self.size, self.group, arguments)


class _Bound(NamedTuple):
    """A launch with a kernel object of its own, which keeps its arguments from one run to the next."""

    launch: Launch
    kernel: cl.Kernel
    late_buffers: list[tuple[int, str]]  # the position and the name of each


class LaunchList:
    """Launches that run again and again, with little Python between them. A GPU would otherwise wait for that.

    From the second run on, each launch has a kernel object of its own, and a run sets only what may have changed.
    Making one takes about 0.2 ms, which a list that runs once would not earn back.
    """

    def __init__(self, launches: Iterable[Launch], *, has_run: bool = False) -> None:
        self.launches = [launch for launch in launches if 0 not in launch.size]
        self._has_run = has_run
        self._bound: list[_Bound] = []
        self._number_names: list[str] = []  # of the late arguments that are not buffers
        self._numbers: list[Any] | None = None  # their values, as the kernel objects hold them
        self._lock = threading.Lock()

    def run(self, **late: Any) -> None:
        """Enqueue the launches, with a value for each `Late` name."""
        forks.refuse_if_inherited()
        if not self._has_run:
            self._has_run = True
            for launch in self.launches:
                launch.given(late).enqueue()
            return
        with self._lock:
            if not self._bound:
                self._bind()
            self._set_numbers(late)
            for launch, kernel, late_buffers in self._bound:
                for position, name in late_buffers:
                    kernel.set_arg(position, late[name])
                launch.launcher.stream.launch(kernel, launch.size, launch.group)
        if _open_recordings:
            for launch in self.launches:
                _record(launch.given(late))

    def _bind(self) -> None:
        bound = []
        number_names = set()
        for launch in self.launches:
            late_buffers = []
            for position, dtype in enumerate(launch.launcher.parameters.values()):
                argument = launch.arguments[position]
                if isinstance(argument, Late) and dtype is None:
                    late_buffers.append((position, argument.name))
                elif isinstance(argument, Late):
                    number_names.add(argument.name)
            bound.append(_Bound(launch, launch.launcher.lent_kernel(self), late_buffers))
        self._number_names = list(number_names)
        self._bound = bound

    def _set_numbers(self, late: Mapping[str, Any]) -> None:
        """Late numbers seldom change. When they do, all arguments are set again."""
        numbers = [late[name] for name in self._number_names]
        if numbers != self._numbers:
            self._numbers = None  # in case this is interrupted
            for launch, kernel, _ in self._bound:
                kernel.set_args(*launch.given(late).arguments)
            self._numbers = numbers


class Recording:
    """The launches of a `with device.record()` block. It keeps their buffers alive, temporary ones included."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._thread = 0
        self._launches: list[Launch] = []
        self._finished: LaunchList | None = None

    def __enter__(self) -> Recording:
        self._thread = threading.get_ident()
        self._launches = []
        self._finished = None
        _open_recordings.append(self)
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        _open_recordings.remove(self)
        if error is None:
            self._finished = LaunchList(self._launches, has_run=True)

    def replay(self) -> None:
        """Enqueue the launches again, on the same arrays with whatever they now hold. This does not wait."""
        if self._finished is None:
            raise DeviceError("A recording can be replayed only after its block has ended without an error.")
        self._finished.run()

    def __len__(self) -> int:
        return len(self._launches)

    def __repr__(self) -> str:
        return f"<Recording of {counted(len(self), 'launch', 'launches')}>"


_open_recordings: list[Recording] = []


def is_recording(stream: Stream) -> bool:
    """Whether this thread has a recording open on a stream."""
    return bool(_open_recordings and _recordings_on(stream))


def _recordings_on(stream: Stream) -> list[Recording]:
    thread = threading.get_ident()
    return [each for each in _open_recordings.copy() if each._stream is stream and each._thread == thread]


def _record(launch: Launch) -> None:
    for recording in _recordings_on(launch.launcher.stream):
        recording._launches.append(launch)
