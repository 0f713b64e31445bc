"""A panel in which to edit, compile and time a kernel."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
import pyopencl as cl
from ipywidgets import HTML, Dropdown, Textarea
from numpy.typing import NDArray

from subdivlab.compute.profile import profile
from subdivlab.compute.selection import DeviceLike
from subdivlab.compute.user_parameters import Parameter
from subdivlab.compute.user_programs import Kernel, parameters_of
from subdivlab.lab.timing.axes import duration
from subdivlab.lab.timing.panel import TimingPanel, as_text
from subdivlab.text import html_table

_EXAMPLE = """\
kernel void axpy(SL_COUNT, global float *y, global const float *x, float a) {
    SL_FOR_EACH(i) y[i] += a * x[i];
}
"""
_REPEATS = 9
_STYLE = """<style>
.sl-code textarea { font-family: var(--jp-code-font-family, monospace); }
.sl-report td { padding-right: 16px; line-height: 1.6; }
</style>"""


class KernelPanel(TimingPanel):
    """Compiles the source, and runs each of its kernels on made-up arguments.

    A pointer gets `count` elements: 0, 1, 2 and so on. An integer gets `count`, and a float 2.
    After a run, `results` has what each kernel's first launch left in its writable arrays, by kernel and name.
    """

    def __init__(self, source: str = _EXAMPLE, *, device: DeviceLike = None) -> None:
        super().__init__(device)
        self.results: dict[str, dict[str, NDArray[Any]]] = {}
        self.build_log = HTML()
        self.report = HTML().add_class("sl-report")
        editor = Textarea(source, rows=max(source.count("\n") + 3, 8), layout={"width": "auto"}).add_class("sl-code")
        counts = [(f"{4**power:,}", 4**power) for power in range(5, 13)]
        groups = [("automatic", 0)] + [(str(2**bits), 2**bits) for bits in range(11)]
        narrow = {"width": "210px"}
        self._arrange(
            self._add("source", editor),
            [
                self._add("count", Dropdown(options=counts, value=4**9, description="Count", layout=narrow)),
                self._add("local", Dropdown(options=groups, description="Work-group", layout=narrow)),
                self._button("run", "Compile and run", self.run),
                HTML(_STYLE),
            ],
            self.message,
            self.build_log,
            self.report,
        )

    def run(self) -> None:
        """Compile the source and time each of its kernels, as the button does."""
        self.results = {}
        self.build_log.value = ""
        self.report.value = ""
        began = time.perf_counter()
        program = self.device.compile(self.controls["source"].value)
        self.build_log.value = as_text(f"Built in {duration(time.perf_counter() - began)}.\n{program.log}")
        for name, kernel in program.kernels.items():
            self.report.value += html_table(name, self._timed(kernel))

    def _timed(self, kernel: Kernel) -> dict[str, str]:
        """Run a kernel once for its results and then again for its time. Returns the rows of its report."""
        count = self.controls["count"].value
        local = self.controls["local"].value or None
        parameters = parameters_of(kernel)

        def made_up() -> list[Any]:
            return [self._made_up(parameter, count, local or kernel.work_group) for parameter in parameters]

        arguments = made_up()
        kernel(count, *arguments, local=local)
        written = {
            parameter.name: self.device.read(argument)
            for parameter, argument in zip(parameters, arguments, strict=True)
            if parameter.writable
        }
        self.results[kernel.name] = written
        with profile() as timings:
            for _ in range(_REPEATS):
                kernel(count, *made_up(), local=local)  # fresh each time, or a counter would run away
        events = [event for event in timings.events if event.name == kernel.name]
        low, middle, high = map(duration, np.percentile([event.seconds for event in events], [0, 50, 100]))
        group = events[0].local[0] if events[0].local else "the driver's choice"
        work_items = events[0].size[0] if events[0].size else 0
        report = {
            "time": f"{middle}, from {low} to {high} in {_REPEATS} launches",
            "work-items": f"{work_items:,}",
            "work-group": f"{group}, of at most {kernel.work_group:,}",
        }
        for name, array in written.items():
            report[name] = np.array2string(array, precision=4, threshold=8, separator=", ")
        return report

    def _made_up(self, parameter: Parameter, count: int, group: int) -> Any:
        """An argument for one parameter."""
        number = parameter.number
        lanes = 4 if parameter.lanes == 3 else parameter.lanes  # OpenCL stores a 3-vector as a 4-vector
        if number is None:
            raise TypeError(f"The panel cannot make up a {parameter.type} for {parameter.name}. Use a built-in type.")
        if parameter.space == cl.kernel_arg_address_qualifier.LOCAL:
            return cl.LocalMemory(group * parameter.itemsize)
        if parameter.space == cl.kernel_arg_address_qualifier.PRIVATE:
            value = 2 if number.kind == "f" else min(count, np.iinfo(number).max)
            return value if lanes == 1 else np.full(lanes, value, number)
        values = np.arange(count).astype(number)
        return self.device.array(values if lanes == 1 else values[:, None].repeat(lanes, axis=1))
