"""Faces of any sizes, stored flat."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.immutable import Immutable
from subdivlab.mesh.arrays import (
    LARGEST_INDEX,
    Indices,
    first_outside,
    frozen,
    host_array,
    integers,
    joined_integers,
    ranges,
)

_FACES_SHOWN = 6  # in a repr


class Polygons(Immutable, Sequence[Any]):
    """A sequence of faces, each an array of vertex indices.

    `corners` holds all faces end to end. Corner h is also a half-edge: the one that leaves that corner.
    `sizes` is one number for all faces, or one for each.
    """

    def __init__(self, corners: Indices, sizes: Indices | int) -> None:
        self._hold(np.array(corners), sizes)

    def _hold(self, corners: Indices, sizes: Indices | int) -> None:
        self._corners = frozen(corners)
        self._sizes: Indices | None = None
        if isinstance(sizes, int | np.integer):
            self._size = int(sizes)
            self._count = len(corners) // self._size
        else:
            self._sizes = frozen(np.array(sizes, np.int32))
            self._count = len(sizes)
            alike = self._count > 0 and (self._sizes == sizes[0]).all()
            self._size = int(sizes[0]) if alike else 0

    @property
    def corners(self) -> Indices:
        """The vertices of all faces, end to end."""
        return self._corners

    @property
    def size(self) -> int:
        """The number of sides that all faces have, or 0 if they differ."""
        return self._size

    @property
    def sizes(self) -> Indices:
        """The number of sides of each face."""
        if self._sizes is None:
            self._sizes = frozen(np.full(len(self), self.size, np.int32))
        return self._sizes

    @cached_property
    def starts(self) -> Indices:
        """Each face's first corner, and then the number of corners."""
        starts = np.zeros(len(self) + 1, np.int32)
        np.cumsum(self.sizes, out=starts[1:])
        return frozen(starts)

    @cached_property
    def face_of(self) -> Indices:
        """The face of each corner."""
        return frozen(np.arange(len(self), dtype=np.int32).repeat(self.size or self.sizes))

    @cached_property
    def next(self) -> Indices:
        """The corner after each corner in its face."""
        return frozen(self.at_next(np.arange(len(self.corners), dtype=np.int32)))

    @cached_property
    def previous(self) -> Indices:
        """The corner before each corner in its face."""
        return frozen(self.at_previous(np.arange(len(self.corners), dtype=np.int32)))

    @cached_property
    def backward(self) -> Indices:
        """The corners with each face listed the other way round, from the same first one: a b c d becomes a d c b."""
        first_corners = self.starts[:-1]
        corners = (first_corners + self.starts[1:])[self.face_of] - np.arange(len(self.corners), dtype=np.int32)
        corners[first_corners] = first_corners
        return frozen(corners)

    @cached_property
    def turns(self) -> Indices:
        """Where each corner comes in the quad that subdivision makes of it: a quad's children keep its orientation."""
        within_face = np.arange(len(self.corners), dtype=np.int32) - self.starts[:-1].repeat(self.sizes)
        in_quad = (self.sizes == 4).repeat(self.sizes)
        return frozen(np.where(in_quad, within_face, 0))

    def at_next(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each corner, the entry of `values` at the next corner of its face."""
        shifted = np.empty_like(values)
        shifted[:-1] = values[1:]
        shifted[self._last_corners] = values[self._first_corners]
        return shifted

    def at_previous(self, values: NDArray[Any]) -> NDArray[Any]:
        """For each corner, the entry of `values` at the previous corner of its face."""
        shifted = np.empty_like(values)
        shifted[1:] = values[:-1]
        shifted[self._first_corners] = values[self._last_corners]
        return shifted

    def halves_between(self, starts: Indices, ends: Indices) -> Indices:
        """The half-edge that joins each pair of corners, in either direction, or -1 if they are not neighbours."""
        runs_forward = self.next[starts] == ends
        runs_backward = self.next[ends] == starts
        return np.where(runs_forward, starts, np.where(runs_backward, ends, -1))

    def corners_of(self, faces: Indices) -> Indices:
        """The positions in `corners` of the given faces, end to end."""
        if self.size:
            return (faces[:, None].astype(np.intp) * self.size + np.arange(self.size)).ravel()
        return ranges(self.starts[faces], self.sizes[faces])

    def take(self, faces: Indices) -> Polygons:
        """The given faces."""
        return polygons_taking_over(self.corners.take(self.corners_of(faces)), self.size or self.sizes[faces])

    def with_corners(self, corners: Indices) -> Polygons:
        """Faces of the same sizes over other vertices."""
        return Polygons(corners, self.size or self.sizes)

    def simplest(self) -> Indices | Polygons:
        """An (m, k) array if all faces have k sides, or else these polygons. Either is read-only."""
        return self.corners.reshape(-1, self.size) if self.size else self

    def tolist(self) -> list[list[int]]:
        """The faces as lists."""
        corners = self.corners.tolist()
        return [corners[start:stop] for start, stop in pairwise(self.starts.tolist())]

    @cached_property
    def _first_corners(self) -> Indices | slice:
        """Of each face. A slice is quicker to index with, where one will do."""
        return slice(0, None, self.size) if self.size else self.starts[:-1].astype(np.intp)

    @cached_property
    def _last_corners(self) -> Indices | slice:
        return slice(self.size - 1, None, self.size) if self.size else self.starts[1:].astype(np.intp) - 1

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int | np.integer):
            face = range(len(self))[index]  # which handles a negative index, or raises IndexError
            return self.corners[self.starts[face] : self.starts[face + 1]]
        return self.take(np.arange(len(self))[index])

    def __iter__(self) -> Iterator[Indices]:
        return (self.corners[start:stop] for start, stop in pairwise(self.starts.tolist()))

    def __reduce__(self) -> tuple[Any, ...]:
        return Polygons, (self.corners, self.size or self.sizes)

    def __repr__(self) -> str:
        shown = [str(face) for face in self[:_FACES_SHOWN].tolist()]
        if len(self) > _FACES_SHOWN:
            shown.append("...")
        return f"Polygons([{', '.join(shown)}])"


def polygons_taking_over(corners: Indices, sizes: Indices | int) -> Polygons:
    """Polygons that keep the array `corners` with no copy. Nobody else may write to it."""
    polygons = object.__new__(Polygons)
    polygons._hold(corners, sizes)
    return polygons


def as_polygons(faces: Any, vertex_count: int) -> Polygons:
    """A checked copy of an (m, k) array or of lists of any lengths."""
    corners, sizes = _flattened(faces)
    if not len(sizes):
        raise MeshError("A mesh needs at least one face, and this has no faces.")
    if sizes.min() < 3:
        face = int(np.argmax(sizes < 3))
        raise MeshError(f"A face needs at least 3 vertices, but face {face} has {sizes[face]}.")
    if len(corners) > LARGEST_INDEX:
        raise MeshError(f"The faces have {len(corners):,} corners; the limit is {LARGEST_INDEX:,}.")
    position = first_outside(corners, vertex_count)
    if position is not None:
        face = int(np.searchsorted(np.cumsum(sizes), position, side="right"))
        raise MeshError(f"Face {face} uses vertex {corners[position]}, but vertices run from 0 to {vertex_count - 1}.")
    return polygons_taking_over(corners.astype(np.int32), sizes)


def _flattened(faces: Any) -> tuple[Indices, Indices]:
    """The corners and the sizes of faces in any form."""
    if isinstance(faces, Polygons):
        if faces.sizes.sum() != len(faces.corners):
            raise MeshError(f"The faces' sizes add up to {faces.sizes.sum()}, not {len(faces.corners)} corners.")
        return integers(faces.corners, "faces"), faces.sizes
    if isinstance(faces, list | tuple):
        return _flattened_lists(faces)
    table = host_array(faces, "faces")
    if table.dtype == object:  # an iterator, or an array of lists
        return _flattened_lists(faces)
    if table.ndim != 2 and table.size:
        raise MeshError(f"faces must be an (m, k) array or a list of lists, not an array of shape {table.shape}.")
    return integers(table, "faces").ravel(), np.full(len(table), table.shape[-1])


def _flattened_lists(faces: Any) -> tuple[Indices, Indices]:
    """As `_flattened`, for faces that are each a list or an array."""
    try:
        faces = faces if isinstance(faces, list) else list(faces)
        sizes = _lengths(faces)
        are_arrays = len(faces) > 0 and isinstance(faces[0], np.ndarray)
        corners = np.concatenate(faces) if are_arrays else joined_integers(faces, "faces")
        if corners.ndim == 1:
            return integers(corners, "faces"), sizes
    except MeshError:
        raise
    except (TypeError, ValueError):
        pass  # Python's and NumPy's own messages would not say what is wanted
    raise MeshError("faces must be an (m, k) array or a list of lists of vertex indices.")


def _lengths(faces: list[Any]) -> Indices:
    try:
        return np.frombuffer(bytearray(map(len, faces)), np.uint8).astype(np.int32)  # the quickest way
    except ValueError:  # some face has more sides than a byte can count
        return np.fromiter(map(len, faces), np.int32, len(faces))
