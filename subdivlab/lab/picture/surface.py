"""The refined mesh, in pieces, so that moving a vertex leaves most of them as they were."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from subdivlab.lab.picture.paint import paint
from subdivlab.lab.picture.parts import Part, Picture
from subdivlab.lab.state.refinement import Refinement
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.triangles import triangle_corners

_PIECE_FACES, _MOST_PIECES = 6144, 24


class Piece(NamedTuple):
    """A run of faces. Each point that it draws has a vertex, a normal's fan and a row of paint."""

    vertices: Indices
    fans: Indices
    rows: Indices
    triangles: Indices
    wire: Indices


def add_surface(picture: Picture, refinement: Refinement, coloring: str, wireframe: bool) -> None:
    """Add the parts "surface 0", "surface 1" and so on."""
    if not refinement.mesh.layout.face_count:
        return
    skin, name, values, rows, picture.scale = paint(refinement, coloring)
    cut_for, pieces = refinement.kept.get(Piece, (None, None))
    if pieces is None or not (rows is cut_for or np.array_equal(rows, cut_for)):  # type: ignore[arg-type]
        pieces = _pieces(refinement, rows)
        refinement.kept[Piece] = rows, pieces
    for number, piece in enumerate(pieces):
        arrays = {
            "position": refinement.mesh.points.take(piece.vertices, axis=0),
            "normal": refinement.normals.take(piece.fans, axis=0),
            "index": piece.triangles,
        }
        if name and values is not None:
            arrays[name] = values.take(piece.rows, axis=0)
        if wireframe:
            arrays["wire"] = piece.wire
        picture.parts[f"surface {number}"] = Part(skin, arrays)


def triangles_of(refinement: Refinement) -> Indices:
    """The refined mesh's triangles, as positions among its corners."""
    mesh = refinement.mesh

    def cut() -> Indices:
        if refinement.settings.level and mesh.polygons.size == 4:  # one diagonal for all, wherever points move to
            return (4 * np.arange(len(mesh.polygons))[:, None] + np.array([0, 1, 2, 0, 2, 3])).reshape(-1, 3)
        return triangle_corners(mesh.points, mesh.polygons)

    return refinement.keep(triangles_of, cut)


def _pieces(refinement: Refinement, rows: Indices | None) -> list[Piece]:
    polygons, fans, triangles = refinement.mesh.polygons, refinement.fans.indices, triangles_of(refinement)
    rows = polygons.corners if rows is None else rows
    keys = fans.astype(np.int64) << 32 | rows
    topology, listed = refinement.mesh.layout.structure.surface, refinement.mesh.layout.listed
    edges = (topology.sides if listed is None else topology.sides[topology.polygons.corners_of(listed)]) >> 1
    drawer = np.empty(topology.edge_count, np.intp)  # one half-edge draws each edge
    drawer[edges] = np.arange(len(edges))
    draws = drawer[edges] == np.arange(len(edges))

    size = max(_PIECE_FACES, -(-len(polygons) // _MOST_PIECES))
    pieces = []
    for first, last in pairwise([*range(0, len(polygons), size), len(polygons)]):
        start, stop = polygons.starts[[first, last]].tolist()
        _, leaders, drawn = np.unique(keys[start:stop], return_index=True, return_inverse=True)
        leaders, drawn = leaders + start, drawn.astype(np.uint32)
        index = drawn[triangles[start - 2 * first : stop - 2 * last].ravel() - start]
        wire = np.stack([drawn, drawn[polygons.next[start:stop] - start]], axis=1)[draws[start:stop]].ravel()
        pieces.append(
            Piece(polygons.corners[leaders].astype(np.intp), fans[leaders].astype(np.intp), rows[leaders], index, wire)
        )
    return pieces
