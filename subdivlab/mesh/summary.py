"""How a mesh describes itself, as a line of text or as a notebook's table."""

from collections.abc import Mapping

import numpy as np

from subdivlab.mesh.arrays import Mask, Reals
from subdivlab.mesh.attributes import Attribute, values_of
from subdivlab.mesh.layout import Layout, listed_edges
from subdivlab.mesh.rules.options import Rules
from subdivlab.mesh.structure import Structure
from subdivlab.text import counted, html_table

_MOST_FACES = 500_000  # beyond which a summary leaves out all that needs the topology, so as to stay quick
_FACE_NAMES = {3: "triangle", 4: "quad", 5: "pentagon", 6: "hexagon"}


def extraordinary_vertices(structure: Structure) -> Mask:
    """Vertices whose number of faces is not the scheme's regular one. A boundary's corners count as regular."""
    surface = structure.surface
    regular = 6 if structure.rules.triangles else 4
    valence = surface.face_valence
    on_open_edge = surface.count_at_vertices(surface.open_edges) > 0
    unusual_on_boundary = (valence != regular // 2) & (valence != 1)
    unusual_inside = (valence != regular) & (valence > 0)
    return np.where(on_open_edge, unusual_on_boundary, unusual_inside) | surface.non_manifold


def line(layout: Layout, attributes: Mapping[str, Attribute], edit_count: int) -> str:
    """One line of text."""
    parts = [
        counted(layout.vertex_count, "vertex", "vertices"),
        counted(layout.face_count, "face"),
        layout.rules.scheme,
        *_tags(layout, edit_count),
        *_faults(layout),
        *map(repr, attributes),
    ]
    return f"<Mesh: {', '.join(parts)}>"


def table(points: Reals, layout: Layout, attributes: Mapping[str, Attribute], edit_count: int) -> str:
    """An HTML table."""
    rows = {
        "rules": _rules(layout.rules),
        "vertices": [f"{len(points):,}", str(points.dtype)],
        "faces": _faces(layout),
    }
    if layout.face_count <= _MOST_FACES:
        boundary_count = layout.structure.surface.boundary_edges.sum()
        rows["vertices"].append(f"{extraordinary_vertices(layout.structure).sum():,} extraordinary")
        rows["edges"] = [f"{len(listed_edges(layout)):,}", f"{boundary_count:,} on a boundary"]
    rows["size"] = [" × ".join(f"{extent:.4g}" for extent in np.ptp(points, axis=0))]
    rows["tags"] = _tags(layout, edit_count)
    rows["faults"] = _faults(layout)
    for name, attribute in attributes.items():
        kind = "vertex" if isinstance(attribute, np.ndarray) else type(attribute).__name__
        values = values_of(attribute)
        rows[f"attribute {name}"] = [kind, f"{values.dtype} {values.shape}"]
    return html_table("Mesh", {name: ", ".join(parts) for name, parts in rows.items() if parts})


def _rules(rules: Rules) -> list[str]:
    parts = [rules.scheme, f"boundary {rules.boundary}"]
    if rules.creasing == "chaikin":
        parts.append("Chaikin creasing")
    if rules.smooth_triangles:
        parts.append("smooth triangles")
    return parts


def _faces(layout: Layout) -> list[str]:
    sizes = layout.polygons.sizes
    masks = {name: sizes == size for size, name in _FACE_NAMES.items()}
    masks["larger polygon"] = sizes > max(_FACE_NAMES)
    return [counted(int(mask.sum()), name) for name, mask in masks.items() if mask.any()]


def _tags(layout: Layout, edit_count: int) -> list[str]:
    counts = {}
    if layout.tagged and layout.face_count <= _MOST_FACES:
        counts["crease"] = int(np.count_nonzero(layout.structure.edge_tags))
        counts["corner"] = int(np.count_nonzero(layout.structure.vertex_tags))
    counts["hole"] = len(layout.holes)
    counts["edit"] = edit_count
    return [counted(count, name) for name, count in counts.items() if count]


def _faults(layout: Layout) -> list[str]:
    if layout.face_count > _MOST_FACES:
        return []
    surface = layout.structure.surface
    kinds = [
        (surface.non_manifold_edges, "non-manifold edge", "non-manifold edges"),
        (surface.non_manifold, "non-manifold vertex", "non-manifold vertices"),
        (surface.face_valence == 0, "unused vertex", "unused vertices"),
    ]
    return [counted(int(mask.sum()), singular, plural) for mask, singular, plural in kinds if mask.any()]
