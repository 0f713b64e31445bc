"""OpenSubdiv (Debian's libosd-dev) as the tests' oracle and the benchmarks' peer, through shim.cpp.

Set OSD_SHIM to the result of build-gpu-peer to time its OpenCL and CUDA evaluators too.

It is not the truth everywhere. It approximates the limit surface within 2**-10 of an extraordinary vertex, its patches
at inner vertices of valence 2 are wrong, its sharpness is single precision, and it has no hierarchical edits.
On n-gons its first derivatives are twice those by Ptex coordinates.
"""

import ctypes
import hashlib
import os
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs

# Each list is in the order of an enum in OpenSubdiv's Sdc, so that a name's index is its value there.
SCHEMES = ["bilinear", "catmull-clark", "loop"]
BOUNDARIES = ["none", "edge-only", "edge-and-corner"]
LINEAR_MODES = ["none", "corners-only", "corners-plus1", "corners-plus2", "boundaries", "all"]
CREASING_METHODS = ["uniform", "chaikin"]
TRIANGLE_RULES = ["catmull-clark", "smooth"]

# What the shim's timing functions measure, in the order in which they write it.
REFINE_TIMES = ["cold", "stencil_build", "primvar", "cpu", "omp", "opencl", "cuda"]
LIMIT_TIMES = ["build", "lookup", "cpu", "omp", "opencl", "cuda"]

CORNER_COLUMNS = ["x", "y", "z", "u", "v"]
LIMIT_OUTPUTS = ["point", "du", "dv", "duu", "duv", "dvv"]
COMPILER_FLAGS = ["-O3", "-march=native", "-std=c++17", "-shared", "-fPIC", "-fopenmp", "-w"]


@cache
def library():
    """The shim, compiled on first use, or None without a C++ compiler and OpenSubdiv."""
    prebuilt = os.environ.get("OSD_SHIM")
    if prebuilt:
        return ctypes.CDLL(prebuilt)

    source = Path(__file__).with_name("shim.cpp")
    digest = hashlib.sha1(source.read_bytes()).hexdigest()[:10]
    built = platformdirs.user_cache_path("subdivlab", ensure_exists=True) / f"opensubdiv-{digest}.so"
    if not built.exists():
        # It is built under a name of this process's own, so that no other process loads half a file.
        unfinished = built.with_suffix(f".{os.getpid()}")
        command = ["g++", *COMPILER_FLAGS, source, "-losdCPU", "-o", unfinished]
        try:
            subprocess.run(command, check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            return None
        unfinished.replace(built)
    return ctypes.CDLL(str(built))


def refine(mesh, level):
    """(faces, corners, xyzuv) of the visible refined faces, in OpenSubdiv's order and in double precision."""
    uv = mesh.attributes.get("uv")
    cage = _cage_pointer(mesh, uv)
    points = _pointer(mesh.points, np.float64)
    uv_values = _pointer([] if uv is None else uv.values, np.float64)
    osd_refine = library().osd_refine
    osd_refine.restype = ctypes.c_long

    # With no output, the shim only counts the corners. That count includes those of holes.
    corner_count = osd_refine(cage, level, None, None, None)
    corners = np.zeros((corner_count, len(CORNER_COLUMNS)))
    visible_count = osd_refine(cage, level, points, uv_values, _pointer(corners))
    face_size = 3 if mesh.scheme == "loop" else 4
    return corners[:visible_count].reshape(-1, face_size, len(CORNER_COLUMNS))


def limit(mesh, face, uv, isolation=10):
    """(6, samples, 3): point, du, dv, duu, duv and dvv at Ptex coordinates. NaN in holes."""
    outputs = np.full((len(LIMIT_OUTPUTS), len(face), 3), np.nan)
    points = _pointer(mesh.points, np.float64)
    library().osd_limit(_cage_pointer(mesh), isolation, points, *_sample_arguments(face, uv), _pointer(outputs))
    return outputs


def time_refine(mesh, level, runs=5, queue=None):
    """Seconds from the cage, to build stencils, and for new points by each of OpenSubdiv's paths."""
    seconds = np.zeros(len(REFINE_TIMES))
    points = _pointer(mesh.points, np.float32)
    library().osd_time_refine(_cage_pointer(mesh), level, points, runs, _pointer(seconds), *_opencl_arguments(queue))
    return _measured(REFINE_TIMES, seconds)


def time_limit(mesh, face, uv, isolation=6, runs=5, queue=None):
    """Seconds to build patches, to look samples up, and for point, du and dv by each of OpenSubdiv's paths."""
    seconds = np.zeros(len(LIMIT_TIMES))
    points = _pointer(mesh.points, np.float32)
    samples = _sample_arguments(face, uv)
    opencl = _opencl_arguments(queue)
    library().osd_time_limit(_cage_pointer(mesh), isolation, points, *samples, runs, _pointer(seconds), *opencl)
    return _measured(LIMIT_TIMES, seconds)


def _measured(names, seconds):
    """The times by name. The shim leaves a zero for each path that it did not run."""
    return {name: time for name, time in zip(names, seconds, strict=True) if time > 0}


class _Cage(ctypes.Structure):
    """`struct Cage` of shim.cpp, field for field."""

    _fields_ = [
        ("scheme", ctypes.c_int),
        ("boundary", ctypes.c_int),
        ("fvar", ctypes.c_int),
        ("creasing", ctypes.c_int),
        ("triangles", ctypes.c_int),
        ("nv", ctypes.c_int),
        ("nf", ctypes.c_int),
        ("ncreases", ctypes.c_int),
        ("ncorners", ctypes.c_int),
        ("nholes", ctypes.c_int),
        ("nuv", ctypes.c_int),
        ("counts", ctypes.c_void_p),
        ("indices", ctypes.c_void_p),
        ("creases", ctypes.c_void_p),
        ("corners", ctypes.c_void_p),
        ("holes", ctypes.c_void_p),
        ("uv_indices", ctypes.c_void_p),
        ("crease_weights", ctypes.c_void_p),
        ("corner_weights", ctypes.c_void_p),
    ]


def _cage_pointer(mesh, uv=None):
    """A pointer to the `_Cage` of a mesh, with `uv` as its one face-varying channel."""
    arrays = {
        "counts": np.array(mesh.polygons.sizes, np.int32),
        "indices": np.array(mesh.polygons.corners, np.int32),
        "creases": np.array(list(mesh.creases), np.int32),
        "corners": np.array(list(mesh.corners), np.int32),
        "holes": np.array(mesh.holes, np.int32),
        "uv_indices": np.array([] if uv is None else uv.indices, np.int32),
        "crease_weights": np.array(list(mesh.creases.values()), np.float32),
        "corner_weights": np.array(list(mesh.corners.values()), np.float32),
    }
    addresses = {name: array.ctypes.data for name, array in arrays.items()}
    cage = _Cage(
        scheme=SCHEMES.index(mesh.scheme),
        boundary=BOUNDARIES.index(mesh.boundary),
        fvar=LINEAR_MODES.index("none" if uv is None else uv.linear),
        creasing=CREASING_METHODS.index(mesh.creasing),
        triangles=TRIANGLE_RULES.index("smooth" if mesh.smooth_triangles else "catmull-clark"),
        nv=len(mesh.points),
        nf=len(mesh.faces),
        ncreases=len(mesh.creases),
        ncorners=len(mesh.corners),
        nholes=len(mesh.holes),
        nuv=0 if uv is None else len(uv.values),
        **addresses,
    )
    cage.arrays = arrays  # An address does not keep its array alive.
    return ctypes.byref(cage)


def _pointer(values, dtype=None):
    """A pointer that keeps its array alive. A contiguous array of the right type is not copied: it can be an output."""
    return np.ascontiguousarray(values, dtype).ctypes.data_as(ctypes.c_void_p)


def _sample_arguments(face, uv):
    """The shim's arguments `n`, `face`, `u` and `v`."""
    u, v = np.transpose(uv)
    return len(face), _pointer(face, np.int32), _pointer(u, np.float64), _pointer(v, np.float64)


def _opencl_arguments(queue):
    """The handles of a PyOpenCL queue's context and of the queue itself, or two nulls."""
    if queue is None:
        return None, None
    return ctypes.c_void_p(queue.context.int_ptr), ctypes.c_void_p(queue.int_ptr)
