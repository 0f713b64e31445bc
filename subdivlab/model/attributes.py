"""Carrying attributes over to a draft's faces."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.mesh.arrays import Indices, Mask, Reals
from subdivlab.mesh.attributes import (
    Attribute,
    FaceVarying,
    PerFace,
    Varying,
    independent_values,
    values_of,
    with_independent,
    with_values,
)
from subdivlab.mesh.matching import distinct
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons
from subdivlab.model.draft import NONE, Draft, Renumbering

LARGEST_BYTE = 255


class CornerValues(NamedTuple):
    """An attribute of any kind as the corners see it: corner h of the faces has `values[indices[h]]`."""

    values: NDArray[Any]
    indices: Indices


def corner_values_of(attribute: Attribute, faces: Polygons) -> CornerValues:
    """An attribute's values, and the index of the value at each corner."""
    if isinstance(attribute, FaceVarying):
        return CornerValues(attribute.values, attribute.indices)
    return CornerValues(values_of(attribute), faces.face_of if isinstance(attribute, PerFace) else faces.corners)


class Blends(NamedTuple):
    """Data for new corners that lie between old ones. Each row is a weighted sum over some corners of one old face."""

    corners: Indices
    weights: Reals
    # Two new corners at one vertex have a seam between them if their old corners have one in these first columns.
    deciding_columns: int

    def appended(self, values: NDArray[Any], indices: Indices, rows: Indices) -> NDArray[Any]:
        """`values`, of which old corner h has number `indices[h]`, and after them those of some `rows`."""
        blended = np.einsum("ij,ij...->i...", self.weights[rows], values[indices[self.corners[rows]]])
        if values.dtype == np.uint8:  # bytes are colours, and as floats they would count only to 1
            return np.concatenate([values, blended.round().clip(0, LARGEST_BYTE).astype(np.uint8)])
        return np.concatenate([values, blended], dtype=values.dtype if values.dtype.kind == "f" else np.float64)


class AttributeCarrier:
    """Takes the attributes of `mesh`, and gives those of the draft."""

    def __init__(self, mesh: Mesh, draft: Draft, renumbering: Renumbering, blends: Blends | None) -> None:
        self._mesh = mesh
        self._draft = draft
        self._renumbering = renumbering
        self._blends = blends
        self._blended_corners = np.flatnonzero(draft.blends != NONE)

        vertices = draft.faces.corners
        on_new_vertex = np.flatnonzero(vertices >= len(renumbering.kept))
        _, first = np.unique(vertices[on_new_vertex], return_index=True)
        self._at_new_vertices = on_new_vertex[first]  # a corner of the draft at each

        stays = renumbering.new_vertices != NONE
        self._is_merged = np.bincount(renumbering.new_vertices[stays]) > 1

    def carried(self, attribute: Attribute) -> Attribute:
        """An attribute of the old mesh on the new faces."""
        draft = self._draft
        old_faces = self._mesh.polygons
        values = values_of(attribute)
        if isinstance(attribute, PerFace):
            return PerFace(values[old_faces.face_of[draft.corners[draft.faces.starts[:-1]]]])
        if isinstance(attribute, FaceVarying):
            return self._face_varying(attribute)
        if self._merging_loses(values):  # only face-varying data can keep several values at a vertex
            linear = "all" if isinstance(attribute, Varying) else "corners-plus1"
            return joined_seams(values, old_faces.corners[draft.corners], linear, draft.faces)
        return with_values(attribute, self._at_vertices(values))

    def _merging_loses(self, values: NDArray[Any]) -> bool:
        """Whether vertices that become one have different values."""
        if not self._is_merged.any():
            return False
        kept, new_vertices = self._renumbering
        return not np.array_equal(values[kept[new_vertices]], values, equal_nan=True)

    def _at_vertices(self, values: NDArray[Any]) -> NDArray[Any]:
        old_vertices = self._mesh.polygons.corners
        kept = values.take(self._renumbering.kept, axis=0)
        if self._blends is None:
            copied = old_vertices[self._draft.corners[self._at_new_vertices]]
            return np.concatenate([kept, values[copied]])
        # An operation that blends keeps every vertex, and blends every new one.
        return self._blends.appended(kept, old_vertices, self._draft.blends[self._at_new_vertices])

    def _face_varying(self, attribute: FaceVarying) -> FaceVarying:
        faces = self._draft.faces
        values = attribute.values
        indices = attribute.indices[self._draft.corners]
        if self._blends is not None:
            corners = self._blended_corners
            rows = self._draft.blends[corners]
            deciding = self._blends.corners[rows, : self._blends.deciding_columns]
            first, shared = distinct(np.column_stack([faces.corners[corners], attribute.indices[deciding]]))
            indices[corners] = len(values) + shared
            values = self._blends.appended(values, attribute.indices, rows[first])

        if self._is_merged.any():
            carried = joined_seams(values, indices, attribute.linear, faces, where=self._is_merged[faces.corners])
        else:
            carried = FaceVarying(values, indices, attribute.linear)
        is_independent = np.isin(indices, independent_values(layout_of(self._mesh), attribute))
        return with_independent(carried, np.unique(carried.indices[is_independent]))


def joined_seams(
    values: NDArray[Any], indices: Indices, linear: str, faces: Polygons, where: Mask | None = None
) -> FaceVarying:
    """Face-varying data in which equal values at one vertex are one value, so that they make no seam.

    `where` limits that to the corners of some vertices.
    """
    _, value_numbers = distinct(values)
    keys = value_numbers[indices] if where is None else np.where(where, value_numbers[indices], indices)
    first_corners, joined = distinct(np.column_stack([faces.corners, keys]))
    return FaceVarying(values[indices[first_corners]], joined, linear)
