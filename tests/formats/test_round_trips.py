"""What is saved opens again, or saving says what it cannot keep."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial import KDTree

import subdivlab as sl
from subdivlab.formats.ply import rows
from subdivlab.formats.text import chunks, printing
from subdivlab.mesh.mesh import layout_of
from tests.formats.samples import HOUSE_FACES, assert_same, decorated, house, loaded, saved, tagged

WHOLE = ["obj", "ply", "off", "usda", "usdc", "usdz"]
POLYGONAL = [("obj", True), ("ply", True), ("ply", False), ("off", True), ("usd", True), ("usd", False)]
OPTIONS = {"scheme": "loop", "boundary": "none", "creasing": "chaikin", "smooth_triangles": True}


@pytest.mark.parametrize("format", WHOLE)
@pytest.mark.parametrize("cage", [house, sl.shapes.cube, lambda: sl.shapes.icosahedron(scheme="loop")])
def test_a_cage_with_every_tag_and_edit_comes_back_whole(format, cage):
    mesh = tagged(cage())
    again = loaded(saved(mesh, format))
    assert_same(again, mesh)
    np.testing.assert_array_equal(again.subdivide(3).points, mesh.subdivide(3).points)


@pytest.mark.parametrize(("format", "text"), POLYGONAL)
@pytest.mark.parametrize("cage", [house, sl.shapes.cube, lambda: sl.shapes.cone(300)])
def test_polygons_and_every_attribute_come_back(format, text, cage):
    mesh = decorated(cage())
    assert_same(loaded(saved(mesh, format, text=text)), mesh)


@pytest.mark.parametrize(("format", "text"), POLYGONAL)
@pytest.mark.parametrize(
    "attributes",
    [
        {"color": np.arange(30).reshape(10, 3) / 255},
        {"color": np.arange(40, dtype=np.uint8).reshape(10, 4)},
        {"color": np.arange(30.0).reshape(10, 3), "uv": np.arange(20.0).reshape(10, 2)},
        {"color": sl.Varying(np.full((10, 4), 0.3, np.float32)), "uv": sl.Varying(np.ones((10, 2)))},
        {"color": sl.PerFace(np.full((7, 3), 0.2)), "uv": sl.PerFace(np.ones((7, 2)))},
        {"color": sl.FaceVarying(np.eye(3), np.arange(28) % 3), "uv": sl.FaceVarying(np.eye(3), np.arange(28) % 3)},
        {"uv": sl.FaceVarying(np.arange(20.0).reshape(10, 2), np.concatenate(HOUSE_FACES), "none")},
        {"color": np.full((10, 3), np.nan)},
        {"color": np.arange(10.0), "uv": sl.FaceVarying([[0, 1], [2, 3]], np.arange(28) % 2)},
        {"displayColor": np.ones((10, 3)), "color": np.zeros((10, 3)), "st": np.ones((10, 2)), "red": np.ones(10)},
        {"normal": np.arange(30).reshape(10, 3) / 7, "part": np.ones(10), "material": sl.PerFace(["a"] * 7)},
        {"normal": sl.FaceVarying(np.eye(3) / 3, np.arange(28) % 3, "all"), "part": sl.PerFace(-np.arange(7))},
        {"normal": sl.FaceVarying(np.eye(3), np.arange(28) % 2), "part": sl.PerFace(np.ones(7, np.uint8))},
        {"normal": sl.PerFace(np.full((7, 3), 0.1)), "color": np.ones((10, 4)), "displayOpacity": np.zeros(10)},
        {"tiny": np.full(10, 1e-300), "huge": np.full(10, -1e300)},
        {"": np.ones((10, 1)), "a": np.ones((10, 2)), "a_0": np.zeros(10)},
    ],
)
def test_attributes_with_a_format_s_own_names_keep_their_kind(format, text, attributes):
    mesh = house(attributes=attributes)
    assert_same(loaded(saved(mesh, format, text=text)), mesh)


@pytest.mark.parametrize(("format", "text"), [*POLYGONAL, ("stl", True), ("stl", False)])
def test_every_format_states_the_scheme_and_options(format, text):
    again = loaded(saved(sl.shapes.octahedron(**OPTIONS), format, text=text))
    assert {name: getattr(again, name) for name in OPTIONS} == OPTIONS


@pytest.mark.parametrize(("format", "text"), [*POLYGONAL[:4], ("stl", True)])
def test_the_size_of_the_pieces_does_not_matter(monkeypatch, format, text):
    mesh = (decorated if format == "stl" else tagged)(house())
    data = saved(mesh, format, text=text)
    expected = loaded(data)
    monkeypatch.setattr(printing, "CHUNK_ROWS", 3)
    monkeypatch.setattr(chunks, "CHUNK_CHARACTERS", 50)
    monkeypatch.setattr(rows, "SEARCHED_BYTES", 500)
    assert saved(mesh, format, text=text) == data
    assert_same(loaded(data), expected)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    arrays(float, (6, 3), elements=st.floats(allow_nan=False, allow_infinity=False)),
    st.lists(st.lists(st.integers(0, 5), min_size=3, max_size=7), min_size=1, max_size=6),
    st.text(max_size=8),
)
def test_any_points_faces_and_names_come_back_bit_for_bit(points, faces, name):
    mesh = sl.Mesh(points, faces, attributes={name: points})
    for format, text in POLYGONAL[:4]:
        again = loaded(saved(mesh, format, text=text))
        assert_same(again, mesh)
        assert again.points.tobytes() == points.tobytes()


@pytest.mark.parametrize(("format", "text"), POLYGONAL)
def test_float32_comes_back_as_the_same_numbers(format, text):
    mesh = house().replace(points=house().points.astype(np.float32))
    assert_same(loaded(saved(mesh, format, text=text)), mesh)


@pytest.mark.parametrize("text", [True, False])
def test_stl_comes_back_as_welded_triangles(text):
    mesh = house()
    again, triangles = loaded(saved(mesh, "stl", text=text)), mesh.triangulated()
    assert len(again.points) == 9
    expected = mesh.points if text else mesh.points.astype(np.float32)
    np.testing.assert_array_equal(again.points[again.faces], expected[triangles.faces])


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e6), (1e-200, 0)])
def test_stl_keeps_a_far_or_tiny_mesh_as_text_and_refuses_to_round_it_away(scale, offset):
    torus = sl.shapes.torus(200, 4)
    mesh = torus.replace(points=torus.points * scale + offset)
    assert len(loaded(saved(mesh, "stl", text=True)).points) == 800
    with pytest.raises(sl.MeshError, match="text=True"):
        saved(mesh, "stl")


@pytest.mark.parametrize("level", [0, 3])
def test_binary_stl_at_map_coordinates_is_refused(level):
    cube = sl.shapes.cube()
    with pytest.raises(sl.MeshError, match="text=True"):
        saved(cube.replace(points=cube.points + np.array([-2400000.1, 4600000.9, 3500000.5])).subdivide(level), "stl")


def test_stl_takes_a_refined_mesh_whatever_was_done_to_it():
    fine = sl.shapes.cube(creases={(0, 1): 10}).subdivide(2)
    for mesh in fine.triangulated(), fine.creased().welded(), loaded(saved(fine, "obj")):
        assert saved(mesh, "stl", text=True).count(b"endfacet") == 192
    assert saved(fine.replace(holes=[0]), "stl", text=True).count(b"endfacet") == 190


@pytest.mark.parametrize("format", ["obj", "ply", "off", "stl", "usda", "glb"])
def test_a_mesh_with_no_visible_face_does_not_replace_a_good_file(tmp_path, format):
    path = tmp_path / f"a.{format}"
    path.write_bytes(b"old")
    with pytest.raises(sl.MeshError, match="no visible face"):
        sl.save(path, sl.shapes.cube(holes=range(6)).subdivide(1))
    assert path.read_bytes() == b"old"


@pytest.mark.parametrize(
    "tags", [{"creases": {(0, 1): 2}}, {"corners": {0: 1}}, {"holes": [1]}, {"edits": [sl.Edit(1, [0], [1, 0, 0])]}]
)
def test_stl_refuses_a_tagged_cage(tmp_path, tags):
    with pytest.raises(sl.MeshError, match=f"cannot hold this mesh's {next(iter(tags))}; OBJ, PLY, OFF and USD can"):
        sl.save(tmp_path / "cage.stl", house(**tags))
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("error")
def test_stl_takes_the_shape_of_a_refined_mesh_at_its_own_level():
    edits = [sl.Edit(1, [0], [0, 1, 0]), sl.Edit(3, [0], [1, 0, 0])]
    sharp = decorated(house(creases={(0, 1): 10}, holes=[3], edits=edits)).subdivide(2)
    again = loaded(saved(sharp, "stl", text=True))
    np.testing.assert_array_equal(again.points[again.faces], sharp.points[sharp.triangulated().faces])


@pytest.mark.parametrize("format", ["obj", "ply", "off", "usdc"])
def test_a_refined_mesh_saves_its_visible_surface_and_the_creases_on_it(format):
    fine = decorated(house(holes=[0, 1], creases={(0, 1): 10, (1, 2): 5})).subdivide(2)
    again = loaded(saved(fine, format))
    assert again.faces.tolist() == fine.faces.tolist()
    assert list(again.creases.values()) == [3] * 4
    np.testing.assert_array_equal(again.attributes["uv"].indices, fine.attributes["uv"].indices)


@pytest.mark.parametrize("format", ["obj", "ply", "off", "usdc"])
@pytest.mark.parametrize("holes", [[], [0, 4]])
def test_a_refined_mesh_keeps_its_deeper_edits(format, holes):
    cage = house(scheme="bilinear", holes=holes)  # whose surface does not depend on hidden faces
    fine = cage.subdivide(2)
    lift = sl.Edit(2, np.arange(len(fine.points)), np.random.default_rng(0).normal(0, 0.1, fine.points.shape))
    creases = dict.fromkeys(map(tuple, fine.edges.tolist()), 3)
    cage = cage.replace(edits=[lift, sl.HoleEdit(2, [7]), sl.SharpnessEdit(2, creases)])
    found, expected = loaded(saved(cage.subdivide(1), format)).subdivide(1), cage.subdivide(2)
    np.testing.assert_allclose(found.points[found.faces], expected.points[expected.faces], rtol=0, atol=1e-12)
    assert len(found.creases) == len(creases)


@pytest.mark.parametrize("format", ["obj", "ply", "off", "stl", "usdc"])
def test_saving_an_untagged_refined_mesh_does_not_build_its_topology(format):
    fine = decorated(house()).subdivide(2)
    saved(fine, format)
    assert "structure" not in vars(layout_of(fine))


def test_an_attribute_that_is_left_out_takes_its_edits_along():
    edits = [sl.Edit(1, [3], [1, 2, 3]), sl.Edit(1, [3], [5], attribute="heat")]
    cage = sl.shapes.cube(attributes={"heat": np.arange(8.0)}, edits=edits)
    found = loaded(saved(cage, "obj"), attributes={})
    assert_same(found, cage.replace(attributes={}, edits=edits[:1]))


def test_edits_follow_their_paths_when_a_keyword_changes_the_numbering():
    cage = sl.shapes.octahedron(scheme="loop", edits=[sl.Edit.at_paths([(5, 1, 0)], [0, 0, 9])])
    expected = sl.shapes.octahedron(scheme="bilinear", edits=[sl.Edit.at_paths([(5, 1, 0)], [0, 0, 9])])
    found = loaded(saved(cage, "obj"), scheme="bilinear")
    assert KDTree(expected.subdivide(1).points).query(found.subdivide(1).points)[0].max() == 0
