"""The *shells* of a surface: its connected parts. Two solids that only touch along edges are two shells.

Volumes are sums of cones from an *apex* to each bit of the surface. Those cancel badly unless the apex is near. So each
shell has its own, at one of its vertices.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyopencl as cl
import pyopencl.array as cla

from subdivlab.caching import memoized
from subdivlab.compute.call import read
from subdivlab.limit.orientation import shells_of_faces
from subdivlab.limit.topology import LimitTopology
from subdivlab.mesh.arrays import Indices, Reals, marked
from subdivlab.mesh.mesh import layout_of
from subdivlab.refine.sparse import Sparse, uploaded_rows

RUN_LENGTH = 256  # the patches, or the vertices, for which the device hands the host one result


@dataclass(frozen=True, eq=False)
class Shells:
    """The shells of one topology."""

    of_faces: Indices  # the shell of each Ptex face
    apexes: Indices  # a vertex of each shell
    faces_on_device: cl.Buffer  # `of_faces`
    apexes_on_device: cl.Buffer
    vertices_and_apexes: cla.Array  # (n, 2): each vertex that faces use, and the apex of a shell that it is on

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
    pairs = np.column_stack([vertices, apexes[shell_of_vertex[vertices]]]).astype(np.int32)
    upload = limit.runtime.memory.upload
    return Shells(of_faces, apexes, upload(of_faces), upload(apexes), limit.runtime.array(pairs))


class ShellSums(NamedTuple):
    """Adds up values of patches for each shell. The device adds up short runs, and the host adds those in float64."""

    runs: Sparse  # with a row for each run, and a column for each patch
    shell_of_run: Indices
    shell_count: int

    def __call__(self, of_patches: cla.Array) -> Reals:
        """From (frames, patches, width) to (frames, shells, width)."""
        frame_count, _, width = of_patches.shape
        sums = np.zeros((frame_count, self.shell_count, width))
        if of_patches.size:
            (of_runs,) = self.runs.apply(of_patches, [None])
            np.add.at(sums.swapaxes(0, 1), self.shell_of_run, read(self.runs.runtime, of_runs).swapaxes(0, 1))
        return sums


@memoized
def shell_sums(limit: LimitTopology, face_signs: bytes | None) -> ShellSums:
    """Each patch counts once, or with the sign of its Ptex face. Those are int8, as bytes so that they can be a key."""
    shells = shells_of(limit)
    faces = limit.patches.face
    patches = np.argsort(shells.of_faces[faces], kind="stable")
    shell_of_patch = shells.of_faces[faces[patches]]
    is_first = np.diff(shell_of_patch, prepend=-1) != 0
    is_first[::RUN_LENGTH] = True
    starts = np.flatnonzero(is_first)
    signs = np.ones(len(patches)) if face_signs is None else np.frombuffer(face_signs, np.int8)[faces[patches]]
    weights = signs[None].astype(np.float32)
    runs = uploaded_rows(limit.runtime, np.append(starts, len(patches)), patches, weights, len(patches))
    return ShellSums(runs, shell_of_patch[starts], shells.count)
