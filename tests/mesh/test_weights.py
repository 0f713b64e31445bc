"""The weights in Python, from which the limit surface is derived, against the kernels and against linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import subdivlab as sl
from subdivlab.limit.bases.regular import subdivided
from subdivlab.limit.bases.sectors import CLOSED, Sector
from subdivlab.mesh.rules import weights
from subdivlab.mesh.rules.creases import SMOOTH

SIZE = 7  # points along each side of a grid
MIDDLE = SIZE // 2


def grid(heights, sides, **tags):
    """A regular grid with the point (x, y, heights[y, x]) as vertex SIZE * y + x."""
    y, x = np.mgrid[:SIZE, :SIZE]
    points = np.column_stack([x.ravel(), y.ravel(), heights.ravel()])
    lower_left = (SIZE * y + x)[:-1, :-1].reshape(-1, 1)
    if sides == 4:
        return sl.Mesh(points, lower_left + np.array([0, 1, SIZE + 1, SIZE]), **tags)
    triangles = lower_left + np.array([0, 1, SIZE, 1, SIZE + 1, SIZE])
    return sl.Mesh(points, triangles.reshape(-1, 3), scheme="loop", **tags)


def refined_heights(mesh, levels, device):
    """The heights after some steps, by their coordinates in the refined grid."""
    points = mesh.subdivide(levels, device=device).points
    places = np.round(points[:, :2] * 2**levels).astype(int).tolist()
    return dict(zip(map(tuple, places), points[:, 2], strict=True))


def ring_matrix(sides, valence):
    sector = Sector(sides, valence, CLOSED, SMOOTH)
    rows, columns, values = sector.ring_matrix()
    matrix = np.zeros((sector.ring_size, sector.ring_size))
    np.add.at(matrix, (rows, columns), values)
    return matrix


@pytest.mark.parametrize("levels", [1, 3])  # the kernels' regular masks serve only inside the grids of later levels
@pytest.mark.parametrize("sides", [3, 4])
def test_the_kernels_refine_a_regular_grid_with_the_weights_in_python(sides, levels, device):
    heights = np.random.default_rng(0).normal(size=(SIZE, SIZE))
    refined = refined_heights(grid(heights, sides), levels, device)

    def expected(x, y):
        return heights[y, x]

    for _ in range(levels):
        expected = subdivided(sides, expected)
    one_cell = range(MIDDLE * 2**levels, (MIDDLE + 1) * 2**levels + 1)
    places = [(x, y) for x in one_cell for y in one_cell]
    assert_allclose([refined[at] for at in places], [expected(*at) for at in places], rtol=0, atol=1e-14)


@pytest.mark.parametrize("sides", [3, 4])
def test_the_kernels_refine_a_crease_as_a_b_spline_curve(sides, device):
    heights = np.random.default_rng(1).normal(size=(SIZE, SIZE))
    creases = {(SIZE * MIDDLE + x, SIZE * MIDDLE + x + 1): 10 for x in range(SIZE - 1)}
    refined = refined_heights(grid(heights, sides, creases=creases), 1, device)
    curve = heights[MIDDLE, MIDDLE - 1 : MIDDLE + 2]
    assert refined[2 * MIDDLE, 2 * MIDDLE] == pytest.approx(curve @ weights.SPLINE_VERTEX_MASK, abs=1e-14)
    assert refined[2 * MIDDLE + 1, 2 * MIDDLE] == pytest.approx(curve[1:] @ weights.SPLINE_EDGE_MASK, abs=1e-14)


def test_the_kernels_refine_across_a_semi_sharp_crease_with_the_blended_mask(device):
    curve = np.random.default_rng(2).normal(size=SIZE)
    heights = np.tile(curve[:, None], SIZE)
    creases = {(SIZE * MIDDLE + x, SIZE * MIDDLE + x + 1): 0.25 for x in range(SIZE - 1)}
    refined = refined_heights(grid(heights, 4, creases=creases), 1, device)
    expected = curve[MIDDLE - 1 : MIDDLE + 2] @ weights.semi_sharp_vertex_mask(0.25)
    assert refined[2 * MIDDLE, 2 * MIDDLE] == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("valence", [3, 4, 5, 6, 17])
@pytest.mark.parametrize("sides", [3, 4])
def test_the_subdominant_eigenvalue_is_the_second_largest_of_the_ring(sides, valence):
    eigenvalues = np.sort(np.abs(np.linalg.eigvals(ring_matrix(sides, valence))))
    assert weights.subdominant_eigenvalue(valence, sides == 3) == pytest.approx(eigenvalues[-2], abs=1e-12)


@pytest.mark.parametrize("valence", [3, 6, 11])
def test_a_step_leaves_loops_limit_mask_as_it_is(valence):
    own, neighbour = weights.loop_limit_mask(valence)
    mask = np.array([own] + [neighbour] * valence)
    assert mask.sum() == pytest.approx(1, abs=1e-15)
    assert_allclose(mask @ ring_matrix(3, valence), mask, rtol=0, atol=1e-15)
