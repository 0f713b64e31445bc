"""Uniform refinement: beside OpenSubdiv, beside the Python libraries, and in tiles."""

from functools import partial

import subdivlab as sl
from benchmarks import cages, opensubdiv
from benchmarks.peers import fastest_path, optional_module
from benchmarks.report import Comparison, best, heading, row

# About how many vertices a large result has.
CPU_VERTICES = 1_500_000
GPU_VERTICES = 6_000_000
PYTHON_PEER_VERTICES = 700_000

PYTHON_PEERS = {"igl": "loop", "trimesh.remesh": "subdivide_loop"}  # Each module's function for Loop subdivision.
TILED_FACES = 3_900
TILED_LEVEL = 9


def run(device, chosen):
    """`chosen` maps names to cages."""
    on_gpu = device.kind != "cpu"
    from_cage = []
    new_points = {"large": [], "a sixteenth as many": [], "level 1": []}
    for name, cage in chosen.items():
        large_level = cages.level_near(cage, GPU_VERTICES if on_gpu else CPU_VERTICES)
        levels = {"large": large_level, "a sixteenth as many": max(large_level - 2, 2), "level 1": 1}
        for size, level in levels.items():
            refiner = sl.Refiner(cage, level, device=device)
            case = f"{name}, level {level}: {refiner.vertex_count:,}"
            peer_times = time_opensubdiv(device, cage, level, runs=20)
            peer, peer_name = fastest_path(peer_times, on_gpu)
            points = device.array(cage.points) if on_gpu else cage.points
            ours = best(partial(refiner, points), device)
            new_points[size].append(Comparison(case, ours, peer, peer_name))
            if size == "large":
                ours = time_from_cage(device, cage, level)
                from_cage.append(Comparison(case, ours, peer_times.get("cold"), "OpenSubdiv"))

    heading("Cage to refined points and faces")
    for comparison in from_cage:
        row(*comparison, must=50 if on_gpu else 8)
    for size, comparisons in new_points.items():
        heading(f"New cage points, {size}")
        for comparison in comparisons:
            if size == "large":
                row(*comparison, must=3 if on_gpu else 8)
            elif on_gpu:
                row(*comparison, within=30e-6)  # So small a job takes a GPU about as long as launching it does.
            else:
                row(*comparison, must=2)


def time_opensubdiv(device, cage, level, runs):
    """OpenSubdiv's times by name. There are none if it is not installed."""
    if not opensubdiv.library():
        return {}
    queue = None if device.kind == "cpu" else device.queue
    return opensubdiv.time_refine(cage, level, runs, queue)


def time_from_cage(device, cage, level):
    """Our time from plain arrays to refined points and faces. On a GPU, the results stay there."""
    rebuild = cages.rebuilder(cage)

    def to_numpy():
        return rebuild().subdivide(level, device=device).faces

    def to_device():
        refiner = sl.Refiner(rebuild(), level, device=device)
        return refiner(device.array(cage.points)), refiner.device_faces

    return best(to_numpy if device.kind == "cpu" else to_device, device)


def python_peers(device, chosen):
    """Only the cages of `chosen` that use Loop's scheme play a part."""

    def subdivide(points, faces, level):
        return sl.Mesh(points, faces, scheme="loop").subdivide(level, device=device).faces

    heading("Loop subdivision from NumPy to NumPy, in float64")
    for name, cage in chosen.items():
        if cage.scheme != "loop":
            continue
        level = cages.level_near(cage, PYTHON_PEER_VERTICES)
        points = cage.points.astype(float)
        faces = cage.faces.astype(int)
        ours = best(partial(subdivide, points, faces, level))
        for module_name, function_name in PYTHON_PEERS.items():
            module = optional_module(module_name)
            peer = None
            if module:
                peer = best(partial(getattr(module, function_name), points, faces, level), least=1)
            package = module_name.split(".")[0]
            row(f"{name}, beside {package}, level {level}", ours, peer, f"{module_name}.{function_name}")


def tiles(device, chosen):
    """A billion faces, from a cage of its own. Run it alone, since the peak of memory is the whole process's."""
    import resource  # Windows has no such module, and can still run the suites above.

    heading("Tiles")
    stream = cages.creased(TILED_FACES).tiles(TILED_LEVEL, device=device)
    seconds = best(lambda: sum(len(tile.faces) for tile in stream), seconds=0, least=1)
    peak_kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    row(f"{stream.face_count:,} faces, {peak_kilobytes / 1e6:.1f} GB at most", seconds)
