"""Keeping widgets up with a state, while sending a browser no more than it can take."""

import threading
import time
from collections.abc import Callable

from ipywidgets import Widget

from subdivlab.lab.cells import kernel_shell
from subdivlab.lab.closing import ClosingBox
from subdivlab.lab.state.state import State, watchers_of
from subdivlab.lab.state.watchers import LOCK
from subdivlab.lab.style import style_sheet


def in_jupyter() -> bool:
    """Whether this process is a Jupyter kernel, so that a browser may be listening."""
    return kernel_shell() is not None


class Pacer:
    """Calls `send`, which returns the seconds that the browser may need for it. Requests in that time become one.

    A loop in Python would otherwise queue frames without end, until Jupyter drops the rest, the last one included.
    """

    def __init__(self, send: Callable[[], float]) -> None:
        self._send = send
        self._busy_until = 0.0
        self._timer: threading.Timer | None = None  # set while a request is waiting

    def request(self) -> None:
        """Send now, or as soon as the browser is ready."""
        with LOCK:
            wait = self._busy_until - time.monotonic()
            if wait <= 0 or not in_jupyter():
                self.send()
            elif self._timer is None:
                self._timer = threading.Timer(wait, self.ready)
                self._timer.daemon = True
                self._timer.start()

    def ready(self) -> None:
        """The browser has caught up: send what is waiting."""
        with LOCK:
            self._busy_until = 0.0
            if self._timer is not None:
                self.send()

    def send(self) -> None:
        """Send now."""
        with LOCK:
            self.cancel()
            seconds = self._send()
            self._busy_until = time.monotonic() + seconds

    def cancel(self) -> None:
        """Forget what is waiting."""
        with LOCK:
            if self._timer is not None:
                self._timer.cancel()
            self._timer = None


class Follower(ClosingBox):
    """The base of views and panels. Until it is closed, `_update` runs after each change of `state`."""

    _follows_only: tuple[str, ...] | None = None  # the traits that it shows, where that spares it the steps of a drag

    def __init__(self, state: State) -> None:
        self.state = state
        self._pacer = Pacer(self._update)
        self._followed_values: list[object] = []
        super().__init__([*self._build(), style_sheet()])
        self._pacer.send()
        watchers_of(state).callbacks.append(self._follow)

    def catch_up(self) -> None:
        """Show the state as it is, without waiting for the browser."""
        self._pacer.send()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.state!r}>"

    def _follow(self) -> None:
        values = [getattr(self.state, trait) for trait in self._follows_only or ()]
        if self._follows_only is None or values != self._followed_values:
            self._followed_values = values
            self._pacer.request()

    def _build(self) -> list[Widget]:
        """Make the children."""
        raise NotImplementedError

    def _update(self) -> float:
        """Show the state as it is now. Returns the seconds that the browser may need for that."""
        raise NotImplementedError

    def _release(self) -> None:
        self._pacer.cancel()
        callbacks = watchers_of(self.state).callbacks
        if self._follow in callbacks:  # it is missing if the first update failed
            callbacks.remove(self._follow)
