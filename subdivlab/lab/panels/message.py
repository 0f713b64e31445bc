"""Why a change was refused, with a button for each way round that."""

from functools import partial
from html import escape

from ipywidgets import HTML, Button, Widget

from subdivlab.lab.panels.panel import Panel
from subdivlab.lab.state.state import State

_MOST_REMEDIES = 2


class MessagePanel(Panel):
    """It is hidden while there is no message. In a lab it lies over the view, where the user is looking."""

    _follows_only = ("message", "remedies")

    def __init__(self, state: State) -> None:
        super().__init__(state)
        self.add_class("sl-message")

    def _build(self) -> list[Widget]:
        self.readout = HTML()
        self.buttons = [Button() for _ in range(_MOST_REMEDIES)]
        for button in self.buttons:
            button.on_click(lambda clicked: self._act(partial(self._remedy, clicked.description)))
        dismiss = self._button("", self._dismiss, icon="times", tooltip="Dismiss").add_class("sl-dismiss")
        return [self.readout, *self.buttons, dismiss]

    def _refresh(self) -> None:
        message = self.state.message
        self.layout.display = None if message else "none"
        self.readout.value = f'<div role="alert">{escape(message)}</div>' if message else ""
        labels = list(self.state.remedies)
        for number, button in enumerate(self.buttons):
            button.description = labels[number] if number < len(labels) else ""
            button.layout.display = None if button.description else "none"

    def _remedy(self, label: str) -> None:
        remedy = self.state.remedies.get(label)  # it is gone if the button was clicked twice
        if remedy:
            self._dismiss()
            remedy()

    def _dismiss(self) -> None:
        self.state.message = ""
