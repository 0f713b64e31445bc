"""Limit stencils at vertices of high valence and on large polygons, where weights are pulled back and not probed."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import subdivlab as sl
from tests.cages import random_samples

NAMES = ("points", "du", "dv", "duu", "duv", "dvv")


def bumpy(cage):
    return cage.replace(points=cage.points + 0.01 * np.random.default_rng(0).normal(size=cage.points.shape))


def assert_stencils_evaluate(surface, face, uv, attribute=None):
    values = surface.cage.values(attribute)
    stencils = surface.stencils(face, uv, 2, attribute=attribute)
    expected = surface.evaluate(face, uv, 2, attribute=attribute)
    for name in NAMES:
        table, truth = getattr(stencils, name), getattr(expected, name)
        size = 1 + np.abs(truth).max(axis=1, keepdims=True)
        assert_allclose((table @ values + table.constant) / size, truth / size, rtol=0, atol=1e-9, err_msg=name)
        assert (np.isnan(table @ values) == np.isnan(truth)).all()


def mixed_samples(surface, count):
    """Some are at a corner, some very near one, and one is a miss."""
    face, uv = random_samples(surface, count)
    uv[::3] **= 6
    uv[1::10] = 0
    uv[2::10] = 0 if surface.cage.scheme == "loop" else 1
    face[5] = -1
    return face, uv


CAGES = {
    "cone": lambda: sl.shapes.cone(1000),
    "loop": lambda: sl.shapes.cone(300).triangulated().replace(scheme="loop"),
    "bilinear": lambda: sl.shapes.cylinder(300, scheme="bilinear"),
    "creased": lambda: sl.shapes.cone(100, creases={(0, 100): 10, (30, 100): 2.5, (3, 4): 1.5}, corners={100: 1.5}),
    "holes": lambda: sl.shapes.cone(100, holes=range(0, 100, 3)),
    "polygons beside a torus": lambda: sl.model.join([sl.shapes.cylinder(300), sl.shapes.torus(30, 20)]),
}


@pytest.mark.parametrize("name", CAGES)
def test_long_stencils_equal_evaluating(name):
    surface = sl.LimitSurface(bumpy(CAGES[name]()))
    assert_stencils_evaluate(surface, *mixed_samples(surface, 120))


@pytest.mark.parametrize("attribute", [None, "uv"])
def test_long_stencils_follow_edits_and_seams(attribute):
    cage = bumpy(sl.shapes.cone(100))
    corners = cage.polygons.corners
    indices = corners + len(cage.points) * (np.arange(len(corners)) >= 240)
    uv = sl.FaceVarying(np.random.default_rng(0).random((2 * len(cage.points), 2)), indices, "none")
    cage = cage.replace(attributes={"uv": uv})
    width = cage.values(attribute).shape[1]
    edits = [
        sl.Edit(level, vertices, np.full((len(vertices), width), 0.1), op, 0, attribute)
        for level, vertices, op in [(0, [7], "set"), (1, [100, 150], "set"), (2, [100, 8], "add"), (3, [9], "set")]
    ]
    surface = sl.LimitSurface(cage.replace(edits=edits))
    assert_stencils_evaluate(surface, *mixed_samples(surface, 400), attribute)


def test_a_weight_is_the_surface_of_its_vertex_alone_and_the_transpose_agrees():
    cage = sl.shapes.cone(200)
    surface = sl.LimitSurface(cage)
    face, uv = random_samples(surface, 60)
    table = surface.stencils(face, uv).du
    alone = np.zeros(cage.points.shape)
    alone[[0, 77, 200], [0, 1, 2]] = 1
    expected = surface.replace(points=alone).evaluate(face, uv).du
    assert_allclose(table.to_scipy().toarray()[:, [0, 77, 200]], expected, rtol=0, atol=1e-13)
    assert_allclose((table.T @ np.ones(60))[[0, 77, 200]], expected.sum(axis=0), rtol=0, atol=1e-12)


def test_the_hosts_memory_grows_with_the_weights_and_not_with_their_square():
    def peak_for_each_weight(valence):
        surface = sl.LimitSurface(sl.shapes.cone(valence))
        face, uv = random_samples(surface, 10)
        tracemalloc.start()
        try:
            weight_count = surface.stencils(face, uv).to_scipy().nnz
            return tracemalloc.get_traced_memory()[1] / weight_count
        finally:
            tracemalloc.stop()

    peak_for_each_weight(300)  # which imports and compiles
    assert peak_for_each_weight(2400) < 2 * peak_for_each_weight(300)
