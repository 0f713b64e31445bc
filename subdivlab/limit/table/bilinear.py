"""Each quad of a bilinear cage is a patch of its own four corners. So its table can do without finding the edges."""

import numpy as np

from subdivlab.caching import memoized
from subdivlab.mesh.arrays import marked
from subdivlab.mesh.layout import Layout
from subdivlab.mesh.rules.seams import Channel
from subdivlab.mesh.structure import Structure
from subdivlab.mesh.topology import Topology


def is_bilinear_on_quads(layout: Layout) -> bool:
    """Whether every face is a listed quad that is interpolated linearly."""
    return layout.rules.scheme == "bilinear" and layout.listed is None and layout.polygons.size == 4


@memoized
def without_edges(layout: Layout) -> Channel:
    """The points of such a layout, with only its faces and holes. That serves a table in which no face is split."""
    no_sides = np.empty(0, np.int32)
    no_vertices = np.zeros(layout.vertex_count, bool)
    faces = Topology(layout.polygons, no_sides, no_sides, no_sides, non_manifold=no_vertices, pinned=no_vertices)
    structure = Structure(
        layout.rules,
        surface=faces,
        edge_tags=np.empty(0),
        vertex_tags=np.zeros(layout.vertex_count),
        holes=marked(layout.holes, layout.face_count),
        topology=faces,
        linear=True,
    )
    return Channel(structure, layout.vertex_count)
