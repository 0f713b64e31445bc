"""What the timing panels share: a choice of device, pictures, progress and messages."""

from __future__ import annotations

import io
from collections.abc import Callable
from html import escape
from typing import Any

from ipywidgets import HTML, Button, Dropdown, FloatProgress, HBox, Image, VBox, Widget
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from subdivlab.compute.device import Device, devices
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.errors import DeviceError
from subdivlab.lab.closing import ClosingBox, close_tree
from subdivlab.lab.style import style_sheet
from subdivlab.lab.timing.axes import HEIGHT, WIDTH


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
        self.layout.display = None  # it is hidden until the first plot


class TimingPanel(ClosingBox, VBox):  # type: ignore[misc]
    """A device picker over a subclass's widgets. `controls` has those by name."""

    def __init__(self, device: DeviceLike) -> None:
        self.controls: dict[str, Widget] = {"device": DevicePicker(device)}
        self.message = HTML()
        self.progress = FloatProgress(max=1, layout={"visibility": "hidden"})
        super().__init__(layout={"max_width": "760px"})

    @property
    def device(self) -> Device:
        """The device that is picked."""
        return self.controls["device"].value

    def _arrange(self, *rows: Widget | list[Widget]) -> None:
        """Put the rows below the device picker. A list is a row of widgets side by side."""
        boxes = [HBox(row, layout={"flex_flow": "row wrap"}) if isinstance(row, list) else row for row in rows]
        self.children = [self.controls["device"], *boxes, style_sheet()]

    def _add(self, name: str, control: Widget) -> Widget:
        self.controls[name] = control
        return control

    def _button(self, name: str, label: str, action: Callable[[], Any]) -> Widget:
        """A button that shows what went wrong in the panel, where a notebook's user can see it."""

        def clicked(button: Button) -> None:
            self.message.value = ""
            button.disabled = True
            self.progress.value = 0
            self.progress.layout.visibility = "visible"
            try:
                action()
            except (DeviceError, MemoryError, TypeError, ValueError) as error:
                self.message.value = f'<div class="sl-message">{as_text(str(error))}</div>'
            finally:
                button.disabled = False
                self.progress.layout.visibility = "hidden"

        button = Button(description=label, button_style="primary")
        button.on_click(clicked)
        return self._add(name, button)

    def _show_progress(self, done: float) -> None:
        self.progress.value = done

    def _release(self) -> None:
        close_tree(self.progress)  # which need not be among the children

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def as_text(text: str) -> str:
    """HTML that shows `text` as it is."""
    return f'<pre style="margin: 0; line-height: 1.35; white-space: pre-wrap">{escape(text)}</pre>'
