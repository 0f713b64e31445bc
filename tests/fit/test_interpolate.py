import numpy as np
import pytest

import subdivlab as sl


def test_an_interpolating_cage_passes_through_its_points():
    cage = sl.shapes.torus()
    assert np.allclose(sl.LimitSurface(sl.interpolate(cage)).tessellate(0).points, cage.points, atol=1e-5)


def test_a_large_regular_cage_interpolates_to_rounding():
    cage = sl.shapes.torus(150, 140)
    target = cage.points + np.random.default_rng(0).normal(size=cage.points.shape) / 1000
    assert np.allclose(sl.LimitSurface(sl.interpolate(cage, target)).tessellate(0).points, target, rtol=0, atol=1e-10)


@pytest.mark.parametrize("offset", [0, 1e4, 1e7])
def test_interpolation_fails_or_succeeds_wherever_the_cage_is(offset):
    whale = sl.shapes.whale()
    noise = np.random.default_rng(0).normal(0, 0.05, whale.points.shape)
    with pytest.raises(sl.MeshError, match="No cage"):
        sl.interpolate(whale.replace(points=whale.points + offset), whale.points + offset + noise)
    torus = sl.shapes.torus()
    torus = torus.replace(points=torus.points + offset)
    reached = sl.LimitSurface(sl.interpolate(torus)).tessellate(0).points
    np.testing.assert_allclose(reached, torus.points, rtol=0, atol=1e-7)


def test_interpolation_says_when_float32_is_too_coarse():
    torus = sl.shapes.torus()
    assert sl.interpolate(torus.replace(points=(torus.points + 10).astype("f4"))).points.dtype == np.float32
    with pytest.raises(sl.MeshError, match="float32 is too coarse"):
        sl.interpolate(torus.replace(points=(torus.points + 1e4).astype("f4")))
