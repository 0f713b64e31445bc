"""Reading and writing a million quads: OBJ, binary PLY and STL, beside VTK (through PyVista), libigl and meshio."""

import math
import tracemalloc
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import subdivlab as sl
from benchmarks.peers import optional_module
from benchmarks.report import best, heading, row

QUADS = 1_000_000
PEERS = {"obj": ["VTK", "libigl"], "ply": ["VTK", "meshio"], "stl": ["VTK"]}


def run(device, chosen):
    """Files need no device and have a mesh of their own. Every reader gets the file that we wrote."""
    mesh = torus(QUADS)
    heading(f"Files of {len(mesh.faces):,} quads, in float64")
    with TemporaryDirectory() as folder:
        for suffix, peer_names in PEERS.items():
            our_path = str(Path(folder, f"ours.{suffix}"))
            their_path = str(Path(folder, f"theirs.{suffix}"))
            writers = installed_writers(mesh, their_path)
            readers = installed_readers(our_path)
            compare(f"Write {suffix.upper()}", partial(sl.save, our_path, mesh), peer_names, writers)
            compare(f"Read {suffix.upper()}", partial(sl.load, our_path), peer_names, readers)


def compare(case, our_call, peer_names, peer_calls):
    """Print a row for each of the named peers. Those that are installed have a call in `peer_calls`."""
    ours = best(our_call, least=2)
    for name in peer_names:
        peer = best(peer_calls[name], least=2) if name in peer_calls else None
        row(f"{case}, beside {name}", ours, peer, name, must=1)


def installed_writers(mesh, path):
    """Each peer's call that writes `mesh`, which is converted to the peer's own types beforehand."""
    points = mesh.points.copy()
    faces = mesh.faces.astype(np.int64)
    writers = {}

    pyvista = optional_module("pyvista")
    if pyvista:
        poly_data = pyvista.PolyData.from_regular_faces(points, faces)
        if path.endswith(".stl"):
            poly_data = poly_data.triangulate()  # VTK's writer is slow to do this itself.
        writers["VTK"] = partial(poly_data.save, path, recompute_normals=False)

    igl = optional_module("igl")
    if igl:
        writers["libigl"] = partial(igl.writeOBJ, path, points, faces)

    meshio = optional_module("meshio")
    if meshio:
        writers["meshio"] = partial(meshio.write, path, meshio.Mesh(points, [("quad", mesh.faces)]))
    return writers


def installed_readers(path):
    """Each peer's call that reads the file."""
    readers = {}

    pyvista = optional_module("pyvista")
    if pyvista:
        readers["VTK"] = partial(pyvista.read, path)

    igl = optional_module("igl")
    if igl:
        readers["libigl"] = partial(igl.readOBJ, path)

    meshio = optional_module("meshio")
    if meshio:
        readers["meshio"] = partial(meshio.read, path)
    return readers


def scaling(device, chosen):
    """Time and peak memory for each quad, which should not grow with ten times as many."""
    print(f"\nFiles at ten times the size\n{'case':44}{'ms':>10}{'ns a quad':>12}{'peak MB':>10}{'bytes a quad':>14}")
    for count in [QUADS, 10 * QUADS]:
        mesh = torus(count)
        for suffix in ["obj", "ply"]:
            with TemporaryDirectory() as folder:
                path = Path(folder, f"torus.{suffix}")
                print_cost(f"Write {suffix.upper()}", partial(sl.save, path, mesh), len(mesh.faces))
                print_cost(f"Read {suffix.upper()}", partial(sl.load, path), len(mesh.faces))


def print_cost(action, call, quads):
    seconds = best(call, least=1)
    peak = peak_bytes(call)
    case = f"{action}, {quads:,} quads"
    time_columns = f"{seconds * 1e3:10.0f}{seconds / quads * 1e9:12.0f}"
    memory_columns = f"{peak / 1e6:10.0f}{peak / quads:14.0f}"
    print(f"{case:44}{time_columns}{memory_columns}", flush=True)


def torus(quads):
    """About so many quads, with points that need all of their digits."""
    side = math.isqrt(quads)
    return sl.shapes.torus(side, side)


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        _current, peak = tracemalloc.get_traced_memory()
        return peak
    finally:
        tracemalloc.stop()
