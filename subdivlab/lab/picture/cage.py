"""A cage's edges and vertices, with marks on those that are special."""

from collections.abc import Iterable

import numpy as np

from subdivlab.lab.picture import parts
from subdivlab.lab.picture.gathering import Gatherer, runs
from subdivlab.lab.picture.parts import Dots, Lines, Part, Picture
from subdivlab.lab.state.state import State
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.mesh import Mesh
from subdivlab.mesh.rules import INFINITE
from subdivlab.mesh.summary import irregular_vertices
from subdivlab.refine.layout import RefinedLayout

CROWDED = 1500  # vertices, past which lines and dots are drawn finer

_NOTHING = np.empty(0, np.intp)


def add_cage(picture: Picture, state: State, editable: bool) -> None:
    """Marks go on the cage, or on the refined mesh if the cage is hidden. Non-manifold parts are always marked."""
    mesh = state.handles if state.show_cage else state.refined
    styles = _styles(state, editable)
    shown = state.show_cage, state.show_creases, state.show_irregular
    kinds, gather = state.refinement.keep(add_cage, lambda: _pieces(mesh, styles), mesh.layout, *shown)
    for name, position in gather(mesh.points).items():
        picture.parts[name] = Part(styles[kinds[name]], {"position": position})

    chosen = state.handles.points[list(state.selection)]
    if len(chosen) == 1:
        picture.add("selection", Dots(parts.SELECTED, 14, 1), chosen)
    elif len(chosen) == 2:
        picture.add("selection", Lines(parts.SELECTED, 5, on_top=True), chosen[None])


def non_manifold(mesh: Mesh) -> tuple[Indices, Indices]:
    """The (edges, 2) and the vertices that are not manifold. Refining makes none, which spares a fine topology."""
    layout = mesh.layout
    if isinstance(layout, RefinedLayout) and not layout.cage.surface.non_manifold.any():
        return _NOTHING, _NOTHING
    surface = layout.structure.surface
    return surface.edges[surface.non_manifold_edges], np.flatnonzero(surface.non_manifold)


def _styles(state: State, editable: bool) -> dict[str, Lines | Dots]:
    """The kinds of mark that are switched on."""
    crowded = state.show_cage and len(state.handles.points) > CROWDED
    width, size = (1.0, 4.0) if crowded else (1.3, 7.0)
    styles: dict[str, Lines | Dots] = {}
    if state.show_cage:
        styles["cage"] = Lines(parts.CAGE, width)
        styles["handles"] = Dots(parts.HANDLE, size, 0.22 if editable and not crowded else 0)
    if state.show_creases:
        styles["creases"] = Lines(parts.CREASE, width + 1.2)
        styles["infinite creases"] = Lines(parts.INFINITE_CREASE, width + 1.8)
        styles["corners"] = Dots(parts.INFINITE_CREASE, size + 4)
    if state.show_irregular:
        styles["irregular"] = Dots(parts.IRREGULAR, size + 3)
    return styles | {"non-manifold edges": Lines(parts.FAULT, 4), "non-manifold vertices": Dots(parts.FAULT, 12, 0.3)}


def _pieces(mesh: Mesh, wanted: Iterable[str]) -> tuple[dict[str, str], Gatherer]:
    """The kind of each piece, and its vertices. The pieces of "cage" are named "cage", "cage 1" and so on."""
    kinds, rows = {}, {}
    for kind in wanted:
        marked = _marked(mesh, kind)
        for number, run in enumerate(runs(len(marked))):
            name = f"{kind} {number}" if number else kind
            kinds[name], rows[name] = kind, marked[run]
    return kinds, Gatherer(rows)


def _marked(mesh: Mesh, kind: str) -> Indices:
    """The vertices, or the (edges, 2), of one kind."""
    layout = mesh.layout
    match kind:
        case "cage":
            return mesh.edges
        case "handles":
            return np.arange(len(mesh.points))
        case "creases" | "infinite creases" if layout.tagged:
            tags = layout.structure.edge_tags
            return layout.structure.surface.edges[(tags > 0) & ((tags < INFINITE) == (kind == "creases"))]
        case "corners" if layout.tagged:
            return np.flatnonzero(layout.structure.vertex_tags)
        case "irregular":
            return np.flatnonzero(irregular_vertices(layout.structure))
        case "non-manifold edges":
            return non_manifold(mesh)[0]
        case "non-manifold vertices":
            return non_manifold(mesh)[1]
    return _NOTHING
