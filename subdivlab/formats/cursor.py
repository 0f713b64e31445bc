"""Reading text whose header says how many lines each section has."""

from collections.abc import Iterator

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.formats.lines import Lines


class Cursor:
    """A place in a run of blocks."""

    def __init__(self, blocks: Iterator[Lines], line: int = 1) -> None:
        self._blocks, self._block, self._at, self._line = blocks, Lines.of(), 0, line

    def take(self, count: int, what: str) -> Iterator[Lines]:
        """The next `count` lines, in one piece at least."""
        left = count
        while left and self._ready():
            piece = self._block.between(self._at, self._at + left)
            self._at, self._line, left = self._at + len(piece), int(piece.numbers[-1]), left - len(piece)
            yield piece
        if left:
            raise MeshError(f"line {self._line}: The file ends here, with {count - left:,} of its {count:,} {what}.")
        if not count:
            yield Lines.of()

    def finish(self) -> None:
        """Refuse faces that the header did not count. Anything else may trail."""
        while self._ready():
            rest = self._block.between(self._at, len(self._block))
            faces = (rest.counts > 3) & np.char.isdigit(rest.words())
            rest.require(~faces, "The header's counts say that the faces have ended")
            self._at = len(self._block)

    def _ready(self) -> bool:
        while self._at == len(self._block):
            if (block := next(self._blocks, None)) is None:
                return False
            self._block, self._at = block, 0
        return True
