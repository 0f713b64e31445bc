"""Finding and closing the widgets that a widget refers to. ipywidgets keeps each alive until it is closed.

In a notebook, a box closes by itself once nothing is left that wants it: each cell that made or showed it has been run
again, and no variable holds it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import Any

from IPython.display import DisplayHandle, display
from ipywidgets import Box, Widget

from subdivlab.lab.cells import current_run, kernel_shell, users_values
from subdivlab.lab.state.watchers import LOCK
from subdivlab.lab.stills import still_output

# For each open box that a cell has made, the cells that want it, each with the run that made or showed it.
_wanted_by: dict[ClosingBox, dict[str, str]] = {}


class ClosingBox(Box):  # type: ignore[misc]
    """A box that closes its children with itself."""

    _still_handle: DisplayHandle | None = None  # of the latest output with its still picture

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        run = current_run()
        if run and run.cell:
            kernel_shell().events.register("post_run_cell", _close_unwanted)  # which IPython does only once
            _wanted_by[self] = {run.cell: run.request}

    def close(self) -> None:
        """Free all of its widgets, in Python and in the browser."""
        with LOCK:
            is_open = getattr(self, "comm", None) is not None
            if is_open:
                _wanted_by.pop(self, None)
                super().close()
                self._release()
                close_tree([self.layout, *self.children])

    def _release(self) -> None:
        """Let go of whatever else it holds. This runs once, while the children are still open."""

    def _still(self) -> bytes | None:
        """A JPEG to leave in a notebook, if it has anything to show."""
        return None

    def _ipython_display_(self) -> None:
        display(self._repr_mimebundle_(), raw=True)
        run = current_run()
        if run is None or self.comm is None:
            return
        with LOCK:
            if run.cell and self in _wanted_by:
                _wanted_by[self][run.cell] = run.request
            jpeg = self._still()
        if jpeg:
            self._still_handle = display(still_output(self, jpeg), raw=True, display_id=True)

    def _renew_still(self) -> None:
        """Bring the picture that it has left in a notebook up to date."""
        jpeg = self._still() if self._still_handle and self.comm else None
        if self._still_handle and jpeg:
            self._still_handle.update(still_output(self, jpeg), raw=True)


def _close_unwanted(result: Any) -> None:
    """After a cell has run, it no longer wants what its earlier runs made or showed."""
    run = current_run()
    if not run or not run.cell:
        return
    with LOCK:
        for cells in _wanted_by.values():
            if cells.get(run.cell) != run.request:
                cells.pop(run.cell, None)
        if all(_wanted_by.values()):
            return

        held = widget_tree([value for value in users_values() if isinstance(value, Widget)])
        wanted = {box for box in held if isinstance(box, ClosingBox)}
        wanted.update(box for box, cells in _wanted_by.items() if cells)
        # A box stays whole for the sake of any of its parts, such as a lab whose view is shown elsewhere.
        wanted_whole = [box for box in _wanted_by if not wanted.isdisjoint(widget_tree(box))]
        unwanted = _wanted_by.keys() - widget_tree(wanted_whole)
        for widget in widget_tree(list(unwanted)):  # which has each box before its parts
            if widget in unwanted:
                widget.close()


def widget_tree(
    root: Any, skip: Collection[Widget] = (), look_inside: Callable[[Widget], bool] = lambda _: True
) -> list[Widget]:
    """The open widgets that can be reached from a widget or a list of them, each before those that it refers to."""
    seen = {id(widget) for widget in skip}
    children_first = []

    def visit(widget: Widget) -> None:
        if id(widget) in seen or widget.comm is None:
            return
        seen.add(id(widget))
        if look_inside(widget):
            synced_values = [getattr(widget, key) for key in widget.keys]
            for child in _widgets_in(synced_values):
                visit(child)
        children_first.append(widget)

    for widget in _widgets_in(root):
        visit(widget)
    return children_first[::-1]


def close_tree(root: Any, skip: Collection[Widget] = ()) -> None:
    """Close a tree of widgets. One with a `close` of its own is left to close its branch, which it may share."""

    def has_plain_close(widget: Widget) -> bool:
        return type(widget).close is Widget.close

    for widget in widget_tree(root, skip, look_inside=has_plain_close):
        widget.close()


def _widgets_in(value: Any) -> Iterator[Widget]:
    """The widgets in nested lists, tuples and dictionaries."""
    if isinstance(value, Widget):
        yield value
    elif isinstance(value, dict):
        yield from _widgets_in(list(value.values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _widgets_in(item)
