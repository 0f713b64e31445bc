"""The record as text, and as comment lines."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats.source import located

VERSION = 2

_MARK = b"subdivlab-record"
_MARKED_TEXT = re.compile(_MARK + rb"[ \t]+(\S+)")
_EVERYWHERE = slice(0, sys.maxsize)
_CHARACTERS_PER_LINE = 400  # some readers have short buffers for a line


class FoundRecord(NamedTuple):
    """A record that was read, and where in its file it starts. Nothing but its version has been checked."""

    data: dict[str, Any]
    place: str


def as_text(record: dict[str, Any]) -> str:
    """The record in ASCII. It has no white space, so it can be cut into lines anywhere."""
    return json.dumps(record, separators=(",", ":")).replace(" ", r"\u0020")


def as_comments(record: dict[str, Any], comment_sign: bytes) -> bytes:
    """The record as comment lines."""
    text = as_text(record).encode()
    start_of_line = b"%s %s " % (comment_sign, _MARK)
    padded = text + bytes(-len(text) % _CHARACTERS_PER_LINE)
    pieces = np.frombuffer(padded, f"S{_CHARACTERS_PER_LINE}").tolist()  # which drops the padding again
    return start_of_line + (b"\n" + start_of_line).join(pieces) + b"\n"


def in_comments(data: bytes, span: slice = _EVERYWHERE) -> FoundRecord | None:
    """The record among a file's comments, if there is one. They all lie in `span`."""
    first = _MARKED_TEXT.search(data, span.start, span.stop)
    if first is None:
        return None
    line_number = len(data[: first.end()].splitlines())
    text = b"".join(_MARKED_TEXT.findall(data, first.start(), span.stop))
    return parsed(text, f"line {line_number}")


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
