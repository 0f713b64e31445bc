"""The checks that the readers of all formats share. Each error gives the place in the file that is at fault."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError, TooLargeError
from subdivlab.formats.contents import Contents
from subdivlab.formats.source import QUOTED_WORD, PlaceOfRow
from subdivlab.mesh.arrays import LARGEST_INDEX, Indices, Mask, Reals, first_outside, marked
from subdivlab.mesh.layout import crease_dictionary
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.topology import pair_keys

NO_FACES = "The file has no faces, and a mesh needs at least one. sl.load_points reads its points alone."

_LISTED_CREASES = 5  # in a message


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
    points = finite_points(points, vertex_place)
    if sizes.min() < 3:
        face = int(np.argmax(sizes < 3))
        raise MeshError(f"{face_place(face)}: A face needs at least 3 vertices, not {sizes[face]}.")
    check_corners(corners, sizes, len(points), "vertex", face_place, counted_from)
    faces = Polygons(corners.astype(np.int32, copy=False), sizes)
    return Contents(points, faces)


def finite_points(points: Reals, vertex_place: PlaceOfRow) -> Reals:
    """The points in float64, unless one is not finite."""
    if not np.isfinite(points).all():
        vertex = int(np.isfinite(points).all(axis=1).argmin())
        raise MeshError(f"{vertex_place(vertex)}: A vertex must be finite, not {points[vertex].tolist()}.")
    return points.astype(np.float64, copy=False)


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


def are_edges(pairs: Indices, contents: Contents) -> Mask:
    """Which pairs of integers are the vertices of some face's edge. This is far less work than the topology."""
    vertex_count = len(contents.points)
    exist = ((pairs >= 0) & (pairs < vertex_count)).all(axis=1)
    if not exist.any():
        return np.zeros(len(pairs), bool)
    tails = contents.faces.corners
    heads = contents.faces.at_next(tails)
    is_named = marked(pairs[exist], vertex_count)
    may_match = is_named[tails] & is_named[heads]

    # Each pair becomes one integer, to be found by binary search.
    edge_keys = np.sort(pair_keys(tails[may_match], heads[may_match], vertex_count))
    wanted_keys = pair_keys(pairs[:, 0], pairs[:, 1], vertex_count)
    positions = np.searchsorted(edge_keys, wanted_keys)
    return exist & (np.append(edge_keys, -1)[positions] == wanted_keys)  # a search may end past the last key


def add_creases(contents: Contents, pairs: Indices, sharpness: Reals, crease_place: PlaceOfRow) -> None:
    """Add the creases that are edges. Others, which modellers leave behind of deleted edges, are warned of."""
    is_edge = are_edges(pairs, contents)
    contents.options["creases"] = crease_dictionary(np.sort(pairs[is_edge]), sharpness[is_edge])
    leftover = np.flatnonzero(~is_edge)
    if len(leftover):
        listed = ", ".join(str(tuple(pair)) for pair in pairs[leftover[:_LISTED_CREASES]].tolist())
        more = f", or {len(leftover) - _LISTED_CREASES:,} more pairs" if len(leftover) > _LISTED_CREASES else ""
        fault = f"No edge joins the vertices {listed}{more}, counted from 0. A crease that is no edge is left out."
        contents.warnings.append(("creases", f"{crease_place(leftover[0])}: {fault}"))


def _row_of(item: int, sizes: Indices) -> int:
    """The row that holds an item, where rows of these sizes lie end to end."""
    return int(np.searchsorted(np.cumsum(sizes), item, "right"))
