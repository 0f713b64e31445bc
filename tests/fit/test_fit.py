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
