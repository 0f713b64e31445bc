"""The *shells* of a surface: its connected parts. Two solids that only touch along edges are two shells.

Volumes are sums of cones from an *apex* to each bit of the surface. Those cancel badly unless the apex is near. So each
shell has its own, at one of its vertices.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from subdivlab.caching import memoized
from subdivlab.limit.orientation import shells_of_faces
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.arrays import Indices, marked
from subdivlab.mesh.mesh import layout_of


@dataclass(frozen=True, eq=False)
class Shells:
    """The shells of one topology."""

    of_faces: Indices  # the shell of each Ptex face
    of_patches: Indices
    apexes: Indices  # a vertex of each shell
    vertices: Indices  # all that faces use
    of_vertices: Indices  # a shell that each of those is on

    @property
    def count(self) -> int:
        return len(self.apexes)


@memoized
def shells_of(limit: LimitTopology) -> Shells:
    """Find the shells."""
    topology = layout_of(limit.cage).structure.surface
    shell_of_face = shells_of_faces(topology)
    shell_of_corner = shell_of_face[topology.polygons.face_of]

    # Where an index repeats in these assignments, any of its values will do.
    apexes = np.empty(shell_of_face.max() + 1, np.int32)
    apexes[shell_of_corner] = topology.corners
    shell_of_vertex = np.empty(topology.vertex_count, np.int32)
    shell_of_vertex[topology.corners] = shell_of_corner

    vertices = np.flatnonzero(marked(topology.corners, topology.vertex_count))
    of_faces = shell_of_face[limit.ptex.owners()].astype(np.int32)
    return Shells(of_faces, of_faces[limit.patches.face], apexes, vertices, shell_of_vertex[vertices])
