import numpy as np
import pytest

import subdivlab as sl


def test_a_fit_converges_around_fixed_vertices():
    cage, steps = sl.shapes.torus(), []
    surface = sl.LimitSurface(cage)
    points = cage.points + np.random.default_rng(0).normal(size=cage.points.shape) * 0.05
    points[:2] = cage.points[:2]
    target = surface.evaluate(*surface.sample(2000)).points
    fitted = sl.fit(cage.replace(points=points), target, fixed=[0, 1], callback=steps.append)
    assert steps[-1].error < steps[0].error / 100
    assert (fitted.points[:2] == cage.points[:2]).all()


BAD_OPTIONS = [
    {"smoothness": "1"},
    {"smoothness": -1},
    {"fixed": [8]},
    {"fixed": [True, False]},
    {"iterations": -1},
    {"normals": np.eye(2, 3)},
    {"normals": np.full((3, 3), np.nan)},
    {"weights": [1, 1]},
    {"weights": [1, -1, 1]},
    {"weights": [0, 0, 0]},
]


@pytest.mark.parametrize("options", BAD_OPTIONS)
def test_a_fit_names_the_option_at_fault(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sl.fit(sl.shapes.cube(), np.eye(3), **options)


def test_a_fit_refuses_complex_points():
    with pytest.raises(TypeError, match="target_points must hold real numbers"):
        sl.fit(sl.shapes.cube(), np.eye(3) * 1j)


def test_a_callback_cannot_disturb_a_fit():
    def meddle(step):
        with pytest.raises(ValueError, match="read-only"):
            step.distance[:] = 0
        with pytest.raises(AttributeError):
            step.error = 0
        step.distance.flags.writeable = True
        step.distance[:] = 0

    cage = sl.shapes.cube()
    fits = [sl.fit(cage, cage.points, iterations=2, callback=callback) for callback in (None, meddle)]
    np.testing.assert_array_equal(fits[0].points, fits[1].points)


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 1e3), ("f8", 1e11)])
def test_a_far_fit_is_as_good_as_a_near_one(dtype, offset):
    cage = sl.shapes.grid(3)
    flat = sl.LimitSurface(cage)
    # Some points lie beyond the rim, where offsets are not along the normals.
    target = flat.evaluate(*flat.sample(500)).points * [1.1, 1.1, 1]

    def error(shift):
        start = cage.replace(points=(cage.points + shift).astype(dtype))
        fitted = sl.fit(start, target + shift, fixed=[5])
        assert (fitted.points[5] == start.points[5]).all()
        surface = sl.LimitSurface(fitted.replace(points=fitted.points.astype("f8") - shift))
        return surface.closest(target).distance.max()

    assert error(0) < 1e-3
    assert error(offset) < 1e-3


def bent_ring(dtype="f8"):
    """A torus, and 2,000 points of another."""
    cage = sl.shapes.torus()
    surface = sl.LimitSurface(cage.replace(points=cage.points + 0.1 * np.sin(3 * cage.points[:, [1, 2, 0]])))
    return cage.replace(points=cage.points.astype(dtype)), surface.evaluate(*surface.sample(2000)).points


@pytest.mark.parametrize(("dtype", "scale"), [("f8", 2.0**-400), ("f8", 2.0**400), ("f4", 2.0**-80), ("f4", 2.0**80)])
def test_a_fit_has_the_same_bits_at_any_scale(dtype, scale):
    cage, points = bent_ring(dtype)
    scaled = sl.fit(cage.replace(points=cage.points * scale), points * scale, iterations=3)
    assert scaled.points.dtype == dtype
    np.testing.assert_array_equal(scaled.points / scale, sl.fit(cage, points, iterations=3).points)


def test_a_step_reports_both_distances():
    sheet, steps = sl.shapes.grid(4), []
    surface = sl.LimitSurface(sheet)
    points = surface.tessellate(5).points + np.array([0, 0, 0.25])
    sl.fit(sheet, points[points[:, 0] <= 0], iterations=2, callback=steps.append)
    first = steps[0]
    assert first.error == pytest.approx(0.25)
    # Half of the sheet is under the points, and the other half runs on for 1 beyond them.
    assert first.surface_distance.max() == pytest.approx(np.hypot(1, 0.25), rel=0.02)
    assert first.surface_error == pytest.approx(np.sqrt(0.25**2 + 1 / 6), rel=0.01)
    for step in steps:
        exact = sl.LimitSurface(step.cage).closest(points[points[:, 0] <= 0]).distance
        np.testing.assert_allclose(step.distance, exact, atol=1e-8)


def test_weights_say_how_much_each_point_counts():
    sheet = sl.shapes.grid(2)
    points = sl.LimitSurface(sheet).tessellate(4).points
    layers = np.vstack([points + np.array([0, 0, height]) for height in (0.01, -0.01, 0.02)])
    fitted = sl.fit(sheet, layers, weights=np.repeat([300, 100, 0], len(points)))
    np.testing.assert_allclose(fitted.points[:, 2], 0.005, atol=5e-4)


@pytest.mark.parametrize("has_extras", [False, True])
def test_a_repeated_point_counts_once(has_extras):
    (cage, points), rng, steps = bent_ring(), np.random.default_rng(0), []
    scan = {"target_points": points + rng.normal(0, 0.01, points.shape)}
    copies = np.r_[np.arange(2000), rng.integers(2000, size=6000)]
    if has_extras:
        scan |= {"normals": sl.LimitSurface(cage).closest(points).normals, "weights": rng.integers(2, size=2000)}
    once = sl.fit(cage, **scan, iterations=4)
    repeated = sl.fit(cage, **{name: scan[name][copies] for name in scan}, iterations=4, callback=steps.append)
    np.testing.assert_allclose(repeated.points, once.points, atol=1e-4)
    exact = sl.LimitSurface(repeated).closest(scan["target_points"][copies]).distance
    np.testing.assert_allclose(steps[-1].distance, exact, atol=1e-5)


def test_fixed_may_be_a_mask():
    cage, points = bent_ring()
    mask = cage.points[:, 0] > 0
    fitted = sl.fit(cage, points, fixed=mask, iterations=2)
    np.testing.assert_array_equal((fitted.points == cage.points).all(axis=1), mask)


def test_a_given_smoothness_makes_neighbours_move_alike():
    cage, points = bent_ring()
    spreads = [np.ptp(sl.fit(cage, points, smoothness=given).points - cage.points, axis=0) for given in (0, 1e4)]
    assert spreads[0].min() > 0.1
    assert spreads[1].max() < 1e-3


@pytest.mark.parametrize("points", [[[0, 0, 1]], np.eye(3), np.tile([0.0, 0, 1], (500, 1))], ids=len)
def test_a_few_points_are_met(points):
    assert sl.LimitSurface(sl.fit(sl.shapes.cube(), points)).closest(points).distance.max() < 1e-4


def test_a_stray_point_or_an_unused_vertex_may_be_anywhere():
    cage, points = bent_ring()
    loose = sl.Mesh(np.vstack([cage.points, [1e12, 0, 0]]), cage.faces)
    fitted = sl.fit(loose, np.vstack([points, [0, 1e9, 0]]))
    assert fitted.points[-1].tolist() == [1e12, 0, 0]
    assert sl.LimitSurface(sl.Mesh(fitted.points[:-1], cage.faces)).closest(points).distance.max() < 1e-4


def test_a_cage_with_no_surface_is_refused():
    with pytest.raises(sl.MeshError, match="no surface"):
        sl.fit(sl.shapes.cube(holes=range(6)), np.eye(3))
