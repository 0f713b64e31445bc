"""What each operation does to faces and points. trimesh judges the solids."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab import model
from tests.conftest import needs

CUBE = sl.shapes.cube()
BOTTOM, TOP, FRONT, RIGHT, BACK, LEFT = range(6)
SOLIDS = [CUBE, sl.shapes.cylinder(5), sl.shapes.torus(6, 4), sl.shapes.mug(), sl.shapes.icosahedron(scheme="loop")]


def solid(mesh):
    """The mesh in trimesh, once that has found it closed and consistently wound."""
    trimesh = needs("trimesh")
    theirs = trimesh.Trimesh(mesh.points, mesh.triangulated().faces, process=False)
    assert theirs.is_watertight
    assert theirs.is_winding_consistent
    assert mesh.is_closed
    assert "non-manifold" not in repr(mesh)
    assert "unused" not in repr(mesh)
    return theirs


def moved(mesh, offset):
    return mesh.replace(points=mesh.points + offset)


def loops_of(mesh):
    return [loop.tolist() for loop in mesh.boundary_loops()]


@pytest.mark.parametrize("seed", range(15))
def test_any_series_of_operations_keeps_a_solid_closed_outward_and_of_its_genus(seed):
    random = np.random.default_rng(seed)
    cage = SOLIDS[seed % len(SOLIDS)]
    euler = solid(cage).euler_number
    for width in (1e-2, 1e-4):
        cage = model.cut_loop(cage, random.choice(cage.edges), random.uniform(0.3, 0.7))
        cage = model.inset(cage, random.choice(len(cage.faces), 2), width / 100)
        cage = model.extrude(cage, random.random(len(cage.faces)) < 0.3, width)
        cage = model.fill(model.delete(cage, random.integers(len(cage.faces))))
        cage = model.transform(cage, np.diag([*random.choice([-1, 1], 3), 1]))
        assert solid(cage).euler_number == euler
        assert solid(cage).volume > 0


@pytest.mark.parametrize(
    ("faces", "distance", "volume"),
    [([TOP], 0.5, 10), ([TOP], -0.5, 6), ([TOP, BOTTOM], 1, 16), (range(6), 0.5, 27), ([TOP, FRONT], 1, 18)],
)
def test_extruded_faces_advance_by_the_distance(faces, distance, volume):
    result = model.extrude(CUBE, faces, distance)
    assert solid(result).volume == pytest.approx(volume)
    for face in faces:
        normal = CUBE.points[CUBE.faces[face]].mean(axis=0)
        assert_allclose(result.points[result.faces[face]] @ normal, 1 + distance)


def test_neighbours_are_extruded_as_one_and_what_stays_keeps_its_number():
    sheet = sl.shapes.grid(4)
    block = [5, 6, 9, 10]
    result = model.extrude(sheet, block, 1)
    assert (len(result.points), len(result.faces)) == (25 + 8, 16 + 8)
    assert_array_equal(np.delete(result.faces[:16], block, axis=0), np.delete(sheet.faces, block, axis=0))
    assert_array_equal(result.points[result.faces[block]], sheet.points[sheet.faces[block]] + [0, 0, 1])


def test_faces_that_touch_at_a_corner_are_extruded_apart():
    result = model.extrude(sl.shapes.grid(4), [5, 10], 1)
    assert len(result.points) == 25 + 8
    assert "non-manifold" not in repr(result)


def test_an_inset_is_as_wide_all_round_even_in_a_concave_region():
    sheet = sl.shapes.grid(2)
    result = model.inset(sheet, [0, 1, 2], 0.25)
    outline = {(-3, -3), (0, -3), (3, -3), (-3, 0), (-1, -1), (3, -1), (-3, 3), (-1, 3)}
    assert set(map(tuple, np.round(4 * result.points[9:, :2], 9).tolist())) == outline


def test_an_inset_over_an_edge_stays_in_the_surface():
    assert solid(model.inset(CUBE, [TOP, FRONT], 0.3)).volume == pytest.approx(8)


def test_a_loop_cut_is_measured_from_the_first_vertex():
    assert_allclose(model.cut_loop(CUBE, (0, 4), 0.25).points[8:, 2], -0.5)
    assert_allclose(model.cut_loop(CUBE, (4, 0), 0.25).points[8:, 2], 0.5)
    assert model.cut_loop(CUBE, (0, 4)).faces.shape == (10, 4)


def test_a_face_that_is_no_quad_gains_a_vertex_and_ends_the_loop():
    result = model.cut_loop(sl.shapes.cylinder(5), (0, 1))
    assert result.polygons.sizes.tolist() == [4, 4, 4, 4, 4, 6, 6, 4]
    assert model.cut_loop(sl.shapes.tetrahedron(), (0, 1)).polygons.sizes.tolist() == [4, 4, 3, 3]


def test_a_loop_ends_where_it_would_cross_itself():
    # A strip leaves the middle quad to the east, and comes back to it from the north.
    points = np.random.default_rng(0).random((8, 3))
    faces = [[0, 1, 2, 3], [1, 4, 5, 2], [4, 6, 7, 5], [7, 6, 3, 2]]
    strip = sl.Mesh(points, faces)
    assert model.edge_ring(strip, (3, 0)).tolist() == [[3, 0], [2, 1], [5, 4], [7, 6], [2, 3], [1, 0]]
    assert model.face_loop(strip, (3, 0)).tolist() == [0, 1, 2, 3]
    result = model.cut_loop(strip, (0, 3))
    assert sorted(result.polygons.sizes) == [4] * 7 + [5]
    assert len(result.points) == 8 + 5


def test_every_edge_of_a_model_can_be_cut():
    mug = sl.shapes.mug()
    for edge in mug.edges[::3]:
        result = model.cut_loop(mug, edge)
        assert result.is_closed
        assert "non-manifold" not in repr(result)
        assert len(result.points) - len(result.edges) + len(result.faces) == 0


def test_an_edge_loop_closes_on_a_torus_and_ends_at_an_extraordinary_vertex():
    assert model.edge_loop(sl.shapes.torus(5, 4), (1, 0)).tolist() == [[1, 0], [0, 4], [4, 3], [3, 2], [2, 1]]
    assert model.edge_loop(CUBE, (0, 1)).tolist() == [[0, 1]]


def test_an_edge_loop_follows_a_boundary_as_far_as_a_corner():
    assert model.edge_loop(sl.shapes.grid(3), (1, 2)).tolist() == [[0, 1], [1, 2], [2, 3]]
    assert len(model.edge_loop(model.delete(sl.shapes.grid(3), 4), (5, 6))) == 4


def test_deleting_removes_only_the_vertices_that_it_leaves_unused():
    sheet = sl.shapes.grid(2, 1)
    spare = sheet.replace(points=[*sheet.points, [9, 9, 9]], faces=sheet.faces)
    assert_array_equal(model.delete(spare, 0).points, spare.points[[1, 2, 4, 5, 6]])


def test_a_mesh_is_closed_unless_it_has_a_boundary_or_a_hole():
    assert CUBE.is_closed
    assert CUBE.subdivide(1).is_closed
    assert loops_of(CUBE) == []
    holed = CUBE.replace(holes=[TOP])
    assert not any(mesh.is_closed for mesh in [sl.shapes.grid(), holed, CUBE.replace(edits=[sl.HoleEdit(1, [0])])])
    assert [len(loop) for loop in holed.subdivide(2).boundary_loops()] == [16]
    assert model.fill(holed.subdivide(2)).is_closed


def test_boundary_loops_run_as_their_faces_do():
    assert loops_of(model.delete(sl.shapes.grid(3), 4)) == [[0, 1, 2, 3, 7, 11, 15, 14, 13, 12, 8, 4], [5, 9, 10, 6]]


def test_gaps_or_sheets_that_touch_at_a_vertex_have_a_loop_each():
    torus = sl.shapes.torus(6, 6)
    chequered = model.delete(torus, [face for face in range(36) if (face + face // 6) % 2])
    assert solid(model.fill(chequered)).volume == pytest.approx(solid(torus).volume)
    diagonal = model.delete(sl.shapes.grid(5), np.arange(25) % 6 > 0)
    assert sorted(map(sorted, loops_of(diagonal))) == sorted(map(sorted, diagonal.faces.tolist()))


@pytest.mark.parametrize("faces", [[1, 4, 6, 10], range(2, 20)])
def test_filling_under_loops_scheme_makes_no_edge_twice(faces):
    assert solid(model.fill(model.delete(SOLIDS[-1], faces))).euler_number == 2


def test_filling_can_be_limited_to_some_loops():
    tube = model.delete(CUBE, [BOTTOM, TOP])
    assert loops_of(model.fill(tube, [5])) == [[0, 1, 2, 3]]
    assert model.fill(CUBE) is CUBE


@pytest.mark.parametrize("turns", range(5))
def test_a_bridge_is_not_twisted_wherever_its_faces_start(turns):
    prism = sl.shapes.cylinder(5)
    faces = prism.faces.tolist()
    faces[5] = np.roll(faces[5], turns).tolist()
    pair = model.join([prism, moved(prism.replace(faces=faces), [0, 0, 3])])
    result = solid(model.bridge(pair, 6, 7 + 5))
    assert result.volume == pytest.approx(2.5 * solid(prism).volume)
    assert result.euler_number == 2


def test_a_bridge_between_faces_that_look_the_same_way_joins_their_near_sides():
    result = model.bridge(model.join([CUBE, moved(CUBE, [4, 0, 0])]), TOP, 6 + TOP)
    ends = result.points[result.faces[-4:]]
    assert_allclose(ends[:, 0], [4, 0, 0] + ends[:, 3] * [-1, 1, 1])


@pytest.mark.parametrize("size", [1e-30, 1, 1e30])
def test_a_bridge_from_a_cubes_top_to_its_bottom_makes_a_ring_with_a_hole_half_as_wide(size):
    ring = model.bridge(CUBE.replace(points=size * CUBE.points), TOP, BOTTOM)
    ring = solid(ring.replace(points=ring.points / size))
    assert ring.euler_number == 0
    assert ring.volume == pytest.approx(8 - 2)


def test_a_bridge_through_a_prism_stays_inside_its_narrow_arm():
    outline = np.array([(0, 0, 0), (9, 0, 0), (9, 0.2, 0), (3, 0.2, 0), (3, 3, 0), (0, 3, 0)])
    prism = model.fill(model.extrude(sl.Mesh(outline, [range(6)]), 0, 1))
    ring = model.bridge(prism, 0, 7)
    assert solid(ring).euler_number == 0
    assert 0 < solid(ring).volume < solid(prism).volume
    assert (ring.points[12:, :2] > 0).all()


def test_a_bridge_through_a_solid_makes_a_tunnel():
    result = solid(model.bridge(model.inset(CUBE, [BOTTOM, TOP], 0.5), TOP, BOTTOM))
    assert result.euler_number == 0
    assert result.volume == pytest.approx(6)


@pytest.mark.parametrize("axis", "xyz")
def test_mirroring_a_closed_half_removes_the_wall_between_the_halves(axis):
    half = moved(CUBE, (1 + 1e-9) * np.eye(3)["xyz".index(axis)])
    result = solid(model.mirror(half, axis))
    assert result.euler_number == 2
    assert result.volume == pytest.approx(16)


def test_mirroring_half_a_model_gives_its_surface_back():
    torus = sl.shapes.torus(8, 4).creased(80, sharpness=1.5)
    half = model.delete(torus, torus.points[torus.faces].mean(axis=1)[:, 0] < 0)
    assert solid(model.mirror(half, "x").subdivide(2)).area == pytest.approx(solid(torus.subdivide(2)).area)


@pytest.mark.parametrize("seed", range(4))
def test_a_transform_scales_the_volume_and_keeps_normals_normal(seed):
    matrix = np.vstack([np.random.default_rng(seed).normal(size=(3, 4)), [0, 0, 0, 1]])
    normals = sl.PerFace(CUBE.points[CUBE.faces].mean(axis=1))
    result = model.transform(CUBE.replace(attributes={"normal": normals}), matrix)
    assert_allclose(result.points, np.c_[CUBE.points, np.ones(8)] @ matrix[:3].T)
    assert solid(result).volume == pytest.approx(8 * abs(np.linalg.det(matrix)))
    assert_allclose(result.values("normal"), solid(result).face_normals[::2])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_operations_do_not_depend_on_size(scale):
    def tunnel(size):
        cage = model.inset(CUBE.replace(points=size * CUBE.points), [BOTTOM, TOP], size / 2)
        return model.bridge(model.extrude(cage, TOP, size), BOTTOM, TOP)

    assert_allclose(tunnel(scale).points / scale, tunnel(1).points, rtol=0, atol=1e-14)
    assert_array_equal(tunnel(scale).faces, tunnel(1).faces)


FIN = sl.Mesh([*CUBE.points, [0, -2, 0]], [*CUBE.faces.tolist(), [0, 1, 8]])


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: model.extrude(CUBE, [6], 1), "no face 6"),
        (lambda: model.extrude(CUBE, [True], 1), "one entry for each face"),
        (lambda: model.extrude(CUBE, 0, np.nan), "distance must be finite"),
        (lambda: model.extrude(CUBE.replace(points=0 * CUBE.points), 1, 1), "at vertex 4"),
        (lambda: model.inset(CUBE, 3, 1.5), "too wide for face 3"),
        (lambda: model.inset(CUBE, 3, -1), "0 or more"),
        (lambda: model.inset(CUBE, range(6), 0.1), "face 0 .* no rim"),
        (lambda: model.cut_loop(CUBE, (0, 6)), r"No edge joins the vertices \(0, 6\)"),
        (lambda: model.cut_loop(CUBE, 3), "pair of vertices"),
        (lambda: model.cut_loop(CUBE, (0, 1), 1), "between 0 and 1"),
        (lambda: model.delete(CUBE, range(6)), "every face"),
        (lambda: model.fill(CUBE, [2]), "vertex 2. It is on no boundary"),
        (lambda: model.fill(FIN), "vertex 1. .* non-manifold"),
        (lambda: model.bridge(CUBE, 1, 1), "same face"),
        (lambda: model.bridge(CUBE, TOP, FRONT), "share vertex 4"),
        (lambda: model.bridge(sl.shapes.cylinder(5), 0, 5), "4 sides, and the other 5"),
        (lambda: model.mirror(CUBE, "z"), "face 2 crosses"),
        (lambda: model.mirror(model.cut_loop(CUBE, (0, 4)), "z"), "crosses the plane z = 0 at vertex 8"),
        (lambda: model.inset(CUBE, 1, 1), "too wide for face 1"),
        (lambda: model.mirror(sl.shapes.grid(), "z"), "every face lies in the plane"),
        (lambda: model.transform(CUBE, np.eye(3)), r"shape \(4, 4\)"),
        (lambda: model.transform(CUBE, np.tri(4)), "transposed"),
        (lambda: model.join([]), "at least one"),
        (lambda: model.join([CUBE, SOLIDS[-1]]), "'loop' in cage 1"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(attempt, message):
    with pytest.raises(sl.MeshError, match=message):
        attempt()
