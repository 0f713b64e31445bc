import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl


def star(sides):
    radius = np.where(np.arange(sides) % 2, 0.3, 1)
    return radius * np.exp(2j * np.pi * np.arange(sides) / sides)


def ragged(sides):
    return np.random.default_rng(sides).uniform(0.1, 1, sides) * np.exp(2j * np.pi * np.arange(sides) / sides)


def comb(sides):
    """With a corner in the middle of each straight run."""
    teeth = (2 * np.arange(sides // 8)[::-1, None] + np.array([1 + 1j, 1 + 9j, 9j, 1j])).ravel()
    outline = np.r_[0, teeth[0].real, teeth]
    return np.column_stack([outline, (outline + np.roll(outline, -1)) / 2]).ravel()


def spiral(sides):
    angle = np.arange(sides // 2) * 0.2
    return np.r_[(angle + 4) * np.exp(1j * angle), ((angle + 1) * np.exp(1j * angle))[::-1]]


def keyhole(sides):
    ring = np.exp(2j * np.pi * np.arange(sides // 2) / (sides // 2))
    return np.r_[2 * ring, 2, 1, ring[::-1]]


def stuttering(sides):
    return ragged(sides).repeat(np.arange(sides) % 3 + 1)


def whiskered(sides):
    """With spikes of no width, pointing in and out."""
    ring = np.exp(2j * np.pi * np.arange(sides) / sides)
    return np.column_stack([ring, ring * np.where(np.arange(sides) % 2, 0.5, 2), ring]).ravel()


def pinched(sides):
    lobe = 1 - np.exp(2j * np.pi * np.arange(sides // 2) / (sides // 2))
    return np.r_[lobe, -lobe]


def triangles_of(outline):
    points = np.column_stack([outline.real, outline.imag, np.zeros(len(outline))])
    return sl.Mesh(points, [range(len(outline))]).triangulated().faces


def areas(outline, triangles):
    a, b, c = outline[triangles].T
    return ((b - a).conjugate() * (c - a)).imag / 2


def assert_fills_the_outline(triangles, sides):
    """Each side is used once, and each cut once in each direction."""
    assert len(triangles) == sides - 2
    halves = set(zip(triangles.ravel().tolist(), np.roll(triangles, -1, axis=1).ravel().tolist(), strict=True))
    assert len(halves) == triangles.size
    assert {(a, b) for a, b in halves if (b, a) not in halves} == {(a, (a + 1) % sides) for a in range(sides)}


@pytest.mark.parametrize("turn", [1, 1j, np.exp(0.7j)])
@pytest.mark.parametrize("sides", [24, 100, 2000])
@pytest.mark.parametrize("shape", [star, ragged, comb, spiral, keyhole, stuttering, whiskered, pinched])
def test_large_concave_polygons_are_covered_without_folds(shape, sides, turn):
    outline = shape(sides) * turn
    triangles = triangles_of(outline)
    assert_fills_the_outline(triangles, len(outline))
    area = (outline.conjugate() * np.roll(outline, -1)).imag.sum() / 2
    assert_allclose(np.abs(areas(outline, triangles)).sum(), area, rtol=1e-10)
    if shape in (star, ragged, comb, spiral, keyhole):
        assert areas(outline, triangles).min() > 1e-13 * area


@pytest.mark.parametrize("sides", [5, 17, 30, 500])
@pytest.mark.parametrize("places", [1, 2, 4, 1000])
def test_an_outline_that_crosses_itself_still_uses_every_corner(sides, places):
    x, y = np.random.default_rng(sides).integers(places, size=(2, sides))
    assert_fills_the_outline(triangles_of(x + 1j * y), sides)


@pytest.mark.parametrize("outline", [np.array([0, 4, 4 + 4j, 3 + 1j, 4j]), comb(80)])
@pytest.mark.parametrize(("scale", "offset"), [(2.0**-600, 0), (2.0**600, 0), (1, 1e6)])
def test_triangles_do_not_depend_on_size_or_place(outline, scale, offset):
    assert_array_equal(triangles_of(outline * scale + offset), triangles_of(outline))


@pytest.mark.parametrize("steps", [3, 4, 6])
def test_turned_stairs_are_cut_with_no_fold_though_their_corners_are_in_line(steps):
    treads = [corner for step in range(steps) for corner in [(steps - step, step + 1), (steps - step - 1, step + 1)]]
    stairs = np.array([(0, 0), (steps, 0), *treads]) @ [1, 1j]
    starts = [np.roll(stairs, start) for start in range(len(stairs))]
    outlines = (np.exp(1j * np.radians(np.arange(360)))[:, None, None] * starts).reshape(-1, len(stairs))
    points = np.column_stack([outlines.real.ravel(), outlines.imag.ravel(), np.zeros(outlines.size)])
    mesh = sl.Mesh(points, np.arange(outlines.size).reshape(outlines.shape)).triangulated()
    a, b, c = mesh.points[mesh.faces].transpose(1, 0, 2)
    areas = np.cross(b - a, c - a)[:, 2] / 2
    assert areas.min() > -1e-12
    assert np.abs(areas).sum() == pytest.approx(len(outlines) * steps * (steps + 1) / 2, rel=1e-12)
