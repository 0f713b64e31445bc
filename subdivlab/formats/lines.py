"""Reading text as arrays: a block of lines at a time, each line a row of words."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats import numbers
from subdivlab.formats.source import LONGEST_LINE, Source
from subdivlab.mesh.arrays import Indices, Mask, Reals

_BLOCK = 2**20  # characters: small enough to stay in the cache
_COMMENT = re.compile(rb"#(?<!1\.#)(?<![A-Za-z]#)[^\n]*")  # not Windows' NaN, -1.#IND, nor a name like Box#2
_CONTINUED = re.compile(rb"\\[ \t]*\n")
_ENDS_OPEN = re.compile(r"[^#]*\\[ \t]*\n")
_DECIMAL_COMMA = re.compile(rb",(?!\d{3}\s)|(?<![\d])0?,|\d{4},")  # one that cannot separate thousands
_TYPESET = {"\N{NO-BREAK SPACE}": " ", "\N{MINUS SIGN}": "-", "\N{BYTE ORDER MARK}": ""}  # as pasted from a page
_JOINT = b"\v"  # white space that marks where a line was continued


def blocks(source: Source, start: int = 0, line: int = 1) -> Iterator[Lines]:
    """The lines from byte `start` on, without comments, and joined where one ends in a backslash."""
    stream = io.BytesIO(source.data)
    stream.seek(start)
    text = io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape")
    while first := text.read(_BLOCK):
        pieces, room = [first], LONGEST_LINE
        last = first[first.rfind("\n", 0, -1) + 1 :]
        while (not last.endswith("\n") or _ENDS_OPEN.fullmatch(last)) and (more := text.readline(room + 1)):
            pieces.append(more)
            last, room = more if last.endswith("\n") else last + more, room - len(more)
            if room < 0:
                number = line + first.count("\n")
                raise TooLargeError(f"line {number}: A line may have {LONGEST_LINE:,} characters at most.")
        block = "".join(pieces)
        for typeset, plain in () if block.isascii() else _TYPESET.items():
            block = block.replace(typeset, plain)
        data = block.encode(errors="surrogateescape")
        if b"\0" in data:
            number = line + data.count(b"\n", 0, data.index(b"\0"))
            raise MeshError(f"line {number}: This is binary data or UTF-16, not UTF-8 text. Save the file as UTF-8.")
        source.advance(len(data))
        lines, line = _split(data if data.endswith(b"\n") else data + b"\n", line)
        yield lines.where(lines.counts > 0)


def _split(data: bytes, line: int) -> tuple[Lines, int]:
    """The lines of a block that starts with number `line`, and the number of the line after them."""
    if b"#" in data:
        data = _COMMENT.sub(b"", data)
    if b"\\" not in data:
        lines = Lines.of(data, line)
        return lines, line + len(lines)
    data = _CONTINUED.sub(_JOINT, data.replace(_JOINT, b" ")) + b"\n"
    codes = np.frombuffer(data, np.uint8)
    breaks = codes[(codes == ord("\n")) | (codes == ord(_JOINT))]
    return Lines.of(data, line + np.r_[0, np.flatnonzero(breaks == ord("\n"))[:-1] + 1]), line + len(breaks) - 1


@dataclass(frozen=True, eq=False)
class Lines:
    """Whole lines of text, and where their words are."""

    data: bytes
    numbers: Indices  # of each line in its file
    bounds: Indices  # where each line starts, and then the end
    starts: Indices  # where each word starts
    firsts: Indices  # each line's first word, and then the number of words

    @classmethod
    def of(cls, data: bytes = b"", numbers: Indices | int = 1) -> Lines:
        """The lines of a text, given the number of each or of the first."""
        codes = np.frombuffer(data, np.uint8)
        solid, breaks = codes > ord(" "), codes == ord("\n")
        breaks[:1] |= solid[:1]
        breaks[1:] |= solid[1:] > solid[:-1]
        places = np.flatnonzero(breaks)  # of words and line ends alike, so that the text is searched once
        is_end = codes[places] == ord("\n")
        ends = np.flatnonzero(is_end)
        order = np.arange(len(ends))
        numbers = numbers + order if isinstance(numbers, int) else numbers
        return cls(data, numbers, np.r_[0, places[ends] + 1], places[~is_end], np.r_[0, ends - order])

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def codes(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)

    @cached_property
    def counts(self) -> Indices:
        """The number of words on each line."""
        return np.diff(self.firsts)

    def words(self, place: int = 0) -> NDArray[np.bytes_]:
        """The first 8 bytes of each line's word number `place`, in lower case. Empty where there is none."""
        at = self.starts.take(self.firsts[:-1] + place, mode="clip") if len(self.starts) else 0
        window = numbers.windows(self.data, np.where(self.counts > place, at, len(self.data)))
        letters = window.view(np.uint8)
        blank = (letters <= ord(" ")).view("<u8")
        letters += (letters - ord("A") < 26) * np.uint8(ord("a") - ord("A"))
        window &= (blank & -blank) - np.uint64(1)  # the bytes before the first blank
        return window.view(f"S{numbers.WINDOW}")

    def where(self, chosen: Mask, skip: int = 0) -> Lines:
        """Some of the lines, without their first `skip` words, which each must have."""
        if not chosen.any():
            return _NONE
        if not skip and chosen.all():
            return self
        codes, kept = self.codes.copy(), np.ones(len(self.starts), bool)
        for place in range(skip):
            skipped = self.firsts[:-1][chosen] + place
            at, kept[skipped] = self.starts[skipped], False
            while len(at):
                codes[at] = ord(" ")
                at = at[codes[at + 1] > ord(" ")] + 1
        if not chosen.all():
            return Lines.of(codes[chosen.repeat(np.diff(self.bounds))].tobytes(), self.numbers[chosen])
        firsts = self.firsts - skip * np.arange(len(self) + 1)
        return Lines(codes.tobytes(), self.numbers, self.bounds, self.starts[kept], firsts)

    def between(self, start: int, stop: int) -> Lines:
        """A run of the lines."""
        start, stop = min(start, len(self)), min(stop, len(self))
        if stop - start == len(self):
            return self
        return Lines.of(self.data[self.bounds[start] : self.bounds[stop]], self.numbers[start:stop])

    def text(self, line: int) -> str:
        """One line, for a loop over a few or for a message."""
        return self.data[self.bounds[line] : self.bounds[line + 1]].decode(errors="replace").strip()

    def integers(self) -> Indices:
        """Every word as an integer."""
        values = numbers.plain_integers(self.data, self.starts)
        return self._parsed(self.data, np.int64, "a whole number") if values is None else values

    def reals(self) -> Reals:
        """Every word as a float64. Commas may stand for decimal points."""
        data = self.data
        if b"," in data and b"." not in data:
            if not _DECIMAL_COMMA.search(data):
                word = int(np.searchsorted(self.starts, data.index(b","), "right")) - 1
                self._refuse_word(word, "is ambiguous: its comma may mark decimals or thousands. Write a point")
            data = data.replace(b",", b".")
        values = numbers.plain_reals(data, self.starts)
        return self._parsed(data, np.float64, "a number") if values is None else values

    def table(self, values: NDArray[Any], width: int, fill: float = 0, first: int = 0) -> NDArray[Any]:
        """From one value for each word, `width` of each line's, from number `first` on. `fill` pads short lines."""
        if len(self) and (self.counts == self.counts[0]).all() and self.counts[0] >= first + width:
            return values.reshape(len(self), -1)[:, first : first + width]
        columns = np.arange(first, first + width)
        taken = values.take(self.firsts[:-1, None] + columns, mode="clip")
        return np.where(columns < self.counts[:, None], taken, fill)

    def require(self, good: Mask, message: str) -> None:
        """Refuse the first line that is not `good`."""
        if not good.all():
            line = int(good.argmin())
            raise MeshError(f"line {self.numbers[line]}: {message}, but this line has {self.text(line)[:60]!r}.")

    def _parsed(self, data: bytes, dtype: Any, what: str) -> NDArray[Any]:
        count = len(self.starts)
        if (values := numbers.any_form(data, dtype, count)) is not None:
            return values
        edges, low, high = np.r_[0, self.starts[1:], len(data)], 0, count
        while high - low > 1:
            middle = (low + high) // 2
            fine = numbers.any_form(data[edges[low] : edges[middle]], dtype, middle - low) is not None
            low, high = (middle, high) if fine else (low, middle)
        self._refuse_word(low, f"is not {what}")

    def _refuse_word(self, word: int, fault: str) -> NoReturn:
        start = self.starts[word] if len(self.starts) else 0
        text = self.data[start : start + 40].split(maxsplit=1) or [b""]
        line = self.numbers[np.searchsorted(self.bounds, start, "right") - 1]
        raise MeshError(f"line {line}: {text[0].decode(errors='replace')!r} {fault}.")


_NONE = Lines.of()
