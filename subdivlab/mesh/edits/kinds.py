"""Hierarchical edits: changes made to a mesh between two levels of subdivision."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from subdivlab.checks import whole_number
from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import (
    LARGEST_INDEX,
    Indices,
    Reals,
    checked_level,
    fields_only,
    finite,
    frozen,
    integers,
    one_of,
)
from subdivlab.mesh.layout import as_tags

OPERATIONS = ("add", "set")


@dataclass(frozen=True, eq=False)
class Edit:
    """Add to, or set, the points or an attribute at some `vertices` of `cage.subdivide(level)`.

    `values` has a row for each vertex, or is one row for them all. It covers the components from `offset` on.
    For a face-varying attribute, `vertices` index its refined values.
    """

    level: int
    vertices: Indices
    values: Reals
    op: str = "add"
    offset: int = 0
    attribute: str | None = None

    def __init__(
        self,
        level: int,
        vertices: ArrayLike,
        values: ArrayLike,
        op: str = "add",
        offset: int = 0,
        attribute: str | None = None,
    ) -> None:
        one_of(op, OPERATIONS, "An edit's op")
        vars(self).update(  # since a frozen dataclass refuses plain assignment
            level=checked_level(level),
            vertices=frozen(integers(vertices, "An edit's vertices").flatten()),
            values=finite(values, "An edit's values", "row"),
            op=op,
            offset=whole_number(offset, "An edit's offset", error=MeshError),
            attribute=attribute,
        )

    @staticmethod
    def at_paths(
        paths: Iterable[Sequence[int]],
        values: ArrayLike,
        op: str = "add",
        offset: int = 0,
        attribute: str | None = None,
    ) -> PathEdit:
        """An edit of the vertices at RenderMan paths: (cage face, one child number for each level, corner)."""
        steps = _as_paths(paths)
        return PathEdit(steps, Edit(0, np.arange(len(steps)), values, op, offset, attribute))

    def replace(self, **changes: Any) -> Edit:
        """The same edit with some fields changed."""
        return replace(self, **changes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Edit, tuple(fields_only(self).values())  # through the constructor, which makes the arrays read-only


@dataclass(frozen=True)
class PathEdit:
    """What `Edit.at_paths` returns. A mesh turns it into one `Edit` for each level that the paths reach."""

    paths: tuple[tuple[int, ...], ...]
    edit: Edit  # holds the values and options. Its vertices only count the paths

    def __post_init__(self) -> None:
        vars(self).update(paths=_as_paths(self.paths))


@dataclass(frozen=True)
class SharpnessEdit:
    """Set, or add to, the sharpness of edges and vertices of `cage.subdivide(level)`."""

    level: int
    creases: Mapping[tuple[int, int], float] = field(default_factory=dict)
    corners: Mapping[int, float] = field(default_factory=dict)
    op: str = "set"

    def __post_init__(self) -> None:
        one_of(self.op, OPERATIONS, "An edit's op")
        # Only a mesh knows how many vertices there are, so it checks them again.
        tags = as_tags(self.creases, self.corners, vertex_count=LARGEST_INDEX, signed=self.op == "add")
        creases = dict(zip(map(tuple, tags.pairs.tolist()), tags.pair_sharpness.tolist(), strict=True))
        corners = dict(zip(tags.vertices.tolist(), tags.vertex_sharpness.tolist(), strict=True))
        vars(self).update(
            level=checked_level(self.level),
            creases=MappingProxyType(creases),
            corners=MappingProxyType(corners),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return SharpnessEdit, (self.level, dict(self.creases), dict(self.corners), self.op)  # a proxy cannot be pickled

    def __repr__(self) -> str:
        tags = f"creases={dict(self.creases)}, corners={dict(self.corners)}"
        return f"SharpnessEdit(level={self.level}, {tags}, op={self.op!r})"


@dataclass(frozen=True)
class HoleEdit:
    """Hide faces of `cage.subdivide(level)`, numbered as they are with the edits before this one applied."""

    level: int
    faces: Sequence[int]

    def __post_init__(self) -> None:
        faces = tuple(integers(self.faces, "A hole edit's faces").ravel().tolist())
        vars(self).update(level=checked_level(self.level), faces=faces)


AnyEdit: TypeAlias = Edit | SharpnessEdit | HoleEdit


def value_rows(edit: Edit, width: int) -> Reals:
    """An edit's values with a row for each of its vertices, checked against data of `width` columns."""
    count = len(edit.vertices)
    rows = edit.values
    if rows.ndim < 2:
        # A flat list is one row for all the vertices, unless `offset` is the last column and it has a value for each.
        is_column = width - edit.offset == 1 and rows.size == count
        rows = rows.reshape(-1, 1) if is_column else rows.reshape(1, -1)
    if rows.ndim > 2 or len(rows) not in (1, count):
        raise MeshError(f"An edit of {count} vertices needs {count} rows of values or one, not {edit.values.shape}.")
    components = rows.shape[1]
    if edit.offset + components > width:
        raise MeshError(
            f"An edit of {components} components at offset {edit.offset} does not fit data of width {width}."
        )
    return np.broadcast_to(rows, (count, components))


def _as_paths(paths: Iterable[Sequence[int]]) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(integers(path, "A path").ravel().tolist()) for path in paths)
