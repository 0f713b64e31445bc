"""The refined mesh as indexed triangles, in pieces.

WebGL has one index for all attributes. So a vertex of the mesh becomes several *drawn vertices* where the face corners
round it differ in their normal, as at a crease, or in their paint, as at a UV seam.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from subdivlab.lab.picture.paint import Paint, paint, with_color_range
from subdivlab.lab.picture.parts import Part, Picture
from subdivlab.lab.picture.pieces import Gatherer, piece_slices
from subdivlab.lab.state.refinement import Refinement
from subdivlab.mesh.arrays import Indices, compacted
from subdivlab.mesh.mesh import layout_of
from subdivlab.mesh.topology import edge_of
from subdivlab.model.triangles import triangle_corners

_QUAD_AS_TRIANGLES = [0, 1, 2, 0, 2, 3]


class DrawnPiece(NamedTuple):
    """Some consecutive faces of the mesh, with drawn vertices of their own."""

    corners: slice  # its share of the mesh's face corners
    representatives: Indices  # for each drawn vertex, one of the mesh's corners that it stands for
    drawn_vertex: Indices  # for each of its corners, or -1 if that is left to a piece of another style
    triangles: Indices  # three drawn vertices for each triangle, in one flat array
    style_number: int = 0  # 0 for `Paint.style`, and from 1 for its `other_styles`


class SurfacePieces:
    """A refinement's pieces by name, and a gatherer for each of their arrays."""

    def __init__(self, refinement: Refinement, triangles: Indices, painted: Paint) -> None:
        paint_rows = painted.rows
        polygons = refinement.mesh.polygons
        if refinement.given_normals:  # of which one may serve several vertices
            normal_rows = refinement.given_normals.indices
            fans = _pair_labels(compacted(polygons.corners, len(refinement.mesh.points))[1], normal_rows)
        else:
            fans = normal_rows = refinement.fans.indices
        labels = fans if paint_rows is None else _pair_labels(fans, paint_rows)  # equal where corners are drawn as one
        scratch = np.empty(len(labels), np.int32)

        self.pieces: dict[str, DrawnPiece] = {}
        for number, faces in enumerate(piece_slices(len(polygons))):
            start, stop = polygons.starts[[faces.start, faces.stop]].tolist()
            representatives, drawn_vertex = _unique(labels[start:stop], scratch)
            # A face with n corners makes n - 2 triangles, so corners minus twice the faces counts triangles.
            own_triangles = triangles[start - 2 * faces.start : stop - 2 * faces.stop]
            index = drawn_vertex.take(own_triangles.ravel() - start)
            piece = DrawnPiece(slice(start, stop), representatives + start, drawn_vertex, index)
            if painted.other_styles:
                for part in _by_style(piece, polygons.face_of[own_triangles[:, 0]], painted):
                    self.pieces[f"surface {number}.{part.style_number}"] = part
            else:
                self.pieces[f"surface {number}"] = piece

        self.positions = self._gatherer(polygons.corners)
        self.normals = self._gatherer(normal_rows)
        self.paint = self._gatherer(polygons.corners if paint_rows is None else paint_rows)

    def _gatherer(self, row_of_corner: Indices) -> Gatherer:
        return Gatherer({name: row_of_corner.take(piece.representatives) for name, piece in self.pieces.items()})


def add_surface(
    picture: Picture,
    refinement: Refinement,
    coloring: str,
    wireframe: bool,
    color_range: tuple[float, float] | None = None,
) -> None:
    """Add the parts "surface 0", "surface 1" and so on."""
    if layout_of(refinement.mesh).face_count == 0:
        return
    painted = paint(refinement, coloring)
    if color_range:
        rescale = partial(with_color_range, painted, *color_range)
        painted = refinement.cached("paint in a given range", rescale, [painted, color_range])
    picture.color_bar = painted.color_bar
    cache_name = "pieces painted by vertex" if painted.rows is None else "pieces painted by corner"
    triangles = triangles_of(refinement)
    sources = [painted.rows, triangles]
    surface = refinement.cached(cache_name, lambda: SurfacePieces(refinement, triangles, painted), sources)

    by_piece = {
        "position": surface.positions.gather(refinement.mesh.points),
        "normal": surface.normals.gather(refinement.normals),
    }
    if painted.array_name and painted.values is not None:
        by_piece[painted.array_name] = surface.paint.gather(painted.values)
    if wireframe:
        by_piece["wire"] = refinement.cached("wires", lambda: _wires(refinement, surface), [surface])
    styles = [painted.style, *(style for style, _ in painted.other_styles)]
    for name, piece in surface.pieces.items():
        arrays = {array_name: pieces[name] for array_name, pieces in by_piece.items()}
        arrays["index"] = piece.triangles
        picture.parts[name] = Part(styles[piece.style_number], arrays)


def triangles_of(refinement: Refinement) -> Indices:
    """(triangles, 3): the refined mesh's triangles, as positions in its list of face corners."""
    mesh = refinement.mesh
    if refinement.faceted:  # a cage's face may be dragged until it is concave
        return refinement.unless_changed("triangles of facets", triangle_corners(mesh.points, mesh.polygons))

    def triangulate() -> Indices:
        if mesh.polygons.size != 4:
            return triangle_corners(mesh.points, mesh.polygons)
        # Refined quads are small and nearly flat, so the same diagonal does for all, wherever their points move to.
        quads = np.arange(len(mesh.polygons.corners), dtype=np.int32).reshape(-1, 4)
        return quads.take(_QUAD_AS_TRIANGLES, axis=1).reshape(-1, 3)

    return refinement.cached("triangles", triangulate)


def _by_style(piece: DrawnPiece, face_of_triangle: Indices, painted: Paint) -> Iterator[DrawnPiece]:
    """A smaller piece for each style that some of its faces have."""
    style_of_triangle = np.zeros(len(face_of_triangle), int)
    for number, (_, faces) in enumerate(painted.other_styles, start=1):
        style_of_triangle[faces[face_of_triangle]] = number
    for number in np.unique(style_of_triangle).tolist():
        old_index = piece.triangles.reshape(-1, 3)[style_of_triangle == number].ravel()
        used, index = compacted(old_index, len(piece.representatives))
        renumbered = np.full(len(piece.representatives), -1, np.int32)
        renumbered[used] = np.arange(len(used))
        drawn_vertex = renumbered[piece.drawn_vertex]
        yield DrawnPiece(piece.corners, piece.representatives[used], drawn_vertex, index.astype(np.uint32), number)


def _pair_labels(fans: Indices, rows: Indices) -> Indices:
    """Label each corner with the number of one corner that has the same fan and the same row."""
    corner_of_fan = np.empty(len(fans), np.intp)
    corner_of_fan[fans] = np.arange(len(fans))
    labels = corner_of_fan.take(fans)
    # That is right wherever a whole fan has one row. Only the other corners, which lie on seams, need sorting.
    on_seams = np.flatnonzero(rows.take(labels) != rows)
    pairs = (fans[on_seams].astype(np.int64) << 32) | rows[on_seams]
    _, first, inverse = np.unique(pairs, return_index=True, return_inverse=True)
    labels[on_seams] = on_seams[first][inverse]
    return labels


def _unique(labels: Indices, scratch: Indices) -> tuple[Indices, Indices]:
    """Like the index and the inverse of `np.unique`, but with no sort. `scratch` has an int32 for every label."""
    labels = labels.astype(np.intp, copy=False)
    places = np.arange(len(labels), dtype=np.int32)
    scratch[labels] = places  # of the places that share a label, one wins
    winners = np.flatnonzero(scratch.take(labels) == places)
    scratch[labels.take(winners)] = places[: len(winners)]  # number the winners from 0
    return winners, scratch.take(labels).view(np.uint32)


def _wires(refinement: Refinement, surface: SurfacePieces) -> dict[str, Indices]:
    """Each piece's share of the edges, as flat pairs of its drawn vertices."""
    layout = layout_of(refinement.mesh)
    topology = layout.structure.surface
    sides = topology.sides  # for each corner: twice the edge that leaves it, plus its direction
    if layout.listed is not None:
        sides = sides[topology.polygons.corners_of(layout.listed)]
    edge_of_corner = edge_of(sides)
    one_corner_per_edge, _ = _unique(edge_of_corner, np.empty(topology.edge_count, np.int32))
    draws_its_edge = np.zeros(len(edge_of_corner), bool)
    draws_its_edge[one_corner_per_edge] = True

    wires = {}
    for name, piece in surface.pieces.items():
        tails = np.flatnonzero(draws_its_edge[piece.corners])
        heads = layout.polygons.next[piece.corners].take(tails) - piece.corners.start
        pairs = np.stack([piece.drawn_vertex.take(tails), piece.drawn_vertex.take(heads)], axis=1)
        wires[name] = pairs[np.minimum(*pairs.T) >= 0].astype(np.uint32).ravel()
    return wires
