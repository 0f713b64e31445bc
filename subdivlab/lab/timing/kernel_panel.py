"""A panel in which to edit, compile and time a kernel."""

from __future__ import annotations

from typing import Any

import numpy as np
from ipywidgets import HTML, Dropdown, Textarea
from numpy.typing import NDArray

from subdivlab.compute.selection import DeviceLike
from subdivlab.errors import DeviceError
from subdivlab.lab.timing.axes import duration
from subdivlab.lab.timing.panel import TimingPanel, as_text
from subdivlab.lab.timing.trial import Built, Launching, Outcome, OverrunError, Trial
from subdivlab.lab.timing.worker import CrashError, TooSlowError, Worker
from subdivlab.text import html_table

_EXAMPLE = """\
kernel void axpy(SL_COUNT, global float *y, global const float *x, float a) {
    SL_FOR_EACH(i) y[i] += a * x[i];
}
"""
_STYLE = """<style>
.sl-code textarea { font-family: var(--jp-code-font-family, monospace); }
.sl-report td { padding-right: 16px; line-height: 1.6; }
</style>"""


class KernelPanel(TimingPanel):
    """Compiles the source, and runs each of its kernels on made-up arguments, in a process of its own.

    A pointer gets the elements 0, 1, 2 and so on: `count` of them, or a multiple. An integer gets `count`, and a float
    2. A launch that takes more than `time_limit` seconds is ended.
    After a run, `results` has what each kernel's first launch left in its writable arrays, by kernel and name.
    """

    def __init__(self, source: str = _EXAMPLE, *, device: DeviceLike = None, time_limit: float = 10) -> None:
        if not 0 < time_limit < np.inf:
            raise ValueError(f"time_limit must be a positive number of seconds, not {time_limit}.")
        super().__init__(device)
        self.results: dict[str, dict[str, NDArray[Any]]] = {}
        self.arrays = HTML().add_class("sl-note")
        self.build_log = HTML()
        self.report = HTML().add_class("sl-report")
        self._reported: list[str] = []  # the report, as lines of text
        self._time_limit = time_limit
        self._launched: str | None = None  # the kernel that the worker has come to

        editor = Textarea(source, rows=max(source.count("\n") + 3, 8), layout={"width": "auto"}).add_class("sl-code")
        counts = [(f"{4**power:,}", 4**power) for power in range(5, 13)]
        multiples = [(f"{multiple} × count", multiple) for multiple in (1, 2, 3, 4, 16)]
        groups = [("automatic", 0)] + [(str(2**bits), 2**bits) for bits in range(11)]
        narrow = {"width": "210px"}
        count = self._setting("count", Dropdown(options=counts, value=4**9, description="Count", layout=narrow))
        multiple = self._setting("multiple", Dropdown(options=multiples, description="Arrays", layout=narrow))
        local = self._setting("local", Dropdown(options=groups, description="Work-group", layout=narrow))
        self._arrange(
            self._setting("source", editor),
            [count, multiple, local, HTML(_STYLE)],
            self.arrays,
            self._run_row("Compile and run"),
            self.message,
            self.build_log,
            self.report,
        )
        self._settings_changed()

    def _trial(self) -> Trial:
        count = self.controls["count"].value
        length = count * self.controls["multiple"].value
        return Trial(self.controls["source"].value, self.device, count, length, self.controls["local"].value or None)

    def _settings_changed(self) -> None:
        # The report stays, for comparing with the next. It names its own settings.
        trial = self._trial()
        self.arrays.value = (
            f"Each pointer gets an array of {trial.length:,} elements: 0, 1, 2 and so on. "
            f"An integer gets {trial.count:,}, and a float 2."
        )

    def _clear(self) -> None:
        self.results = {}
        self.build_log.value = ""
        self.report.value = ""
        self._reported = []
        self._launched = None

    def _measure(self, worker: Worker) -> None:
        trial = self._trial()
        lengths = f"Each array has {trial.length:,} elements, for {trial.count:,} work-items."
        try:
            outcomes = worker.call(trial, self._show_stage, patience=self._time_limit)
        except TooSlowError as error:
            raise DeviceError(f"{self._launched} was ended. {error} Does each of its loops end?\n{lengths}") from None
        except (CrashError, OverrunError) as error:
            if self._launched is None:
                raise
            advice = "If a work-item takes several, as vload3 does, choose longer arrays."
            raise DeviceError(f"{self._launched} failed. {error}\n{lengths} {advice}") from None
        finally:
            if worker.printed:
                self.build_log.value += as_text(worker.printed)
        self.results = {name: outcome.written for name, outcome in outcomes.items()}
        tables = {name: _rows(trial, outcome) for name, outcome in outcomes.items()}
        self.report.value = "".join(html_table(name, rows) for name, rows in tables.items())
        self._reported = [f"{name}, {key}: {text}" for name, rows in tables.items() for key, text in rows.items()]

    def _summary(self) -> list[str]:
        return self._reported or super()._summary()

    def _show_stage(self, stage: Built | Launching) -> None:
        if isinstance(stage, Built):
            self.build_log.value = as_text(f"Built in {duration(stage.seconds)}.\n{stage.log}")
        else:
            self._launched = stage.kernel


def _rows(trial: Trial, outcome: Outcome) -> dict[str, str]:
    """The report on one kernel."""
    first = outcome.launches[0]
    low, middle, high = map(duration, np.percentile([event.seconds for event in outcome.launches], [0, 50, 100]))
    group = first.local[0] if first.local else "the driver's choice"
    rows = {
        "device": trial.device.label,
        "time": f"{middle}, from {low} to {high} in {len(outcome.launches)} launches",
        "work-items": f"{first.size[0] if first.size else 0:,}, for a count of {trial.count:,}",
        "work-group": f"{group}, of at most {outcome.largest_group:,}",
    }
    for name, array in outcome.written.items():
        rows[f"{name}[{len(array):,}]"] = np.array2string(array, precision=4, threshold=8, separator=", ")
    return rows
