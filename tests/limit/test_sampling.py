"""`LimitSurface.sample`, against areas that are known."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl

BOX = sl.shapes.cube(scheme="bilinear")
BOX = BOX.replace(points=BOX.points * [1, 2, 4])
CORNERS = BOX.points[BOX.faces]
AREAS = np.linalg.norm(np.cross(CORNERS[:, 1] - CORNERS[:, 0], CORNERS[:, 3] - CORNERS[:, 0]), axis=1)


def test_a_seed_decides_the_samples():
    surface = sl.LimitSurface(BOX)
    face, uv = surface.sample(100, seed=3)
    assert (face.dtype, uv.dtype, uv.shape) == (np.int32, np.float64, (100, 2))
    assert_array_equal(sl.LimitSurface(BOX).sample(100, seed=np.random.default_rng(3))[1], uv)
    assert not np.isin(surface.sample(100, seed=4)[1], uv).any()
    assert not np.isin(surface.sample(100, seed=None)[1], surface.sample(100, seed=None)[1]).any()


@pytest.mark.parametrize(
    ("dtype", "scale"), [("f8", 1), ("f8", 1e-200), ("f8", 1e200), ("f4", 1), ("f4", 1e-30), ("f4", 1e30)]
)
def test_each_face_gets_its_share_at_any_scale(dtype, scale):
    face, _ = sl.LimitSurface(BOX.replace(points=(scale * BOX.points).astype(dtype))).sample(10_000)
    assert_allclose(np.bincount(face), 10_000 * AREAS / AREAS.sum(), rtol=0, atol=2)


def test_the_first_few_of_many_samples_are_even_too():
    face, _ = sl.LimitSurface(BOX).sample(100_000)
    assert_allclose(np.bincount(face[:5000]) / 5000, AREAS / AREAS.sum(), rtol=0, atol=0.025)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_tiny_counts_are_even_over_many_seeds(count):
    surface = sl.LimitSurface(BOX)
    first_faces = [surface.sample(count, seed)[0][0] for seed in range(500)]
    assert_allclose(np.bincount(first_faces) / 500, AREAS / AREAS.sum(), rtol=0, atol=0.07)


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
def test_samples_are_even_beside_creases_and_extraordinary_vertices_and_avoid_holes(scheme):
    cage = sl.shapes.icosahedron(scheme=scheme, holes=[3])
    cage = cage.replace(points=cage.points * [1, 2, 3], creases=dict.fromkeys(map(tuple, cage.edges[:6].tolist()), 2.5))
    surface = sl.LimitSurface(cage)
    mesh = surface.tessellate(6).triangulated()
    a, b, c = mesh.points[mesh.faces].swapaxes(0, 1)
    areas = np.linalg.norm(np.cross(b - a, c - a), axis=1)
    points = surface.evaluate(*surface.sample(100_000)).points
    assert_allclose((points**2).mean(axis=0), np.average(((a + b + c) / 3) ** 2, 0, areas), rtol=2e-3)


def test_no_samples_are_empty_and_what_cannot_be_drawn_is_refused():
    surface = sl.LimitSurface(BOX)
    assert [array.shape for array in surface.sample(0)] == [(0,), (0, 2)]
    with pytest.raises(ValueError, match="count"):
        surface.sample(-1)
    with pytest.raises(sl.TooLargeError):
        surface.sample(10**15)
    for cage in BOX.replace(points=0 * BOX.points), BOX.replace(holes=range(6)):
        with pytest.raises(sl.MeshError, match="no area"):
            sl.LimitSurface(cage).sample(1)
