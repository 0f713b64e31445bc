"""Regular quads beside a straight semi-sharp crease, against OpenSubdiv and against subdividing a curve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import BSpline

import subdivlab as sl
from tests.cages import across_bands, creased_sheet, random_samples

SHARPNESS = [0.3, 1, 1.5, 2, 3.25, 7, 9, 9.9]
NAMES = ("points", "du", "dv", "duu", "duv", "dvv")


def cubic_b_spline(points):
    """The curve on which control point i has the parameter i."""
    return BSpline(np.arange(len(points) + 4) - 2, points, 3)


def creased_curve(points, sharpness):
    """For four points with a sharp second one: the curve from that to the third, as a function of t and an order."""
    for step in range(int(np.ceil(sharpness))):
        finer = np.empty((2 * len(points) - 3, *points.shape[1:]))
        finer[0::2] = (points[:-1] + points[1:]) / 2
        finer[1::2] = (points[:-2] + 6 * points[1:-1] + points[2:]) / 8
        finer[1] += min(sharpness - step, 1) * (points[1] - finer[1])
        points = finer
    spans = len(points) - 3
    return lambda t, order: spans**order * cubic_b_spline(points)(1 + spans * t, order)


@pytest.mark.parametrize("sharpness", SHARPNESS)
@pytest.mark.parametrize("side", range(4))
def test_points_and_derivatives_are_opensubdivs_in_every_band(oracle, side, sharpness):
    cage, middle = creased_sheet(sharpness, side)
    surface = sl.LimitSurface(cage)
    uv = across_bands(side)
    face = np.full(len(uv), middle)
    assert (surface.patches.kind[surface.find(face, uv)] == "single-crease").all()
    at = surface.evaluate(face, uv, 2)
    # OpenSubdiv holds sharpness in float32. Second derivatives grow as 2**sharpness.
    for name, expected in zip(NAMES, oracle.limit(cage, face, uv), strict=True):
        assert_allclose(getattr(at, name), expected, rtol=0, atol=2e-6 * np.abs(expected).max(), err_msg=name)


@pytest.mark.parametrize("sharpness", SHARPNESS)
@pytest.mark.parametrize("side", range(4))
def test_its_control_points_give_the_patch_as_a_product_of_two_curves(side, sharpness):
    cage, middle = creased_sheet(sharpness, side)
    surface = sl.LimitSurface(cage)
    grid = surface.control_points(surface.find(middle, [0.5, 0.5])).reshape(4, 4, 3)
    assert_array_equal(grid[[1, 1, 2, 2], [1, 2, 2, 1]], cage.points[cage.faces[middle]])

    along, across = across_bands(0).T
    turned = np.rot90(grid, side)  # so that the crease runs along the second row
    in_rows = creased_curve(turned, cage.creases[next(iter(cage.creases))])
    weights = cubic_b_spline(np.eye(4))(1 + along)
    at = surface.evaluate(middle, across_bands(side), 2)
    found = at.points, [at.dv, -at.du, -at.dv, at.du][side], [at.dvv, at.duu][side % 2]
    for order, derivative in enumerate(found):
        expected = np.einsum("sk,skx->sx", weights, in_rows(across, order))
        assert_allclose(derivative, expected, rtol=0, atol=1e-13 * 1024**order)


@pytest.mark.parametrize("sharpness", [0.3, 2, 9.9])
def test_the_surface_is_continuous_across_the_crease_and_the_bands(sharpness):
    cage, middle = creased_sheet(sharpness, 0)
    surface = sl.LimitSurface(cage)
    borders = np.stack([np.full(11, 0.3), 0.5 ** np.arange(1, 12)], axis=1)
    on, below = surface.evaluate(middle, borders), surface.evaluate(middle, borders - [0, 1e-14])
    assert_allclose([on.points, on.dv], [below.points, below.dv], rtol=0, atol=1e-10)
    above, beyond = surface.evaluate(middle, [0.3, 0]), surface.evaluate(middle - 5, [0.3, 1])
    assert_allclose([above.points, above.normals], [beyond.points, beyond.normals], rtol=0, atol=1e-11)


def test_patches_grow_in_proportion_to_sharpness():
    counts = [len(sl.LimitSurface(sl.shapes.cube().creased(sharpness=s)).patches) for s in (3, 5, 7, 9)]
    assert len(set(np.diff(counts))) == 1
    assert counts[-1] < 1000  # where splitting all the way along the edges would take 36,000


@pytest.mark.parametrize("sharpness", [4.5, 9.9])
@pytest.mark.parametrize("shape", [sl.shapes.cube, sl.shapes.torus, sl.shapes.cylinder])
def test_creases_that_meet_turn_and_end_agree_with_opensubdiv(oracle, shape, sharpness):
    cage = shape()
    edges = np.random.default_rng(0).permutation(cage.edges)[:8]
    cage = cage.replace(creases=dict.fromkeys(map(tuple, edges.tolist()), sharpness))
    surface = sl.LimitSurface(cage)
    face, uv = random_samples(surface, 5000)
    uv = 0.004 + 0.99 * uv**3
    assert_allclose(surface.evaluate(face, uv).points, oracle.limit(cage, face, uv)[0], rtol=0, atol=2e-7)
