"""Reading and writing a million quads: OBJ beside libigl, and binary PLY beside meshio."""

import importlib
import importlib.util
import math
import tracemalloc
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import subdivlab as sl
from benchmarks.report import best, heading, row

QUADS = 10**6


def run(device, chosen):
    """Files need no device and have a mesh of their own. Each pair of readers gets the same file."""
    mesh = torus(QUADS)
    points, faces = mesh.points.copy(), mesh.faces.astype(np.int64)
    igl, meshio = (importlib.util.find_spec(name) and importlib.import_module(name) for name in ("igl", "meshio"))
    heading(f"Files of {len(faces):,} quads, in float64")
    with TemporaryDirectory() as folder:
        obj, ply, other = (str(Path(folder, name)) for name in ("ours.obj", "ours.ply", "theirs"))
        cells = [("quad", mesh.faces)]
        cases = [
            ("Write OBJ", partial(sl.save, obj, mesh), igl and partial(igl.writeOBJ, other, points, faces), "libigl"),
            ("Read OBJ", partial(sl.load, obj), igl and partial(igl.readOBJ, obj), "libigl"),
            (
                "Write binary PLY",
                partial(sl.save, ply, mesh),
                meshio and partial(meshio.write, other, meshio.Mesh(points, cells), "ply"),
                "meshio",
            ),
            ("Read binary PLY", partial(sl.load, ply), meshio and partial(meshio.read, ply), "meshio"),
        ]
        for case, ours, peer, name in cases:
            row(case, best(ours, least=2), peer and best(peer, least=2), name, must=1)


def scaling(device, chosen):
    """Time and peak memory for each quad, which should not grow with ten times as many."""
    print(f"\nFiles at ten times the size\n{'case':44}{'ms':>10}{'ns a quad':>12}{'peak MB':>10}{'bytes a quad':>14}")
    for count in QUADS, 10 * QUADS:
        mesh = torus(count)
        for suffix in "obj", "ply":
            with TemporaryDirectory() as folder:
                path = Path(folder, f"torus.{suffix}")
                for verb, call in ("Write", partial(sl.save, path, mesh)), ("Read", partial(sl.load, path)):
                    seconds, peak, quads = best(call, least=1), peak_bytes(call), len(mesh.faces)
                    case = f"{verb} {suffix.upper()}, {quads:,} quads"
                    numbers = (
                        f"{seconds * 1e3:10.0f}{seconds / quads * 1e9:12.0f}{peak / 1e6:10.0f}{peak / quads:14.0f}"
                    )
                    print(f"{case:44}{numbers}", flush=True)


def torus(quads):
    """About so many quads, with points that need all of their digits."""
    return sl.shapes.torus(math.isqrt(quads), math.isqrt(quads))


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
