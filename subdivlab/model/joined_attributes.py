"""Making one attribute of those of several pieces: the cages given to `join`, or the objects of a file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices, Reals, frozen
from subdivlab.mesh.asset import NO_MATERIAL
from subdivlab.mesh.attributes import Attribute, FaceVarying, PerFace, values_of, with_values
from subdivlab.mesh.polygons import Polygons
from subdivlab.model.attributes import LARGEST_BYTE, corner_values_of
from subdivlab.model.triangles import area_normals, units

# What a renderer assumes of a piece that lacks the attribute: white, opaque and no material. Any other's is 0.
_BLANKS = {"color": 1, "displayOpacity": 1, "material": NO_MATERIAL}
_RGB = 3  # components
_RGBA = 4


class Piece(NamedTuple):
    """One of the things that are joined, and what it has of one attribute."""

    place: str  # what messages call it
    points: Reals
    faces: Polygons
    attribute: Attribute | None
    independent: Indices | None  # the `independent_values` of a face-varying one


def joined_attribute(name: str, pieces: Sequence[Piece], linear_mode: Callable[[], str]) -> tuple[Attribute, Indices]:
    """An attribute that some of the pieces have, on all of them, and its independent values.

    If its kind differs between them, it becomes face-varying, which can stand for any. Only a face-varying result
    calls `linear_mode`.
    """
    given = {number: piece.attribute for number, piece in enumerate(pieces) if piece.attribute is not None}
    if name == "color":
        any_alpha = any(values_of(color).shape[1:] == (_RGBA,) for color in given.values())
        given = {number: _like_other_colors(color, any_alpha) for number, color in given.items()}
    _check_rows(name, {pieces[number].place: values_of(attribute) for number, attribute in given.items()})
    model = next(iter(given.values()))
    attributes = [given[number] if number in given else _blank(name, each, model) for number, each in enumerate(pieces)]
    values = np.concatenate([values_of(attribute) for attribute in attributes])
    none_independent = np.empty(0, np.int32)
    if not isinstance(model, FaceVarying) and all(type(attribute) is type(model) for attribute in attributes):
        return with_values(model, values), none_independent

    indices = []
    independent: list[Indices] = [none_independent]
    first_value = 0
    for piece, attribute in zip(pieces, attributes, strict=True):
        indices.append(first_value + corner_values_of(attribute, piece.faces).indices)
        if piece.independent is not None:
            independent.append(first_value + piece.independent)
        first_value += len(values_of(attribute))
    return FaceVarying(values, np.concatenate(indices), linear_mode()), np.concatenate(independent)


def _check_rows(name: str, values_by_place: dict[str, NDArray[Any]]) -> None:
    """Refuse an attribute whose rows are not alike in all the pieces that have it."""

    def described(values: NDArray[Any]) -> str:
        return f"{'numbers' if values.dtype.kind in 'biuf' else 'text or objects'} of shape {values.shape[1:]}"

    place_with_rows = {described(values): place for place, values in values_by_place.items()}
    if len(place_with_rows) > 1:
        found = " and ".join(f"{rows} in {place}" for rows, place in place_with_rows.items())
        raise MeshError(f"The rows of attribute {name!r} are {found}.")


def _like_other_colors(color: Attribute, with_alpha: bool) -> Attribute:
    """A colour from 0 to 1, though it may be given as bytes. RGB becomes opaque RGBA where others have that."""
    values = values_of(color)
    if values.dtype == np.uint8:
        values = values / LARGEST_BYTE
    if with_alpha and values.shape[1:] == (_RGB,):
        values = np.hstack([values, np.ones_like(values[:, :1])])
    return with_values(color, values)


def _blank(name: str, piece: Piece, model: Attribute) -> Attribute:
    """For a piece that lacks an attribute that is like `model`."""
    like = values_of(model)
    if name == "normal" and like.shape[1:] == (3,) and like.dtype.kind == "f":
        return PerFace(units(area_normals(piece.points, piece.faces)).astype(like.dtype))
    row_count = len(piece.faces) if isinstance(model, PerFace) else len(piece.points)
    values = np.zeros((row_count, *like.shape[1:]), like.dtype)
    if name in _BLANKS and like.dtype.kind in "if":
        values[:] = _BLANKS[name]
    return frozen(values) if isinstance(model, FaceVarying) else with_values(model, values)
