"""Telling views and panels that a state has changed: once, when the whole change is done."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Jupyter may run cells, messages from the browser and timers on different threads.
# Labs can be linked to each other, so they all take this one lock.
LOCK = threading.RLock()


class Watchers:
    """One change to a state sets many traits. Each of `callbacks` is called once for all of them."""

    def __init__(self) -> None:
        self.callbacks: list[Callable[[], None]] = []
        self._open_batches = 0
        self._changed = False

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Hold the callbacks back until the outermost batch ends, and call them then if anything has changed."""
        with LOCK:
            self._open_batches += 1
            try:
                yield
            finally:
                self._open_batches -= 1
                if self._changed and self._open_batches == 0:
                    self._changed = False
                    for callback in self.callbacks.copy():
                        callback()

    def note_change(self) -> None:
        """Call the callbacks at the end of the open batch, or at once if there is none."""
        with self.batch():
            self._changed = True
