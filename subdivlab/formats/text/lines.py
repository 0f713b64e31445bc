r"""Lines of text as arrays. A word is a run of bytes above the space.

data          v   1   2   3 \n f   7 \n
word_starts   0   2   4   6    8   10
line_starts   0                8        12
first_words   0                4        6
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.formats.source import QUOTED_LINE, QUOTED_WORD
from subdivlab.formats.text import numbers
from subdivlab.mesh.arrays import Indices, Mask, Reals

# A comma that cannot separate thousands, as in 1,5 or 1,2345 or ,500 or 0,500 or 1234,500. But 1,500 is ambiguous.
_DECIMAL_COMMA = re.compile(rb",(?!\d{3}\s)|(?<![\d])0?,|\d{4},")
_WINDOWS_NAN = re.compile(rb"1\.#(?:IND|[QS]NAN)\d*|nan\(\w*\)")
_WINDOWS_INFINITY = re.compile(rb"1\.#INF\d*")


@dataclass(frozen=True, eq=False)
class Lines:
    """Whole lines of text, and where their words are."""

    data: bytes
    line_numbers: Indices  # of each line in its file
    line_starts: Indices  # the byte at which each line starts, and then the number of bytes
    word_starts: Indices  # the byte at which each word starts
    first_words: Indices  # each line's first word, and then the number of words

    @classmethod
    def of(cls, data: bytes, line_numbers: Indices | int = 1) -> Lines:
        """The lines of a text that ends with a line end, given the number of each or of the first."""
        characters = np.frombuffer(data, np.uint8)
        in_word = characters > ord(" ")

        # A mark is a line's end or a word's start. Both are found together, so that the text is searched only once.
        is_mark = characters == ord("\n")
        is_mark[:1] |= in_word[:1]
        is_mark[1:] |= in_word[1:] & ~in_word[:-1]
        marks = np.flatnonzero(is_mark)
        is_line_end = characters.take(marks) == ord("\n")

        marks_before_end = np.flatnonzero(is_line_end)
        lines_before_end = np.arange(len(marks_before_end))
        words_before_end = marks_before_end - lines_before_end
        if isinstance(line_numbers, int):
            line_numbers = line_numbers + lines_before_end
        return cls(
            data,
            line_numbers,
            line_starts=np.r_[0, marks.take(marks_before_end) + 1],
            word_starts=marks.compress(~is_line_end),
            first_words=np.r_[0, words_before_end],
        )

    @classmethod
    def after_keyword(cls, keyword: bytes, data: bytes, first_line_number: int) -> Lines | None:
        """The lines without their keyword, if all have it, and as many more words as the first, one blank apart.

        Most of a large file is like that. Its blanks then form a table, which spares finding and sorting the lines.
        """
        characters = np.frombuffer(data, np.uint8)
        is_blank = characters <= ord(" ")
        blanks = np.flatnonzero(is_blank)
        is_line_end = characters.take(blanks) == ord("\n")
        line_count = int(np.count_nonzero(is_line_end))
        words_per_line, left_over = divmod(len(blanks), line_count)
        if left_over or words_per_line < 2 or (is_blank[1:] & is_blank[:-1]).any():
            return None
        table = blanks.reshape(line_count, words_per_line)
        line_starts = np.append(0, table[:, -1] + 1)
        keyword_starts = line_starts[:-1]
        if not is_line_end.reshape(table.shape)[:, -1].all() or (table[:, 0] - keyword_starts != len(keyword)).any():
            return None
        characters = characters.copy()
        for position, letter in enumerate(keyword):
            if (characters.take(keyword_starts + position) != letter).any():
                return None
            characters[keyword_starts + position] = ord(" ")
        line_numbers = np.arange(first_line_number, first_line_number + line_count)
        first_words = (words_per_line - 1) * np.arange(line_count + 1)
        word_starts = blanks.compress(~is_line_end) + 1
        return cls(characters.tobytes(), line_numbers, line_starts, word_starts, first_words)

    @classmethod
    def joined(cls, chunks: list[Lines]) -> Lines:
        """The lines of several chunks, one after another."""
        data = b"".join(chunk.data for chunk in chunks)
        return cls.of(data, np.concatenate([chunk.line_numbers for chunk in chunks]))

    def __len__(self) -> int:
        return len(self.line_numbers)

    @cached_property
    def word_counts(self) -> Indices:
        """The number of words on each line."""
        return np.diff(self.first_words)

    def keywords(self, position: int = 0) -> NDArray[np.bytes_]:
        """The first 8 bytes of each line's word at `position`, in lower case. Empty where a line has no such word."""
        starts: Any = 0
        if len(self.word_starts):
            starts = self.word_starts.take(self.first_words[:-1] + position, mode="clip")
        starts = np.where(self.word_counts > position, starts, len(self.data))
        return numbers.lower_case_words(self.data, starts)

    def where(self, chosen: Mask, skip: int = 0) -> Lines:
        """Some of the lines, without their first `skip` words, which each must have."""
        if not chosen.any():
            return NO_LINES
        if skip == 0 and chosen.all():
            return self
        characters = np.frombuffer(self.data, np.uint8).copy()
        is_kept = np.ones(len(self.word_starts), bool)
        for position in range(skip):
            skipped = self.first_words[:-1][chosen] + position
            is_kept[skipped] = False
            _blank_out_words(characters, self.word_starts[skipped])

        if chosen.all():  # no word has moved, so the text need not be searched again
            first_words = self.first_words - skip * np.arange(len(self) + 1)
            word_starts = self.word_starts.compress(is_kept)
            return Lines(characters.tobytes(), self.line_numbers, self.line_starts, word_starts, first_words)
        on_chosen_line = chosen.repeat(np.diff(self.line_starts))
        return Lines.of(characters[on_chosen_line].tobytes(), self.line_numbers[chosen])

    def between(self, start: int, stop: int) -> Lines:
        """A run of the lines, as a slice would give."""
        start = min(start, len(self))
        stop = min(stop, len(self))
        if stop - start == len(self):
            return self
        return Lines.of(self.data[self.line_starts[start] : self.line_starts[stop]], self.line_numbers[start:stop])

    def text(self, line: int) -> str:
        """One line, for a header or a message."""
        return self.data[self.line_starts[line] : self.line_starts[line + 1]].decode(errors="replace").strip()

    def integers(self) -> Indices:
        """Every word as an integer."""
        values = numbers.plain_integers(self.data, self.word_starts)
        if values is None:
            return self._parsed_slowly(self.data, np.int64, "a whole number")
        return values

    def reals(self) -> Reals:
        """Every word as a float64."""
        data = self._with_decimal_points()
        values = numbers.plain_reals(data, self.word_starts)
        if values is None:
            return self._parsed_slowly(data, np.float64, "a number")
        return values

    def with_plain_nans(self) -> Lines:
        """The lines with Windows' spellings of NaN and infinity replaced, for numbers that need not be finite."""
        if b"#" not in self.data and b"(" not in self.data:
            return self
        return Lines.of(_WINDOWS_INFINITY.sub(b"inf", _WINDOWS_NAN.sub(b"nan", self.data)), self.line_numbers)

    def table(self, values: NDArray[Any], width: int, fill: float = 0, skip: int = 0) -> NDArray[Any]:
        """From one value for each word, `width` of each line's, after its first `skip`. `fill` pads short lines."""
        counts = self.word_counts
        if len(self) and (counts == counts[0]).all() and counts[0] >= skip + width:
            return values.reshape(len(self), -1)[:, skip : skip + width]
        positions = np.arange(skip, skip + width)
        taken = values.take(self.first_words[:-1, None] + positions, mode="clip")
        return np.where(positions < counts[:, None], taken, fill)

    def require(self, good: Mask, rule: str) -> None:
        """Refuse the first line that is not `good`, saying which `rule` it breaks."""
        if not good.all():
            self.refuse(int(good.argmin()), rule)

    def refuse(self, line: int, rule: str) -> NoReturn:
        """Raise the error for a line that breaks a `rule`."""
        quote = self.text(line)[:QUOTED_LINE]
        raise MeshError(f"line {self.line_numbers[line]}: {rule}, but this line has {quote!r}.")

    def _with_decimal_points(self) -> bytes:
        """The text, with points in place of decimal commas. One comma that is surely decimal settles them all."""
        if b"," not in self.data or b"." in self.data:
            return self.data
        if not _DECIMAL_COMMA.search(self.data):
            word = int(np.searchsorted(self.word_starts, self.data.index(b","), "right")) - 1
            self._refuse_word(word, "is ambiguous: its comma may mark decimals or thousands. Write a point")
        return self.data.replace(b",", b".")

    def _parsed_slowly(self, data: bytes, dtype: Any, what: str) -> NDArray[Any]:
        """The words as numbers of any form. If one is no number, bisection finds it for the error."""
        count = len(self.word_starts)
        values = numbers.any_form(data, dtype, count)
        if values is not None:
            return values
        bounds = np.r_[0, self.word_starts[1:], len(data)]
        low, high = 0, count  # the first bad word is in this range
        while high - low > 1:
            middle = (low + high) // 2
            lower_half = data[bounds[low] : bounds[middle]]
            if numbers.any_form(lower_half, dtype, middle - low) is None:
                high = middle
            else:
                low = middle
        self._refuse_word(low, f"is not {what}")

    def _refuse_word(self, word: int, fault: str) -> NoReturn:
        start = self.word_starts[word] if len(self.word_starts) else 0
        words = self.data[start : start + QUOTED_WORD].split(maxsplit=1)
        quote = words[0].decode(errors="replace") if words else ""
        line = np.searchsorted(self.line_starts, start, "right") - 1
        raise MeshError(f"line {self.line_numbers[line]}: {quote!r} {fault}.")


NO_LINES = Lines.of(b"")


def _blank_out_words(characters: NDArray[np.uint8], starts: Indices) -> None:
    """Overwrite the words at `starts` with spaces: all of their first letters, then all second ones, and so on."""
    letters = starts
    while len(letters):
        characters[letters] = ord(" ")
        following = letters + 1
        letters = following[characters[following] > ord(" ")]
