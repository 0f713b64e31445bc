"""OpenSubdiv (Debian's libosd-dev) as the tests' oracle and the benchmarks' peer, through shim.cpp.

Set OSD_SHIM to the result of build-gpu-peer to time its OpenCL and CUDA evaluators too.

It is not the truth everywhere. It approximates the limit surface within 2**-10 of an extraordinary vertex, its patches
at inner vertices of valence 2 are wrong, its sharpness is single precision, and it has no hierarchical edits.
On n-gons its first derivatives are twice those by Ptex coordinates.
"""

import ctypes
import os
from pathlib import Path

import numpy as np

from benchmarks import native, peers
from benchmarks.native import cage_pointer, pointer

# What the shim's timing functions measure, in the order in which they write it.
REFINE_TIMES = ["cold", "stencil_build", "primvar", "cpu", "omp", "opencl", "cuda"]
LIMIT_TIMES = ["build", "lookup", "cpu", "omp", "opencl", "cuda"]

CORNER_COLUMNS = ["x", "y", "z", "u", "v"]
LIMIT_OUTPUTS = ["point", "du", "dv", "duu", "duv", "dvv"]


def library():
    """The shim, or None if this run has no OpenSubdiv."""
    if not peers.wanted:
        return None
    prebuilt = os.environ.get("OSD_SHIM")
    if prebuilt:
        return ctypes.CDLL(prebuilt)
    return native.compiled(Path(__file__).with_name("shim.cpp"), "osdCPU")


def refine(mesh, level):
    """(faces, corners, xyzuv) of the visible refined faces, in OpenSubdiv's order and in double precision."""
    uv = mesh.attributes.get("uv")
    cage = cage_pointer(mesh, uv)
    points = pointer(mesh.points, np.float64)
    uv_values = pointer([] if uv is None else uv.values, np.float64)
    osd_refine = library().osd_refine
    osd_refine.restype = ctypes.c_long

    # With no output, the shim only counts the corners. That count includes those of holes.
    corner_count = osd_refine(cage, level, None, None, None)
    corners = np.zeros((corner_count, len(CORNER_COLUMNS)))
    visible_count = osd_refine(cage, level, points, uv_values, pointer(corners))
    face_size = 3 if mesh.scheme == "loop" else 4
    return corners[:visible_count].reshape(-1, face_size, len(CORNER_COLUMNS))


def limit(mesh, face, uv, isolation=10):
    """(6, samples, 3): point, du, dv, duu, duv and dvv at Ptex coordinates. NaN in holes."""
    outputs = np.full((len(LIMIT_OUTPUTS), len(face), 3), np.nan)
    points = pointer(mesh.points, np.float64)
    library().osd_limit(cage_pointer(mesh), isolation, points, *_sample_arguments(face, uv), pointer(outputs))
    return outputs


def time_uniform(mesh, level, runs=2):
    """Seconds from the cage to refined points and faces."""
    osd_time_uniform = library().osd_time_uniform
    osd_time_uniform.restype = ctypes.c_double
    return osd_time_uniform(cage_pointer(mesh), level, pointer(mesh.points, np.float32), runs)


def time_refine(mesh, level, runs=5, queue=None):
    """Seconds from the cage, to build stencils, and for new points by each of OpenSubdiv's paths."""
    seconds = np.zeros(len(REFINE_TIMES))
    points = pointer(mesh.points, np.float32)
    library().osd_time_refine(cage_pointer(mesh), level, points, runs, pointer(seconds), *_opencl_arguments(queue))
    return _measured(REFINE_TIMES, seconds)


def time_patches(mesh, isolation=6):
    """Seconds from the cage to its limit surface."""
    osd_time_patches = library().osd_time_patches
    osd_time_patches.restype = ctypes.c_double
    return osd_time_patches(cage_pointer(mesh), isolation, pointer(mesh.points, np.float32))


def time_limit(mesh, face, uv, isolation=6, runs=5, queue=None):
    """Seconds to build patches, to look samples up, and for point, du and dv by each of OpenSubdiv's paths."""
    seconds = np.zeros(len(LIMIT_TIMES))
    points = pointer(mesh.points, np.float32)
    samples = _sample_arguments(face, uv)
    opencl = _opencl_arguments(queue)
    library().osd_time_limit(cage_pointer(mesh), isolation, points, *samples, runs, pointer(seconds), *opencl)
    return _measured(LIMIT_TIMES, seconds)


def time_tessellate(mesh, rate, runs=3):
    """Seconds for Bfr to go from the cage to points, normals and triangles on all cores; and how many triangles.

    It cuts each edge into `rate` segments. It does not merge the points on shared edges, which flatters it.
    """
    points = pointer(mesh.points, np.float32)
    triangle_count = ctypes.c_long()
    osd_time_tessellate = library().osd_time_tessellate
    osd_time_tessellate.restype = ctypes.c_double
    seconds = osd_time_tessellate(cage_pointer(mesh), rate, points, runs, ctypes.byref(triangle_count))
    return seconds, triangle_count.value


def _measured(names, seconds):
    """The times by name. The shim leaves a zero for each path that it did not run."""
    return {name: time for name, time in zip(names, seconds, strict=True) if time > 0}


def _sample_arguments(face, uv):
    """The shim's arguments `sample_count`, `face`, `u` and `v`."""
    u, v = np.transpose(uv)
    return len(face), pointer(face, np.int32), pointer(u, np.float64), pointer(v, np.float64)


def _opencl_arguments(queue):
    """The handles of a PyOpenCL queue's context and of the queue itself, or two nulls."""
    if queue is None:
        return None, None
    return ctypes.c_void_p(queue.context.int_ptr), ctypes.c_void_p(queue.int_ptr)
