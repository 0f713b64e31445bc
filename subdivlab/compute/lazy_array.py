"""Results that stay on their device until someone asks for them."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakSet

from numpy.typing import NDArray

from subdivlab.errors import DeviceError, TooLargeError


class LazyArray:
    """Calling this gives the array that `fetch` gives, which runs once. Until then, `fetch` keeps its device arrays.

    A forked child could not reach the device, so all that are still waiting are fetched before a fork.
    """

    def __init__(self, fetch: Callable[[], NDArray[Any]]) -> None:
        self._state: Callable[[], NDArray[Any]] | NDArray[Any] = fetch
        with _lock:
            _waiting.add(self)

    def __call__(self) -> NDArray[Any]:
        state = self._state
        if callable(state):  # threads that ask at the same time each fetch the same values
            state = self._state = state()
        return state


_waiting: WeakSet[LazyArray] = WeakSet()
_lock = threading.RLock()


def _fetch_all() -> None:
    with _lock:
        waiting = list(_waiting)
        _waiting.clear()
    for each in waiting:
        with suppress(DeviceError, TooLargeError):  # the fork goes on, and whoever asks for this one gets the error
            each()


def _renew_lock() -> None:
    """Another thread may have held it during the fork."""
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_fetch_all, after_in_child=_renew_lock)
