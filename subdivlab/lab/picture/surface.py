"""The refined mesh, in pieces."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from subdivlab.lab.picture.gathering import Gatherer, runs
from subdivlab.lab.picture.paint import paint
from subdivlab.lab.picture.parts import Part, Picture
from subdivlab.lab.state.refinement import Refinement
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.triangles import triangle_corners


class Piece(NamedTuple):
    """A run of faces. Those of its corners that agree in their normal and their paint are drawn as one point."""

    corners: slice
    leaders: Indices  # a corner for each point
    points: Indices  # the point of each corner
    triangles: Indices  # flat, in points


class Cut:
    """A refinement's pieces by name, for paint whose `rows` are as in `Paint`."""

    def __init__(self, refinement: Refinement, rows: Indices | None) -> None:
        polygons, fans = refinement.mesh.polygons, refinement.fans.indices
        triangles, labels = triangles_of(refinement), fans if rows is None else _paired(fans, rows)
        leader = np.empty(len(labels), np.int32)
        self.pieces: dict[str, Piece] = {}
        for number, faces in enumerate(runs(len(polygons))):
            start, stop = polygons.starts[[faces.start, faces.stop]].tolist()
            leaders, points = _distinct(labels[start:stop], leader)
            own = triangles[start - 2 * faces.start : stop - 2 * faces.stop].ravel() - start
            self.pieces[f"surface {number}"] = Piece(slice(start, stop), leaders + start, points, points.take(own))
        self.positions, self.normals, self.paint = (
            Gatherer({name: table.take(piece.leaders) for name, piece in self.pieces.items()})
            for table in (polygons.corners, fans, polygons.corners if rows is None else rows)
        )


def add_surface(picture: Picture, refinement: Refinement, coloring: str, wireframe: bool) -> None:
    """Add the parts "surface 0", "surface 1" and so on."""
    if not refinement.mesh.layout.face_count:
        return
    skin, name, values, rows, picture.scale = paint(refinement, coloring)
    cut = refinement.keep((Cut, rows is None), lambda: Cut(refinement, rows), rows)
    arrays = {"position": cut.positions(refinement.mesh.points), "normal": cut.normals(refinement.normals)}
    if name and values is not None:
        arrays[name] = cut.paint(values)
    if wireframe:
        arrays["wire"] = refinement.keep(_wires, lambda: _wires(refinement, cut), cut)
    for title, piece in cut.pieces.items():
        picture.parts[title] = Part(
            skin, {key: each[title] for key, each in arrays.items()} | {"index": piece.triangles}
        )


def triangles_of(refinement: Refinement) -> Indices:
    """The refined mesh's triangles, as positions among its corners."""
    mesh = refinement.mesh

    def cut() -> Indices:
        if mesh.polygons.size != 4 or refinement.faceted:
            return triangle_corners(mesh.points, mesh.polygons)
        quads = np.arange(len(mesh.polygons.corners), dtype=np.int32).reshape(-1, 4)
        return quads.take([0, 1, 2, 0, 2, 3], axis=1).reshape(-1, 3)  # one diagonal for all, wherever points move to

    return refinement.keep(triangles_of, cut)


def _paired(fans: Indices, rows: Indices) -> Indices:
    """A label for each corner, below their count, that tells both its fan and its row."""
    leader = np.empty(len(fans), np.intp)
    leader[fans] = np.arange(len(fans))
    labels = leader.take(fans)
    seams = np.flatnonzero(rows.take(labels) != rows)  # only these need sorting
    _, first, inverse = np.unique(fans[seams].astype(np.int64) << 32 | rows[seams], True, True)
    labels[seams] = seams[first][inverse]
    return labels


def _distinct(labels: Indices, room: Indices) -> tuple[Indices, Indices]:
    """One place for each distinct label, and each label's rank among those. `room` has a cell for every label."""
    places, labels = np.arange(len(labels), dtype=np.int32), labels.astype(np.intp, copy=False)
    room[labels] = places
    leaders = np.flatnonzero(room.take(labels) == places)
    room[labels.take(leaders)] = places[: len(leaders)]
    return leaders, room.take(labels).view(np.uint32)


def _wires(refinement: Refinement, cut: Cut) -> dict[str, Indices]:
    """Each piece's share of the edges, as flat pairs of its points. One half-edge draws each edge."""
    layout = refinement.mesh.layout
    topology, listed = layout.structure.surface, layout.listed
    edges = (topology.sides if listed is None else topology.sides[topology.polygons.corners_of(listed)]) >> 1
    draws = np.zeros(len(edges), bool)
    draws[_distinct(edges, np.empty(topology.edge_count, np.int32))[0]] = True
    wires = {}
    for name, (corners, _, points, _) in cut.pieces.items():
        tails = np.flatnonzero(draws[corners])
        heads = layout.polygons.next[corners].take(tails) - corners.start
        wires[name] = np.stack([points.take(tails), points.take(heads)], axis=1).ravel()
    return wires
