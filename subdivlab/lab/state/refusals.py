"""Errors that a lab shows as a message, and what it offers to do about them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

import pyopencl as cl

from subdivlab import DeviceError, MeshError

if TYPE_CHECKING:
    from subdivlab.lab.state.state import State

# Errors that a model or a device can cause. Mistakes in code are raised.
FAILURES = (MeshError, DeviceError, MemoryError, cl.Error)

Remedies = Mapping[str, Callable[[], None]]  # each becomes a button with that label


class Refusal(MeshError):
    """A change that cannot be made as things are, with the ways in which it could be."""

    def __init__(self, reason: str, remedies: Remedies) -> None:
        super().__init__(reason)
        self.remedies = remedies


@contextmanager
def reporting(state: State, *others: type[Exception]) -> Iterator[None]:
    """Turn one of `FAILURES` or of `others` into the state's `message` and `remedies`."""
    try:
        yield
    except (*FAILURES, *others) as error:
        with state.changing():
            state.message = str(error) or type(error).__name__
            state.set_trait("remedies", error.remedies if isinstance(error, Refusal) else {})
