"""Making one cage of several."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.arrays import Indices, frozen
from subdivlab.mesh.asset import NO_MATERIAL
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
from subdivlab.mesh.edits.hiding import HoleCounter
from subdivlab.mesh.edits.kinds import AnyEdit
from subdivlab.mesh.layout import CageLayout, Tags
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons, as_polygons
from subdivlab.mesh.restating import Statement, stated
from subdivlab.model.assets import joined_assets
from subdivlab.model.attributes import LARGEST_BYTE
from subdivlab.model.edits import EditCarrier, WholeFaces
from subdivlab.model.rebuild import mesh_of
from subdivlab.model.triangles import area_normals, units

_BLANKS = {"color": 1, "material": NO_MATERIAL}  # for a cage that lacks the attribute. Any other's is 0
_RGB = 3  # components
_RGBA = 4


class _Offsets(NamedTuple):
    """The numbers that a cage's first elements have in the whole."""

    vertex: int
    face: int
    corner: int


def join(cages: Iterable[Mesh]) -> Mesh:
    """One mesh with the vertices and faces of all `cages`, in the order given. Nothing is moved or welded.

    The cages must have the same rules. One that lacks an attribute gets zeros, white, or no material. Parts with the
    same name become one, and so do equal materials. The up axis and the unit are the first that any cage has.

    >>> from subdivlab.shapes import cube, torus
    >>> join([cube(), torus()])
    <Mesh: 40 vertices, 38 faces, catmull-clark>
    """
    cages = _checked_cages(cages)
    sizes = [(len(cage.points), len(cage.polygons), len(cage.polygons.corners)) for cage in cages]
    offsets = [_Offsets(*row) for row in (np.cumsum(sizes, axis=0) - sizes).tolist()]
    points = np.concatenate([cage.points for cage in cages])
    layout = _joined_layout(cages, offsets, len(points))

    names = dict.fromkeys(name for cage in cages for name in cage.attributes)  # distinct, and in order
    asset, labels = joined_assets(cages)
    attributes = {name: labels.get(name) or _joined_attribute(name, cages) for name in [*names, *labels]}

    edits: list[AnyEdit] = []
    holes = HoleCounter(layout)
    for cage, first in zip(cages, offsets, strict=True):
        if cage.edits:
            faces = np.arange(len(cage.polygons))
            whole = WholeFaces(faces, first.face + faces, turned_over=np.zeros(len(faces), bool))
            new_vertices = first.vertex + np.arange(len(cage.points))
            edits += EditCarrier(cage, layout, attributes, whole, new_vertices).edits(holes)
    return mesh_of(points, layout, attributes, tuple(edits), asset)


def _checked_cages(given: Any) -> list[Mesh]:
    if not isinstance(given, Iterable):
        raise MeshError(f"join takes a list of meshes, not a {type(given).__name__}.")
    cages = list(given)
    if not cages:
        raise MeshError("join needs at least one mesh, and the list is empty.")
    for number, cage in enumerate(cages):
        if not isinstance(cage, Mesh):
            raise MeshError(f"join takes a list of meshes, but item {number} is a {type(cage).__name__}.")
    return cages


def _joined_layout(cages: Sequence[Mesh], offsets: Sequence[_Offsets], vertex_count: int) -> CageLayout:
    statements = [stated(layout_of(cage)) for cage in cages]
    _check_rules(statements)
    vertices = []
    tags = []
    holes = []
    ancestries = []
    for cage, statement, first in zip(cages, statements, offsets, strict=True):
        own = statement.tags
        vertices.append(first.vertex + cage.polygons.corners)
        tags.append(own._replace(pairs=first.vertex + own.pairs, vertices=first.vertex + own.vertices))
        holes.append(first.face + statement.holes)
        ancestries.append(statement.ancestry.shifted(first.vertex, first.corner))

    sizes = np.concatenate([cage.polygons.sizes for cage in cages])
    return CageLayout(
        rules=statements[0].rules,
        vertex_count=vertex_count,
        polygons=as_polygons(Polygons(np.concatenate(vertices), sizes), vertex_count),
        tags=Tags(*map(np.concatenate, zip(*tags, strict=True))),
        holes=np.concatenate(holes),
        ancestry=Ancestry(*map(np.concatenate, zip(*ancestries, strict=True))),
        refined=all(layout_of(cage).refined for cage in cages),
    )


def _check_rules(statements: Sequence[Statement]) -> None:
    first = asdict(statements[0].rules)
    for number, statement in enumerate(statements):
        for option, value in asdict(statement.rules).items():
            if value != first[option]:
                raise MeshError(
                    f"One mesh has one {option}, but it is {first[option]!r} in cage 0 and {value!r} in cage {number}. "
                    f"Choose with replace({option}=...)."
                )


# ---- Attributes


def _joined_attribute(name: str, cages: Sequence[Mesh]) -> Attribute:
    """An attribute of all cages. If its kind differs between them, it becomes face-varying, which can stand for any."""
    given = {number: cage.attributes[name] for number, cage in enumerate(cages) if name in cage.attributes}
    row_shapes = {values_of(attribute).shape[1:] for attribute in given.values()}
    if name == "color":
        given = {number: _like_other_colors(color, (_RGBA,) in row_shapes) for number, color in given.items()}
    _check_rows(name, given)
    model = next(iter(given.values()))
    attributes = [given[number] if number in given else _blank(name, cage, model) for number, cage in enumerate(cages)]
    values = np.concatenate([values_of(attribute) for attribute in attributes])
    if not isinstance(model, FaceVarying) and all(type(attribute) is type(model) for attribute in attributes):
        return with_values(model, values)

    indices = []
    independent: list[Indices] = [np.empty(0, np.int32)]
    first_value = 0
    for cage, attribute in zip(cages, attributes, strict=True):
        if isinstance(attribute, FaceVarying):
            indices.append(first_value + attribute.indices)
            independent.append(first_value + independent_values(layout_of(cage), attribute))
        else:
            faces = cage.polygons
            indices.append(first_value + (faces.face_of if isinstance(attribute, PerFace) else faces.corners))
        first_value += len(values_of(attribute))
    joined = FaceVarying(values, np.concatenate(indices), _linear_mode(attributes))
    return with_independent(joined, np.concatenate(independent))


def _check_rows(name: str, given: dict[int, Attribute]) -> None:
    """Refuse an attribute whose rows are not alike in all the cages that have it."""

    def described(values: NDArray[Any]) -> str:
        return f"{'numbers' if values.dtype.kind in 'biuf' else 'text or objects'} of shape {values.shape[1:]}"

    cage_with_rows = {described(values_of(attribute)): number for number, attribute in given.items()}
    if len(cage_with_rows) > 1:
        found = " and ".join(f"{rows} in cage {number}" for rows, number in cage_with_rows.items())
        raise MeshError(f"The rows of attribute {name!r} are {found}.")


def _like_other_colors(color: Attribute, with_alpha: bool) -> Attribute:
    """A colour from 0 to 1, though it may be given as bytes. RGB becomes opaque RGBA where others have that."""
    values = values_of(color)
    if values.dtype == np.uint8:
        values = values / LARGEST_BYTE
    if with_alpha and values.shape[1:] == (_RGB,):
        values = np.hstack([values, np.ones_like(values[:, :1])])
    return with_values(color, values)


def _blank(name: str, cage: Mesh, model: Attribute) -> Attribute:
    """For a cage that lacks an attribute that is like `model`."""
    like = values_of(model)
    if name == "normal" and like.shape[1:] == (3,) and like.dtype.kind == "f":
        return PerFace(units(area_normals(cage.points, cage.polygons)).astype(like.dtype))
    row_count = len(cage.polygons) if isinstance(model, PerFace) else len(cage.points)
    values = np.zeros((row_count, *like.shape[1:]), like.dtype)
    if name in _BLANKS and like.dtype.kind in "if":
        values[:] = _BLANKS[name]
    return frozen(values) if isinstance(model, FaceVarying) else with_values(model, values)


def _linear_mode(attributes: Sequence[Attribute]) -> str:
    """That of the first face-varying one, or else the nearest to how the others are interpolated."""
    for attribute in attributes:
        if isinstance(attribute, FaceVarying):
            return attribute.linear
    return "all" if all(isinstance(attribute, Varying | PerFace) for attribute in attributes) else "none"
