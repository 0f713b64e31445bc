"""A cage's edges and vertices, with marks on those that are special."""

from collections.abc import Iterable

import numpy as np

from subdivlab import Mesh
from subdivlab.lab.picture import colors
from subdivlab.lab.picture.parts import DotStyle, LineStyle, Part, Picture
from subdivlab.lab.picture.pieces import Gatherer, piece_slices
from subdivlab.lab.state.state import State, refinement_of
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.mesh import layout_of
from subdivlab.mesh.rules.options import INFINITE
from subdivlab.mesh.summary import extraordinary_vertices
from subdivlab.refine.layout import RefinedLayout

CROWDED = 1500  # vertices, past which lines and dots are drawn finer

_NOTHING = np.empty(0, np.intp)


def add_cage(picture: Picture, state: State, editable: bool) -> None:
    """Marks go on the cage, or on the refined mesh if the cage is hidden. Non-manifold parts are always marked."""
    mesh = state.handles if state.show_cage else state.refined
    styles = _styles(state, editable)
    sources = [layout_of(mesh), state.show_cage, state.show_creases, state.show_irregular]
    kind_of_piece, gatherer = refinement_of(state).cached("cage pieces", lambda: _pieces(mesh, styles), sources)
    for name, position in gatherer.gather(mesh.points).items():
        picture.parts[name] = Part(styles[kind_of_piece[name]], {"position": position})


def non_manifold_edges(mesh: Mesh) -> Indices:
    """The (edges, 2) vertices of the edges that are not manifold."""
    if _refined_from_manifold(mesh):
        return _NOTHING
    surface = layout_of(mesh).structure.surface
    return surface.edges[surface.non_manifold_edges]


def _refined_from_manifold(mesh: Mesh) -> bool:
    """Refining keeps a mesh manifold, so the cage's small topology can answer for the large refined one."""
    layout = layout_of(mesh)
    return isinstance(layout, RefinedLayout) and not layout.cage.surface.non_manifold.any()


def _styles(state: State, editable: bool) -> dict[str, LineStyle | DotStyle]:
    """The style of each kind of mark that is switched on."""
    crowded = state.show_cage and len(state.handles.points) > CROWDED
    width = 1.0 if crowded else 1.3
    size = 4.0 if crowded else 7.0
    styles: dict[str, LineStyle | DotStyle] = {}
    if state.show_cage:
        styles["cage"] = LineStyle(colors.CAGE, width)
        styles["handles"] = DotStyle(colors.HANDLE, size, hidden_opacity=0.22 if editable and not crowded else 0)
    if state.show_creases:
        styles["creases"] = LineStyle(colors.CREASE, width + 1.2)
        styles["infinite creases"] = LineStyle(colors.INFINITE_CREASE, width + 1.8)
        styles["corners"] = DotStyle(colors.INFINITE_CREASE, size + 4)
    if state.show_irregular:
        styles["extraordinary"] = DotStyle(colors.EXTRAORDINARY, size + 3)
    styles["non-manifold edges"] = LineStyle(colors.NON_MANIFOLD, width=4)
    styles["non-manifold vertices"] = DotStyle(colors.NON_MANIFOLD, size=12, hidden_opacity=0.3)
    return styles


def _pieces(mesh: Mesh, kinds: Iterable[str]) -> tuple[dict[str, str], Gatherer]:
    """The kind of each piece, and a gatherer of its vertices. The pieces of "cage" are "cage", "cage 1" and so on."""
    kind_of_piece = {}
    vertices_of_piece = {}
    for kind in kinds:
        marked = _marked(mesh, kind)
        for number, rows in enumerate(piece_slices(len(marked))):
            name = kind if number == 0 else f"{kind} {number}"
            kind_of_piece[name] = kind
            vertices_of_piece[name] = marked[rows]
    return kind_of_piece, Gatherer(vertices_of_piece)


def _marked(mesh: Mesh, kind: str) -> Indices:
    """The vertices, or the (edges, 2), that get one kind of mark."""
    layout = layout_of(mesh)
    match kind:
        case "cage":
            return mesh.edges
        case "handles":
            return np.arange(len(mesh.points))
        case "creases" if layout.tagged:
            sharpness = layout.structure.edge_tags
            return layout.structure.surface.edges[(sharpness > 0) & (sharpness < INFINITE)]
        case "infinite creases" if layout.tagged:
            return layout.structure.surface.edges[layout.structure.edge_tags >= INFINITE]
        case "corners" if layout.tagged:
            return np.flatnonzero(layout.structure.vertex_tags)
        case "extraordinary":
            return np.flatnonzero(extraordinary_vertices(layout.structure))
        case "non-manifold edges":
            return non_manifold_edges(mesh)
        case "non-manifold vertices" if not _refined_from_manifold(mesh):
            return np.flatnonzero(layout.structure.surface.non_manifold)
    return _NOTHING
