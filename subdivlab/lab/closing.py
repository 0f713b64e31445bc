"""Finding and closing the widgets that a widget refers to. ipywidgets keeps each alive until it is closed."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from ipywidgets import Box, Widget

from subdivlab.lab.state.watched import LOCK


class Group(Box):  # type: ignore[misc]
    """A box that closes its children with itself."""

    def close(self) -> None:
        """Free all of its widgets, in Python and in the browser."""
        with LOCK:
            if getattr(self, "comm", None) is not None:
                super().close()
                self._release()
                close_tree([self.layout, *self.children])

    def _release(self) -> None:
        """Let go of whatever else it holds."""


def tree(root: Any, skip: Collection[Widget] = (), enter: Callable[[Widget], bool] = lambda _: True) -> list[Widget]:
    """The open widgets that can be reached from a widget or a list of them, each before those that it refers to."""
    seen, found = set(map(id, skip)), []

    def visit(widget: Widget) -> None:
        if id(widget) not in seen and widget.comm is not None:
            seen.add(id(widget))
            for child in _widgets_in([getattr(widget, key) for key in widget.keys if enter(widget)]):
                visit(child)
            found.append(widget)

    for widget in _widgets_in(root):
        visit(widget)
    return found[::-1]


def close_tree(root: Any, skip: Collection[Widget] = ()) -> None:
    """Close a tree of widgets. One with a `close` of its own sees to its branch, parts of which may be shared."""
    for widget in tree(root, skip, lambda widget: type(widget).close is Widget.close):
        widget.close()


def _widgets_in(value: Any) -> Iterator[Widget]:
    if isinstance(value, Widget):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _widgets_in(item)
