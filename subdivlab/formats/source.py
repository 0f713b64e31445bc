"""A file that is being read, the limits on it, and how errors say where they are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.mesh.arrays import LARGEST_INDEX

MOST_BYTES = 2**34
LONGEST_LINE = 2**26


class Source(NamedTuple):
    """A file's bytes. Readers tell `advance` how many more of them they have dealt with."""

    data: bytes
    name: str
    path: Path | None
    advance: Callable[[int], object]


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put `place` in front of the message of any error in a mesh."""
    try:
        yield
    except (MeshError, TooLargeError) as error:
        error.args = (f"{place}: {error}",) if place else error.args
        raise


def claimed(word: str, what: str, room: int) -> int:
    """A header's count of things, of which the rest of the file has `room` for so many at most."""
    if not (word.isascii() and word.isdigit() and len(word) < 40):
        raise MeshError(f"The number of {what} must be a whole number from 0 up, not {word[:40]!r}.")
    if (count := int(word)) > room:
        raise MeshError(f"The header promises {count:,} {what}, but the file is too short to hold them.")
    if count > LARGEST_INDEX:
        raise TooLargeError(f"The header promises {count:,} {what}; the limit is {LARGEST_INDEX:,}.")
    return count
