"""Fits with the defaults, judged against the surface that was scanned. Spot is about 1.7 long."""

import numpy as np
import pytest
from scipy.spatial import KDTree

import subdivlab as sl


@pytest.fixture(scope="module")
def spot(shared):
    return sl.load(shared / "meshes/spot_control_mesh.obj", attributes={})


def scan(cage, count, noise=0):
    surface = sl.LimitSurface(cage)
    points = surface.evaluate(*surface.sample(count)).points
    return points + np.random.default_rng(0).normal(0, noise, points.shape)


def with_outliers(points, count):
    return np.vstack([points, np.random.default_rng(1).uniform(-1.2, 1.2, (count, 3))])


def bent(cage, amount):
    return cage.replace(points=cage.points + amount * np.sin(3 * cage.points[:, [1, 2, 0]] + 1))


def folded_and_furthest(cage, truth):
    """The share of the area that is inside out, and the largest distance from the true surface."""
    surface = sl.LimitSurface(cage)
    at = surface.evaluate(*surface.sample(20_000, seed=1))
    near = sl.LimitSurface(truth).closest(at.points)
    return np.mean((at.normals * near.normals).sum(axis=1) < 0), near.distance.max()


@pytest.mark.parametrize(("count", "noise"), [(10_000, 0.005), (10_000, 0.017), (500, 0.005)])
def test_noise_does_not_fold_a_cage_that_is_right_already(spot, count, noise):
    folded, furthest = folded_and_furthest(sl.fit(spot.subdivide(1), scan(spot, count, noise)), spot)
    assert folded < 0.001
    assert furthest < noise


def test_noise_that_is_thicker_than_its_fins_does_not_fold_a_fish(shared):
    fish = sl.load(shared / "meshes/fish_control_mesh.obj", attributes={})
    noise = 0.03 * np.ptp(fish.points, axis=0).max()
    folded, furthest = folded_and_furthest(sl.fit(fish.subdivide(1), scan(fish, 10_000, noise)), fish)
    assert folded < 0.005
    assert furthest < 1.5 * noise


def test_a_bent_cage_comes_nearer_than_the_noise(spot):
    points = with_outliers(scan(spot, 10_000, 0.005), 300)
    folded, furthest = folded_and_furthest(sl.fit(bent(spot.subdivide(1), 0.05), points), spot)
    assert folded < 0.001
    assert furthest < 0.01


BALLS = {
    "coarse": (sl.shapes.cube(), 3),
    "fine": (sl.shapes.cube(), 5),
    "loop": (sl.shapes.icosahedron(scheme="loop"), 3),
}


@pytest.mark.parametrize(("ball", "level"), BALLS.values(), ids=BALLS)
def test_an_ellipsoid_becomes_spot_with_no_web_between_head_and_back(spot, ball, level):
    points, ball = scan(spot, 5000, 0.005), ball.subdivide(level)
    on_sphere = ball.points / np.linalg.norm(ball.points, axis=1, keepdims=True)
    start = ball.replace(points=on_sphere * np.ptp(points, axis=0) / 2 + (points.min(axis=0) + points.max(axis=0)) / 2)
    folded, furthest = folded_and_furthest(sl.fit(start, points), spot)
    assert folded < 0.02
    assert furthest < 0.08


def test_half_a_scan_leaves_the_other_half_in_place(spot):
    cage = spot.subdivide(1)
    points = scan(spot, 10_000, 0.002) * 1.05
    points = points[points[:, 0] > 0]
    fitted = sl.fit(cage, with_outliers(points, 50))
    assert np.sqrt(np.mean(sl.LimitSurface(fitted).closest(points).distance ** 2)) < 0.003
    assert np.abs(fitted.points - cage.points)[cage.points[:, 0] < -0.2].max() < 0.01


def test_one_view_of_a_clean_scan_leaves_the_far_side_in_place(spot):
    truth = sl.LimitSurface(bent(spot, 0.035))
    at = truth.evaluate(*truth.sample(10_000))
    points = at.points[at.normals[:, 0] > 0.2]
    start = sl.LimitSurface(spot.subdivide(1))
    fitted = sl.LimitSurface(sl.fit(start.cage, points))
    before, after = (surface.evaluate(*start.sample(5000)).points for surface in (start, fitted))
    is_far = KDTree(points).query(before)[0] > 0.25
    assert np.linalg.norm(after - before, axis=1)[is_far].max() < 0.012
    assert np.quantile(fitted.closest(points).distance, 0.95) < 1e-3


@pytest.mark.parametrize("side", [3, 8])
def test_a_sheet_grows_to_the_points_beyond_its_rim(side):
    sheet = sl.shapes.grid(side)
    points = scan(sheet, 500) * [1.1, 1.1, 1]
    assert sl.LimitSurface(sl.fit(sheet, points)).closest(points).distance.max() < 1e-3


def test_a_sparse_part_is_not_drawn_to_a_dense_one(spot):
    points = scan(spot, 40_000, 0.003)
    points = points[(points[:, 1] > 0.1) | (np.arange(len(points)) % 20 == 0)]
    folded, furthest = folded_and_furthest(sl.fit(bent(spot.subdivide(1), 0.03), points), spot)
    assert folded < 0.001
    assert furthest < 0.015


def test_the_gaps_between_a_scanners_lines_are_no_webs(spot):
    points = scan(spot, 100_000)
    fitted = sl.fit(bent(spot.subdivide(1), 0.03), points[points[:, 2] % 0.06 < 0.004])
    folded, furthest = folded_and_furthest(fitted, spot)
    assert folded < 0.001
    assert furthest < 0.01


def test_a_clump_of_outliers_is_no_feature(spot):
    clump = np.random.default_rng(1).normal([0.7, 0.5, 0], 0.01, (30, 3))
    fitted = sl.fit(bent(spot.subdivide(1), 0.02), np.vstack([scan(spot, 10_000, 0.005), clump]))
    assert folded_and_furthest(fitted, spot)[1] < 0.02


@pytest.mark.parametrize("scale", [0.1, 6])
def test_a_cage_of_another_size_grows_or_shrinks(scale):
    truth = sl.shapes.cube().subdivide(2)
    fitted = sl.fit(truth.replace(points=scale * truth.points), scan(truth, 3000, 0.003))
    assert folded_and_furthest(fitted, truth)[1] < 0.01


def test_a_small_feature_is_not_taken_for_outliers():
    cage = sl.shapes.torus(32, 12)
    truth = cage.replace(points=cage.points + np.where(np.arange(len(cage.points))[:, None] == 0, [0.3, 0, 0], 0))
    assert folded_and_furthest(cage, truth)[1] > 0.05
    assert folded_and_furthest(sl.fit(cage, scan(truth, 10_000, 0.002)), truth)[1] < 0.015


CLEAN = {
    "torus": sl.shapes.torus(),
    "float32": sl.shapes.torus().replace(points=sl.shapes.torus().points.astype("f4")),
    "creased": sl.shapes.cube(creases={(0, 1): 2.5, (1, 2): 10}),
    "open": bent(sl.shapes.grid(4), 0.2),
    "loop": sl.shapes.icosahedron(scheme="loop"),
    "bilinear": sl.shapes.cone(5, scheme="bilinear"),
    "pole": sl.shapes.cone(34),
    "edited": sl.shapes.cube(edits=[sl.Edit(1, [0], [0, 0, 0.1]), sl.Edit(1, [20], [0, 0, -1.1], op="set")]),
}


@pytest.mark.parametrize("name", CLEAN)
def test_clean_points_are_met_within_ten_iterations(name):
    truth = CLEAN[name]
    points = scan(truth, 2000)
    fitted = sl.fit(bent(truth, 0.02), points, iterations=10)
    assert sl.LimitSurface(fitted).closest(points).distance.max() < 5e-5 * np.ptp(points, axis=0).max()


def test_outliers_do_not_pull_at_clean_points():
    truth, steps = sl.shapes.torus(), []
    points = scan(truth, 2000)
    sl.fit(bent(truth, 0.05), with_outliers(points, 20), callback=steps.append)
    assert steps[-1].iteration <= 10
    assert steps[-1].distance[:2000].max() < 5e-5 * np.ptp(points, axis=0).max()


def test_outliers_do_not_draw_out_a_rim():
    truth = bent(sl.shapes.grid(8), 0.15)
    fitted = sl.fit(bent(truth, 0.01), with_outliers(scan(truth, 2000), 100))
    assert folded_and_furthest(fitted, truth)[1] < 0.03


def test_normals_keep_the_sides_of_a_thin_plate_apart():
    plate = sl.shapes.cube().subdivide(3)
    plate = plate.replace(points=plate.points * [1, 1, 0.04])
    points = scan(plate, 4000, 0.001)
    normals = sl.LimitSurface(plate).closest(points).normals
    start = plate.replace(points=plate.points + np.sin(3 * plate.points[:, :1]) * [0, 0, 0.2])
    assert folded_and_furthest(sl.fit(start, points), plate)[0] > 0.1
    folded, furthest = folded_and_furthest(sl.fit(start, points, normals=normals), plate)
    assert folded < 0.07
    assert furthest < 0.04


def test_normals_may_face_the_other_way_than_the_cage():
    truth = sl.shapes.torus()
    points = scan(truth, 2000, 0.002)
    normals = sl.LimitSurface(truth).closest(points).normals
    fits = [sl.fit(bent(truth, 0.05), points, normals=sign * normals) for sign in (1, -3)]
    assert folded_and_furthest(fits[0], truth)[1] < 0.005
    np.testing.assert_allclose(fits[1].points, fits[0].points, atol=1e-6)
