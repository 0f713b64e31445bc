"""Writing arrays as lines of text. Each number is the shortest that reads back exactly."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import orjson
from numpy.typing import NDArray

from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.polygons import Polygons

CHUNK_ROWS = 2**14  # a file is written this many rows at a time, so it is never in memory whole


class FaceChunk(NamedTuple):
    """A run of faces, the run of their corners, and their sizes."""

    faces: slice
    corners: slice
    sizes: Indices


def row_chunks(count: int) -> Iterator[slice]:
    """`count` rows, a chunk at a time."""
    for start in range(0, count, CHUNK_ROWS):
        yield slice(start, min(start + CHUNK_ROWS, count))


def face_chunks(polygons: Polygons) -> Iterator[FaceChunk]:
    """All faces, a chunk at a time."""
    for faces in row_chunks(len(polygons)):
        if polygons.size:  # all faces are alike, so `polygons.starts` need not be built
            corners = slice(faces.start * polygons.size, faces.stop * polygons.size)
            sizes = np.full(faces.stop - faces.start, polygons.size)
            yield FaceChunk(faces, corners, sizes)
        else:
            corners = slice(polygons.starts[faces.start], polygons.starts[faces.stop])
            yield FaceChunk(faces, corners, polygons.sizes[faces])


def table(prefix: bytes, *arrays: NDArray[Any], trim: bool = False) -> Iterator[bytes]:
    """Chunks of text with a line for each row of some arrays, which stand side by side. See `ragged`."""
    for rows in row_chunks(len(arrays[0])):
        values = np.column_stack([array[rows] for array in arrays])
        row_count, width = values.shape
        yield ragged(prefix, values.ravel(), np.full(row_count, width), trim=trim)


def ragged(prefix: bytes, values: NDArray[Any], sizes: Indices, *, slashed: int = 1, trim: bool = False) -> bytes:
    """Lines that each have the prefix and then as many values as `sizes` says.

    `slashed` joins so many values with slashes, as in 1/5 2/6 for 2. `trim` prints 3.0 as 3.
    """
    characters = _each_with_comma(values)
    separators = np.flatnonzero(characters == ord(","))
    if slashed > 1:
        characters[separators] = ord("/")
    characters[separators[slashed - 1 :: slashed]] = ord(" ")
    last_values = np.cumsum(sizes) - 1
    characters[separators[last_values]] = ord("\n")

    text = characters.tobytes()
    if trim:
        text = text.replace(b".0 ", b" ").replace(b".0\n", b"\n")
    if prefix:
        text = prefix + text.replace(b"\n", b"\n" + prefix, len(sizes) - 1)
    return text


def _each_with_comma(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Characters such as 1.5,2.0,nan, from a JSON list, because orjson prints numbers much faster than NumPy."""
    values = np.ascontiguousarray(values, np.float64 if values.dtype.kind == "f" else None)
    json = orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)
    if b"n" in json:  # JSON has null for all that is not finite, so put nan, inf or -inf back
        words = [b"%r" % value for value in values[~np.isfinite(values)].tolist()]
        around_nulls = json.split(b"null")
        json = b"".join(chain.from_iterable(zip(around_nulls, [*words, b""], strict=True)))
    characters = np.frombuffer(json, np.uint8)[1:].copy()  # without the opening bracket
    characters[-1] = ord(",")  # in place of the closing one
    return characters
