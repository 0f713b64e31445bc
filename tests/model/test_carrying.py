"""Tags, attributes, materials and edits through the operations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

import subdivlab as sl
from subdivlab import model
from tests.cages import corner_values, random_cage, random_edits

CUBE = sl.shapes.cube()
REFLECTION = np.diag([-1, 1, 1, 1])

# Each changes a sheet only near its first face.
LOCAL_CHANGES = {
    "extrude": lambda cage: model.extrude(cage, [0, 1], 0.1),
    "inset": lambda cage: model.inset(cage, [0, 1], 0.01),
    "cut_loop": lambda cage: model.cut_loop(cage, cage.faces[0][:2], 0.3),
    "delete": lambda cage: model.delete(cage, [0, 1]),
    "fill": lambda cage: model.fill(model.delete(cage, 22 if cage.scheme == "loop" else 11), [12]),
    "bridge": lambda cage: model.bridge(cage, 0, 62 if cage.scheme == "loop" else 31),
    "mirror": lambda cage: model.mirror(cage, "x"),
    "join": lambda cage: model.join([model.transform(cage, REFLECTION), cage]),
}


def decorated_sheet(seed, scheme):
    """A bumpy sheet from x = 0 to 2, with random creases, corners, holes, seams and edits."""
    random = np.random.default_rng(seed)
    sheet = sl.shapes.grid(10)
    sheet = sheet.triangulated() if scheme == "loop" else sheet
    corners = sheet.polygons.corners
    island = random.integers(2, size=len(sheet.faces)).repeat(sheet.polygons.size)
    cage = sheet.replace(
        points=sheet.points + [1, 0, 0] + [0, 0, 0.1] * random.random((121, 3)),
        scheme=scheme,
        creases={tuple(edge): random.uniform(0, 4) for edge in random.choice(sheet.edges, 50).tolist()},
        corners={vertex: random.uniform(0, 4) for vertex in random.integers(121, size=15).tolist()},
        holes=[67],
        attributes={"uv": sl.FaceVarying(random.random((242, 2)), corners + 121 * island)},
    )
    edits = [edit for i in range(3) for edit in random_edits(cage, seed + i, "uv" if i == 2 else None)]
    small = [edit.replace(op="add", values=edit.values / 9) if isinstance(edit, sl.Edit) else edit for edit in edits]
    return cage.replace(edits=small)


def assert_same_rows(ours, theirs):
    """The same rows, in any order."""
    assert ours.shape == theirs.shape
    assert KDTree(ours).query(theirs)[0].max() < 1e-12
    assert KDTree(theirs).query(ours)[0].max() < 1e-12


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
@pytest.mark.parametrize(("seed", "name"), list(enumerate(LOCAL_CHANGES)))
def test_the_surface_and_its_uvs_are_unchanged_away_from_the_change(seed, name, scheme):
    def far_part(cage):
        rows = corner_values(cage.subdivide(3)).reshape(-1, 5)
        return rows[rows[:, 0] > 0.93]

    cage = decorated_sheet(seed, scheme)
    result = LOCAL_CHANGES[name](cage)
    assert_same_rows(far_part(result), far_part(cage))


@pytest.mark.parametrize("seed", range(10))
def test_the_surface_of_a_mirror_image_is_the_mirror_image_of_the_surface(seed):
    cage = random_cage(seed, faults=False).replace(boundary="edge-only")
    cage = cage.replace(edits=random_edits(cage, seed) + random_edits(cage, seed, "uv")[:4])
    ours = corner_values(model.transform(cage, REFLECTION).subdivide(3)).reshape(-1, 5)
    assert_same_rows(ours, corner_values(cage.subdivide(3)).reshape(-1, 5) * [-1, 1, 1, 1, 1])


@pytest.mark.parametrize("seed", range(10))
def test_joined_cages_keep_their_surfaces_though_refined_or_not_manifold(seed):
    cage = random_cage(seed).replace(boundary="edge-only", holes=[])
    cage = cage.replace(edits=random_edits(cage, seed))
    cages = [CUBE.triangulated().replace(**rules_of(cage)), cage, cage.subdivide(1).replace(edits=[])]
    expected = np.concatenate([corner_values(each.subdivide(3)) for each in cages])
    assert_allclose(corner_values(model.join(cages).subdivide(3)), expected, rtol=0, atol=1e-13)


def rules_of(cage):
    return {name: getattr(cage, name) for name in ("scheme", "boundary", "creasing", "smooth_triangles")}


@pytest.mark.parametrize("seed", range(40))
def test_a_faulty_cage_gives_a_mesh_or_a_mesh_error(seed):
    random = np.random.default_rng(seed)
    cage = random_cage(seed)
    cage = cage.replace(edits=random_edits(cage, seed)[:6]) if seed % 4 == 0 else cage
    cage = cage.subdivide(1) if seed % 3 == 0 and len(cage.subdivide(1).faces) else cage
    faces = random.integers(len(cage.faces), size=2)
    edge = random.choice(cage.edges)
    attempts = [
        lambda: model.extrude(cage, faces, 0.1),
        lambda: model.inset(cage, faces, 0.001),
        lambda: model.cut_loop(cage, edge),
        lambda: model.delete(cage, faces),
        lambda: model.fill(cage),
        lambda: model.bridge(cage, *faces),
    ]
    results = []
    for attempt in attempts:
        try:
            results.append(attempt())
        except sl.MeshError:
            continue
    assert len(results) >= 2
    for result in results:
        checked = result.replace(faces=result.faces, attributes=result.attributes, edits=result.edits)
        assert np.isfinite(corner_values(checked.subdivide(1))).all() or not len(checked.subdivide(1).faces)


@pytest.mark.parametrize("scheme", ["catmull-clark", "loop"])
@pytest.mark.parametrize("name", ["inset", "cut_loop"])
def test_data_that_is_linear_in_position_stays_so_and_gains_no_seam(name, scheme):
    sheet = sl.shapes.grid(3)
    sheet = sheet.triangulated().replace(scheme=scheme) if scheme == "loop" else sheet
    xy = sheet.points[:, :2]
    cage = sheet.replace(attributes={"uv": sl.FaceVarying(xy, sheet.polygons.corners), "xy": sl.Varying(xy)})
    result = LOCAL_CHANGES[name](cage)
    uv = result.attributes["uv"]
    assert_allclose(uv.values[uv.indices], result.points[result.polygons.corners, :2], rtol=0, atol=1e-15)
    assert_allclose(result.values("xy"), result.points[:, :2], rtol=0, atol=1e-15)
    assert len(np.unique(uv.indices)) == len(result.points)


def test_a_cut_across_a_seam_has_a_value_on_each_side():
    squares = sl.FaceVarying(np.tile([[0, 0], [1, 0], [1, 1], [0, 1]], (6, 1)), np.arange(24))
    uv = model.cut_loop(CUBE.replace(attributes={"uv": squares}), (0, 4), 0.25).attributes["uv"]
    assert sorted(uv.values[24:].tolist()) == [[0, 0.25]] * 4 + [[1, 0.25]] * 4


def test_both_parts_of_a_cut_crease_or_hole_are_one():
    result = model.cut_loop(CUBE.replace(creases={(0, 4): 2, (0, 1): 3}, holes=[2]), (0, 4))
    assert result.creases == {(0, 1): 3, (0, 8): 2, (4, 8): 2}
    assert result.holes == [2, 6]


def test_creases_inside_a_region_move_with_it_and_those_of_its_rim_stay():
    result = model.extrude(CUBE.replace(creases={(4, 5): 2, (6, 7): 3}, corners={4: 1}), [1, 2], 1)
    top_front = tuple(sorted(set(result.faces[1].tolist()) & set(result.faces[2].tolist())))
    assert result.creases == {top_front: 2, (6, 7): 3}
    assert result.corners == {4: 1}


def test_new_faces_take_the_material_of_the_faces_they_grow_from():
    asset = sl.Asset(up="z", unit=0.01, materials=[sl.Material("clay"), sl.Material("gold")])
    cage = CUBE.replace(asset=asset, attributes={"material": sl.PerFace([0, 1, 0, 0, 0, 0])})
    result = model.extrude(model.inset(cage, 1, 0.2), 1, 1)
    assert result.values("material").tolist() == [0, 1, 0, 0, 0, 0] + [1] * 8
    assert result.asset == asset


def test_an_edit_on_the_rim_stays_with_the_untouched_face():
    middle = int(np.abs(CUBE.subdivide(1).points - [0, -0.75, 0.75]).sum(axis=1).argmin())
    result = model.extrude(CUBE.replace(edits=[sl.Edit(1, [middle], [0, 0, 1])]), 1, 5)
    assert result.replace(edits=[]).subdivide(1).points[result.edits[0].vertices[0], 2] < 2


def test_an_edit_on_the_mirror_plane_is_not_doubled():
    half = sl.shapes.grid(1).replace(points=sl.shapes.grid(1).points + np.array([1, 0, 0]))
    edited = half.replace(edits=[sl.Edit(1, np.arange(9), [0, 0, 1])])
    assert_allclose(model.mirror(edited, "x").subdivide(1).points[:, 2], 1)


def test_a_repair_keeps_the_edits_on_faces_that_it_leaves_whole():
    cone = sl.shapes.cone(5).replace(edits=[sl.Edit.at_paths([(0, 0, 2)], [0, 0, 1])])
    assert cone.triangulated().edits[0].values.tolist() == [[0, 0, 1]]
    inside_out = cone.replace(points=cone.points * [-1, 1, 1])
    assert_same_rows(inside_out.oriented().subdivide(2).points, inside_out.subdivide(2).points)


def test_an_edit_that_sets_one_axis_can_be_moved_but_not_turned():
    cage = CUBE.replace(edits=[sl.Edit(1, [20], [3], op="set", offset=2)])
    lift = np.eye(4)
    lift[2, 3] = 1
    assert model.transform(cage, lift).subdivide(1).points[20, 2] == 4
    with pytest.raises(sl.MeshError, match=r"sets only z of the vertices \[20\]"):
        model.transform(cage, np.eye(4)[[0, 2, 1, 3]])


def test_joining_merges_materials_and_part_names():
    clay, gold = sl.Material("clay"), sl.Material("gold", color=[1, 0.8, 0])
    labels = {"material": sl.PerFace([1, 1, 0, -1]), "part": sl.PerFace([0, 0, 1, 1])}
    jar = sl.shapes.tetrahedron(attributes=labels, asset=sl.Asset(parts=["Jar", "Lid"], materials=[clay, gold]))
    lid = sl.shapes.tetrahedron(asset=sl.Asset(up="z", parts=["Lid"], materials=[gold]))
    result = model.join([lid, sl.shapes.tetrahedron(), jar])
    assert result.asset == sl.Asset(up="z", parts=["Lid", "Jar", "part_2"], materials=[gold, clay])
    assert result.values("material").tolist() == [0] * 4 + [-1] * 4 + [0, 0, 1, -1]
    assert result.values("part").tolist() == [0] * 4 + [2] * 4 + [1, 1, 0, 0]
    assert not model.join([lid, lid]).attributes


def test_joining_colours_of_different_kinds_keeps_each_corners_colour():
    rocket, whale = sl.shapes.rocket(), sl.shapes.whale()
    color = model.join([rocket, whale, CUBE]).attributes["color"]
    expected = [rocket.values("color").repeat(4, axis=0), whale.values("color")[whale.faces.ravel()], np.ones((24, 3))]
    assert_array_equal(color.values[color.indices], np.vstack(expected))


def test_joining_gives_an_opaque_colour_and_flat_normals_to_a_cage_without_them():
    glass = CUBE.replace(attributes={"color": np.full((8, 4), 0.5), "normal": CUBE.points / np.sqrt(3)})
    result = model.join([glass, CUBE.replace(attributes={"color": np.zeros((8, 3))})])
    assert result.values("color")[-1].tolist() == [0, 0, 0, 1]
    normals = result.attributes["normal"]
    assert_allclose(normals.values[normals.indices[24::4]], CUBE.points[CUBE.faces].mean(axis=1))


def test_a_colour_that_is_given_as_bytes_keeps_its_meaning():
    red = CUBE.replace(attributes={"color": np.tile(np.uint8([255, 0, 0]), (8, 1))})
    cut = model.cut_loop(red, (0, 1), 0.3)
    assert model.join([cut, CUBE]).values("color").tolist() == [[1, 0, 0]] * 12 + [[1, 1, 1]] * 8


@pytest.mark.parametrize("name", LOCAL_CHANGES)
def test_float32_stays_float32(name):
    sheet = sl.shapes.grid(10)
    points = (sheet.points + np.array([1, 0, 0])).astype(np.float32)
    result = LOCAL_CHANGES[name](sheet.replace(points=points, attributes={"color": points}))
    assert result.points.dtype == result.values("color").dtype == np.float32


def _corner_normals(mesh):
    normals = mesh.normals()
    return normals.values[normals.indices]


def _alignment(mesh):
    """The cosine between each corner's normal and its face's."""
    return (_corner_normals(mesh) * _corner_normals(mesh.replace(attributes={}))).sum(axis=1)


def test_a_mirrored_tessellation_keeps_its_normals_though_it_misses_the_plane_by_rounding():
    ball = sl.LimitSurface(CUBE).tessellate(2)
    half = model.delete(ball, ball.points[ball.faces][..., 0].mean(axis=1) < 0)
    whole = model.mirror(half.replace(points=half.points + 1e-12, attributes=half.attributes))
    _, twins = KDTree(ball.points).query(whole.points[whole.polygons.corners])
    assert_allclose(_corner_normals(whole), ball.attributes["normal"][twins], atol=1e-9)


def test_orienting_a_tessellation_turns_its_normals_outward():
    inside_out = sl.LimitSurface(sl.Mesh(CUBE.points, CUBE.faces[:, ::-1])).tessellate(2)
    assert _alignment(inside_out.oriented()).min() > 0.9


@pytest.mark.parametrize(
    "change",
    [
        lambda mesh: model.extrude(mesh, 0, 0.5),
        lambda mesh: model.fill(model.delete(mesh, range(16))),
        lambda mesh: model.bridge(mesh, 2, 18),
    ],
)
def test_faces_added_to_a_tessellation_have_their_own_normals(change):
    changed = change(sl.LimitSurface(CUBE).tessellate(2))
    assert_allclose(_alignment(changed)[-4:], 1)
    assert 0.9 < _alignment(changed)[:4].min() < 0.999  # the others stay smooth


def test_mirroring_keeps_the_asset_and_its_labels():
    asset = sl.Asset(parts=["Leg", "Leg"], materials=[sl.Material("tin")] * 2)
    labels = {"part": sl.PerFace([0, 0, 1, 1, 5, 5]), "material": sl.PerFace([0, 1] * 3)}
    both = model.mirror(CUBE.replace(points=CUBE.points + 2, attributes=labels, asset=asset))
    assert both.asset == asset
    for name, label in labels.items():
        assert both.attributes[name].values.tolist() == 2 * label.values.tolist()


def test_parts_with_empty_names_stay_apart_in_a_join():
    cage = CUBE.replace(attributes={"part": sl.PerFace([0, 0, 0, 1, 1, 1])}, asset=sl.Asset(parts=["", "Lid"]))
    assert model.join([cage, cage]).attributes["part"].values[::3].tolist() == [1, 0, 2, 0]
