from importlib import import_module

import numpy as np

import subdivlab as sl


def test_an_interpolating_cage_passes_through_its_points():
    cage = sl.shapes.torus()
    assert np.allclose(sl.LimitSurface(sl.interpolate(cage)).tessellate(0).points, cage.points, atol=1e-5)


def test_a_large_regular_cage_interpolates_with_no_factors(monkeypatch):
    monkeypatch.setattr(import_module("subdivlab.fit.interpolate"), "splu", None)
    cage = sl.shapes.torus(150, 140)
    target = cage.points + np.random.default_rng(0).normal(size=cage.points.shape) / 1000
    assert np.allclose(sl.LimitSurface(sl.interpolate(cage, target)).tessellate(0).points, target, rtol=0, atol=1e-10)
