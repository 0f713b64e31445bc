"""What the shims round C++ libraries share: compiling one, and passing it a cage."""

import ctypes
import hashlib
import os
import subprocess
from functools import cache
from pathlib import Path

import numpy as np
import platformdirs

HEADERS = sorted(Path(__file__).parent.glob("*.h"))
COMPILER_FLAGS = ["-O3", "-march=native", "-std=c++17", "-shared", "-fPIC", "-fopenmp", "-w"]

# Each list is in the order of an enum in OpenSubdiv's Sdc, so that a name's index is its value there.
SCHEMES = ["bilinear", "catmull-clark", "loop"]
BOUNDARIES = ["none", "edge-only", "edge-and-corner"]
LINEAR_MODES = ["none", "corners-only", "corners-plus1", "corners-plus2", "boundaries", "all"]
CREASING_METHODS = ["uniform", "chaikin"]
TRIANGLE_RULES = ["catmull-clark", "smooth"]


@cache
def compiled(source, library_name):
    """A shim, compiled on first use, or None without a C++ compiler and the library that it calls."""
    text = b"".join(path.read_bytes() for path in [source, *HEADERS])
    digest = hashlib.sha1(text).hexdigest()[:10]
    built = platformdirs.user_cache_path("subdivlab", ensure_exists=True) / f"{library_name}-{digest}.so"
    if not built.exists():
        # It is built under a name of this process's own, so that no other process loads half a file.
        unfinished = built.with_suffix(f".{os.getpid()}")
        command = ["g++", *COMPILER_FLAGS, source, f"-l{library_name}", "-o", unfinished]
        try:
            subprocess.run(command, check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            return None
        unfinished.replace(built)
    return ctypes.CDLL(str(built))


class _Cage(ctypes.Structure):
    """`struct Cage` of cage.h, field for field."""

    _fields_ = [
        ("scheme", ctypes.c_int),
        ("boundary", ctypes.c_int),
        ("linear_mode", ctypes.c_int),
        ("creasing", ctypes.c_int),
        ("triangle_rule", ctypes.c_int),
        ("vertex_count", ctypes.c_int),
        ("face_count", ctypes.c_int),
        ("crease_count", ctypes.c_int),
        ("corner_count", ctypes.c_int),
        ("hole_count", ctypes.c_int),
        ("uv_count", ctypes.c_int),
        ("face_sizes", ctypes.c_void_p),
        ("face_vertices", ctypes.c_void_p),
        ("crease_vertices", ctypes.c_void_p),
        ("corner_vertices", ctypes.c_void_p),
        ("holes", ctypes.c_void_p),
        ("face_uvs", ctypes.c_void_p),
        ("crease_sharpness", ctypes.c_void_p),
        ("corner_sharpness", ctypes.c_void_p),
    ]


def cage_pointer(mesh, uv=None):
    """A pointer to the `_Cage` of a mesh, with `uv` as its one face-varying channel."""
    arrays = {
        "face_sizes": np.array(mesh.polygons.sizes, np.int32),
        "face_vertices": np.array(mesh.polygons.corners, np.int32),
        "crease_vertices": np.array(list(mesh.creases), np.int32),
        "corner_vertices": np.array(list(mesh.corners), np.int32),
        "holes": np.array(mesh.holes, np.int32),
        "face_uvs": np.array([] if uv is None else uv.indices, np.int32),
        "crease_sharpness": np.array(list(mesh.creases.values()), np.float32),
        "corner_sharpness": np.array(list(mesh.corners.values()), np.float32),
    }
    addresses = {name: array.ctypes.data for name, array in arrays.items()}
    cage = _Cage(
        scheme=SCHEMES.index(mesh.scheme),
        boundary=BOUNDARIES.index(mesh.boundary),
        linear_mode=LINEAR_MODES.index("none" if uv is None else uv.linear),
        creasing=CREASING_METHODS.index(mesh.creasing),
        triangle_rule=TRIANGLE_RULES.index("smooth" if mesh.smooth_triangles else "catmull-clark"),
        vertex_count=len(mesh.points),
        face_count=len(mesh.faces),
        crease_count=len(mesh.creases),
        corner_count=len(mesh.corners),
        hole_count=len(mesh.holes),
        uv_count=0 if uv is None else len(uv.values),
        **addresses,
    )
    cage.arrays = arrays  # An address does not keep its array alive.
    return ctypes.byref(cage)


def pointer(values, dtype=None):
    """A pointer that keeps its array alive. A contiguous array of the right type is not copied: it can be an output."""
    return np.ascontiguousarray(values, dtype).ctypes.data_as(ctypes.c_void_p)
