"""Data that a mesh carries besides its points, and how each kind is interpolated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subdivlab.errors import MeshError
from subdivlab.immutable import Immutable
from subdivlab.mesh.arrays import Indices, checked_indices, fields_only, frozen, host_array, numbers, one_of
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.rules.seams import LINEAR_MODES, Channel, cut_open
from subdivlab.mesh.structure import Structure


class _Values(Immutable):
    """A read-only array with one row for each of something."""

    def __init__(self, values: ArrayLike) -> None:
        self._values = _rows(values, f"The values of a {type(self).__name__}")

    @property
    def values(self) -> NDArray[Any]:
        return self._values

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        frozen(self._values)  # arrays come out of a pickle writeable

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.values.dtype} {self.values.shape})"


class Varying(_Values):
    """One row for each vertex, interpolated linearly."""


class PerFace(_Values):
    """One row for each face, of any type. Children copy their parent's."""

    def __init__(self, values: ArrayLike) -> None:
        self._values = frozen(np.array(host_array(values, "The values of a PerFace"), ndmin=1))


class FaceVarying(_Values):
    """Data with seams, such as UVs: corner h of the faces, counted end to end, has `values[indices[h]]`.

    `linear` says what is interpolated linearly, as in OpenSubdiv and USD: "none", "corners-only",
    "corners-plus1", "corners-plus2", "boundaries" or "all".
    """

    def __init__(self, values: ArrayLike, indices: ArrayLike, linear: str = "corners-plus1") -> None:
        super().__init__(values)
        one_of(linear, LINEAR_MODES, "linear")
        self._seams = Seams(linear, checked_indices(indices, len(self.values), "FaceVarying indices", "value"))

    @property
    def seams(self) -> Seams:
        """All but the values. For subdivlab's own use."""
        return self._seams

    @property
    def indices(self) -> Indices:
        return self.seams.indices

    @property
    def linear(self) -> str:
        return self.seams.linear

    def replace(self, *, values: ArrayLike) -> FaceVarying:
        """The same seams with as many new values. What was derived from the seams is shared."""
        rows = _rows(values, "The values of a FaceVarying")
        if len(rows) != len(self.values):
            raise MeshError(f"The FaceVarying needs {len(self.values)} values, not {len(rows)}.")
        return face_varying(rows, self.seams)


Attribute: TypeAlias = "NDArray[Any] | Varying | PerFace | FaceVarying"


@dataclass(frozen=True, eq=False)
class Seams:
    """A FaceVarying without its values. A refined one has no `given` indices, but a layout of its own to list them."""

    linear: str
    given: Indices | None
    layout: Layout | None = None
    independent: tuple[int, ...] = ()  # see `independent_values`

    def __post_init__(self) -> None:
        if self.given is not None:
            frozen(self.given)

    def __reduce__(self) -> tuple[Any, ...]:
        return Seams, tuple(fields_only(self).values())

    @cached_property
    def indices(self) -> Indices:
        return self.layout.polygons.corners if self.layout else self.given  # type: ignore[return-value]

    @property
    def corner_count(self) -> int:
        return self.layout.corner_count if self.layout else len(self.indices)

    @cached_property
    def _channels(self) -> WeakKeyDictionary[Structure, Channel]:
        return WeakKeyDictionary()

    def channel(self, layout: Layout, value_count: int) -> Channel:
        """How the values are subdivided on a mesh."""
        structure = layout.structure
        if structure not in self._channels:
            self._channels[structure] = self._cut(structure, layout.listed, value_count)
        return self._channels[structure]

    def _cut(self, structure: Structure, listed: Indices | None, value_count: int) -> Channel:
        surface, own = structure.surface, self.layout.structure if self.layout else None
        if own and np.array_equal(own.surface.corners, surface.corners):
            channel = cut_open(structure, own.topology.corners, value_count, self.linear)
            if np.array_equal(own.edge_tags, structure.edge_tags):  # who follows whom was settled on the cage
                return channel._replace(structure=replace(channel.structure, followers=own.followers))
            return channel
        indices = self.indices
        if listed is not None:  # hidden faces have no values, so they make an island
            indices = np.zeros(len(surface.corners), np.int32)
            indices[surface.polygons.corners_of(listed)] = self.indices
        channel = cut_open(structure, indices, value_count, self.linear)
        if not self.independent:
            return channel
        followers = channel.structure.followers
        followers = followers[~np.isin(followers[:, 0], self.independent)]
        return channel._replace(structure=replace(channel.structure, followers=followers))


def independent_values(layout: Layout, attribute: FaceVarying) -> Indices:
    """The values that would follow the sharpness across their seam in a cage, but do not in this refined mesh.

    Their own side had finite sharpness too, which has run out. See `Structure.followers`.
    """
    seams, count = attribute.seams, len(attribute.values)
    if seams.layout is None or not layout.tagged or not len(layout.structure.semi_sharp_edges):
        return np.array(seams.independent, np.int32)
    settled = seams.channel(layout, count).structure
    anew = cut_open(layout.structure, settled.topology.corners, settled.topology.vertex_count, seams.linear).structure
    return np.setdiff1d(anew.followers[:, 0], settled.followers[:, 0]).astype(np.int32)


def with_independent(attribute: FaceVarying, independent: Indices) -> FaceVarying:
    """The same data, with what `independent_values` gave."""
    return face_varying(attribute.values, replace(attribute.seams, independent=tuple(independent.tolist())))


def values_of(attribute: Attribute) -> NDArray[Any]:
    """An attribute's array."""
    return attribute if isinstance(attribute, np.ndarray) else attribute.values


def with_values(attribute: Attribute, values: NDArray[Any]) -> Attribute:
    """An attribute of the same kind that takes over `values`, unchecked."""
    if isinstance(attribute, np.ndarray):
        return frozen(values)
    new = object.__new__(type(attribute))
    vars(new).update(vars(attribute), _values=frozen(values))
    return new


def face_varying(values: NDArray[Any], seams: Seams) -> FaceVarying:
    """A FaceVarying that takes over its parts, unchecked."""
    new = object.__new__(FaceVarying)
    new._values = frozen(values)
    new._seams = seams
    return new


def checked_attributes(given: Any, layout: Layout, trusted: Mapping[str, Attribute]) -> dict[str, Attribute]:
    """Attributes that fit `layout`. Bare arrays are copied, unless they are those of `trusted`."""
    if not isinstance(given, Mapping):
        raise MeshError(f"attributes must be a dictionary from names to arrays, not {type(given).__name__}.")
    checked: dict[str, Attribute] = {}
    for name, attribute in given.items():
        if not isinstance(name, str):
            raise MeshError(f"An attribute's name must be a string, not {name!r}.")
        if not isinstance(attribute, _Values) and not (name in trusted and attribute is trusted[name]):
            attribute = _rows(attribute, f"The values of attribute {name!r}")
        if isinstance(attribute, FaceVarying):
            found, needed, what = attribute.seams.corner_count, layout.corner_count, "one index for each corner"
        elif isinstance(attribute, PerFace):
            found, needed, what = len(attribute.values), layout.face_count, "one row for each face"
        else:
            found, needed, what = len(values_of(attribute)), layout.vertex_count, "one row for each vertex"
        if found != needed:
            raise MeshError(f"Attribute {name!r} needs {what}: {needed}, not {found}.")
        checked[name] = attribute
    return checked


def find_channel(layout: Layout, attributes: Mapping[str, Attribute], name: str | None) -> Channel:
    """How the points, or the attribute called `name`, are subdivided."""
    if name is not None and name not in attributes:
        raise MeshError(f"The mesh has no attribute {name!r}. It has: {', '.join(map(repr, attributes)) or 'none'}.")
    attribute = None if name is None else attributes[name]
    if isinstance(attribute, PerFace):
        raise MeshError(
            f"Attribute {name!r} is per face, so it is not interpolated. At samples, use surface.evaluate(face, uv, "
            f"attribute={name!r}), or index its values by surface.cage_faces(face). subdivide() carries it along."
        )
    if isinstance(attribute, FaceVarying):
        return attribute.seams.channel(layout, len(attribute.values))
    return Channel(
        layout.structure.varying if isinstance(attribute, Varying) else layout.structure, layout.vertex_count
    )


def _rows(values: ArrayLike, what: str) -> NDArray[Any]:
    rows = numbers(values, what)
    if not rows.ndim:
        raise MeshError(f"{what} must be an array of rows, not one number.")
    if 0 in rows.shape[1:]:
        raise MeshError(f"{what} must have at least one column, but their shape is {rows.shape}.")
    return rows
