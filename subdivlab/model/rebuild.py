"""Carrying a mesh's attributes and tags over to new faces that are made of its corners."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from subdivlab.errors import MeshError
from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.attributes import (
    Attribute,
    FaceVarying,
    PerFace,
    Varying,
    independent_values,
    values_of,
    with_independent,
    with_values,
)
from subdivlab.mesh.connect import connect
from subdivlab.mesh.layout import Tags, corner_dictionary, crease_dictionary
from subdivlab.mesh.matching import distinct
from subdivlab.mesh.mesh import Mesh, layout_of, with_ancestry
from subdivlab.mesh.polygons import Polygons
from subdivlab.mesh.restating import stated


class Merge(NamedTuple):
    """Which vertices become one."""

    kept: Indices  # the old vertex that each new one is
    new_vertices: Indices  # the new vertex that each old one becomes


class _Sources(NamedTuple):
    """Where in the old mesh the elements of the new one come from."""

    corners: Indices
    faces: Indices
    merge: Merge


def rebuilt(
    mesh: Mesh,
    face_corners: Indices,
    sizes: Indices | int,
    verb: str,
    *,
    merge: Merge | None = None,
    mends_edges: bool = False,
) -> Mesh:
    """A mesh with faces of the given `sizes`, each made of some `face_corners` of one face of `mesh`.

    `verb` names the operation in errors. `mends_edges` says that a non-manifold edge may have become manifold.
    """
    if mesh.edits:
        raise MeshError(
            f"Cannot {verb} a mesh that has edits, since they would name other places. Add them afterwards."
        )
    if merge is None:
        every_vertex = np.arange(len(mesh.points))
        merge = Merge(every_vertex, every_vertex)
    old_faces = mesh.polygons
    faces = Polygons(merge.new_vertices[old_faces.corners[face_corners]].astype(np.int32), sizes)
    sources = _Sources(face_corners, old_faces.face_of[face_corners[faces.starts[:-1]]], merge)

    statement = stated(layout_of(mesh))
    result = mesh.replace(
        points=mesh.points[merge.kept],
        faces=faces,
        attributes={name: _carried(attribute, mesh, faces, sources) for name, attribute in mesh.attributes.items()},
        creases=_carried_creases(statement.tags, faces, merge),
        corners=_carried_corners(statement.tags, merge),
        holes=np.flatnonzero(np.isin(sources.faces, statement.holes)),
    )
    ancestry = statement.ancestry.rebuilt(old_faces, faces, face_corners, merge.new_vertices)
    if mends_edges:  # the faces decide anew which edges are non-manifold. Mended ones stay sharp through their tags
        ancestry = ancestry.without_non_manifold_edges()
    return with_ancestry(result, ancestry)


def joined_seams(values: NDArray[Any], indices: Indices, linear: str, faces: Polygons) -> FaceVarying:
    """Face-varying data in which equal values at one vertex are one value, so that they make no seam."""
    _, value_numbers = distinct(values)
    first_corners, joined = distinct(np.column_stack([faces.corners, value_numbers[indices]]))
    return FaceVarying(values[indices[first_corners]], joined, linear)


def _carried(attribute: Attribute, mesh: Mesh, faces: Polygons, sources: _Sources) -> Attribute:
    """An attribute of `mesh` on the new faces."""
    values = values_of(attribute)
    if isinstance(attribute, PerFace):
        return PerFace(values[sources.faces])
    if isinstance(attribute, FaceVarying):
        return _carried_face_varying(attribute, mesh, faces, sources)
    kept_values = values[sources.merge.kept]
    if np.array_equal(kept_values[sources.merge.new_vertices], values, equal_nan=True):
        return with_values(attribute, kept_values)
    # Merged vertices had different values, which only face-varying data can keep.
    linear = "all" if isinstance(attribute, Varying) else "corners-plus1"
    return joined_seams(values, mesh.polygons.corners[sources.corners], linear, faces)


def _carried_face_varying(attribute: FaceVarying, mesh: Mesh, faces: Polygons, sources: _Sources) -> FaceVarying:
    indices = attribute.indices[sources.corners]
    if len(sources.merge.kept) < len(mesh.points):
        carried = joined_seams(attribute.values, indices, attribute.linear, faces)
    else:
        carried = FaceVarying(attribute.values, indices, attribute.linear)
    is_independent = np.isin(indices, independent_values(layout_of(mesh), attribute))
    return with_independent(carried, np.unique(carried.indices[is_independent]))


def _carried_creases(tags: Tags, faces: Polygons, merge: Merge) -> dict[tuple[int, int], float]:
    """The creases that are still edges. Of those that merge, the sharpest counts, since it is listed last."""
    if not len(tags.pairs):
        return {}
    old = crease_dictionary(tags.pairs, tags.pair_sharpness)  # with one sharpness for edges between the same vertices
    pairs = np.sort(merge.new_vertices[np.array(list(old))])
    sharpness = np.array(list(old.values()))
    is_edge = connect(faces, len(merge.kept)).find_edges(pairs) >= 0
    order = np.argsort(sharpness, kind="stable")
    order = order[is_edge[order]]
    return crease_dictionary(pairs[order], sharpness[order])


def _carried_corners(tags: Tags, merge: Merge) -> dict[int, float]:
    """As `_carried_creases`."""
    order = np.argsort(tags.vertex_sharpness, kind="stable")
    return corner_dictionary(merge.new_vertices[tags.vertices[order]], tags.vertex_sharpness[order])
