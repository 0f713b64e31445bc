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


@pytest.mark.parametrize("options", [{"smoothness": "1"}, {"smoothness": -1}, {"fixed": [8]}, {"iterations": -1}])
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
    target = flat.evaluate(*flat.sample(500)).points * [
        1.1,
        1.1,
        1,
    ]  # beyond the rim, where offsets are not along the normals

    def error(shift):
        start = cage.replace(points=(cage.points + shift).astype(dtype))
        fitted = sl.fit(start, target + shift, iterations=8, fixed=[5])
        assert (fitted.points[5] == start.points[5]).all()
        surface = sl.LimitSurface(fitted.replace(points=fitted.points.astype("f8") - shift))
        return surface.closest(target).distance.max()

    assert error(offset) < error(0) + 2e-4
