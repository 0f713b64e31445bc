from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest
from scipy.spatial import KDTree

import subdivlab as sl
from tests.cages import random_cage, random_edits


def shuffled(mesh, seed=0):
    """As another program might export it: no rules or tags, and vertices, faces, corners and UVs in any order."""
    random = np.random.default_rng(seed)
    count, size = mesh.faces.shape
    faces = random.permutation(count)
    corners = (faces[:, None] * size + (np.arange(size) + random.integers(size, size=(count, 1))) % size).ravel()
    vertices = random.permutation(len(mesh.points))
    attributes = {}
    for name, each in mesh.attributes.items():
        if isinstance(each, sl.FaceVarying):
            rows = random.permutation(len(each.values))
            attributes[name] = sl.FaceVarying(each.values[rows], np.argsort(rows)[each.indices[corners]])
        elif isinstance(each, sl.PerFace):
            attributes[name] = sl.PerFace(each.values[faces])
        else:
            attributes[name] = sl.Varying(each.values[vertices]) if isinstance(each, sl.Varying) else each[vertices]
    new_faces = np.argsort(vertices)[mesh.polygons.corners[corners]].reshape(-1, size)
    return sl.Mesh(mesh.points[vertices], new_faces, attributes=attributes, asset=mesh.asset)


def at_corners(mesh, name=None):
    attribute = mesh.attributes.get(name)
    if isinstance(attribute, sl.FaceVarying):
        return attribute.values[attribute.indices]
    rows = mesh.polygons.face_of if isinstance(attribute, sl.PerFace) else mesh.polygons.corners
    return mesh.values(name)[rows]


def assert_same(found, wanted, tolerance=1e-9):
    """The same faces, facing the same way, with the same points and attributes at their corners, in any order."""

    def rows(mesh):
        points = at_corners(mesh)
        columns = [points, mesh.polygons.at_next(points), mesh.polygons.at_previous(points)]
        return np.hstack(columns + [at_corners(mesh, name).reshape(len(points), -1) for name in wanted.attributes])

    assert found.points.shape == wanted.points.shape
    assert sorted(found.polygons.sizes) == sorted(wanted.polygons.sizes)
    for one, other in [(found, wanted), (wanted, found)]:
        distances, _ = KDTree(rows(one)).query(rows(other), p=np.inf, distance_upper_bound=2 * tolerance)
        assert distances.max() <= tolerance


def jittered(mesh, amount=0.05, seed=0):
    return mesh.replace(points=mesh.points + amount * np.random.default_rng(seed).normal(size=mesh.points.shape))


def sculpted(mesh, height=0.02):
    return mesh.replace(points=mesh.points + height * np.sin(9 * mesh.points[:, [1, 2, 0]]))


def as_loop(mesh):
    return mesh.triangulated().replace(scheme="loop")


def tube(around, along):
    torus = sl.shapes.torus(2 * along, around)
    return sl.model.delete(torus, np.flatnonzero(torus.points[torus.faces].mean(axis=1)[:, 0] < 0))


CAGES = {
    "pyramid": lambda: sl.shapes.cone(4),
    "n-gons": lambda: sl.shapes.cylinder(7),
    "one quad": lambda: sl.shapes.grid(1),
    "sheet": lambda: sl.shapes.grid(3),
    "one triangle": lambda: sl.Mesh(np.eye(3), [[0, 1, 2]]),
    "torus": lambda: sl.shapes.torus(5, 3),
    "torus that cannot be halved": lambda: sl.shapes.torus(4, 4),
    "tube": lambda: tube(4, 4),
    "triangles": sl.shapes.icosahedron,
    "Loop": lambda: as_loop(sl.shapes.icosahedron()),
    "Loop tetrahedron": lambda: as_loop(sl.shapes.cone(3)),
    "Loop sheet": lambda: as_loop(sl.shapes.grid(3)),
    "Loop torus": lambda: as_loop(sl.shapes.torus(5, 4)),
    "Loop triangle": lambda: sl.Mesh(np.eye(3), [[0, 1, 2]], scheme="loop"),
}


@pytest.mark.parametrize("level", [1, 3])
@pytest.mark.parametrize("name", CAGES)
def test_a_cage_comes_back_from_its_shuffled_subdivision(name, level):
    cage = jittered(CAGES[name]())
    found, found_level = sl.unsubdivide(shuffled(cage.subdivide(level)))
    assert (found_level, found.scheme, found.edits) == (level, cage.scheme, ())
    assert_same(found, cage)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_a_random_cage_with_every_option_and_fault_is_reproduced(seed):
    cage = random_cage(seed)
    level = 1 + seed % 3
    mesh = cage.subdivide(level)
    found, found_level = sl.unsubdivide(mesh, level)
    if not len(mesh.faces):
        assert found is mesh
        return
    assert found_level == level
    again = found.subdivide(level)
    assert_same(again, mesh)
    assert sorted(again.creases.values()) == pytest.approx(sorted(mesh.creases.values()))
    assert sorted(again.corners.values()) == pytest.approx(sorted(mesh.corners.values()))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40, 70))
def test_a_random_cage_comes_back_from_an_export_that_states_no_rules(seed):
    cage = random_cage(seed)
    if cage.scheme == "loop" or (cage.edges[:, 0] == cage.edges[:, 1]).any():
        cage = random_cage(seed, faults=False)  # whose subdivision has no double edge, which an export would merge
    scheme = "loop" if cage.scheme == "loop" else "catmull-clark"
    boundary = "edge-only" if cage.boundary == "none" else cage.boundary
    cage = cage.replace(
        scheme=scheme, boundary=boundary, creases=None, corners=None, holes=None, smooth_triangles=False
    )
    mesh = shuffled(cage.subdivide(2), seed)
    found, level = sl.unsubdivide(mesh, 2)
    assert (level, found.value_edits()) == (2, [])
    assert_same(found.subdivide(2), mesh)


def test_spot_comes_back_from_its_shuffled_level_2(shared):
    spot = sl.load(shared / "meshes/spot_control_mesh.obj")
    cage, level = sl.unsubdivide(shuffled(spot.subdivide(2)))
    assert (len(cage.faces), level, cage.edits) == (180, 2, ())
    assert_same(cage, spot)
    assert len(cage.values("uv")) == len(spot.values("uv"))


def test_spot_comes_back_from_its_authors_own_export(shared):
    spot = sl.load(shared / "meshes/spot_control_mesh.obj", attributes={})
    mesh = sl.load(shared / "meshes/spot_quadrangulated.obj")
    cage, level = sl.unsubdivide(mesh)
    assert (level, cage.value_edits()) == (2, [])
    assert_same(cage, spot, 5e-5)
    assert_same(cage.subdivide(2), mesh, 1e-5)


@pytest.mark.parametrize(("name", "level"), [("maya_subsurf_3x_cube_crease", 3), ("maya_vertex_crease", 2)])
def test_mayas_creases_become_edits(shared, name, level):
    mesh = sl.load(shared / f"formats/real/{name}.obj")
    cage, found_level = sl.unsubdivide(mesh)
    assert (len(cage.faces), found_level, [edit.attribute for edit in cage.edits]) == (6, level, [None])
    assert_same(cage.subdivide(level), mesh, 2e-6)


def test_blenders_suzanne_gets_her_own_points_back(shared):
    mesh = sl.load(shared / "formats/real/blender_293_suzanne_subsurf.obj")
    cage, level = sl.unsubdivide(mesh)
    assert (len(cage.faces), level) == (500, 1)
    assert np.abs(128 * cage.points - np.round(128 * cage.points)).max() < 0.01  # Blender stores her in 128ths
    assert_same(cage.subdivide(1), mesh, 2e-6)


def test_our_own_subdivision_gives_the_cage_in_its_own_order_with_its_tags():
    cage = jittered(sl.shapes.cylinder(5))
    edges = [tuple(edge) for edge in np.sort(cage.edges[:3]).tolist()]
    cage = cage.replace(creases=dict(zip(edges, [10, 2.5, 3.25], strict=True)), corners={7: 4}, holes=[2])
    found, level = sl.unsubdivide(cage.subdivide(2))
    assert (level, found.edits) == (2, ())
    assert found.polygons.tolist() == cage.polygons.tolist()
    assert (found.creases, found.corners, found.holes) == (cage.creases, cage.corners, cage.holes)
    np.testing.assert_allclose(found.points, cage.points, atol=1e-10)


def test_tags_and_holes_that_the_cage_cannot_have_become_edits():
    cage = jittered(sl.shapes.cone(5))
    fine = cage.subdivide(2)
    mesh = fine.replace(creases={tuple(sorted(fine.faces[2, 1:3].tolist())): 3}, corners={0: 1, 40: 2}, holes=[5])
    found, level = sl.unsubdivide(mesh)
    assert [type(edit) for edit in found.edits] == [sl.SharpnessEdit, sl.HoleEdit]
    assert_same(found.subdivide(level + 2), mesh.subdivide(2))


@pytest.mark.parametrize("name", ["pyramid", "sheet", "Loop"])
def test_the_meshs_own_edits_go_as_many_levels_deeper(name):
    cage = jittered(CAGES[name]())
    mesh = shuffled(cage.subdivide(2)).replace(scheme=cage.scheme)
    mesh = mesh.replace(points=np.vstack([mesh.points, [5, 5, 5]]), faces=mesh.faces)
    mesh = mesh.replace(edits=[*random_edits(mesh, 0), sl.Edit(3, [len(mesh.points) - 1], [6, 0, 0], "set")])
    found, level = sl.unsubdivide(mesh)
    assert level == 2
    assert_same(found.subdivide(5), mesh.subdivide(3))
    assert found.subdivide(5).points[:, 0].max() == 6


def test_parts_go_back_as_far_as_the_shallowest_allows_each_with_its_own_choice():
    cages = [jittered(sl.shapes.cone(4)).subdivide(1), jittered(sl.shapes.torus(5, 3)), jittered(sl.shapes.grid(3))]
    cages.append(jittered(sl.shapes.icosahedron()))
    cage = sl.model.join([each.replace(points=each.points + 5 * k) for k, each in enumerate(cages)])
    for level in (1, 2):
        found, found_level = sl.unsubdivide(shuffled(cage.subdivide(level)))
        assert (found_level, found.edits) == (level, ())
        assert_same(found, cage)


def test_levels_is_the_most_that_it_goes_back():
    cage = jittered(sl.shapes.cylinder(5))
    mesh = shuffled(cage.subdivide(3))
    for levels, expected in [(1, 1), (np.int64(2), 2), (9, 3)]:
        found, level = sl.unsubdivide(mesh, levels)
        assert level == expected
        assert_same(found, cage.subdivide(3 - level))
    assert sl.unsubdivide(mesh, 0) == (mesh, 0)


@pytest.mark.parametrize("levels", [-1, 1.5, "2", True])
def test_bad_levels_are_refused(levels):
    with pytest.raises(sl.MeshError, match="levels must be a whole number"):
        sl.unsubdivide(sl.shapes.cube(), levels)


def test_only_a_mesh_is_taken():
    with pytest.raises(TypeError, match="must be a Mesh"):
        sl.unsubdivide(np.zeros((4, 3)))


def test_a_mesh_that_is_no_subdivision_comes_back_as_it_is():
    fine = sl.shapes.cube().subdivide(2)
    one_turned = fine.faces.copy()
    one_turned[0] = one_turned[0, ::-1]
    pinched = np.where(fine.faces == len(fine.points) - 1, len(fine.points) - 20, fine.faces)
    meshes = [sl.shapes.cube(), sl.shapes.cone(5), sl.shapes.cone(3), sl.shapes.grid(3), sl.shapes.torus(4, 4)]
    meshes += [sl.shapes.torus(6, 5), sl.model.delete(fine, [7]), sl.model.join([fine, sl.shapes.cube()])]
    meshes += [sl.Mesh(fine.points, one_turned), sl.Mesh(fine.points, pinched)]
    for mesh in meshes:
        assert sl.unsubdivide(mesh) == (mesh, 0)


def test_the_coarsest_cage_is_taken_even_if_a_finer_one_is_exact():
    mesh = jittered(sl.shapes.grid(4)).subdivide(1)
    cage, level = sl.unsubdivide(mesh)
    assert (len(cage.faces), level) == (1, 3)
    assert_same(cage.subdivide(3), mesh)


@pytest.mark.parametrize("level", [1, 3])
def test_points_that_are_not_determined_stay_nearest_the_mesh(level):
    cube = jittered(sl.shapes.cube(), 0.2)
    unseen = np.sign(sl.shapes.cube().points).prod(axis=1)  # subdivision takes this checkerboard to zero
    mesh = cube.subdivide(level)
    cage, _ = sl.unsubdivide(mesh)
    assert not cage.edits
    nearest = cube.points + np.outer(unseen, unseen @ (mesh.points[:8] - cube.points)) / 8
    np.testing.assert_allclose(cage.points, nearest, atol=1e-10)


@pytest.mark.parametrize("name", ["n-gons", "sheet", "Loop"])
def test_a_sculpted_mesh_gets_the_least_squares_cage_and_detail_that_follows_it(name):
    original = jittered(CAGES[name]())
    mesh = sculpted(original.subdivide(3))
    cage, level = sl.unsubdivide(mesh)
    weights = sl.Refiner(original, 3).stencils().to_scipy().toarray()
    np.testing.assert_allclose(cage.points, np.linalg.lstsq(weights, mesh.points, rcond=1e-9)[0], atol=1e-6)
    np.testing.assert_allclose(cage.subdivide(level).points, mesh.points, atol=1e-12)
    moves = np.random.default_rng(0).normal(size=cage.points.shape)
    moved = cage.replace(points=cage.points + moves).subdivide(level)
    np.testing.assert_allclose(moved.points, mesh.points + weights @ moves, atol=1e-12)


@pytest.mark.parametrize(("name", "level"), [("torus", 3), ("tube", 3), ("Loop torus", 2), ("triangles", 1)])
def test_under_noise_the_candidate_with_the_least_residual_is_still_the_true_one(name, level):
    cage = jittered(CAGES[name](), 0.1)
    found, _ = sl.unsubdivide(shuffled(jittered(cage.subdivide(level), 1e-3)))
    assert_same(found, cage, 0.02)


def test_a_torus_with_too_many_candidates_to_solve_for_finds_its_own():
    cage = jittered(sl.shapes.torus(9, 7))
    found, level = sl.unsubdivide(shuffled(cage.subdivide(5)))
    assert (level, found.edits) == (5, ())
    assert_same(found, cage)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(3))
def test_among_equal_candidates_one_that_keeps_the_materials_is_taken(seed):
    torus = sl.shapes.torus(12, 6)
    halves = sl.PerFace(torus.points[torus.faces].mean(axis=1)[:, 0] > 0)
    mesh = shuffled(torus.replace(attributes={"material": halves}), seed)
    cage, level = sl.unsubdivide(mesh)
    assert level == 1
    assert_same(cage.subdivide(1), mesh)


@pytest.mark.parametrize("name", ["n-gons", "sheet", "torus", "Loop"])
@pytest.mark.parametrize("boundary", ["edge-and-corner", "edge-only"])
def test_a_mesh_on_the_limit_surface_gives_that_surfaces_cage(name, boundary):
    cage = jittered(CAGES[name]()).replace(boundary=boundary)
    mesh = sl.LimitSurface(cage).tessellate(2)
    found, level = sl.unsubdivide(mesh)
    assert (level, found.scheme, list(found.attributes)) == (2, cage.scheme, [])
    assert_same(found, cage, 1e-7)
    assert_same(found.subdivide(2), mesh.replace(attributes={}))


@pytest.mark.parametrize("shape", [sl.shapes.cube, sl.shapes.icosahedron, sl.shapes.whale])
@pytest.mark.parametrize("level", [1, 2])
def test_a_mesh_on_the_limit_surface_is_not_taken_for_a_subdivision_of_the_dual(shape, level):
    cage = shape()
    mesh = shuffled(sl.LimitSurface(cage).tessellate(level).replace(attributes={}))
    found, _ = sl.unsubdivide(mesh.replace(points=mesh.points.round(6)))
    assert_same(found, sl.Mesh(cage.points, cage.faces), 1e-4)


@pytest.mark.parametrize("level", [1, 2, 3])
def test_smooth_corners_may_be_short_of_their_limits_as_blender_leaves_them(level):
    cage = jittered(sl.shapes.grid(3, 5, boundary="edge-only"))
    mesh = sl.LimitSurface(cage).tessellate(level)
    corners = np.flatnonzero(np.bincount(cage.faces.ravel()) == 1)
    points = mesh.points.copy()
    points[corners] = cage.subdivide(3).points[corners]
    export = sl.Mesh(points, mesh.faces)
    found, _ = sl.unsubdivide(export)
    assert found.boundary == "edge-only"
    assert_same(found, cage, 1e-6)
    assert_same(found.subdivide(level), export)


def test_points_beside_extraordinary_vertices_may_be_off_the_limit_as_blender_leaves_them():
    cage = jittered(sl.shapes.cone(5))
    mesh = sl.LimitSurface(cage).tessellate(4)
    beside = np.setdiff1d(mesh.faces[(mesh.faces < len(cage.points)).any(axis=1)], range(len(cage.points)))
    points = mesh.points.copy()
    points[beside] += 0.003
    found, _ = sl.unsubdivide(sl.Mesh(points, mesh.faces))
    assert_same(found, cage, 1e-6)


def test_a_bilinear_subdivision_stays_bilinear():
    cage = jittered(sl.shapes.icosahedron()).replace(scheme="bilinear")
    found, level = sl.unsubdivide(shuffled(cage.subdivide(1)).replace(scheme="bilinear"))
    assert (level, found.scheme, found.edits) == (1, "bilinear", ())
    assert_same(found, cage)


def decorated(seed=0):
    cage = jittered(sl.shapes.cylinder(5))
    random = np.random.default_rng(seed)
    islands = (np.arange(len(cage.faces)) % 3)[cage.polygons.face_of]
    _, indices = np.unique(3 * cage.polygons.corners + islands, return_inverse=True)
    attributes = {
        "uv": sl.FaceVarying(random.random((indices.max() + 1, 2)), indices),
        "color": random.random((len(cage.points), 3)).astype(np.float32),
        "frame": random.random((len(cage.points), 2, 2)),
        "weight": sl.Varying(random.random(len(cage.points))),
        "material": sl.PerFace(np.arange(len(cage.faces), dtype=np.int32) % 2),
    }
    asset = sl.Asset(up="z", unit=0.01, materials=[sl.Material("a"), sl.Material("b")])
    return cage.replace(attributes=attributes, asset=asset)


def test_attributes_on_the_limit_surface_come_back_too_with_their_linear_mode():
    cage = decorated()
    uv = cage.attributes["uv"]
    cage = cage.replace(attributes={**cage.attributes, "uv": sl.FaceVarying(uv.values, uv.indices, "none")})
    found, _ = sl.unsubdivide(shuffled(sl.LimitSurface(cage).tessellate(2)))
    assert found.attributes["uv"].linear == "none"
    assert_same(found, cage, 1e-5)


def test_every_kind_of_attribute_and_the_asset_come_back():
    cage = decorated()
    found, _ = sl.unsubdivide(shuffled(cage.subdivide(2)))
    assert (found.edits, found.asset) == ((), cage.asset)
    assert_same(found, cage, 1e-5)
    for name, attribute in cage.attributes.items():
        assert (type(found.attributes[name]), found.values(name).dtype) == (type(attribute), cage.values(name).dtype)


def test_attributes_that_were_painted_on_the_mesh_become_edits():
    mesh = jittered(sl.shapes.cone(4)).subdivide(2)
    count = len(mesh.points)
    gaps = np.where(np.arange(count) == count - 1, np.nan, mesh.points[:, 0])
    mesh = mesh.replace(attributes={"paint": np.sin(9 * mesh.points), "id": np.arange(count), "gaps": gaps})
    cage, level = sl.unsubdivide(mesh)
    assert cage.values("id").tolist() == [0, 1, 2, 3, 4]
    for name in mesh.attributes:
        np.testing.assert_allclose(cage.subdivide(level).values(name)[:-1], mesh.values(name)[:-1], atol=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("noise", [0, 1e-7])
def test_uvs_with_a_value_for_each_corner_have_seams_only_where_they_differ_beyond_rounding(noise):
    cage = decorated()
    mesh = cage.subdivide(2)
    values = (at_corners(mesh, "uv") + noise * np.random.default_rng(0).normal(size=(4 * len(mesh.faces), 2))).round(6)
    found, _ = sl.unsubdivide(mesh.replace(attributes={"uv": sl.FaceVarying(values, np.arange(len(values)))}))
    assert (len(found.values("uv")), found.edits) == (len(cage.values("uv")), ())
    np.testing.assert_allclose(at_corners(found, "uv"), at_corners(cage, "uv"), atol=1e-5)


def test_seams_and_materials_inside_the_cages_faces_are_warned_of():
    mesh = sl.shapes.cube().subdivide(2)
    squares = sl.FaceVarying([[0, 0], [1, 0], [1, 1], [0, 1.0]], np.tile(np.arange(4), len(mesh.faces)))
    with pytest.warns(UserWarning, match="'uv' has seams"):
        sl.unsubdivide(mesh.replace(attributes={"uv": squares}))
    with pytest.warns(UserWarning, match="'material' has borders"):
        cage, _ = sl.unsubdivide(mesh.replace(attributes={"material": sl.PerFace(np.arange(96) < 25)}))
    assert cage.values("material").tolist() == [True, True, False, False, False, False]


@pytest.mark.parametrize(
    "stored", [np.float32, lambda points: points.round(6), lambda points: np.float32(points).astype(float)]
)
def test_rounding_makes_no_edits_but_detail_just_above_it_does(stored):
    points = jittered(sl.shapes.cylinder(5)).subdivide(3).points.copy()
    faces = sl.shapes.cylinder(5).subdivide(3).faces
    cage, _ = sl.unsubdivide(sl.Mesh(stored(points), faces))
    assert (cage.edits, cage.points.dtype) == ((), stored(points).dtype)
    points[-1] += 2e-5
    cage, _ = sl.unsubdivide(sl.Mesh(stored(points), faces))
    np.testing.assert_allclose(cage.subdivide(3).points, stored(points), rtol=0, atol=2e-6)


def test_a_large_mesh_is_solved_well_enough():
    original = jittered(sl.shapes.cylinder(7))
    smooth = original.subdivide(7)
    cage, level = sl.unsubdivide(sl.Mesh(smooth.points.round(6), smooth.faces))
    assert (level, cage.edits) == (7, ())
    np.testing.assert_allclose(cage.points, original.points, atol=1e-4)

    mesh = sculpted(smooth)
    cage, _ = sl.unsubdivide(mesh)
    weights = sl.Refiner(original, 7).stencils().to_scipy().toarray()
    np.testing.assert_allclose(cage.points, np.linalg.lstsq(weights, mesh.points, rcond=1e-9)[0], atol=1e-3)


@pytest.mark.parametrize("name", ["torus", "pyramid"])
def test_a_device_without_float64_finds_the_same_cage(device, name):
    single = sl.device(cl.CommandQueue(device.context))
    single.limits = replace(single.limits, float64=False)
    cage = jittered(CAGES[name]())
    for mesh, edit_count in [(cage.subdivide(2), 0), (sculpted(cage.subdivide(2), 1e-3), 1)]:
        found, level = sl.unsubdivide(mesh, device=single)
        assert len(found.edits) == edit_count
        assert_same(found, sl.unsubdivide(mesh)[0], 1e-4)
        assert_same(found.subdivide(level), mesh, 1e-5)


@pytest.mark.parametrize(("scale", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e6)])
def test_size_and_place_do_not_matter(scale, offset):
    cage = jittered(sl.shapes.torus(5, 3))
    for mesh in (cage.subdivide(2), sculpted(cage.subdivide(2), 1e-3)):
        expected, _ = sl.unsubdivide(mesh)
        found, _ = sl.unsubdivide(mesh.replace(points=scale * mesh.points + offset))
        assert len(found.edits) == len(expected.edits)
        np.testing.assert_allclose((found.points - offset) / scale, expected.points, atol=1e-6)


@pytest.mark.parametrize("suffix", ["obj", "ply"])
def test_the_result_saves_and_loads(suffix, tmp_path):
    mesh = shuffled(sculpted(decorated().subdivide(2)))
    uv = mesh.attributes["uv"]
    mesh = mesh.replace(
        attributes={"uv": uv.replace(values=np.sin(uv.values)), "material": mesh.attributes["material"]}
    )
    cage, level = sl.unsubdivide(mesh)
    sl.save(tmp_path / f"cage.{suffix}", cage)
    assert_same(sl.load(tmp_path / f"cage.{suffix}").subdivide(level), mesh, 1e-6)
