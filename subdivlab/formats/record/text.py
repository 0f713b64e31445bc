"""The record as text, and as comment lines."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.formats.source import located

VERSION = 2

_MARK = b"subdivlab-record"
_MARKED_TEXT = re.compile(_MARK + rb"[ \t]+(\S+)")
_EVERYWHERE = slice(0, sys.maxsize)
_CHARACTERS_PER_LINE = 400  # some readers have short buffers for a line
_STAND_IN = {"": None}  # for base64, while the rest is encoded. No record has this, and no JSON string can look like it


class FoundRecord(NamedTuple):
    """A record that was read, and where in its file it starts. Nothing but its version has been checked."""

    data: dict[str, Any]
    place: str


def as_text(record: dict[str, Any]) -> str:
    """The record in ASCII. It has no white space, so it can be cut into lines anywhere."""
    return _as_bytes(record).decode()


def as_comments(record: dict[str, Any], comment_sign: bytes) -> bytes:
    """The record as comment lines."""
    text = _as_bytes(record)
    start_of_line = b"%s %s " % (comment_sign, _MARK)
    full_count = (len(text) - 1) // _CHARACTERS_PER_LINE  # all lines but the last
    lines = np.empty(full_count, _line_dtype(start_of_line))
    lines["start"] = start_of_line
    lines["piece"] = np.frombuffer(text, lines.dtype["piece"], full_count)
    lines["end"] = b"\n"
    return b"".join([lines.data, start_of_line, text[full_count * _CHARACTERS_PER_LINE :], b"\n"])


def in_comments(data: bytes, span: slice = _EVERYWHERE) -> FoundRecord | None:
    """The record among a file's comments, if there is one. They all lie in `span`."""
    first = _MARKED_TEXT.search(data, span.start, span.stop)
    if first is None:
        return None
    line_number = len(data[: first.end()].splitlines())
    start, lines = _full_lines(data, first.start())
    other_pieces = _MARKED_TEXT.findall(data, start + lines.nbytes, span.stop)
    return parsed(b"".join([lines["piece"].copy().data, *other_pieces]), f"line {line_number}")


def with_record_blanked(data: bytes) -> bytes:
    """Text in which most of a record's lines are empty. It is quicker to go through, and has the same line numbers."""
    first = _MARKED_TEXT.search(data)
    if first is None:
        return data
    start, lines = _full_lines(data, first.start())
    return data[:start] + b"\n" * len(lines) + data[start + lines.nbytes :]


def _as_bytes(record: dict[str, Any]) -> bytes:
    """Base64 is most of a large record and needs no escaping, so it is put in after the rest has been encoded."""
    set_aside = []

    def stand_in_for(base64: bytes) -> dict[str, None]:
        set_aside.append(base64)
        return _STAND_IN

    def encoded(value: dict[str, Any]) -> bytes:
        return json.dumps(value, separators=(",", ":"), default=stand_in_for).replace(" ", r"\u0020").encode()

    first, *others = encoded(record).split(encoded(_STAND_IN))
    pieces = [first]
    for base64, following in zip(set_aside, others, strict=True):
        pieces += [b'"', base64, b'"', following]
    return b"".join(pieces)


def _line_dtype(start_of_line: bytes) -> np.dtype[Any]:
    """A full line of the record, as a row of an array."""
    return np.dtype([("start", f"S{len(start_of_line)}"), ("piece", f"S{_CHARACTERS_PER_LINE}"), ("end", "S1")])


def _full_lines(data: bytes, first_mark: int) -> tuple[int, NDArray[Any]]:
    """Where a record's first line starts, and the lines from there that are full, as `as_comments` wrote them.

    There are none if another program has changed the line ends.
    """
    start = data.rfind(b"\n", 0, first_mark) + 1
    start_of_line = data[start:first_mark] + _MARK + b" "
    dtype = _line_dtype(start_of_line)
    rows = np.frombuffer(data, dtype, count=(len(data) - start) // dtype.itemsize, offset=start)
    # A short line and what comes after it may fill a row by chance. So a full line has another of the record below it.
    is_marked = rows["start"] == start_of_line
    is_full = is_marked[:-1] & (rows["end"][:-1] == b"\n") & is_marked[1:]
    return start, rows[: np.logical_and.accumulate(is_full).sum()]


def parsed(text: str | bytes, place: str) -> FoundRecord:
    """A record of a version that can be read."""
    with reporting_damage(place):
        data = json.loads(text)
        if data["version"] > VERSION:
            raise MeshError(f"The record has version {data['version']}, from a later subdivlab. Upgrade to read it.")
    return FoundRecord(data, place)


@contextmanager
def reporting_damage(place: str) -> Iterator[None]:
    """Report a record that lacks a key, or has a value of the wrong type, as damaged."""
    with located(place):
        try:
            yield
        except MeshError:  # which is a ValueError too, but has its own message
            raise
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
            raise MeshError(f"The subdivlab-record is damaged ({type(error).__name__}: {error}).") from None
