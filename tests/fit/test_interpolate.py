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


def test_a_singular_cage_moves_least():
    # The limit of a cube does not change if its vertices move up and down by turns.
    cube = sl.shapes.cube()
    by_turns = cube.points.prod(axis=1, keepdims=True)
    rounded = cube.points + 1e-7 * by_turns
    moves = sl.interpolate(cube, rounded).points - cube.points
    np.testing.assert_allclose(moves, cube.points, atol=1e-9)


def test_vertices_of_no_visible_face_stay():
    sheet = sl.shapes.grid(4, boundary="none")
    target = sheet.points + np.random.default_rng(0).normal(0, 0.1, sheet.points.shape)
    through = sl.interpolate(sheet, target)
    surface = sl.LimitSurface(through)
    face, uv = surface.coordinates(0)
    assert (face < 0).sum() == 16
    np.testing.assert_array_equal(through.points[face < 0], sheet.points[face < 0])
    np.testing.assert_allclose(surface.evaluate(face, uv).points[face >= 0], target[face >= 0], atol=1e-9)


@pytest.mark.parametrize(
    "cage",
    [
        sl.shapes.cone(40),
        sl.shapes.icosahedron(scheme="loop"),
        sl.shapes.torus(
            creases={(0, 1): 2.5}, edits=[sl.Edit(1, [0], [0, 0, 0.1]), sl.Edit(1, [70], [1, 0, 0], op="set")]
        ),
    ],
    ids=["pole", "loop", "creased and edited"],
)
def test_any_kind_of_cage_interpolates(cage):
    surface = sl.LimitSurface(sl.interpolate(cage))
    np.testing.assert_allclose(surface.evaluate(*surface.coordinates(0)).points, cage.points, atol=1e-9)
