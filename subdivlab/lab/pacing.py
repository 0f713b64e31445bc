"""Sending a browser no more than it can take, and always the last state."""

import sys
import threading
import time
from collections.abc import Callable

from subdivlab.lab.state.watched import LOCK


def in_kernel() -> bool:
    """Whether this is a Jupyter kernel, so that a browser may be listening."""
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class Pacer:
    """Calls `send`, which returns the seconds that the browser may need for it. Requests in that time become one.

    A loop in Python would otherwise queue frames without end, until Jupyter drops the rest, the last one included.
    """

    def __init__(self, send: Callable[[], float]) -> None:
        self._send = send
        self._busy_until = 0.0
        self._timer: threading.Timer | None = None

    def request(self) -> None:
        """Send now, or as soon as the browser is ready."""
        with LOCK:
            wait = self._busy_until - time.monotonic()
            if wait <= 0 or not in_kernel():
                self.send()
            elif not self._timer:
                self._timer = threading.Timer(wait, self.ready)
                self._timer.daemon = True
                self._timer.start()

    def ready(self) -> None:
        """The browser has caught up: send what is waiting."""
        with LOCK:
            self._busy_until = 0.0
            if self._timer:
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
            if self._timer:
                self._timer.cancel()
            self._timer = None
