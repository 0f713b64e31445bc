"""Derivatives from stencils, far from the origin."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import subdivlab as sl


@pytest.mark.parametrize("offset", [1e3, 1e5])
def test_derivatives_in_float32_are_as_accurate_far_from_the_origin(offset):
    cube = sl.shapes.cube(creases={(0, 1): 1.5})
    surface = sl.LimitSurface(cube.replace(points=(cube.points + offset).astype(np.float32)))
    points = surface.cage.points
    face, uv = surface.sample(200)
    expected = sl.LimitSurface(cube).evaluate(face, uv, derivatives=2)
    stencils = surface.stencils(face, uv, derivatives=2)
    found = stencils.evaluate(points)
    for name in "du", "dv", "duu", "duv", "dvv":
        assert_allclose(getattr(found, name), getattr(expected, name), rtol=0, atol=1e-4)
    assert_allclose(found.points, expected.points + offset, rtol=1e-6)
    assert_allclose(pickle.loads(pickle.dumps(stencils.dv[50:])) @ points, expected.dv[50:], rtol=0, atol=1e-4)


def test_derivatives_near_a_value_that_is_set_still_depend_on_the_origin():
    cube = sl.shapes.cube(edits=[sl.Edit(1, [0], [[2.0, 3.0, 4.0]], op="set")])
    surface = sl.LimitSurface(cube)
    face, uv = surface.sample(200)
    assert_allclose(surface.stencils(face, uv).evaluate(cube.points).du, surface.evaluate(face, uv).du, atol=1e-5)
