"""Making a mesh from a draft, with all that the old mesh carried. Every operation and every repair ends here."""

from collections.abc import Iterable

import numpy as np

from subdivlab.mesh.arguments import checked_points
from subdivlab.mesh.arrays import Indices, Reals
from subdivlab.mesh.asset import Asset
from subdivlab.mesh.attributes import Attribute
from subdivlab.mesh.edits.hiding import HoleCounter
from subdivlab.mesh.edits.hierarchy import Hierarchy, structural
from subdivlab.mesh.edits.kinds import AnyEdit
from subdivlab.mesh.layout import CageLayout, Layout, Tags
from subdivlab.mesh.mesh import Mesh, assembled, layout_of
from subdivlab.mesh.polygons import as_polygons
from subdivlab.mesh.restating import listed_topology, stated
from subdivlab.mesh.topology import edge_of
from subdivlab.model.attributes import AttributeCarrier, Blends
from subdivlab.model.draft import NONE, Draft, Renumbering
from subdivlab.model.edits import EditCarrier, whole_faces
from subdivlab.model.normals import with_flat_normals
from subdivlab.model.triangles import manifold_triangles


def rebuilt(
    mesh: Mesh,
    draft: Draft,
    *,
    points: Reals | None = None,
    renumbering: Renumbering | None = None,
    blends: Blends | None = None,
    verb: str | None = None,
    mends_edges: bool = False,
    first_added: int | None = None,
) -> Mesh:
    """The mesh of a draft that was made from `mesh`. Under Loop's scheme, its faces are cut into triangles.

    Args:
        points: of the draft's vertices. By default, the old ones that stay.
        renumbering: by default, all old vertices keep their numbers.
        blends: those that the draft names.
        verb: names an operation that must lose no edit, for the error.
        mends_edges: a non-manifold edge may have become manifold.
        first_added: from this face on, the draft has walls, fillings or a tube, which leave the old surface.
    """
    if renumbering is None:
        renumbering = Renumbering.keeping(np.ones(len(mesh.points), bool))
    if points is None:
        points = mesh.points.take(renumbering.kept, axis=0)
    if mesh.scheme == "loop" and draft.faces.size != 3:
        draft, points = _in_triangles(draft, points)
    points = checked_points(points.astype(mesh.points.dtype, copy=False))

    layout = _carried_layout(layout_of(mesh), draft, len(points), renumbering.new_vertices, mends_edges)
    carrier = AttributeCarrier(mesh, draft, renumbering, blends)
    attributes = {name: carrier.carried(attribute) for name, attribute in mesh.attributes.items()}
    if first_added is not None and mesh.scheme == "bilinear":  # which is shaded with the attribute "normal"
        attributes = with_flat_normals(attributes, points, draft.faces, first_added)
    edits: Iterable[AnyEdit] = ()
    if mesh.edits:
        whole = whole_faces(mesh, draft, renumbering)
        edits = EditCarrier(mesh, layout, attributes, whole, renumbering.new_vertices, verb).edits(HoleCounter(layout))
    return mesh_of(points, layout, attributes, tuple(edits), mesh.asset)


def mesh_of(
    points: Reals, layout: Layout, attributes: dict[str, Attribute], edits: tuple[AnyEdit, ...], asset: Asset
) -> Mesh:
    """A mesh of parts that are known to fit each other."""
    return assembled(points, Hierarchy(layout, structural(edits, attributes)), attributes, edits, asset)


def _in_triangles(draft: Draft, points: Reals) -> tuple[Draft, Reals]:
    """The draft cut into triangles, and its points. A face whose cuts are edges already gets a vertex in its middle."""
    faces = draft.faces
    triangles, clashing = manifold_triangles(points, faces)
    cut = draft.picked(triangles[~clashing[faces.face_of[triangles[:, 0]]]].ravel(), 3)
    if not clashing.any():
        return cut, points

    outlines = faces.take(np.flatnonzero(clashing))
    middles = np.add.reduceat(points[outlines.corners], outlines.starts[:-1]) / outlines.sizes[:, None]
    rim = np.flatnonzero(clashing[faces.face_of])
    first_corners = faces.starts[faces.face_of[rim]]  # whose data the middles take
    fans = draft.picked(np.column_stack([rim, faces.next[rim], first_corners]).ravel(), 3)
    vertices = fans.faces.corners.copy()
    vertices[2::3] = len(points) + outlines.face_of
    fans.halves.reshape(-1, 3)[:, 1:] = NONE  # the spokes
    return cut.followed_by(fans.on_vertices(vertices)), np.concatenate([points, middles])


def _carried_layout(old: Layout, draft: Draft, vertex_count: int, new_vertices: Indices, mends_edges: bool) -> Layout:
    statement = stated(old)
    creases = _carried_creases(old, statement.tags, draft)
    corners = _carried_corners(statement.tags, new_vertices)
    ancestry = statement.ancestry.along(old.polygons, draft.halves, new_vertices)
    if mends_edges:  # the faces decide anew which edges are non-manifold. Mended ones stay sharp through their tags
        ancestry = ancestry.without_non_manifold_edges()
    faces = as_polygons(draft.faces, vertex_count)
    holes = np.flatnonzero(draft.holes).astype(np.int32)
    tags = Tags(*creases, *corners)
    return CageLayout(statement.rules, vertex_count, faces, tags, holes, ancestry=ancestry, refined=old.refined)


def _carried_creases(old: Layout, tags: Tags, draft: Draft) -> tuple[Indices, Reals]:
    """The new edges that lie along old creases. Of creases that merge, the sharpest counts, since it is listed last."""
    if not len(tags.pairs):
        return tags.pairs, tags.pair_sharpness
    topology = listed_topology(old)
    edge_tags = np.zeros(topology.edge_count)
    edge_tags[tags.edges_in(topology)] = tags.pair_sharpness
    sharpness = edge_tags[edge_of(topology.sides[draft.halves])]
    halves = np.flatnonzero((sharpness > 0) & (draft.halves != NONE))
    halves = halves[np.argsort(sharpness[halves], kind="stable")]
    vertices = draft.faces.corners
    return np.column_stack([vertices[halves], draft.faces.at_next(vertices)[halves]]), sharpness[halves]


def _carried_corners(tags: Tags, new_vertices: Indices) -> tuple[Indices, Reals]:
    """As `_carried_creases`."""
    order = np.argsort(tags.vertex_sharpness, kind="stable")
    order = order[new_vertices[tags.vertices[order]] != NONE]
    return new_vertices[tags.vertices[order]], tags.vertex_sharpness[order]
