"""How a mesh describes itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from subdivlab.mesh.arrays import Mask
from subdivlab.mesh.attributes import values_of
from subdivlab.mesh.structure import Structure
from subdivlab.text import counted, html_table

if TYPE_CHECKING:
    from subdivlab.mesh.mesh import Mesh

_MOST_FACES = 500_000  # for which a summary works out the edges
_FACE_NAMES = {3: "triangle", 4: "quad", 5: "pentagon", 6: "hexagon"}


def extraordinary_vertices(structure: Structure) -> Mask:
    """Vertices whose number of faces is not the scheme's regular one. A boundary's corners count as regular."""
    surface, regular = structure.surface, 6 if structure.rules.triangles else 4
    on_rim = surface.count_at_vertices(surface.open_edges) > 0
    faces = surface.face_valence
    return (
        np.where(on_rim, (faces != regular // 2) & (faces != 1), (faces != regular) & (faces > 0))
        | surface.non_manifold
    )


def line(mesh: Mesh) -> str:
    """One line of text."""
    counts = [
        counted(len(mesh.points), "vertex", "vertices"),
        counted(mesh._hierarchy.layout.face_count, "face"),
        mesh.scheme,
    ]
    return f"<Mesh: {', '.join(counts + _tags(mesh) + _faults(mesh) + list(map(repr, mesh.attributes)))}>"


def table(mesh: Mesh) -> str:
    """An HTML table."""
    rules = [mesh.scheme, f"boundary {mesh.boundary}"]
    rules += ["Chaikin creasing"] * (mesh.creasing == "chaikin") + ["smooth triangles"] * mesh.smooth_triangles
    rows = {"rules": rules, "vertices": [f"{len(mesh.points):,}", str(mesh.points.dtype)], "faces": _faces(mesh)}
    if mesh._hierarchy.layout.face_count <= _MOST_FACES:
        structure = mesh._hierarchy.layout.structure
        rows["vertices"].append(f"{extraordinary_vertices(structure).sum():,} irregular")
        rows["edges"] = [f"{len(mesh.edges):,}", f"{structure.surface.boundary_edges.sum():,} on a boundary"]
    rows |= {"size": [" × ".join(f"{extent:.4g}" for extent in np.ptp(mesh.points, axis=0))]}
    rows |= {"tags": _tags(mesh), "faults": _faults(mesh)}
    for name, attribute in mesh.attributes.items():
        kind = "vertex" if isinstance(attribute, np.ndarray) else type(attribute).__name__
        rows[f"attribute {name}"] = [kind, f"{values_of(attribute).dtype} {values_of(attribute).shape}"]
    return html_table("Mesh", {name: ", ".join(parts) for name, parts in rows.items() if parts})


def _faces(mesh: Mesh) -> list[str]:
    sizes = np.bincount(mesh.polygons.sizes)
    parts = [counted(sizes[size], name) for size, name in _FACE_NAMES.items() if size < len(sizes) and sizes[size]]
    return parts + [counted(sizes[7:].sum(), "larger polygon")] * bool(sizes[7:].any())


def _tags(mesh: Mesh) -> list[str]:
    counts = {"hole": len(mesh.holes), "edit": len(mesh.edits)}
    if mesh._hierarchy.layout.tagged and mesh._hierarchy.layout.face_count <= _MOST_FACES:
        tags = mesh._hierarchy.layout.structure
        counts = {"crease": int((tags.edge_tags > 0).sum()), "corner": int((tags.vertex_tags > 0).sum())} | counts
    return [counted(count, name) for name, count in counts.items() if count]


def _faults(mesh: Mesh) -> list[str]:
    if mesh._hierarchy.layout.face_count > _MOST_FACES:
        return []
    surface = mesh._hierarchy.layout.structure.surface
    found = [
        (surface.non_manifold_edges, "non-manifold edge", None),
        (surface.non_manifold, "non-manifold vertex", "non-manifold vertices"),
        (surface.face_valence == 0, "unused vertex", "unused vertices"),
    ]
    return [counted(int(mask.sum()), one, many) for mask, one, many in found if mask.any()]
