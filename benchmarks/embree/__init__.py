"""Embree 3's subdivision geometry (Debian's libembree-dev) as the peer for rays, through shim.cpp.

It has only Catmull-Clark. It casts rays at a tessellation of the limit surface, so its hits are approximate.
"""

import ctypes
from pathlib import Path

import numpy as np

from benchmarks import native, peers
from benchmarks.native import cage_pointer, pointer


def library():
    """The shim, or None if this run has no Embree."""
    if not peers.wanted:
        return None
    return native.compiled(Path(__file__).with_name("shim.cpp"), "embree3")


def time_rays(mesh, rate, origins, directions, runs=3):
    """Seconds from the cage to its hits on all cores, with `rate` segments to an edge; and each ray's t.

    The t of a miss is infinite.
    """
    padded_points = np.vstack([mesh.points, np.zeros(3)])  # Embree reads 16 bytes of each point, even of the last.
    rays = len(origins), pointer(origins, np.float32), pointer(directions, np.float32)
    t = np.zeros(len(origins), np.float32)
    embree_time_rays = library().embree_time_rays
    embree_time_rays.restype = ctypes.c_double
    seconds = embree_time_rays(cage_pointer(mesh), rate, pointer(padded_points, np.float32), *rays, runs, pointer(t))
    return seconds, t
