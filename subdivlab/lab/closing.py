"""Finding and closing the widgets that a widget refers to. ipywidgets keeps each alive until it is closed."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from ipywidgets import Box, Widget

from subdivlab.lab.state.watchers import LOCK


class ClosingBox(Box):  # type: ignore[misc]
    """A box that closes its children with itself."""

    def close(self) -> None:
        """Free all of its widgets, in Python and in the browser."""
        with LOCK:
            is_open = getattr(self, "comm", None) is not None
            if is_open:
                super().close()
                self._release()
                close_tree([self.layout, *self.children])

    def _release(self) -> None:
        """Let go of whatever else it holds. This runs once, while the children are still open."""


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
