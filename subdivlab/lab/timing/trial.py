"""Compiling a user's kernels, and running each on made-up arguments. `KernelPanel` has a worker do this."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from subdivlab.compute.device import Device
from subdivlab.compute.profile import Event, profile
from subdivlab.compute.user_parameters import Parameter
from subdivlab.compute.user_programs import Kernel, parameters_of

_REPEATS = 9
_MARGIN = 2**20  # elements after each array, in which a write past its end shows and does no harm
_NOISE = 128  # below which every type holds every whole number


class OverrunError(ValueError):
    """A kernel has written past the end of an array."""


class Built(NamedTuple):
    """Reported once the source is compiled."""

    seconds: float
    log: str


class Launching(NamedTuple):
    """Reported before each launch."""

    kernel: str


class Outcome(NamedTuple):
    """What came of one kernel."""

    written: dict[str, NDArray[Any]]  # what its first launch left in its writable arrays
    launches: list[Event]  # the later ones
    largest_group: int


@dataclass(frozen=True)
class Trial:
    """Each kernel of `source` gets `count` work-items in groups of `local`, and arrays of `length` elements."""

    source: str
    device: Device
    count: int
    length: int
    local: int | None

    def __call__(self, progress: Callable[[Built | Launching], None]) -> dict[str, Outcome]:
        began = time.perf_counter()
        program = self.device.compile(self.source)
        progress(Built(time.perf_counter() - began, program.log))
        return {name: self._outcome(kernel, progress) for name, kernel in program.kernels.items()}

    def _outcome(self, kernel: Kernel, progress: Callable[[Launching], None]) -> Outcome:
        """Run a kernel once for its results, and then again for its time."""
        parameters = parameters_of(kernel)
        group = self.local or kernel.work_group

        def launch(margin: int) -> list[Any]:
            # The arguments are fresh each time, or a counter would run away.
            arguments = [self._made_up(parameter, group, margin) for parameter in parameters]
            progress(Launching(kernel.name))
            kernel(self.count, *arguments, local=self.local)
            self.device.synchronize()
            return arguments

        written = {}
        for parameter, argument in zip(parameters, launch(_MARGIN), strict=True):
            if parameter.writable:
                values = self.device.read(argument)
                if not np.array_equal(values[self.length :], self._counting(parameter, _MARGIN)[self.length :]):
                    raise OverrunError(f"It wrote past the end of {parameter.name}.")
                written[parameter.name] = values[: self.length]
        with profile() as timings:
            for _ in range(_REPEATS):
                launch(margin=0)  # since filling it would push the arrays out of the cache
        return Outcome(written, [event for event in timings.events if event.name == kernel.name], kernel.work_group)

    def _made_up(self, parameter: Parameter, group: int, margin: int) -> Any:
        """An argument for one parameter."""
        number = parameter.number
        if number is None:
            raise TypeError(f"The panel cannot make up a {parameter.type} for {parameter.name}. Use a built-in type.")
        if parameter.space == cl.kernel_arg_address_qualifier.LOCAL:
            return cl.LocalMemory(group * parameter.itemsize)
        if parameter.space == cl.kernel_arg_address_qualifier.PRIVATE:
            value = 2 if number.kind == "f" else min(self.count, np.iinfo(number).max)
            return value if parameter.lanes == 1 else np.full(parameter.stored_lanes, value, number)
        return self.device.array(self._counting(parameter, margin))

    def _counting(self, parameter: Parameter, margin: int) -> NDArray[Any]:
        """The elements 0, 1, 2 and so on, and then a margin of noise that is this pointer's own."""
        noise = np.random.default_rng(list(parameter.name.encode())).integers(_NOISE, size=margin)
        values = np.concatenate([np.arange(self.length), noise]).astype(parameter.number)
        return values if parameter.lanes == 1 else values[:, None].repeat(parameter.stored_lanes, axis=1)
