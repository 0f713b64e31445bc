"""The checks that the readers of all formats share. Each error gives the place in the file that is at fault."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats.contents import Contents
from subdivlab.formats.source import QUOTED_WORD, PlaceOfRow
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices, Reals, first_outside
from subdivlab.mesh.polygons import Polygons

NO_FACES = "The file has no faces, and a mesh needs at least one."


def checked_contents(
    points: Reals,
    corners: Indices,
    sizes: Indices,
    *,
    vertex_place: PlaceOfRow,
    face_place: PlaceOfRow,
    counted_from: int = 0,
) -> Contents:
    """Contents with sound points and faces.

    `corners` count vertices from 0. `counted_from` is how the file counts them, so that messages can do the same.
    """
    if len(sizes) == 0:
        raise MeshError(NO_FACES)
    if not np.isfinite(points).all():
        vertex = int(np.isfinite(points).all(axis=1).argmin())
        raise MeshError(f"{vertex_place(vertex)}: A vertex must be finite, not {points[vertex].tolist()}.")
    if sizes.min() < 3:
        face = int(np.argmax(sizes < 3))
        raise MeshError(f"{face_place(face)}: A face needs at least 3 vertices, not {sizes[face]}.")
    check_corners(corners, sizes, len(points), "vertex", face_place, counted_from)
    faces = Polygons(corners.astype(np.int32, copy=False), sizes)
    return Contents(points.astype(np.float64, copy=False), faces)


def check_corners(
    indices: Indices, sizes: Indices, count: int, what: str, face_place: PlaceOfRow, counted_from: int
) -> None:
    """Refuse the first face with a corner whose index is not that of one of the `count` things called `what`."""
    corner = first_outside(indices, count)
    if corner is None:
        return
    index = int(indices[corner])
    missing = f"{what} {index + counted_from}" if index >= 0 else f"a {what} before the first"
    place = face_place(_row_of(corner, sizes))
    raise MeshError(f"{place}: A face uses {missing}, but the file has {count:,}, counted from {counted_from}.")


def as_integers(values: NDArray[Any], row_place: PlaceOfRow, sizes: Indices | None = None) -> Indices:
    """Integers from numbers that may have been read as reals. Each row has one of them, or as many as `sizes` says."""
    if values.dtype.kind != "f":
        return values
    with np.errstate(invalid="ignore"):
        integers = values.astype(np.int64)
    changed = integers != values
    if changed.any():
        first = int(changed.argmax())
        row = first if sizes is None else _row_of(first, sizes)
        raise MeshError(f"{row_place(row)}: {values[first]} is not a whole number.")
    return integers


def promised_count(word: str, what: str, room: int) -> int:
    """The count that a header promises. It is checked against the `room` in the file before anything is allocated."""
    if not (word.isascii() and word.isdigit() and len(word) < QUOTED_WORD):
        raise MeshError(f"The number of {what} must be a whole number from 0 up, not {word[:QUOTED_WORD]!r}.")
    count = int(word)
    if count > room:
        raise MeshError(f"The header promises {count:,} {what}, but the file is too short to hold them.")
    if count > LARGEST_INDEX:
        raise TooLargeError(f"The header promises {count:,} {what}; the limit is {LARGEST_INDEX:,}.")
    return count


def in_float32(points: Reals, format_name: str) -> Reals:
    """Points for a format that has only float32, unless they would overflow."""
    largest = np.abs(points).max()
    if largest > np.finfo(np.float32).max:
        raise MeshError(f"{format_name} keeps points in float32, which cannot hold {largest:g}. OBJ and PLY can.")
    return points.astype(np.float32)


def _row_of(item: int, sizes: Indices) -> int:
    """The row that holds an item, where rows of these sizes lie end to end."""
    return int(np.searchsorted(np.cumsum(sizes), item, "right"))
