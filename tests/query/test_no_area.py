"""Rays and nearest points on faces that have collapsed to a line or to a point."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import subdivlab as sl

CAGES = {
    "bilinear": lambda: sl.shapes.cube(scheme="bilinear"),
    "catmull-clark": lambda: sl.shapes.cube(creases={(0, 1): 2.5}),
    "loop": lambda: sl.shapes.icosahedron(scheme="loop"),
}
AXIS = np.array([2, 3, 6]) / 7
POINTS = np.random.default_rng(0).normal(size=(200, 3))

each_cage = pytest.mark.parametrize("name", CAGES)
each_type = pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-5), ("f8", 1e-8)])


def surface_with(cage, points, dtype):
    return sl.LimitSurface(cage.replace(points=points.astype(dtype)))


@each_cage
@each_type
def test_a_surface_that_is_one_point_is_that_far_away_and_is_missed(name, dtype, tolerance):
    cage = CAGES[name]()
    surface = surface_with(cage, 0 * cage.points + AXIS, dtype)
    near = surface.closest(POINTS)
    assert_allclose(near.distance, np.linalg.norm(POINTS - AXIS, axis=1), rtol=0, atol=tolerance)
    assert np.isfinite([near.normals, near.points]).all()
    assert (sl.Scene([sl.Instance(surface)]).raycast(POINTS, AXIS + 1e-3 - POINTS).face == -1).all()


@each_cage
@each_type
def test_a_surface_that_is_a_segment_is_as_near_as_that_and_is_hit_only_on_it(name, dtype, tolerance):
    cage = CAGES[name]()
    surface = surface_with(cage, cage.points[:, :1] * AXIS, dtype)
    along = np.linspace(-0.5, 0.5, len(POINTS))[:, None] * AXIS
    across = np.cross(POINTS, AXIS)
    assert_allclose(surface.closest(along + across).distance, np.linalg.norm(across, axis=1), rtol=0, atol=tolerance)

    scene = sl.Scene([sl.Instance(surface)])
    beside = 1e-3 * np.cross(across, AXIS)
    assert (scene.raycast(along + across + beside, -across).face == -1).all()
    hits = scene.raycast(along + across, -across)
    hit = hits.face >= 0  # a ray may pass what has no area
    assert_allclose(hits.points[hit], along[hit], rtol=0, atol=tolerance)


@each_type
def test_no_ray_leaks_through_the_collapsed_faces_of_a_box(dtype, tolerance):
    """The quads along its edges have no width, and those at its corners no size at all."""
    box = sl.shapes.cube(scheme="bilinear").subdivide(2)
    surface = surface_with(box, (2 * box.points).clip(-1, 1), dtype)
    aims = np.vstack([surface.tessellate(2).points, POINTS])
    hits = sl.Scene([sl.Instance(surface)]).raycast([0, 0, 0], aims)
    assert_allclose(hits.t, 1 / np.abs(aims).max(axis=1), rtol=0, atol=10 * tolerance)
    beyond = np.abs(1.5 * aims) - 1
    truth = np.linalg.norm(beyond.clip(0), axis=1) + beyond.max(axis=1).clip(max=0)
    assert_allclose(surface.closest(1.5 * aims, signed=True).distance, truth, rtol=0, atol=tolerance)
