"""What is selected in a mesh: some vertices, some edges or some faces."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from subdivlab import Mesh, MeshError
from subdivlab.mesh.arrays import Indices, first_outside, frozen, integers
from subdivlab.mesh.mesh import layout_of
from subdivlab.text import counted

KINDS = ("vertices", "edges", "faces")

_SINGULAR = {"vertices": "vertex", "edges": "edge", "faces": "face"}


@dataclass(frozen=True, eq=False)
class Selection:
    """Elements of one of the `KINDS`, in the numbers of a cage at `level`. They are sorted, and none is there twice."""

    kind: str
    elements: Indices  # (n,) vertices, (n, 2) ends of edges, or (n,) faces
    vertices: Indices  # all that the elements have
    level: int

    def __len__(self) -> int:
        return len(self.elements)

    def __repr__(self) -> str:
        if len(self) == 1:
            return f"{_SINGULAR[self.kind]} {'–'.join(map(str, self.elements.ravel().tolist()))}"
        return counted(len(self), _SINGULAR[self.kind], self.kind) if self else "nothing"

    @cached_property
    def vertex_tuple(self) -> tuple[int, ...]:
        return tuple(self.vertices.tolist())


NOTHING = Selection("vertices", np.empty(0, np.intp), np.empty(0, np.intp), level=0)


def selection_of(mesh: Mesh, level: int, kind: str, elements: Any) -> Selection:
    """Some elements of `mesh`, which is the cage at `level`. It is an error if one does not exist."""
    numbers = integers(elements, kind).astype(np.intp)
    if numbers.size == 0:
        return NOTHING
    if kind == "edges" and numbers.shape[-1:] != (2,):
        raise MeshError(f"edges must be pairs of vertices, not an array of shape {numbers.shape}.")
    numbers = np.sort(numbers.reshape(-1, 2)) if kind == "edges" else numbers.ravel()
    fault = _first_missing(mesh, kind, numbers)
    if fault:
        raise MeshError(f"There is no {fault} at level {level}.")
    numbers = frozen(np.unique(numbers, axis=0))
    return Selection(kind, numbers, frozen(_vertices_of(mesh, kind, numbers)), level)


def selection_at(mesh: Mesh, level: int, where: Any) -> Selection:
    """From None, a vertex, the two ends of an edge, or more vertices."""
    if where is None:
        return NOTHING
    vertices = integers(where, "A selection")
    return selection_of(mesh, level, "edges" if vertices.shape[-1:] == (2,) else "vertices", vertices)


def joined(mesh: Mesh, first: Selection, second: Selection) -> Selection:
    """The elements of both. The second is of the same kind, or nothing."""
    if not second:
        return first
    return selection_of(mesh, first.level, first.kind, np.concatenate([first.elements, second.elements]))


def without(mesh: Mesh, selection: Selection, one: Selection) -> Selection:
    """A selection less one of its elements, or less nothing."""
    if not one:
        return selection
    stays = (selection.elements != one.elements).reshape(len(selection), -1).any(axis=1)
    return selection_of(mesh, selection.level, selection.kind, selection.elements[stays])


def holds_in(selection: Selection, mesh: Mesh, level: int) -> bool:
    """Whether a selection that was made in another mesh names the same elements in this one."""
    kind, elements = selection.kind, selection.elements
    if selection.level != level or _first_missing(mesh, kind, elements):
        return False
    return kind != "faces" or np.array_equal(_vertices_of(mesh, kind, elements), selection.vertices)


def edges_of(mesh: Mesh, selection: Selection, *, outline: bool = False) -> Indices:
    """The (n, 2) selected edges, or those of the selected faces. An `outline` has none between two of those faces."""
    if selection.kind == "edges":
        return selection.elements
    faces = mesh.polygons.take(selection.elements)
    half_edges = np.stack([faces.corners, faces.at_next(faces.corners)], axis=1)
    edges, face_counts = np.unique(np.sort(half_edges), axis=0, return_counts=True)
    return edges[face_counts == 1] if outline else edges


def position_of(mesh: Mesh, selection: Selection) -> tuple[float, ...] | None:
    """The mean (x, y, z) of the selection's vertices."""
    return tuple(mesh.points[selection.vertices].mean(axis=0).tolist()) if selection else None


def sharpness_of(mesh: Mesh, selection: Selection) -> float:
    """The largest sharpness that the selected vertices, or edges, or the outline of the faces, are tagged with."""
    if not selection or not layout_of(mesh).tagged:
        return 0.0
    structure = layout_of(mesh).structure
    if selection.kind == "vertices":
        return float(structure.vertex_tags[selection.elements].max())
    edges = structure.surface.find_edges(edges_of(mesh, selection, outline=True))
    return float(structure.edge_tags[edges].max(initial=0))


def _vertices_of(mesh: Mesh, kind: str, elements: Indices) -> Indices:
    return np.unique(mesh.polygons.take(elements).corners if kind == "faces" else elements)


def _first_missing(mesh: Mesh, kind: str, elements: Indices) -> str | None:
    """The name of the first element that a mesh does not have."""
    count = layout_of(mesh).face_count if kind == "faces" else len(mesh.points)
    outside = first_outside(elements, count)
    if outside is not None:
        return f"{'face' if kind == 'faces' else 'vertex'} {elements.flat[outside]}"
    if kind == "edges":
        missing = elements[layout_of(mesh).structure.surface.find_edges(elements) < 0]
        return f"edge {tuple(missing[0].tolist())}" if len(missing) else None
    return None
