"""One step of subdivision applied to a topology, by formula.

New vertices are [old vertices | edge points | face points]. New edges are one for each old side, from that side's
origin to the edge point, and then one for each old half-edge, inside its face. Faces come in OpenSubdiv's order:

        3 +---+---+ 2              2 +                 The child at corner k comes k-th. The children of a
          | 3 | 2 |                  |2\\               quad or of a Loop triangle keep their parent's
          +---+---+                  +--+              orientation; those of other polygons start at the
          | 0 | 1 |                  |\\3|\\             parent's corner.
        0 +---+---+ 1              0 +0-+1-+ 1
"""

import numpy as np

from subdivlab.mesh.arrays import Indices
from subdivlab.mesh.polygons import polygons_taking_over
from subdivlab.mesh.topology import Topology


def split(topology: Topology, triangles: bool) -> Topology:
    """Split each triangle into four triangles, or each polygon into quads."""
    faces, sides = topology.polygons, topology.sides
    old_sides, count = 2 * topology.edge_count, len(sides)
    half = np.arange(count, dtype=np.int32)
    middle, inner = (sides >> 1) + topology.vertex_count, 2 * (half + old_sides)
    # Each corner's child, from that corner on: its vertices and its half-edges' sides.
    leaving, arriving = 2 * sides, 2 * (faces.at_previous(sides) ^ 1) + 1
    if triangles:
        size, centres = 3, 0
        corners = [faces.corners, middle, faces.at_previous(middle), faces.at_next(middle)]
        new_sides = [leaving, inner, arriving, faces.at_previous(inner) + 1]
        face, k = faces.face_of, half - 3 * faces.face_of
        slots = [12 * face + 3 * k + (k + step) % 3 for step in range(3)] + [12 * face + 9 + k]  # and the middle child
        inner_ends = corners[2]
    else:
        size, centres = 4, len(faces)
        inner_ends = faces.face_of + (topology.vertex_count + topology.edge_count)
        corners = [faces.corners, middle, inner_ends, faces.at_previous(middle)]
        new_sides = [leaving, inner, faces.at_previous(inner) + 1, arriving]
        slots = [4 * half + ((faces.turns + step) & 3) for step in range(4)]

    all_corners, all_sides = np.empty((2, 4 * count), np.int32)
    for slot, vertex, side in zip(slots, corners, new_sides, strict=True):
        where = slot.astype(np.intp)
        all_corners[where], all_sides[where] = vertex, side

    origins, halves = np.empty((2, old_sides + count, 2), np.int32)
    origins[:old_sides, 0] = topology.origins
    origins[0:old_sides:2, 1] = origins[1:old_sides:2, 1] = np.arange(topology.edge_count) + topology.vertex_count
    origins[old_sides:, 0], origins[old_sides:, 1] = middle, inner_ends
    last = slots[size - 1]
    halves[:old_sides, 0] = _or_missing(slots[0]).take(topology.halves)
    opposite = _or_missing(faces.at_next(last)).take(topology.halves)
    halves[0:old_sides:2, 1], halves[1:old_sides:2, 1] = opposite[1::2], opposite[0::2]
    halves[old_sides:, 0], halves[old_sides:, 1] = slots[1], faces.at_next(slots[3 if triangles else 2])

    added = np.zeros(topology.edge_count + centres, bool)
    flags = (np.concatenate([flag, added]) for flag in (topology.non_manifold, topology.pinned))
    children = polygons_taking_over(all_corners, size)
    return Topology(children, all_sides, origins.ravel(), halves.ravel(), *flags)


def _or_missing(table: Indices) -> Indices:
    """A table in which index -1 gives -1."""
    return np.append(table, np.int32(-1))
