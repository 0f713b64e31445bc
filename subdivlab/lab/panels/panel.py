"""What all panels share: controls that are tied to a state's traits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from html import escape
from typing import Any

from ipywidgets import HTML, Button, Checkbox, HBox, VBox, Widget
from traitlets import TraitError

from subdivlab.lab.pacing import Follower
from subdivlab.lab.state.refusals import reporting
from subdivlab.lab.state.state import State
from subdivlab.lab.state.watchers import LOCK

_SECONDS_PER_REFRESH = 0.1


class Panel(Follower, VBox):  # type: ignore[misc]
    """A subclass makes its widgets in `_build`, and keeps them up to date in `_refresh`.

    `controls` has each widget by the name of its trait, and each button by its label.
    """

    def __init__(self, state: State) -> None:
        self.controls: dict[str, Widget] = {}
        self._tied_traits: list[str] = []
        self._refreshing = False  # while the panel sets its own controls, which must not count as the user's doing
        super().__init__(state)
        self.add_class("sl-panel")

    def _refresh(self) -> None:
        """Set whatever `_tie` does not: ranges, options and text."""

    def _tie(self, trait: str, control: Widget) -> Widget:
        """Keep a control's value and a trait in step. If the state refuses a value, the control goes back."""
        self._tied_traits.append(trait)
        return self._on_value(trait, control, partial(setattr, self.state, trait))

    def _on_value(self, name: str, control: Widget, action: Callable[[Any], None]) -> Widget:
        """Call `action` with the new value when the user changes a control."""
        control.observe(lambda change: self._act(partial(action, change.new)), "value")
        self.controls[name] = control
        return control

    def _checkbox(self, trait: str, label: str) -> Widget:
        return self._tie(trait, Checkbox(description=label, indent=False))

    def _button(self, label: str, action: Callable[[], None], **options: Any) -> Widget:
        button = Button(description=label, **options)
        button.on_click(lambda _: self._act(action))
        self.controls[label] = button
        return button

    def _act(self, action: Callable[[], None]) -> None:
        """Do what the user asked for, and show the outcome at once. An error becomes the state's message."""
        with LOCK:
            if self._refreshing:
                return
            with reporting(self.state, OSError, ImportError, TraitError):
                action()
            self._pacer.send()

    @contextmanager
    def _setting_controls(self) -> Iterator[None]:
        self._refreshing = True
        try:
            yield
        finally:
            self._refreshing = False

    def _update(self) -> float:
        if not self._refreshing:
            with self._setting_controls():
                self._refresh()
                for trait in self._tied_traits:
                    value = getattr(self.state, trait)
                    if self.controls[trait].value != value:  # several times as fast as letting the control check
                        self.controls[trait].value = value
        return _SECONDS_PER_REFRESH


def row(*widgets: Widget) -> HBox:
    """Widgets of equal width, side by side."""
    return HBox(widgets).add_class("sl-row")


def heading(text: str) -> HTML:
    """A widget that titles a group of controls."""
    return HTML(f'<div class="sl-heading">{escape(text)}</div>')


def note(text: str) -> str:
    """HTML for a line of small text."""
    return f'<div class="sl-note">{escape(text)}</div>'


def number_table(rows: Iterable[Iterable[str]]) -> str:
    """HTML for a table, from cells that are HTML already."""
    body = ""
    for cells in rows:
        body += "<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>"
    return f'<table class="sl-numbers">{body}</table>'
