"""Traits whose changes are announced in batches, and whose failures become a message."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import pyopencl as cl
from traitlets import All, HasTraits, Unicode, observe

from subdivlab.errors import DeviceError, MeshError

FAILURES = (MeshError, DeviceError, MemoryError, cl.Error)

# A kernel may run cells, messages from the browser and timers on different threads.
# Labs can be linked to each other, so they all take one lock.
LOCK = threading.RLock()


class Watched(HasTraits):
    """Observers hear of each trait as usual. `watchers` are called once, when a whole change is done."""

    message = Unicode(help="Why the last change was refused, or nothing.")

    _depth = 0
    _changed = False

    @cached_property
    def watchers(self) -> list[Callable[[], None]]:
        """Functions with no arguments, to call after each whole change. For subdivlab's own use."""
        return []

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Make several changes that are drawn as one."""
        with LOCK:
            self._depth += 1
            try:
                yield
            finally:
                self._depth -= 1
                if self._changed and not self._depth:
                    self._changed = False
                    for watcher in self.watchers.copy():
                        watcher()

    @contextmanager
    def reporting(self, *others: type[Exception]) -> Iterator[None]:
        """Turn a bad mesh, a device's error or one of `others` into `message`. For subdivlab's own use."""
        try:
            yield
        except (*FAILURES, *others) as error:
            self.message = str(error) or type(error).__name__

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_"):
            super().__setattr__(name, value)
        else:
            with self.changing():
                super().__setattr__(name, value)

    @observe(All)
    def _note(self, change: Any) -> None:
        with self.changing():
            self._changed = True
