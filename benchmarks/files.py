"""Reading and writing a million quads: OBJ, binary PLY and STL, beside VTK (through PyVista), libigl and meshio."""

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
    names = "igl", "meshio", "pyvista"
    igl, meshio, pyvista = (importlib.util.find_spec(name) and importlib.import_module(name) for name in names)
    poly = pyvista and pyvista.PolyData.from_regular_faces(points, faces)
    heading(f"Files of {len(faces):,} quads, in float64")
    with TemporaryDirectory() as folder:
        for suffix in "obj", "ply", "stl":
            ours, theirs = (str(Path(folder, f"{name}.{suffix}")) for name in ("ours", "theirs"))
            written = poly.triangulate() if poly and suffix == "stl" else poly  # which VTK's writer is slow to do
            writers = {"VTK": poly and partial(written.save, theirs, recompute_normals=False)}
            readers = {"VTK": pyvista and partial(pyvista.read, ours)}
            if suffix == "obj":
                writers["libigl"] = igl and partial(igl.writeOBJ, theirs, points, faces)
                readers["libigl"] = igl and partial(igl.readOBJ, ours)
            if suffix == "ply":
                writers["meshio"] = meshio and partial(
                    meshio.write, theirs, meshio.Mesh(points, [("quad", mesh.faces)])
                )
                readers["meshio"] = meshio and partial(meshio.read, ours)
            for verb, call, peers in (
                ("Write", partial(sl.save, ours, mesh), writers),
                ("Read", partial(sl.load, ours), readers),
            ):
                seconds = best(call, least=2)
                for name, peer in peers.items():
                    row(f"{verb} {suffix.upper()}, beside {name}", seconds, peer and best(peer, least=2), name, must=1)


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
