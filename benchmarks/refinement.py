"""The three refinement rows of the speed table, and Loop subdivision beside the Python libraries."""

import importlib

import subdivlab as sl
from benchmarks import cages, opensubdiv
from benchmarks.report import best, heading, row


def run(device, chosen):
    """`chosen` maps names to cages."""
    gpu = device.kind != "cpu"
    cold, warm = [], {"large": [], "a sixteenth as many": [], "level 1": []}
    for name, cage in chosen.items():
        large = level_near(cage, 6e6 if gpu else 1.5e6)
        for (size, rows), level in zip(warm.items(), (large, max(large - 2, 2), 1), strict=True):
            refiner = sl.Refiner(cage, level, device=device)
            case = f"{name}, level {level}: {refiner.vertex_count:,}"
            peer = opensubdiv.library() and opensubdiv.time_refine(cage, level, 20, device.queue if gpu else None)
            points = device.array(cage.points) if gpu else cage.points
            rows.append((case, best(lambda r=refiner, p=points: r(p), device), *fastest(peer, gpu)))
            if size == "large":
                cold.append(
                    (case, best(from_scratch(cage, large, device), device), peer and peer["cold"], "OpenSubdiv")
                )

    heading("Cage to refined points and faces")
    for times in cold:
        row(*times, must=50 if gpu else 8)
    for size, rows in warm.items():
        heading(f"New cage points, {size}")
        for times in rows:
            row(*times, **{"must": 3 if gpu else 8} if size == "large" else {"within": 3e-5} if gpu else {"must": 2})


def python_peers(device, chosen):
    heading("Loop subdivision from NumPy to NumPy, in float64")
    for name, cage in chosen.items():
        if cage.scheme != "loop":
            continue
        level, points, faces = level_near(cage, 7e5), cage.points.astype(float), cage.faces.astype(int)
        ours = best(lambda p=points, f=faces, n=level: sl.Mesh(p, f, scheme="loop").subdivide(n, device=device).faces)
        for module, function in ("igl", "loop"), ("trimesh.remesh", "subdivide_loop"):
            try:
                loop = getattr(importlib.import_module(module), function)
                peer = best(lambda f=loop, a=(points, faces, level): f(*a), least=1)
            except ImportError:
                peer = None
            row(f"{name}, beside {module.split('.')[0]}, level {level}", ours, peer, f"{module}.{function}")


def level_near(cage, vertices):
    """The level with the nearest number of vertices, by ratio."""
    level, count = 1, len(cage.polygons.corners) * (2 / 3 if cage.scheme == "loop" else 1)
    while count * 2 < vertices:
        level, count = level + 1, count * 4
    return level


def fastest(peer, gpu):
    """The time and the name of OpenSubdiv's best path on this kind of device."""
    paths = [path for path in (("opencl", "cuda") if gpu else ("primvar", "cpu", "omp")) if path in (peer or ())]
    if not paths:
        return None, "OpenSubdiv for this device"
    path = min(paths, key=peer.get)
    return peer[path], f"OpenSubdiv ({path})"


def from_scratch(cage, level, device):
    rebuild = cages.rebuilder(cage)

    def on_device():
        refiner = sl.Refiner(rebuild(), level, device=device)
        return refiner(device.array(cage.points)), refiner.device_faces

    return on_device if device.kind != "cpu" else lambda: rebuild().subdivide(level, device=device).faces
