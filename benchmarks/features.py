"""Every public feature on cages of every kind, through NumPy, device arrays and tensors.

Each function below `run` prepares one group of features, and yields the name of each with the call to time.
"""

import pickle
from functools import partial

import numpy as np

import subdivlab as sl
from benchmarks import cages
from benchmarks.peers import optional_module
from benchmarks.report import best, heading, row

torch = optional_module("torch")

SAMPLES = 100_000
REFINED_VERTICES = 1_500_000
FACES_PER_TILE = 2_000_000
TOLERANCE = 1e-4  # of the cage's diagonal
MOST_FACES_FOR_MATRICES = 30_000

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
    groups = [mesh_features, model_features, refinement_features, limit_features, mesher_features, query_features]
    if torch:
        groups.append(tensor_features)
    for name, make_cage in CAGES.items():
        cage = make_cage()
        cage = cage.replace(points=cage.points.astype(np.float32))
        heading(f"Features: {name}")
        for group in groups:
            for feature, call in group(device, cage):
                row(feature, best(call, device, seconds=0.05, least=2))


def mesh_features(device, cage):
    rebuild = cages.rebuilder(cage)
    yield "`Mesh` and its edges", lambda: rebuild().edges
    yield "`welded`", cage.welded
    yield "`oriented`", cage.oriented
    yield "`triangulated`", cage.triangulated
    yield "`creased`", cage.creased
    yield "`normals`, first call", lambda: rebuild().normals(device=device)
    yield "pickle and unpickle", lambda: pickle.loads(pickle.dumps(cage))


def model_features(device, cage):
    opened = sl.model.delete(cage, 0)
    aside = sl.model.transform(cage, [[1, 0, 0, 9], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    yield "`extrude`", lambda: sl.model.extrude(cage, 0, 0.1)
    yield "`inset`", lambda: sl.model.inset(cage, 0, 1e-5)
    yield "`cut_loop`", lambda: sl.model.cut_loop(cage, cage.edges[0])
    yield "`delete`", lambda: sl.model.delete(cage, 0)
    yield "`fill`", lambda: sl.model.fill(opened)
    yield "`mirror`", lambda: sl.model.mirror(aside)
    yield "`join`", lambda: sl.model.join([cage, aside])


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
    yield "`area`, of new points", lambda: surface.replace(points=cage.points).area()
    yield "`volume`, of new points", lambda: surface.replace(points=cage.points).volume()
    if len(cage.faces) <= MOST_FACES_FOR_MATRICES:
        yield "`quadrature`", surface.quadrature
        yield "`mass_matrix`", surface.mass_matrix


def mesher_features(device, cage):
    surface = sl.LimitSurface(cage, device=device)
    level = cages.level_near(cage, SAMPLES)
    tolerance = TOLERANCE * diagonal_of(cage)
    fine = cage.subdivide(level, device=device)
    export = sl.Mesh(fine.points, fine.faces)

    def ripples(points, normals):
        return 30 * tolerance * np.sin(20 * points[:, 1])

    yield "`tessellate`, at a level", lambda: surface.tessellate(level)
    yield "`tessellate`, at a level, displaced", lambda: surface.tessellate(level, displacement=ripples)
    yield "`tessellate`, to a tolerance", lambda: surface.tessellate(tolerance=tolerance)
    yield (
        "`tessellate`, to a tolerance, displaced",
        lambda: surface.tessellate(tolerance=tolerance, displacement=ripples),
    )
    yield "`unsubdivide`", lambda: sl.unsubdivide(export, device=device)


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


def tensor_features(device, cage):
    """Each goes forward, and back to the cage's points."""
    place = "cuda" if device.kind == "gpu" and torch.cuda.is_available() else "cpu"
    points = torch.tensor(cage.points, device=place, requires_grad=True)
    refiner = sl.Refiner(cage, cages.level_near(cage, REFINED_VERTICES), device=device)
    plain = sl.LimitSurface(cage, device=device)
    face, uv = plain.sample(SAMPLES)
    samples = plain.evaluate(face, uv)
    normals = torch.tensor(samples.normals, device=place)
    above = torch.tensor(samples.points, device=place) + 0.01 * normals
    face = torch.tensor(face, device=place)
    uv = torch.tensor(uv, device=place)
    tolerance = TOLERANCE * diagonal_of(cage)

    def passes(function):
        """The call to time, for a function of a surface."""
        return lambda: torch.autograd.grad(function(plain.replace(points=points)).sum(), points)[0].cpu()

    def depths(surface):
        hits = sl.Scene([sl.Instance(surface)]).raycast(above, -normals)
        return hits.t[hits.face >= 0]

    yield "`Refiner`, tensors", passes(lambda surface: refiner(points))
    yield "`evaluate`, tensors", passes(lambda surface: surface.evaluate(face, uv).points)
    yield "`evaluate`, normals, tensors", passes(lambda surface: surface.evaluate(face, uv).normals)
    yield "`evaluate`, curvatures, tensors", passes(lambda surface: surface.evaluate(face, uv, 2).mean_curvature)
    yield "`area`, tensors", passes(lambda surface: surface.area())
    yield "`volume`, tensors", passes(lambda surface: surface.volume())
    yield (
        "`tessellate`, to a tolerance, tensors",
        passes(lambda surface: surface.tessellate(tolerance=tolerance).points),
    )
    yield "`closest`, tensors", passes(lambda surface: surface.closest(above).distance)
    yield "`raycast`, tensors", passes(depths)


def diagonal_of(cage):
    return float(np.linalg.norm(np.ptp(cage.points, axis=0)))
