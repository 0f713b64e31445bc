"""Closed forms, and what a refined mesh carries."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab.mesh.mesh import layout_of
from tests.cages import corner_values, random_cage

CUBE = sl.shapes.cube()


def creased_cube(sharpness):
    return CUBE.replace(creases=dict.fromkeys(map(tuple, CUBE.edges.tolist()), sharpness))


def has_point(mesh, point):
    return np.abs(mesh.points - point).sum(axis=1).min() < 1e-12


def test_one_catmull_clark_step_takes_the_cubes_corners_to_five_ninths():
    fine = CUBE.subdivide(1)
    assert (fine.points.shape, fine.faces.shape, fine.faces.dtype) == ((26, 3), (24, 4), np.int32)
    assert_allclose(fine.points[:8], CUBE.points * 5 / 9)


def test_half_sharp_edges_blend_the_rules():
    fine = creased_cube(0.5).subdivide(1)
    assert_allclose(fine.points[:8], CUBE.points * 7 / 9)
    assert has_point(fine, [0, 7 / 8, 7 / 8])


def test_every_level_passes_through_an_infinitely_sharp_corner():
    for level in range(6):
        assert_array_equal(CUBE.replace(corners={6: 10}).subdivide(level).points[6], [1, 1, 1])


def test_a_cube_with_infinitely_sharp_edges_stays_a_cube_with_flat_sides():
    fine = creased_cube(10).subdivide(3)
    assert_array_equal(np.abs(fine.points).max(axis=1), 1)
    normals = fine.normals()
    centres = fine.points[fine.faces].mean(axis=1).repeat(4, axis=0)
    assert_allclose(normals.values[normals.indices], np.trunc(centres), rtol=0, atol=1e-15)


def test_loop_uses_loops_weights():
    octahedron = sl.shapes.octahedron(scheme="loop")
    assert_allclose(octahedron.subdivide(1).points[:6], octahedron.points * 33 / 64)


def test_loop_pins_only_corners_with_one_face():
    square = sl.Mesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], [[0, 1, 2], [0, 2, 3]], scheme="loop")
    assert_allclose(square.subdivide(1).points[:4, :2], [[1 / 8, 1 / 8], [1, 0], [7 / 8, 7 / 8], [0, 1]])


def test_an_edge_with_three_faces_gets_its_midpoint():
    points = [[0, 0, 0], [2, 0, 0], [0, 3, 0], [0, 0, 5], [1, -7, 1]]
    fine = sl.Mesh(points, [[0, 1, 2], [1, 0, 3], [0, 1, 4]], scheme="loop").subdivide(1)
    assert (len(fine.points), len(fine.faces)) == (12, 12)
    assert has_point(fine, [1, 0, 0])


def test_an_inner_vertex_of_valence_two_follows_the_ordinary_rule():
    points = np.random.default_rng(0).random((5, 3))
    faces = np.array([[0, 1, 2, 4], [2, 3, 0, 4]])
    expected = (points[0] + points[2] + points[faces].mean(axis=1).sum(axis=0)) / 4
    assert_allclose(sl.Mesh(points, faces).subdivide(1).points[4], expected)


def test_an_unused_vertex_keeps_its_index_and_its_place():
    cage = sl.Mesh([[5, 6, 7], *CUBE.points], CUBE.faces + 1)
    fine = cage.subdivide(3)
    assert_array_equal(fine.points[0], [5, 6, 7])
    assert_allclose(fine.points[1:], CUBE.subdivide(3).points)


def test_a_hole_is_left_out_but_remembered():
    cage = CUBE.replace(holes=[2])
    once = cage.subdivide(1)
    assert (len(cage.subdivide(0).faces), len(once.faces), once.holes) == (5, 20, [])
    assert_allclose(corner_values(once.subdivide(1)), corner_values(cage.subdivide(2)))
    assert_allclose(corner_values(once.replace(boundary="edge-only").subdivide(1)), corner_values(cage.subdivide(2)))
    assert_allclose(cage.subdivide(2).points, CUBE.subdivide(2).points)


def test_a_cage_that_is_all_holes_gives_no_faces():
    fine = sl.shapes.grid(1, boundary="none", attributes={"part": sl.PerFace([7])}).subdivide(2)
    assert (fine.faces.shape, fine.attributes["part"].values.shape) == ((0, 4), (0,))
    assert fine.subdivide(1).faces.shape == (0, 4)
    assert len(fine.normals().indices) == 0
    assert "0 faces" in repr(fine)


def test_uvs_stay_in_their_islands_while_points_stay_welded():
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    values = np.concatenate([square + np.array([2 * face, 0]) for face in range(6)])
    fine = CUBE.replace(attributes={"uv": sl.FaceVarying(values, np.arange(24))}).subdivide(3)
    assert_array_equal(corner_values(fine)[..., 3] // 2, fine.parents[:, None].repeat(4, axis=1))
    assert_array_equal(fine.points, CUBE.subdivide(3).points)


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
def test_each_kind_of_attribute_follows_its_own_rule(scheme):
    cage = sl.shapes.cone(5).triangulated() if scheme == "loop" else sl.shapes.cone(5)
    labels = np.arange(len(cage.faces), dtype=np.int16) * 3
    attributes = {"smooth": cage.points[:, 0], "linear": sl.Varying(cage.points), "part": sl.PerFace(labels)}
    attributes["matrix"] = cage.points[:, None].repeat(2, axis=1)
    cage = cage.replace(scheme=scheme, attributes=attributes, holes=[1])
    fine = cage.subdivide(2)
    assert_allclose(fine.attributes["smooth"], fine.points[:, 0], rtol=0, atol=1e-15)
    assert_allclose(fine.attributes["matrix"][:, 1], fine.points, rtol=0, atol=1e-15)
    assert fine.attributes["part"].values.dtype == np.int16
    assert_array_equal(fine.attributes["part"].values, labels[fine.parents])

    # Linear interpolation keeps the children of a flat face in its plane, and its corners in place.
    flat = fine.attributes["linear"].values
    assert_array_equal(flat[: len(cage.points)], cage.points)
    a, b, c = (cage.points[[face[k] for face in cage.faces]][fine.parents] for k in range(3))
    assert_allclose(
        np.einsum("fkj,fj->fk", flat[fine.faces] - a[:, None], np.cross(b - a, c - a)), 0, rtol=0, atol=1e-14
    )


def test_a_refined_mesh_has_the_sharpness_that_is_left():
    fine = CUBE.replace(creases={(0, 1): 2.5, (2, 3): 10, (4, 5): 1}, corners={7: 3, 6: 2}).subdivide(2)
    assert sorted(fine.creases.values()) == [0.5] * 4 + [10] * 4
    assert fine.corners == {7: 1}
    rebuilt = sl.Mesh(fine.points, fine.faces, creases=fine.creases, corners=fine.corners)
    assert_allclose(corner_values(rebuilt.subdivide(2)), corner_values(fine.subdivide(2)), rtol=0, atol=1e-15)


@pytest.mark.parametrize("seed", range(20))
def test_host_and_device_number_the_vertices_alike(seed):
    cage = random_cage(seed).replace(holes=[], boundary="edge-only")
    for level in (1, 2, 4):
        numbering, corners = layout_of(cage).structure.numbering(level), cage.subdivide(level).faces.ravel()
        assert_array_equal(numbering.all_corners(), corners)
        assert_array_equal(numbering.vertices_at(np.arange(len(corners))), corners)
        found = numbering.corners_at(np.arange(numbering.vertex_count))
        assert_array_equal(corners[found[found >= 0]], np.unique(corners))


def test_normals_are_smooth_on_a_smooth_surface_and_finite_at_a_collapsed_pole():
    ball = sl.shapes.icosahedron(scheme="loop").subdivide(3)
    normals = ball.normals()
    assert len(normals.values) == len(ball.points)
    outward = ball.points / np.linalg.norm(ball.points, axis=1, keepdims=True)
    assert np.einsum("ij,ij->i", normals.values[normals.indices], outward[ball.faces.ravel()]).min() > 0.99

    sheet = sl.shapes.grid(4)
    pinched = sheet.replace(points=np.where(sheet.points[:, 1:2] == 1, [0, 1, 0], sheet.points))
    assert_allclose(np.unique(pinched.subdivide(3).normals().values.round(9), axis=0), [[0, 0, 1]])


@pytest.mark.parametrize("seed", range(20))
def test_normals_are_the_same_whether_or_not_the_fine_topology_is_spelt_out(seed):
    fine = random_cage(seed).subdivide(1 + seed % 3)
    quick, spelt_out = fine.normals(), fine.replace(holes=[]).normals()
    assert len(quick.values) == len(spelt_out.values)
    assert_allclose(quick.values[quick.indices], spelt_out.values[spelt_out.indices], rtol=0, atol=1e-12)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_normals_do_not_depend_on_the_unit_of_length(scale):
    cage = sl.shapes.icosahedron()
    scaled = cage.replace(points=(scale * cage.points).astype(np.float32))
    assert_allclose(scaled.normals().values, cage.normals().values, atol=1e-6)
