"""What all panels share: controls that are tied to a state's traits."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from html import escape
from typing import Any

from ipywidgets import HTML, Button, Checkbox, HBox, VBox, Widget
from traitlets import TraitError

from subdivlab.lab.following import Follower
from subdivlab.lab.state.state import State
from subdivlab.lab.state.watched import LOCK

_SECONDS_PER_REFRESH = 0.1


class Panel(Follower, VBox):  # type: ignore[misc]
    """A subclass makes its widgets in `_build`, and keeps them up to date in `_refresh`.

    `controls` has each widget by the name of its trait, and each button by its label.
    """

    def __init__(self, state: State) -> None:
        self.controls: dict[str, Widget] = {}
        self._tied: list[str] = []
        self._refreshing = False
        super().__init__(state)
        self.add_class("sl-panel")

    def _refresh(self) -> None:
        """Set whatever `_tie` does not: ranges, options and text."""

    def _tie(self, trait: str, control: Widget) -> Widget:
        """Keep a control's value and a trait in step. If the state refuses a value, the control goes back."""
        self._tied.append(trait)
        return self._on_value(trait, control, lambda value: setattr(self.state, trait, value))

    def _on_value(self, name: str, control: Widget, action: Callable[[Any], None]) -> Widget:
        """Act when the user changes a control."""
        control.observe(lambda change: self._act(lambda: action(change.new)), "value")
        self.controls[name] = control
        return control

    def _checkbox(self, trait: str, label: str) -> Widget:
        return self._tie(trait, Checkbox(description=label, indent=False))

    def _button(self, label: str, action: Callable[[], None], **options: Any) -> Widget:
        self.controls[label] = Button(description=label, **options)
        self.controls[label].on_click(lambda _: self._act(action))
        return self.controls[label]

    def _act(self, action: Callable[[], None]) -> None:
        with LOCK:
            if not self._refreshing:
                with self.state.reporting(OSError, ImportError, TraitError):
                    action()
                self._pacer.send()

    def _update(self) -> float:
        if not self._refreshing:
            self._refreshing = True
            try:
                self._refresh()
                for trait in self._tied:
                    self.controls[trait].value = getattr(self.state, trait)
            finally:
                self._refreshing = False
        return _SECONDS_PER_REFRESH


def row(*widgets: Widget) -> HBox:
    """Widgets of equal width, side by side."""
    return HBox(widgets).add_class("sl-row")


def heading(text: str) -> HTML:
    return HTML(f'<div class="sl-heading">{escape(text)}</div>')


def note(text: str) -> str:
    return f'<div class="sl-note">{escape(text)}</div>'


def numbers(rows: Iterable[Iterable[str]]) -> str:
    """A table from cells that are HTML already."""
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>" for cells in rows)
    return f'<table class="sl-numbers">{body}</table>'
