"""A file that is being read, and how errors say where in it they are.

A *place* is the text that locates something in a file, such as "line 12" or "face 3".
"""

import inspect
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TypeAlias

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.mesh.arrays import Indices

PlaceOfRow: TypeAlias = Callable[[int], str]  # from the index of a vertex or a face to its place

QUOTED_WORD = 40  # the most characters of a word that an error message quotes
QUOTED_LINE = 60  # and of a line
_OWN_MODULES = ("subdivlab", "torch._dynamo")  # once that is imported, public calls pass through it


class Source(NamedTuple):
    """A file's bytes, and where they came from."""

    data: bytes
    name: str
    path: Path | None  # None for an open file
    report_progress: Callable[[int], object]  # takes the number of bytes read since the last call
    part: str | None = None  # `load`'s keywords. A reader may use `part` to pass over the others
    time: float | None = None

    @property
    def folder(self) -> Path | None:
        """Where the files are that this one names."""
        return self.path and self.path.parent


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of the message of any MeshError or TooLargeError."""
    try:
        yield
    except (MeshError, TooLargeError) as error:
        if place:
            error.args = (f"{place}: {error}",)
        raise


def on_lines(line_numbers: Indices) -> PlaceOfRow:
    """The places of rows that have a line each."""
    return lambda row: f"line {line_numbers[row]}"


def warn(message: str) -> None:
    """Tell the user of something that a file loses. The warning points at the call from outside this package."""
    frames = traceback.walk_stack(inspect.currentframe())
    own_frames = takewhile(lambda each: each[0].f_globals.get("__name__", "").startswith(_OWN_MODULES), frames)
    warnings.warn(message, stacklevel=len(list(own_frames)) + 1)
