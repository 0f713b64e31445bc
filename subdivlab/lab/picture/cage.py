"""A cage's edges and vertices, with marks on those that are special."""

import numpy as np

from subdivlab.lab.picture import parts
from subdivlab.lab.picture.parts import Dots, Lines, Picture
from subdivlab.lab.state.state import State
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.mesh import Mesh
from subdivlab.mesh.rules import INFINITE
from subdivlab.mesh.summary import irregular_vertices

CROWDED = 1500  # vertices, past which lines and dots are drawn finer


def add_cage(picture: Picture, state: State, editable: bool) -> None:
    """Marks go on the cage, or on the refined mesh if the cage is hidden. Non-manifold parts are always marked."""
    mesh = state.handles if state.show_cage else state.refined
    points, marks, crowded = mesh.points, marks_of(mesh), len(mesh.points) > CROWDED and state.show_cage
    width, size = (1.0, 4.0) if crowded else (1.3, 7.0)
    if state.show_cage:
        picture.add("cage", Lines(parts.CAGE, width), points.take(marks["edges"], axis=0))
        picture.add("handles", Dots(parts.HANDLE, size, 0.22 if editable and not crowded else 0), points)
    if state.show_creases:
        picture.add("creases", Lines(parts.CREASE, width + 1.2), points[marks["creases"]])
        picture.add("infinite creases", Lines(parts.INFINITE_CREASE, width + 1.8), points[marks["infinite"]])
        picture.add("corners", Dots(parts.INFINITE_CREASE, size + 4), points[marks["corners"]])
    if state.show_irregular:
        picture.add("irregular", Dots(parts.IRREGULAR, size + 3), points[marks["irregular"]])
    picture.add("non-manifold edges", Lines(parts.FAULT, 4), points[marks["faulty edges"]])
    picture.add("non-manifold vertices", Dots(parts.FAULT, 12, 0.3), points[marks["faulty vertices"]])

    chosen = state.handles.points[list(state.selection)]
    if len(chosen) == 1:
        picture.add("selection", Dots(parts.SELECTED, 14, 1), chosen)
    elif len(chosen) == 2:
        picture.add("selection", Lines(parts.SELECTED, 5, on_top=True), chosen[None])


def marks_of(mesh: Mesh) -> dict[str, Indices]:
    """A mesh's edges, and its special edges and vertices, found once."""
    structure = mesh.layout.structure
    if marks_of not in structure.cache:
        surface, tags = structure.surface, structure.edge_tags
        structure.cache[marks_of] = {
            "edges": mesh.edges.astype(np.intp),
            "creases": surface.edges[(tags > 0) & (tags < INFINITE)],
            "infinite": surface.edges[tags >= INFINITE],
            "corners": np.flatnonzero(structure.vertex_tags),
            "irregular": np.flatnonzero(irregular_vertices(structure)),
            "faulty edges": surface.edges[surface.non_manifold_edges],
            "faulty vertices": np.flatnonzero(surface.non_manifold),
        }
    return structure.cache[marks_of]
