"""Every public feature on cages of every kind, through NumPy and through device arrays."""

import importlib
import importlib.util
import pickle
from functools import partial

import numpy as np

import subdivlab as sl
from benchmarks import cages
from benchmarks.refinement import level_near
from benchmarks.report import best, heading, row

SAMPLES = 100_000


def run(device, chosen):
    """It has cages of its own, in place of `chosen`."""
    for name, make in CAGES.items():
        cage = make()
        cage = cage.replace(points=cage.points.astype(np.float32))
        heading(f"Features: {name}")
        for group in meshes, refining, limits, queries:
            for feature, call in group(device, cage):
                row(feature, best(call, device, seconds=0.05, least=1))


CAGES = {
    "cube": sl.shapes.cube,
    "UVs": lambda: cages.decorated(cages.smooth(3_000)),
    "n-gons": partial(cages.mixed, 24_000),
    "creases": partial(cages.creased, 24_000),
    "scan": partial(cages.triangles, 100_000),
    "million": partial(sl.shapes.torus, 1000, 1000),
}


def meshes(device, cage):
    rebuild = cages.rebuilder(cage)
    yield "`Mesh` and its edges", lambda: rebuild().edges
    for name in "welded", "oriented", "triangulated", "creased":
        yield f"`{name}`", getattr(cage, name)
    yield "`normals`, first call", lambda: rebuild().normals(device=device)
    yield "pickle and unpickle", lambda: pickle.loads(pickle.dumps(cage))


def refining(device, cage):
    level = level_near(cage, 1.5e6)
    refiner, points = sl.Refiner(cage, level, device=device), device.array(cage.points)
    fine, on_device = refiner(cage.points), refiner(points)
    yield "`subdivide`, with attributes", lambda: cage.subdivide(level, device=device).faces
    yield (
        "`tiles`, a level deeper",
        lambda: [len(tile.faces) for tile in cage.tiles(level + 1, 2 * 10**6, device=device)],
    )
    yield "`Refiner`", lambda: refiner(cage.points)
    yield "`Refiner`, device arrays", lambda: refiner(points)
    yield "`transposed`", lambda: refiner.transposed(fine)
    yield "`transposed`, device arrays", lambda: refiner.transposed(on_device)
    yield "`Refiner.stencils`", refiner.stencils
    table = refiner.stencils()
    yield "`stencils @`", lambda: table @ cage.points
    yield "`stencils @`, device arrays", lambda: table @ points


def limits(device, cage):
    rebuild, surface = cages.rebuilder(cage), sl.LimitSurface(cage, device=device)
    face, uv = surface.sample(SAMPLES)
    uv = uv.astype(np.float32) * np.float32(1 - 1e-6)
    on_device = device.array(face), device.array(uv)
    yield "`LimitSurface`", lambda: sl.LimitSurface(rebuild(), device=device)
    yield "`replace`", lambda: surface.replace(points=cage.points)
    yield "`sample`", lambda: surface.sample(SAMPLES)
    yield "`evaluate`", lambda: surface.evaluate(face, uv)
    yield "`evaluate`, device arrays", lambda: surface.evaluate(*on_device)
    yield "`evaluate`, curvatures", lambda: surface.evaluate(face, uv, 2).mean_curvature
    yield "`LimitSurface.stencils`", lambda: surface.stencils(face, uv)
    yield "`tessellate`", lambda: surface.tessellate(level_near(cage, SAMPLES))


def queries(device, cage):
    surface, random = sl.LimitSurface(cage, device=device), np.random.default_rng(0)
    at = surface.evaluate(*surface.sample(SAMPLES))
    near = (at.points + 0.01 * random.normal(size=at.points.shape)).astype(np.float32)
    origins, directions, scene = near + at.normals, -at.normals, sl.Scene([sl.Instance(surface)])
    on_device = list(map(device.array, (near, origins, directions)))
    yield "`closest`", lambda: surface.closest(near)
    yield "`closest`, device arrays", lambda: surface.closest(on_device[0])
    yield "`raycast`", lambda: scene.raycast(origins, directions)
    yield "`raycast`, device arrays", lambda: scene.raycast(*on_device[1:])
    if len(cage.points) < SAMPLES / 2:
        yield "`fit`, 5 iterations", lambda: sl.fit(cage, near, iterations=5, device=device)
    yield "`interpolate`", lambda: sl.interpolate(cage, device=device)


def gradients(device, chosen):
    """Forward and backward, beside a sparse matrix in PyTorch that is already built."""
    heading("Gradients through PyTorch")
    if not importlib.util.find_spec("torch"):
        return print("PyTorch is not installed")
    torch = importlib.import_module("torch")

    def compare(case, cage, function, table):
        points, weights = torch.tensor(cage.points, requires_grad=True), torch.ones(table.shape[0], 3)
        rows = table.to_scipy()
        matrix = torch.sparse_csr_tensor(rows.indptr, rows.indices, rows.data, rows.shape)
        peer = best(lambda: (matrix @ points).backward(weights), least=2)
        row(case, best(lambda: function(points).backward(weights)), peer, "torch.sparse", must=1)

    for name, cage in chosen.items():
        refiner, surface = (
            sl.Refiner(cage, level_near(cage, 1.5e6), device=device),
            sl.LimitSurface(cage, device=device),
        )
        compare(f"{name}, refinement", cage, refiner, refiner.stencils())
        at = surface.sample(SAMPLES)
        table = surface.stencils(*at, derivatives=0)
        compare(f"{name}, fixed samples", cage, table.apply, table)
        compare(f"{name}, limit", cage, lambda x, s=surface, at=at: s.replace(points=x).evaluate(*at, 0).points, table)


def tiles(device, chosen):
    """A billion faces. Run it alone, since the peak is the process's."""
    import resource

    heading("Tiles")
    cage = cages.creased(3_900)
    stream = cage.tiles(9, device=device)
    seconds = best(lambda: sum(len(tile.faces) for tile in stream), seconds=0, least=1)
    row(
        f"{stream.face_count:,} faces, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB at most",
        seconds,
    )
