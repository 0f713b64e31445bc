"""Making one cage of several."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from subdivlab.errors import MeshError
from subdivlab.mesh.ancestry import Ancestry
from subdivlab.mesh.attributes import (
    Attribute,
    FaceVarying,
    PerFace,
    Varying,
    independent_values,
    with_independent,
)
from subdivlab.mesh.edits.hiding import HoleCounter
from subdivlab.mesh.edits.kinds import AnyEdit
from subdivlab.mesh.layout import CageLayout, Tags
from subdivlab.mesh.mesh import Mesh, layout_of
from subdivlab.mesh.polygons import Polygons, as_polygons
from subdivlab.mesh.restating import Statement, stated
from subdivlab.model.assets import joined_assets
from subdivlab.model.edits import EditCarrier, WholeFaces
from subdivlab.model.joined_attributes import Piece, joined_attribute
from subdivlab.model.rebuild import mesh_of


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


def _joined_attribute(name: str, cages: Sequence[Mesh]) -> Attribute:
    pieces = []
    for number, cage in enumerate(cages):
        attribute = cage.attributes.get(name)
        independent = independent_values(layout_of(cage), attribute) if isinstance(attribute, FaceVarying) else None
        pieces.append(Piece(f"cage {number}", cage.points, cage.polygons, attribute, independent))
    given = [piece.attribute for piece in pieces if piece.attribute is not None]
    joined, independent = joined_attribute(name, pieces, partial(_linear_mode, given))
    return with_independent(joined, independent) if isinstance(joined, FaceVarying) else joined


def _linear_mode(attributes: Sequence[Attribute]) -> str:
    """That of the first face-varying one, or else the nearest to how the others are interpolated."""
    for attribute in attributes:
        if isinstance(attribute, FaceVarying):
            return attribute.linear
    return "all" if all(isinstance(attribute, Varying | PerFace) for attribute in attributes) else "none"
