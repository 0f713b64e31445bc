"""Writing arrays as lines of text. Each number is the shortest that reads back exactly."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.polygons import Polygons

ROWS = 2**14  # in one piece of a file


def pieces(count: int) -> Iterator[slice]:
    """`count` rows, a piece at a time."""
    return (slice(start, min(start + ROWS, count)) for start in range(0, count, ROWS))


def face_pieces(polygons: Polygons) -> Iterator[tuple[slice, slice, Indices]]:
    """Each piece's faces, their corners and their sizes."""
    for faces in pieces(len(polygons)):
        if size := polygons.size:
            yield faces, slice(faces.start * size, faces.stop * size), np.full(faces.stop - faces.start, size)
        else:
            yield faces, slice(polygons.starts[faces.start], polygons.starts[faces.stop]), polygons.sizes[faces]


def table(prefix: bytes, *columns: NDArray[Any], trim: bool = False) -> Iterator[bytes]:
    """A line for each row of some arrays, side by side."""
    for rows in pieces(len(columns[0])):
        values = np.column_stack([column[rows] for column in columns])
        yield ragged(prefix, values.ravel(), np.full(len(values), values.shape[1]), trim=trim)


def ragged(prefix: bytes, values: NDArray[Any], sizes: Indices, *, pairs: bool = False, trim: bool = False) -> bytes:
    """Lines of `sizes` values each. `pairs` joins them by twos with a slash; `trim` prints 3.0 as 3."""
    values = np.ascontiguousarray(values, np.float64 if values.dtype.kind == "f" else None)
    text = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)
    if b"n" in text:  # JSON has null for all that is not finite
        words = [b"%r" % value for value in values[~np.isfinite(values)].tolist()]
        text = b"".join(chain.from_iterable(zip(text.split(b"null"), [*words, b""], strict=True)))
    codes = np.frombuffer(text, np.uint8)[1:].copy()
    codes[-1] = ord(",")
    gaps = np.flatnonzero(codes == ord(","))
    codes[gaps] = ord(" ")
    if pairs:
        codes[gaps[::2]] = ord("/")
    codes[gaps[np.cumsum(sizes) - 1]] = ord("\n")
    text = codes.tobytes()
    if trim:
        text = text.replace(b".0 ", b" ").replace(b".0\n", b"\n")
    return prefix + text.replace(b"\n", b"\n" + prefix, len(sizes) - 1) if prefix else text
