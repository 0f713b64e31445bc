"""What the timing panels share: a choice of device, pictures, and runs that can be stopped."""

from __future__ import annotations

import io
import threading
from collections.abc import Callable
from html import escape

from ipywidgets import HTML, Button, Dropdown, FloatProgress, HBox, Image, VBox, Widget
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from subdivlab.compute.device import Device, devices
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.errors import DeviceError
from subdivlab.lab.closing import ClosingBox, widget_tree
from subdivlab.lab.pacing import in_jupyter
from subdivlab.lab.state.watchers import LOCK
from subdivlab.lab.style import style_sheet
from subdivlab.lab.timing.axes import HEIGHT, WIDTH
from subdivlab.lab.timing.stills import stacked, text_picture
from subdivlab.lab.timing.worker import Worker


class DevicePicker(Dropdown):  # type: ignore[misc]
    """A menu of this machine's devices. Its `value` can be passed as `device=`."""

    def __init__(self, device: DeviceLike = None) -> None:
        chosen = choose_device(device)
        listed = devices()
        options = [(f"{each.label} ({each.kind})", each) for each in listed]
        if chosen not in listed:
            options.append((f"your queue on {chosen.label}", chosen))
        super().__init__(options=options, value=chosen, description="Device", layout={"width": "auto"})

    def __repr__(self) -> str:
        return "<DevicePicker>"


class PlotImage(Image):  # type: ignore[misc]
    """A plot that is drawn again and again, without pyplot. `ax` is the latest."""

    def __init__(self) -> None:
        super().__init__(layout={"display": "none", "width": "100%"})
        self.ax: Axes | None = None

    def draw(self, plot: Callable[[Axes], Axes], height: float = HEIGHT) -> None:
        """Show what `plot` draws on the Axes of a new figure, whose height is in inches."""
        figure = Figure((WIDTH, height), dpi=130, layout="constrained")
        self.ax = plot(figure.add_subplot())
        png = io.BytesIO()
        figure.savefig(png, format="png")
        self.value = png.getvalue()
        self.layout.display = None

    def clear(self) -> None:
        """Show nothing."""
        self.ax = None
        self.layout.display = "none"
        self.value = b""


class TimingPanel(ClosingBox, VBox):  # type: ignore[misc]
    """A device picker over a subclass's widgets. `controls` has those by name.

    A run takes place in another process, so that Stop ends it at once. The button's run leaves the notebook free.
    """

    def __init__(self, device: DeviceLike) -> None:
        self.controls: dict[str, Widget] = {}
        self.message = HTML()
        self.progress = FloatProgress(max=1, layout={"visibility": "hidden"})
        self._settings: list[Widget] = []
        self._worker: Worker | None = None  # during a run
        self._setting("device", DevicePicker(device))
        super().__init__(layout={"max_width": "760px"})

    @property
    def device(self) -> Device:
        """The device that is picked."""
        return self.controls["device"].value

    def run(self) -> None:
        """Do what the button does, and wait for the results."""
        worker = self._begin()
        try:
            self._measure(worker)
        finally:
            self._end()

    def stop(self) -> None:
        """End the run, if there is one, as the Stop button does."""
        with LOCK:
            if self._worker:
                self._worker.stop()

    # ---- For subclasses to supply

    def _measure(self, worker: Worker) -> None:
        """Have `worker` do the work that the settings ask for, and show the results."""
        raise NotImplementedError

    def _clear(self) -> None:
        """Forget the results."""
        raise NotImplementedError

    def _settings_changed(self) -> None:
        """A plot must not stay under settings other than its own."""
        self._clear()

    # ---- For subclasses to build with

    def _arrange(self, *rows: Widget | list[Widget]) -> None:
        """Put the rows below the device picker. A list is a row of widgets side by side."""
        boxes = [HBox(row, layout={"flex_flow": "row wrap"}) if isinstance(row, list) else row for row in rows]
        self.children = [self.controls["device"], *boxes, style_sheet()]

    def _add(self, name: str, control: Widget) -> Widget:
        self.controls[name] = control
        return control

    def _setting(self, name: str, control: Widget) -> Widget:
        """Add a control on which the results depend."""
        self._settings.append(control)
        control.observe(lambda _: self._settings_changed(), "value")
        return self._add(name, control)

    def _run_row(self, label: str) -> list[Widget]:
        """The buttons that start and stop a run, and its progress."""
        run = self._add("run", Button(description=label, button_style="primary"))
        stop = self._add("stop", Button(description="Stop", disabled=True, layout={"width": "80px"}))
        run.on_click(lambda _: self._start())
        stop.on_click(lambda _: self.stop())
        return [run, stop, self.progress]

    def _show_progress(self, done: float) -> None:
        self.progress.value = done

    # ---- A run

    def _start(self) -> None:
        """Run, and show what goes wrong in the panel, where a notebook's user can see it."""

        def run() -> None:
            try:
                self._measure(worker)
            except (DeviceError, MemoryError, TypeError, ValueError) as error:
                self.message.value = f'<div class="sl-message">{as_text(str(error))}</div>'
            finally:
                self._end()

        with LOCK:
            if self._worker:  # a second click, which was sent before the button was disabled
                return
            worker = self._begin()
        if in_jupyter():  # whose next message may be Stop
            threading.Thread(target=run, daemon=True).start()
        else:
            run()

    def _begin(self) -> Worker:
        with LOCK:
            if self._worker:
                raise RuntimeError("The panel is running already. Wait for it, or call stop().")
            self._worker = Worker()
            self._clear()
            self.message.value = ""
            self.progress.value = 0
            self._show_running(True)
            return self._worker

    def _end(self) -> None:
        with LOCK:
            self._worker = None
            self._show_running(False)
            self._renew_still()

    def _show_running(self, running: bool) -> None:
        for control in [*self._settings, self.controls["run"]]:
            control.disabled = running
        self.controls["stop"].disabled = not running
        self.progress.layout.visibility = "visible" if running else "hidden"

    def _still(self) -> bytes:
        """Its plots, or else its summary."""
        last_first = [each.value for each in widget_tree(self) if isinstance(each, PlotImage) and each.ax]
        if last_first:
            return stacked(last_first[::-1])
        return stacked([text_picture([type(self).__name__, *self._summary()])])

    def _summary(self) -> list[str]:
        """Lines of text that stand in for it where it has no plot."""
        labelled = [each for each in self._settings if each.description]
        return [f"{each.description}: {getattr(each, 'label', each.value)}" for each in labelled]

    def _release(self) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def as_text(text: str) -> str:
    """HTML that shows `text` as it is."""
    style = "margin: 0; line-height: 1.35; white-space: pre-wrap; word-break: normal; overflow-wrap: anywhere"
    return f'<pre style="{style}">{escape(text)}</pre>'
