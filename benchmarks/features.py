"""Every public feature on cages of every kind, through NumPy and through device arrays.

Each function below `run` prepares one group of features, and yields the name of each with the call to time.
"""

import pickle
from functools import partial

import numpy as np

import subdivlab as sl
from benchmarks import cages
from benchmarks.report import best, heading, row

SAMPLES = 100_000
REFINED_VERTICES = 1_500_000
FACES_PER_TILE = 2_000_000

CAGES = {
    "cube": sl.shapes.cube,
    "UVs": lambda: cages.decorated(cages.smooth(3_000)),
    "n-gons": partial(cages.mixed, 24_000),
    "creases": partial(cages.creased, 24_000),
    "scan": partial(cages.triangles, 100_000),
    "million": partial(sl.shapes.torus, 1000, 1000),
}


def run(device, chosen):
    """It has cages of its own, in place of `chosen`."""
    for name, make_cage in CAGES.items():
        cage = make_cage()
        cage = cage.replace(points=cage.points.astype(np.float32))
        heading(f"Features: {name}")
        for group in [mesh_features, refinement_features, limit_features, query_features]:
            for feature, call in group(device, cage):
                row(feature, best(call, device, seconds=0.05, least=1))


def mesh_features(device, cage):
    rebuild = cages.rebuilder(cage)
    yield "`Mesh` and its edges", lambda: rebuild().edges
    yield "`welded`", cage.welded
    yield "`oriented`", cage.oriented
    yield "`triangulated`", cage.triangulated
    yield "`creased`", cage.creased
    yield "`normals`, first call", lambda: rebuild().normals(device=device)
    yield "pickle and unpickle", lambda: pickle.loads(pickle.dumps(cage))


def refinement_features(device, cage):
    level = cages.level_near(cage, REFINED_VERTICES)
    refiner = sl.Refiner(cage, level, device=device)
    device_points = device.array(cage.points)
    refined = refiner(cage.points)
    device_refined = refiner(device_points)

    def visit_tiles():
        return [len(tile.faces) for tile in cage.tiles(level + 1, FACES_PER_TILE, device=device)]

    yield "`subdivide`, with attributes", lambda: cage.subdivide(level, device=device).faces
    yield "`tiles`, a level deeper", visit_tiles
    yield "`Refiner`", lambda: refiner(cage.points)
    yield "`Refiner`, device arrays", lambda: refiner(device_points)
    yield "`transposed`", lambda: refiner.transposed(refined)
    yield "`transposed`, device arrays", lambda: refiner.transposed(device_refined)
    yield "`Refiner.stencils`", refiner.stencils

    stencils = refiner.stencils()
    yield "`stencils @`", lambda: stencils @ cage.points
    yield "`stencils @`, device arrays", lambda: stencils @ device_points


def limit_features(device, cage):
    rebuild = cages.rebuilder(cage)
    surface = sl.LimitSurface(cage, device=device)
    face, uv = surface.sample(SAMPLES)
    uv = uv.astype(np.float32) * np.float32(1 - 1e-6)  # So that rounding leaves none outside its triangle.
    device_face = device.array(face)
    device_uv = device.array(uv)

    yield "`LimitSurface`", lambda: sl.LimitSurface(rebuild(), device=device)
    yield "`replace`", lambda: surface.replace(points=cage.points)
    yield "`sample`", lambda: surface.sample(SAMPLES)
    yield "`evaluate`", lambda: surface.evaluate(face, uv)
    yield "`evaluate`, device arrays", lambda: surface.evaluate(device_face, device_uv)
    yield "`evaluate`, curvatures", lambda: surface.evaluate(face, uv, derivatives=2).mean_curvature
    yield "`LimitSurface.stencils`", lambda: surface.stencils(face, uv)
    yield "`tessellate`", lambda: surface.tessellate(cages.level_near(cage, SAMPLES))


def query_features(device, cage):
    surface = sl.LimitSurface(cage, device=device)
    scene = sl.Scene([sl.Instance(surface)])

    # The points lie near the surface, and each ray comes down to one of them along the normal.
    face, uv = surface.sample(SAMPLES)
    samples = surface.evaluate(face, uv)
    noise = 0.01 * np.random.default_rng(0).normal(size=samples.points.shape)
    points = (samples.points + noise).astype(np.float32)
    origins = points + samples.normals
    directions = -samples.normals
    device_points = device.array(points)
    device_origins = device.array(origins)
    device_directions = device.array(directions)

    yield "`closest`", lambda: surface.closest(points)
    yield "`closest`, device arrays", lambda: surface.closest(device_points)
    yield "`raycast`", lambda: scene.raycast(origins, directions)
    yield "`raycast`, device arrays", lambda: scene.raycast(device_origins, device_directions)
    if len(points) > 2 * len(cage.points):  # A fit needs more points than it has vertices to place.
        yield "`fit`, 5 iterations", lambda: sl.fit(cage, points, iterations=5, device=device)
    yield "`interpolate`", lambda: sl.interpolate(cage, device=device)
