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

SCHEMES = ["bilinear", "catmull-clark", "loop"]
BOUNDARIES = ["none", "edge-only", "edge-and-corner"]
LINEAR_MODES = ["none", "corners-only", "corners-plus1", "corners-plus2", "boundaries", "all"]


@cache
def library():
    """The shim, compiled on first use, or None without a C++ compiler and OpenSubdiv."""
    if built := os.environ.get("OSD_SHIM"):
        return ctypes.CDLL(built)
    source = Path(__file__).with_name("shim.cpp")
    folder = platformdirs.user_cache_path("subdivlab", ensure_exists=True)
    built = folder / f"opensubdiv-{hashlib.sha1(source.read_bytes()).hexdigest()[:10]}.so"
    if not built.exists():
        partial = built.with_suffix(f".{os.getpid()}")
        flags = ["-O3", "-march=native", "-std=c++17", "-shared", "-fPIC", "-fopenmp", "-w"]
        try:
            subprocess.run(["g++", *flags, source, "-losdCPU", "-o", partial], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            return None
        partial.replace(built)
    return ctypes.CDLL(str(built))


class _Cage(ctypes.Structure):
    _fields_ = [(f"n{i}", ctypes.c_int) for i in range(11)] + [(f"p{i}", ctypes.c_void_p) for i in range(8)]


def _pointer(array, dtype=None):
    return np.ascontiguousarray(array, dtype).ctypes.data_as(ctypes.c_void_p)


def _packed(mesh, uv=None):
    creases, corners = mesh.creases, mesh.corners
    ints = [
        mesh.polygons.sizes,
        mesh.polygons.corners,
        list(creases),
        list(corners),
        mesh.holes,
        uv.indices if uv else [],
    ]
    arrays = [np.array(x, np.int32) for x in ints] + [
        np.array(list(x.values()), np.float32) for x in (creases, corners)
    ]
    options = SCHEMES.index(mesh.scheme), BOUNDARIES.index(mesh.boundary), LINEAR_MODES.index(uv.linear) if uv else 0
    counts = len(mesh.points), len(mesh.faces), len(creases), len(corners), len(mesh.holes), len(uv.values) if uv else 0
    flags = mesh.creasing == "chaikin", mesh.smooth_triangles
    cage = _Cage(*options, *flags, *counts, *(array.ctypes.data for array in arrays))
    cage.arrays = arrays
    return ctypes.byref(cage)


def _samples(face, uv):
    return len(face), _pointer(face, np.int32), *(_pointer(column, float) for column in np.transpose(uv))


def refine(mesh, level):
    """(faces, corners, xyzuv) of the visible refined faces, in OpenSubdiv's order and in double precision."""
    uv = mesh.attributes.get("uv")
    call, cage = library().osd_refine, _packed(mesh, uv)
    call.restype = ctypes.c_long
    out = np.zeros((call(cage, level, None, None, None), 5))
    rows = call(cage, level, _pointer(mesh.points, float), _pointer(uv.values if uv else [], float), _pointer(out))
    return out[:rows].reshape(-1, 3 if mesh.scheme == "loop" else 4, 5)


def limit(mesh, face, uv, isolation=10):
    """(6, samples, 3): point, du, dv, duu, duv and dvv at Ptex coordinates. NaN in holes."""
    out = np.full((6, len(face), 3), np.nan)
    library().osd_limit(_packed(mesh), isolation, _pointer(mesh.points, float), *_samples(face, uv), _pointer(out))
    return out


def time_refine(mesh, level, runs=5, queue=None):
    """Seconds from the cage, to build stencils, and for new points by each of OpenSubdiv's paths."""
    names = ["cold", "stencil_build", "primvar", "cpu", "omp", "opencl", "cuda"]
    return _timed(library().osd_time_refine, names, mesh, level, runs, queue=queue)


def time_limit(mesh, face, uv, isolation=6, runs=5, queue=None):
    """Seconds to build patches, to look samples up, and for point, du and dv by each of OpenSubdiv's paths."""
    names = ["build", "lookup", "cpu", "omp", "opencl", "cuda"]
    return _timed(library().osd_time_limit, names, mesh, isolation, *_samples(face, uv), runs, queue=queue)


def _timed(call, names, mesh, depth, *arguments, queue):
    seconds = np.zeros(len(names))
    handles = [ctypes.c_void_p(x.int_ptr) for x in (queue.context, queue)] if queue else [None, None]
    call(_packed(mesh), depth, _pointer(mesh.points, np.float32), *arguments, _pointer(seconds), *handles)
    return {name: time for name, time in zip(names, seconds, strict=True) if time}
