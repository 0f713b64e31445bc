from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

import subdivlab as sl
from subdivlab.compute.device import runtime_of
from subdivlab.query import order
from tests.cages import random_cage, random_samples

CLOSED = {
    "creased": lambda: sl.shapes.cube(creases={(0, 1): 10, (1, 2): 2.5}, corners={6: 10}),
    "loop": lambda: sl.shapes.icosahedron(scheme="loop"),
    "triangles": sl.shapes.octahedron,
    "bilinear": lambda: sl.shapes.cube(scheme="bilinear"),
}


def surface_of(cage, dtype="f4"):
    return sl.LimitSurface(cage.replace(points=cage.points.astype(dtype)))


def shifts(xs):
    transforms = np.tile(np.eye(4, dtype="f4"), (len(xs), 1, 1))
    transforms[:, 0, 3] = xs
    return transforms


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", CLOSED)
def test_no_ray_leaks_even_at_borders_and_vertices(name, dtype):
    surface = surface_of(CLOSED[name](), dtype)
    aims = np.vstack([surface.tessellate(4).points, np.random.default_rng(0).normal(size=(50_000, 3))])
    origin = np.array([0.01, 0.02, -0.03])
    hits = sl.Scene([sl.Instance(surface)]).raycast(origin, aims - origin)
    assert (hits.instance == 0).all()
    assert hits.t.dtype == surface.device.real(surface.cage.points.dtype)
    assert hits.t[:-50_000].max() < 1 + 2e-5  # it is less where the surface hides the aim
    assert np.abs(surface.evaluate(hits.face, hits.uv).points - hits.points).max() < 1e-5
    at = surface.evaluate(hits.face[-50_000:], hits.uv[-50_000:])
    assert np.quantile(np.abs(at.normals - hits.normals[-50_000:]), 0.999) < 1e-3


@pytest.mark.parametrize("seed", range(15))
def test_no_sample_of_a_tangled_cage_is_nearer_than_what_is_found(seed):
    surface, random = surface_of(random_cage(seed)), np.random.default_rng(seed)
    dense = surface.evaluate(*random_samples(surface, 50_000)).points
    dense = dense[np.isfinite(dense[:, 0])]
    points = random.uniform(-1.5, 1.5, (1000, 3))
    near = surface.closest(points)
    if not len(dense):
        assert (near.face == -1).all()
        return
    assert (near.distance <= KDTree(dense).query(points)[0] + 1e-5).all()
    assert np.abs(surface.evaluate(near.face, near.uv).points - near.points).max() < 5e-5
    hits = sl.Scene([sl.Instance(surface)]).raycast(points, dense[:1000] - points)
    assert (hits.t <= 1.001).mean() > 0.998  # rounding may turn a grazing ray aside


def test_hits_and_nearest_points_lie_on_the_oracles_surface(oracle):
    cage = sl.shapes.whale()
    surface, size = surface_of(cage), np.ptp(cage.points, axis=0).max()
    points = np.random.default_rng(0).normal(size=(2000, 3)) * size / 3
    hits = sl.Scene([sl.Instance(surface)]).raycast(points, cage.points.mean(axis=0) - points)
    for found in hits, surface.closest(points):
        seen = found.face >= 0
        truth = oracle.limit(cage, found.face[seen], found.uv[seen])[0]
        assert np.abs(truth - found.points[seen]).max() < 1e-5 * size


@pytest.mark.slow
def test_a_million_rays_from_inside_spot_all_hit_and_a_fit_recovers_it(shared):
    cage, random = sl.load(shared / "meshes/spot_control_mesh.obj"), np.random.default_rng(0)
    surface, points = surface_of(cage), random.uniform(-0.5, 0.5, (200, 3))
    inside = points[surface.closest(points, signed=True).distance.argmin()]
    assert (sl.Scene([sl.Instance(surface)]).raycast(inside, random.normal(size=(10**6, 3))).instance == 0).all()
    target = surface.evaluate(*surface.sample(5000)).points
    fitted = sl.fit(cage.replace(points=cage.points + random.normal(size=cage.points.shape) * 0.02), target)
    assert sl.LimitSurface(fitted).closest(target).distance.mean() < 1e-4


def test_signed_distance_is_that_of_a_box():
    points = np.random.default_rng(0).uniform(-2, 2, (3000, 3))
    beyond = np.abs(points) - 1
    truth = np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(axis=1).clip(max=0)
    assert np.allclose(surface_of(CLOSED["bilinear"]()).closest(points, signed=True).distance, truth, atol=1e-5)
    for cage in sl.shapes.grid(2), sl.shapes.cube(holes=[0]):
        with pytest.raises(sl.MeshError, match="closed"):
            surface_of(cage).closest(points, signed=True)


def test_instances_are_chosen_by_mask_index_and_a_count_on_the_device(device):
    surfaces, count = [surface_of(CLOSED["bilinear"]()), surface_of(CLOSED["loop"]())], 1000
    rows = np.arange(count)
    records = np.zeros(count, sl.Instance.RECORD)
    records["transform"], records["id"] = shifts(5 * rows)[:, :3], rows + 7
    records["mask"], records["surface"] = 1 + (rows == 3), rows % 2
    records["transform"][5], records["surface"][6] = 0, 9
    indices, used = device.array(np.r_[-1, count, rows].astype("i4")), device.array(np.int32([902]))
    scene = sl.Scene.from_records(surfaces, device.array(records), indices=indices, count=used)
    origins = np.c_[5 * rows, 0 * rows, 0 * rows + 9]
    hits = scene.raycast(origins, [0, 0, -1], mask=1)
    seen = (rows < 900) & ~np.isin(rows, [3, 5, 6])
    assert (hits.instance == np.where(seen, rows, -1)).all()
    assert (hits.id[seen] == rows[seen] + 7).all()
    assert np.allclose(hits.t[seen & (rows % 2 == 0)], 8)
    moved = scene.refit([each.replace(points=each.cage.points / 2) for each in surfaces])
    assert np.allclose(9 - moved.raycast(origins, [0, 0, -1]).t[seen], (9 - hits.t[seen]) / 2, atol=1e-4)


def test_ranges_holes_and_bad_input():
    scene = sl.Scene([sl.Instance(surface_of(CLOSED["bilinear"]()))])
    assert np.allclose(scene.raycast([0, 0, 5], [0, 0, -1], t_min=[0, 5, 0], t_max=[9, 9, 3]).t, [4, 6, np.inf])
    assert (scene.raycast([0, 0, 0], [[0, 0, 0], [np.nan, 0, 1], [np.inf, 0, 0]]).instance == -1).all()
    holed = sl.Scene([sl.Instance(surface_of(sl.shapes.cube(holes=[0])))])
    assert (holed.raycast([0, 0, 0], np.r_[np.eye(3), -np.eye(3)]).instance == -1).sum() == 1
    assert sl.Scene([]).raycast([0, 0, 0], [0, 0, 1]).instance == -1
    with pytest.raises(ValueError, match="singular"):
        sl.Scene([sl.Instance(scene.surfaces[0], np.diag([1, 0, 1, 1]))])


@pytest.mark.parametrize("name", ["creased", "loop"])
def test_sorting_a_large_batch_changes_no_result(name, device, monkeypatch):
    runtime = runtime_of(device)
    always = replace(runtime.tuning, least_cells_to_sort_rays=0, least_cells_to_sort_points=0)
    monkeypatch.setattr(runtime, "tuning", always)
    surface, count = surface_of(CLOSED[name]()), order.SORTED.start
    scene, random = sl.Scene([sl.Instance(surface)]), np.random.default_rng(0)
    points, limits = random.normal(size=(count, 3)), random.uniform(0.5, 1, count)
    points[:3] = [np.nan, 0, 0], [np.inf, 0, 0], [0, 0, 0]

    def answers(rows):
        found = (
            scene.raycast(points[rows], -points[rows], t_max=limits[rows]),
            surface.closest(points[rows], signed=True),
        )
        return [array for result in found for array in vars(result).values()]

    for whole, first, rest in zip(*map(answers, np.s_[:, :100, 100:]), strict=True):
        np.testing.assert_array_equal(whole, np.concatenate([first, rest]))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("cage", [sl.shapes.cube, CLOSED["loop"]])
def test_a_point_along_the_normal_of_a_long_thin_convex_surface_finds_its_foot(cage, dtype):
    surface = surface_of(cage().replace(points=cage().points * [10, 1, 0.2]), dtype)
    at, tolerance = surface.evaluate(*surface.sample(5000)), 1e-4 if dtype == "f4" else 1e-8
    heights = np.geomspace(1e-3, 5, 5000)
    points = at.points + heights[:, None] * at.normals
    assert np.abs(surface.closest(points).distance - heights).max() < tolerance
    assert np.abs(sl.Scene([sl.Instance(surface)]).raycast(points, -at.normals).t - heights).max() < tolerance
