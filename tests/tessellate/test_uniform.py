import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from tests.cages import random_cage, random_edits


def corner_normals(mesh):
    normals = mesh.normals()
    return normals.values[normals.indices].reshape(*mesh.faces.shape, 3)


def test_a_tessellation_is_finished_polygons():
    cage = sl.shapes.cube(creases={(0, 1): 10, (2, 3): 5}, holes=[4]).replace(asset=sl.Asset(up="z"))
    mesh = pickle.loads(pickle.dumps(sl.LimitSurface(cage).tessellate(2)))
    assert (mesh.scheme, mesh.creases, mesh.holes, mesh.asset.up) == ("bilinear", {}, [], "z")
    assert_array_equal(mesh.parents, cage.subdivide(2).parents)
    finer = mesh.subdivide(1)
    assert_array_equal(finer.points[: len(mesh.points)], mesh.points)
    assert_allclose(np.linalg.norm(corner_normals(finer), axis=2), 1, rtol=0, atol=1e-6)


def test_normals_do_not_outlive_the_points_that_they_belong_to():
    mesh = sl.LimitSurface(sl.shapes.grid(2)).tessellate(2)
    upright = mesh.points[:, [2, 0, 1]]
    assert_allclose(corner_normals(mesh.replace(points=upright)), corner_normals(mesh)[..., [2, 0, 1]], atol=1e-6)
    assert "normal" in mesh.replace(points=mesh.points.astype(np.float32)).attributes
    assert "normal" in mesh.replace(points=upright, attributes=mesh.attributes).attributes


@pytest.mark.parametrize("cage", [sl.shapes.cube(creases={(0, 1): 4}), sl.shapes.grid(2)], ids=["semi-sharp", "open"])
def test_normals_are_a_bare_array_where_nothing_is_sharp(cage):
    mesh = sl.LimitSurface(cage).tessellate(2)
    assert_array_equal(corner_normals(mesh), mesh.attributes["normal"][mesh.faces])


@pytest.mark.parametrize("level", [0, 1, 3])
def test_a_creased_cube_has_the_normals_of_its_faces(level):
    mesh = sl.LimitSurface(sl.shapes.cube().creased()).tessellate(level)
    middles = mesh.points[mesh.faces].mean(axis=1, keepdims=True)
    assert_allclose(corner_normals(mesh) - np.trunc(middles * (1 + 1e-9)), 0, rtol=0, atol=1e-12)
    assert len(mesh.attributes["normal"].values) == 6 * (2**level + 1) ** 2


@pytest.mark.parametrize("seed", range(10))
def test_each_corner_has_the_normal_of_its_own_side(seed):
    cage = random_cage(seed, faults=False)
    surface = sl.LimitSurface(cage.replace(edits=random_edits(cage, seed) * (seed % 2)))
    face, uv = surface.face_coordinates(3)
    just_inside = surface.evaluate(face[:, None], uv + 1e-9 * (uv.mean(axis=1, keepdims=True) - uv)).normals
    # Normals converge too slowly at an extraordinary vertex to be compared this way.
    inner = (uv % 1 != 0).any(axis=2)
    assert_allclose(corner_normals(surface.tessellate(3))[inner], just_inside[inner], rtol=0, atol=2e-2)


def test_each_face_has_its_own_normal_at_a_sharp_vertex():
    surface = sl.LimitSurface(sl.shapes.cube(corners={0: 10}))
    face, uv = surface.face_coordinates(1)
    assert_allclose(corner_normals(surface.tessellate(1)), surface.evaluate(face[:, None], uv).normals, atol=1e-12)


def test_a_hole_below_the_level_leaves_every_point_finite():
    holed = sl.shapes.cube(edits=[sl.HoleEdit(2, range(16))])
    whole = sl.LimitSurface(sl.shapes.cube()).tessellate(1)
    assert_array_equal(sl.LimitSurface(holed).tessellate(1).points, whole.points)
