import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

import subdivlab as sl
from tests.cages import corner_values

CUBE = sl.shapes.cube()
SQUARES = np.concatenate([np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) + np.array([2 * face, 0]) for face in range(6)])
TEXTURED = CUBE.replace(attributes={"uv": sl.FaceVarying(SQUARES, np.arange(24)), "part": sl.PerFace(np.arange(6))})


def areas(mesh):
    a, b, c = mesh.points[mesh.faces].swapaxes(0, 1)
    return np.cross(b - a, c - a)[:, 2] / 2


def test_creasing_by_angle_picks_the_rims_of_a_cylinder():
    cage = sl.shapes.cylinder(8, creases={(0, 1): 1}).creased(60, sharpness=3)
    assert sorted(cage.creases.values()) == [1] + [3] * 15
    assert all(cage.points[a, 2] == cage.points[b, 2] for a, b in cage.creases)
    assert len(sl.shapes.cylinder(8).creased(44).creases) == 24


@pytest.mark.parametrize("uv", [SQUARES, sl.FaceVarying(SQUARES, np.arange(24))])
def test_welding_mends_a_cube_of_24_vertices_and_keeps_its_uvs(uv):
    noise = np.random.default_rng(0).normal(size=(24, 3)) * 1e-12
    loose = sl.Mesh(CUBE.points[CUBE.faces.ravel()] + noise, np.arange(24).reshape(6, 4), attributes={"uv": uv})
    welded = loose.welded()
    assert len(welded.points) == 8
    assert_allclose(corner_values(welded.subdivide(2)), corner_values(TEXTURED.subdivide(2)), rtol=0, atol=1e-11)
    assert loose.welded(0) is loose


def test_welding_keeps_tags_and_drops_what_shrinks_to_nothing():
    points = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0]]
    faces, tags = [[0, 1, 2, 3], [2, 3, 1], [4, 5, 3]], {"creases": {(3, 4): 2, (2, 3): 1}, "corners": {5: 3}}
    mesh = sl.Mesh(points, faces, holes=[2], attributes={"x": np.array(points)[:, 0]}, **tags).welded()
    assert (mesh.faces.tolist(), mesh.creases, mesh.corners, mesh.holes) == (
        [[0, 1, 2], [1, 3, 2]],
        {(1, 2): 2},
        {3: 3},
        [1],
    )
    assert_array_equal(mesh.attributes["x"], mesh.points[:, 0])


@pytest.mark.parametrize("turned", [[0], [1, 4], [0, 1, 2, 3, 5]])
def test_orienting_mends_reversed_faces_and_their_uvs(turned):
    order = np.arange(24).reshape(6, 4)
    order[turned] = order[turned][:, [0, 3, 2, 1]]
    broken = TEXTURED.replace(faces=CUBE.faces.ravel()[order], attributes={"uv": sl.FaceVarying(SQUARES, order)})
    assert "non-manifold" in repr(broken)
    assert_array_equal(corner_values(broken.oriented()), corner_values(TEXTURED))


def test_an_open_surface_follows_most_of_its_faces():
    sheet = sl.shapes.grid(3)
    faces = sheet.faces[:, ::-1].copy()
    faces[0] = sheet.faces[0]
    assert (areas(sheet.replace(faces=faces).oriented().triangulated()) < 0).all()


def test_a_moebius_strip_cannot_be_oriented():
    with pytest.raises(sl.MeshError, match="one side"):
        sl.Mesh(CUBE.points, [[0, 1, 5, 4], [1, 2, 6, 5], [2, 4, 0, 6]]).oriented()


@pytest.mark.parametrize("seed", range(10))
def test_triangulating_covers_concave_polygons_without_folds(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(4, 12, size=6)
    angle = np.concatenate([np.arange(size) * 2 * np.pi / size for size in sizes])
    points = np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=1) * random.uniform(0.1, 1, (len(angle), 1))
    faces = np.split(np.arange(len(angle)), np.cumsum(sizes)[:-1])
    mesh = sl.Mesh(points, faces, attributes={"part": sl.PerFace(np.arange(6))}).triangulated()
    assert (areas(mesh) > 0).all()
    expected = [np.cross(points[face], points[np.roll(face, -1)])[:, 2].sum() / 2 for face in faces]
    assert_allclose(np.bincount(mesh.attributes["part"].values, areas(mesh)), expected)


def test_triangulating_keeps_tags_and_uvs():
    mesh = TEXTURED.replace(creases={(0, 1): 2}, holes=[1]).triangulated()
    assert (mesh.creases, mesh.holes) == ({(0, 1): 2}, [2, 3])
    assert_array_equal(corner_values(mesh)[::2], corner_values(TEXTURED)[:, :3])


def test_welding_moves_no_vertex_further_than_its_tolerance():
    torus = sl.shapes.torus(600, 8)
    welded = torus.welded(0.01)
    assert len(welded.points) < len(torus.points)
    assert KDTree(welded.points).query(torus.points)[0].max() <= 0.01


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e6), (1e-200, 0), (1e200, 0)])
def test_mending_does_not_depend_on_size_or_place(scale, offset):
    cylinder = sl.shapes.cylinder(8)
    points = cylinder.points * scale + offset
    assert cylinder.replace(points=points).creased(45).creases == cylinder.creased(45).creases
    inside_out = sl.Mesh(points, [face[::-1] for face in cylinder.faces])
    assert inside_out.oriented().faces.tolist() == [np.roll(face, 1).tolist() for face in cylinder.faces]
    corners = cylinder.polygons.corners
    soup = sl.Mesh(points[corners], cylinder.polygons.with_corners(np.arange(len(corners))))
    assert len(soup.welded().points) == 16


def test_a_small_part_is_oriented_far_from_the_rest():
    small = sl.shapes.icosahedron()
    points = np.vstack([small.points * 1e-10, small.points + 1e9])
    mesh = sl.Mesh(points, np.vstack([small.faces[:, [0, 2, 1]], small.faces + 12]))
    assert_array_equal(mesh.oriented().faces, np.vstack([small.faces, small.faces + 12]))


def test_edits_are_never_silently_moved():
    with pytest.raises(sl.MeshError, match="has edits"):
        CUBE.replace(edits=[sl.Edit(1, [9], 1)]).triangulated()


def test_triangulating_makes_no_edge_twice():
    points = [[0, 0, 0.3], [0, -1, 0], [2, 0, 0], [0, 1, 0], [-2, 0, 0]]
    mesh = sl.Mesh(points, [[1, 2, 3, 0], [3, 4, 1, 0]]).triangulated()
    assert (len(mesh.faces), len(mesh.edges)) == (4, 8)


def test_a_mesh_with_no_visible_face_needs_no_mending():
    empty = CUBE.replace(holes=range(6)).subdivide(1)
    assert empty.oriented() is empty.triangulated() is empty.welded() is empty


def test_a_refined_bilinear_mesh_with_holes_can_be_triangulated_under_boundary_none():
    fine = sl.shapes.grid(3, scheme="bilinear", boundary="none", holes=[4]).subdivide(1)
    triangles = fine.triangulated()
    assert triangles.faces.shape == (64, 3)
    assert triangles.holes == []
