"""Data that a mesh carries besides its points, and how each kind is interpolated."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from subdivlab.caching import jointly_memoized
from subdivlab.errors import MeshError
from subdivlab.immutable import Immutable
from subdivlab.mesh.arrays import Indices, checked_indices, fields_only, frozen, host_array, numbers, one_of
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.rules.seams import LINEAR_MODES, Channel, cut_open
from subdivlab.mesh.structure import Structure

# An array, or a function that will give it when it is first wanted.
ArrayOrLater: TypeAlias = NDArray[Any] | Callable[[], NDArray[Any]]


def _resolved(rows: ArrayOrLater) -> NDArray[Any]:
    return frozen(rows()) if callable(rows) else rows


class _Values(Immutable):
    """A read-only array with one row for each of something."""

    _values: ArrayOrLater

    def __init__(self, values: ArrayLike) -> None:
        self._values = _rows(values, f"The values of a {type(self).__name__}")

    @property
    def values(self) -> NDArray[Any]:
        return _resolved(self._values)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_values": self.values}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        frozen(self.values)  # arrays come out of a pickle writeable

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
    def indices(self) -> Indices:
        return self._seams.indices

    @property
    def linear(self) -> str:
        return self._seams.linear

    def replace(self, *, values: ArrayLike) -> FaceVarying:
        """The same seams with as many new values. What was derived from the seams is shared."""
        rows = _rows(values, "The values of a FaceVarying")
        if len(rows) != len(self.values):
            raise MeshError(f"The FaceVarying needs {len(self.values)} values, not {len(rows)}.")
        return face_varying(rows, self._seams)


Attribute: TypeAlias = "NDArray[Any] | Varying | PerFace | FaceVarying"


@dataclass(frozen=True, eq=False)
class Seams:
    """A FaceVarying without its values.

    A user's has the `given` indices. A refined one has a `layout` instead: that of the mesh cut open along the seams,
    whose faces are the indices. They are worked out only if someone asks.
    """

    linear: str
    given: ArrayOrLater | None
    layout: Layout | None = None
    independent: tuple[int, ...] = ()  # see `independent_values`

    def __post_init__(self) -> None:
        if isinstance(self.given, np.ndarray):
            frozen(self.given)

    def __reduce__(self) -> tuple[Any, ...]:
        fields = fields_only(self) | {"given": None if self.given is None else self.indices}
        return Seams, tuple(fields.values())

    @cached_property
    def indices(self) -> Indices:
        if self.layout is not None:
            return self.layout.polygons.corners
        assert self.given is not None
        return _resolved(self.given)

    @property
    def corner_count(self) -> int:
        return len(self.indices) if self.layout is None else self.layout.corner_count

    def channel(self, layout: Layout, value_count: int) -> Channel:
        """How the values are subdivided on a mesh."""
        return _channel(self, layout.structure, layout.listed, value_count)


@jointly_memoized
def _channel(seams: Seams, structure: Structure, listed: Indices | None, value_count: int) -> Channel:
    """The last two arguments follow from the first two."""
    surface = structure.surface
    if seams.layout is not None:
        refined = seams.layout.structure
        if np.array_equal(refined.surface.corners, surface.corners):  # the seams were refined along with these faces
            channel = cut_open(structure, refined.topology.corners, value_count, seams.linear)
            if np.array_equal(refined.edge_tags, structure.edge_tags):
                # OpenSubdiv chooses followers once, from the cage's sharpness, and not again from what is left of it.
                return _with_followers(channel, refined.followers)
            return channel

    indices = seams.indices
    if listed is not None:  # hidden faces have no values, so all their corners get value 0
        indices = np.zeros(len(surface.corners), np.int32)
        indices[surface.polygons.corners_of(listed)] = seams.indices
    channel = cut_open(structure, indices, value_count, seams.linear)
    if not seams.independent:
        return channel
    followers = channel.structure.followers
    return _with_followers(channel, followers[~np.isin(followers[:, 0], seams.independent)])


def _with_followers(channel: Channel, followers: Indices) -> Channel:
    return channel._replace(structure=replace(channel.structure, followers=followers))


def seams_of(attribute: FaceVarying) -> Seams:
    """All but the values."""
    return attribute._seams


def independent_values(layout: Layout, attribute: FaceVarying) -> Indices:
    """The values of a refined mesh that are not followers, though they would be if it were taken for a cage.

    In its cage, both sides of their seam had a semi-sharp edge, and that on their own side has since become smooth.
    Files and repairs pass this list on, so that the surface stays the same. rules/seams.py explains followers.
    """
    seams = seams_of(attribute)
    if seams.layout is None or not layout.tagged or not len(layout.structure.semi_sharp_edges):
        return np.array(seams.independent, np.int32)
    actual = seams.channel(layout, len(attribute.values)).structure
    as_cage = cut_open(layout.structure, actual.topology.corners, actual.topology.vertex_count, seams.linear).structure
    return np.setdiff1d(as_cage.followers[:, 0], actual.followers[:, 0]).astype(np.int32)


def with_independent(attribute: FaceVarying, independent: Indices) -> FaceVarying:
    """The same data, with what `independent_values` gave."""
    return face_varying(attribute.values, replace(seams_of(attribute), independent=tuple(independent.tolist())))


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


def per_face(values: ArrayOrLater) -> PerFace:
    """A PerFace that takes over `values`, unchecked."""
    new = object.__new__(PerFace)
    new._values = values if callable(values) else frozen(values)
    return new


def face_varying(values: ArrayOrLater, seams: Seams) -> FaceVarying:
    """A FaceVarying that takes over its parts, unchecked."""
    new = object.__new__(FaceVarying)
    new._values = values if callable(values) else frozen(values)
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
        is_trusted = name in trusted and attribute is trusted[name]
        if not isinstance(attribute, _Values) and not is_trusted:
            attribute = _rows(attribute, f"The values of attribute {name!r}")
        _check_length(name, attribute, layout)
        checked[name] = attribute
    return checked


def _check_length(name: str, attribute: Attribute, layout: Layout) -> None:
    def require(what: str, needed: int, found: int) -> None:
        if found != needed:
            raise MeshError(f"Attribute {name!r} needs {what}: {needed}, not {found}.")

    if isinstance(attribute, FaceVarying):
        require("one index for each corner", layout.corner_count, seams_of(attribute).corner_count)
    elif isinstance(attribute, PerFace):
        require("one row for each face", layout.face_count, len(attribute.values))
    else:
        require("one row for each vertex", layout.vertex_count, len(values_of(attribute)))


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
        return seams_of(attribute).channel(layout, len(attribute.values))
    if isinstance(attribute, Varying):
        return Channel(layout.structure.varying, layout.vertex_count)
    return Channel(layout.structure, layout.vertex_count)


def _rows(values: ArrayLike, what: str) -> NDArray[Any]:
    rows = numbers(values, what)
    if not rows.ndim:
        raise MeshError(f"{what} must be an array of rows, not one number.")
    if 0 in rows.shape[1:]:
        raise MeshError(f"{what} must have at least one column, but their shape is {rows.shape}.")
    return rows
