"""Cutting a text file into chunks of whole lines, cleaned of comments and of what editors add."""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats.source import Source
from subdivlab.formats.text.lines import NO_LINES, Lines

CHUNK_CHARACTERS = 2**19  # few enough to stay in the processor's cache
LONGEST_LINE = 2**26

_COMMENT = re.compile(rb"#(?<!1\.#)(?<![A-Za-z]#)(?!\d)[^\n]*")  # not Windows' NaN, -1.#IND, nor a name like Box#b
_NUMBERED_COMMENT = re.compile(rb"#\d[^\n]*")  # unless it is in a name, such as Material #25
_LINE_WITH_NAME = re.compile(rb"[ \t]*(?:o|g|usemtl|mtllib|solid)[ \t]")
_REST_OF_LINE = re.compile(rb"[^\r\n]*")
_PADDING = b"\0\x1a \t\r\n"  # what may follow a zero byte that only ends the file, as ZBrush's does
_PADDING_BYTES = 16
_CONTINUATION = re.compile(rb"\\[ \t]*\n")
_CONTINUED_LINE = re.compile(r"[^#]*\\[ \t]*\n")
_JOINT = b"\v"  # white space that marks where a line was continued
_TYPESET = {"\N{NO-BREAK SPACE}": " ", "\N{MINUS SIGN}": "-", "\N{BYTE ORDER MARK}": ""}  # as pasted from a page


class Text(NamedTuple):
    """Whole lines with no comments, and the number of the first."""

    data: bytes
    line_number: int

    def lines(self) -> Lines:
        """Blank lines are left out, and a line that ends in a backslash is joined to the next."""
        if b"\\" in self.data:
            lines = _with_continuations_joined(self.data, self.line_number)
        else:
            lines = Lines.of(self.data, self.line_number)
        return lines.where(lines.word_counts > 0)


def read_chunks(source: Source, start: int = 0, line_number: int = 1) -> Iterator[Lines]:
    """The lines from byte `start` on, of which the first has `line_number`."""
    return map(Text.lines, read_texts(source, start, line_number))


def read_texts(source: Source, start: int = 0, line_number: int = 1) -> Iterator[Text]:
    """The same chunks, before their words have been found."""
    stream = io.BytesIO(without_final_zeros(source.data))
    stream.seek(start)
    file = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")  # which turns every kind of line end into \n
    while text := file.read(CHUNK_CHARACTERS):
        text += _rest_of_last_line(text, file, line_number)
        data = _plain_bytes(text, line_number)
        source.report_progress(len(data))
        if not data.endswith(b"\n"):
            data += b"\n"
        if b"#" in data:
            data = _NUMBERED_COMMENT.sub(_kept_in_name, _COMMENT.sub(b"", data))
        yield Text(data, line_number)
        line_number += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))  # quicker than data.count


def without_final_zeros(data: bytes) -> bytes:
    """A text without the zero bytes that some programs leave at its end."""
    ends_in_zero = b"\0" in data[-_PADDING_BYTES:]
    return data.rstrip(_PADDING) if ends_in_zero else data


def span_of_comments(data: bytes) -> slice:
    """The bytes from the first # to the end of the line with the last. Searching those is far quicker than all."""
    start = data.find(b"#")
    if start < 0:
        return slice(0, 0)
    last_comment = _REST_OF_LINE.match(data, data.rfind(b"#"))
    assert last_comment
    return slice(start, last_comment.end())


class LineCursor:
    """Hands out lines by count, for formats whose header says how many lines each section has."""

    def __init__(self, chunks: Iterator[Lines], last_line_number: int = 1) -> None:
        self._chunks = chunks
        self._chunk = NO_LINES
        self._taken = 0  # lines of the current chunk
        self._last_line_number = last_line_number

    def take(self, count: int, what: str) -> Iterator[Lines]:
        """The next `count` lines. There is always at least one chunk, so that the results can be concatenated."""
        if count == 0:
            yield NO_LINES
        found = 0
        while found < count:
            if not self._has_more():
                place = f"line {self._last_line_number}"
                raise MeshError(f"{place}: The file ends here, with {found:,} of its {count:,} {what}.")
            lines = self._chunk.between(self._taken, self._taken + count - found)
            self._taken += len(lines)
            self._last_line_number = int(lines.line_numbers[-1])
            found += len(lines)
            yield lines

    def check_no_faces_remain(self) -> None:
        """Refuse faces that the header did not count. Anything else may follow the last section."""
        while self._has_more():
            rest = self._chunk.between(self._taken, len(self._chunk))
            looks_like_face = (rest.word_counts > 3) & np.char.isdigit(rest.keywords())  # a size, and 3 or more words
            rest.require(~looks_like_face, "The header's counts say that the faces have ended")
            self._taken = len(self._chunk)

    def _has_more(self) -> bool:
        """Whether any line is left. If the current chunk is used up, this moves on to the next."""
        while self._taken == len(self._chunk):
            chunk = next(self._chunks, None)
            if chunk is None:
                return False
            self._chunk = chunk
            self._taken = 0
        return True


def _kept_in_name(comment: re.Match[bytes]) -> bytes:
    line_start = comment.string.rfind(b"\n", 0, comment.start()) + 1
    return comment[0] if _LINE_WITH_NAME.match(comment.string, line_start) else b""


def _rest_of_last_line(text: str, file: io.TextIOWrapper, line_number: int) -> str:
    """What must still be read for `text` to end with a whole line, and with all of that line's continuations."""
    last_line = text[text.rfind("\n", 0, -1) + 1 :]
    rest = []
    room = LONGEST_LINE
    while not last_line.endswith("\n") or _CONTINUED_LINE.fullmatch(last_line):
        more = file.readline(room + 1)
        if not more:
            break
        room -= len(more)
        if room < 0:
            long_line = line_number + text.count("\n")
            raise TooLargeError(f"line {long_line}: A line may have {LONGEST_LINE:,} characters at most.")
        rest.append(more)
        last_line = more if last_line.endswith("\n") else last_line + more
    return "".join(rest)


def _plain_bytes(text: str, line_number: int) -> bytes:
    """The text as bytes again, with ASCII in place of typeset spaces and signs."""
    if not text.isascii():
        for typeset, plain in _TYPESET.items():
            text = text.replace(typeset, plain)
    data = text.encode(errors="surrogateescape")
    if b"\0" in data:
        bad_line = line_number + data.count(b"\n", 0, data.index(b"\0"))
        raise MeshError(f"line {bad_line}: This is binary data or UTF-16, not UTF-8 text. Save the file as UTF-8.")
    return data


def _with_continuations_joined(data: bytes, line_number: int) -> Lines:
    """The lines of a text in which some end in a backslash. A joined line has the number of its first part."""
    data = data.replace(_JOINT, b" ")
    data = _CONTINUATION.sub(_JOINT, data) + b"\n"  # the last line may have been continued too
    characters = np.frombuffer(data, np.uint8)
    old_line_ends = characters[(characters == ord("\n")) | (characters == ord(_JOINT))]
    last_parts = np.flatnonzero(old_line_ends == ord("\n"))
    first_parts = np.r_[0, last_parts[:-1] + 1]
    return Lines.of(data, line_number + first_parts)
