import io

import numpy as np
import pytest

import subdivlab as sl
from subdivlab.formats.text import chunks
from tests.formats.samples import assert_same, house, loaded, saved, tagged, two_parts

SQUARE = "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\n"
QUAD = SQUARE + "f 1 2 3 4\n"


@pytest.mark.parametrize(
    "face", ["1 2 3 4", "-4 -3 -2 -1", "1//1 2//1 3//1 4//1", "1// 2// 3// 4//", "1/ 2/ 3/ 4/", "1/1 2/2 3/3 4/4"]
)
def test_every_way_to_write_a_corner_gives_the_same_face(face):
    mesh = loaded(f"{SQUARE}f {face}\nv 5 5 5\n")
    assert mesh.faces.tolist() == [[0, 1, 2, 3]]
    assert not mesh.attributes


def test_corners_without_a_texture_vertex_get_the_origin():
    uv = loaded(SQUARE + "vt .5 .25 0\nvt .75\nf 1/1/1 2/-1 3/2/1\nf 1 3//1 4/1").attributes["uv"]
    assert uv.values[uv.indices].tolist() == [[0.5, 0.25], [0.75, 0], [0.75, 0], [0, 0], [0, 0], [0.5, 0.25]]


def test_broken_uvs_cost_only_themselves():
    text = SQUARE + "vt 0 0\nf 1/1 2/2 3/3 4/4"
    with pytest.warns(UserWarning, match="'uv' is left out. line 6: .*vt 2, but the file has 1"):
        assert_same(loaded(text), loaded(QUAD))
    assert np.isnan(loaded(SQUARE + "vt -1.#IND00 -nan(ind)\nf 1/1 2/1 3/1").values("uv")).all()


def test_colours_may_count_to_255_and_be_missing():
    mesh = loaded("v 0 0 0 255 0 51\nv 1 0 0\nv 1 1 0 2\nf 1 2 3")
    assert mesh.attributes["color"].tolist() == [[1, 0, 0.2], [1, 1, 1], [1, 1, 1]]
    assert mesh.points[2].tolist() == [1, 1, 0]


def test_objects_or_else_groups_label_the_faces():
    def labels(text):
        part = loaded(SQUARE + text.replace("|", "\nf 1 2 3\n")).attributes.get("part")
        return part and part.values.tolist()

    assert labels("o колесо|o 車 b|g x|o колесо|") == [0, 1, 1, 0]
    assert labels("o Box#1|o Box#2 # lid|o Box#2|") == [0, 1, 1]
    assert labels("o all\ng a||g b|") == [0, 0, 1]
    assert labels("g default\no one\ng a||") is None


@pytest.mark.parametrize("level", [0, 1])
def test_a_part_whose_faces_are_not_consecutive_is_one_object_and_loads_in_order(level):
    jar = sl.shapes.cube(asset=sl.Asset(parts=["Jar"]))
    lid = jar.replace(points=jar.points + 3, asset=sl.Asset(parts=["Lid"]), creases={(0, 1): 2}, holes=[2])
    lid = lid.replace(edits=[sl.Edit(2, [30], [0, 0, 1])])
    mesh = sl.model.extrude(sl.model.join([jar, lid]), 1, 0.5)  # the jar's new faces come after the lid's
    corners = np.arange(mesh.faces.size)
    mesh = mesh.replace(attributes={**mesh.attributes, "uv": sl.FaceVarying(np.c_[corners, corners] / 7, corners)})
    mesh = mesh.subdivide(level) if level else mesh
    data = saved(mesh, "obj")
    assert [line for line in data.splitlines() if line.startswith((b"o ", b"g "))] == [b"o Jar", b"o Lid"]
    again = loaded(data)
    np.testing.assert_array_equal(again.faces, mesh.faces)
    np.testing.assert_array_equal(again.values("part"), mesh.values("part"))
    np.testing.assert_array_equal(again.attributes["uv"].indices, mesh.attributes["uv"].indices)
    if level == 0:
        assert_same(again, mesh)


def test_other_programs_see_parts_as_objects():
    mesh = house(attributes={"part": sl.PerFace([5, 5, 2, 2, 2, 9, 9])})
    lines = [line for line in saved(mesh, "obj").splitlines() if not line.startswith(b"#")]
    assert loaded(b"\n".join(lines)).attributes["part"].values.tolist() == [0, 0, 1, 1, 1, 2, 2]


def test_a_backslash_continues_a_statement_but_not_a_comment():
    text = "# from C:\\models\\\n" + SQUARE + "f 1 2 \\\r\n 3 \\\n4\n"
    assert_same(loaded(text), loaded(QUAD))
    with pytest.raises(sl.MeshError, match="line 9: 'x'"):
        loaded(text + "v x 0 0")


def test_tags_take_lists_and_later_ones_win():
    tags = """t crease 4/2/0 0 1 1 2 1.5 2.5
        t crease 2/1/0 1 0 3
        t corner 1/1/0 0 9
        t corner 2/1/0 0 3 0.5
        t hole 1/0/0 0
        t interpolateboundary 1/0/0 0
        t facevaryinginterpolateboundary 1/0/0 5
        t creasemethod 0/0/1 chaikin
        t smoothtriangles 0/0/1 smooth"""
    mesh = loaded(SQUARE + "vt 0 0\nf 1/1 2/1 3/1 4/1\n" + tags)
    assert (mesh.creases, mesh.corners, mesh.holes) == ({(0, 1): 3, (1, 2): 2.5}, {0: 0.5, 3: 0.5}, [0])
    assert (mesh.boundary, mesh.creasing, mesh.smooth_triangles) == ("none", "chaikin", True)
    assert mesh.attributes["uv"].linear == "all"


def test_an_edit_tag_may_subtract_and_mix_levels():
    mesh = loaded(QUAD + "t vertexedit 7/6/3 2 0 1 3 0 0 2 0 0 1 0 0 4 subtract P value", scheme="bilinear")
    points = mesh.subdivide(1).points
    assert points[1].tolist() == [1, 0, -1]
    assert points[-1].tolist() == [0.5, 0.5, -4.25]


def test_keywords_replace_what_the_file_says():
    data = saved(tagged(house()), "obj")
    mesh = loaded(data, scheme="bilinear", boundary="none", creases={(0, 3): 1}, attributes={}, edits=[])
    assert (mesh.scheme, mesh.boundary, mesh.creases) == ("bilinear", "none", {(0, 3): 1})
    assert (dict(mesh.attributes), mesh.edits, mesh.holes) == ({}, (), [2])
    with pytest.raises(TypeError, match="shceme"):
        loaded(data, shceme="loop")


def test_a_keyword_replaces_a_tag_before_that_is_checked():
    text = QUAD + "t crease 2/1/0 0 1 -1\nt corner 1/1/0 9 1\nt hole 1/0/0 7\nt interpolateboundary 1/0/0 3"
    assert_same(loaded(text, creases={}, corners={}, holes=[], boundary="edge-and-corner"), loaded(QUAD))


def test_a_crease_that_is_no_edge_costs_only_itself():
    with pytest.warns(UserWarning, match=r"line 7: No edge joins the vertices \(0, 2\), \(0, 9\)") as caught:
        mesh = loaded(QUAD + "t crease 2/1/0 0 1 3\nt crease 4/1/0 0 2 0 9 3")
    assert mesh.creases == {(0, 1): 3}
    assert caught[0].filename.endswith("samples.py")  # the caller's


def test_zbrush_ends_a_file_with_a_zero_byte_and_paints_in_comments():
    mesh = loaded(SQUARE + "#MRGB ffff0000ff00ff00\r\n#MRGB ff0000ffff333333\r\nf 1 2 3 4\n\n\0")
    assert mesh.attributes["color"].tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.2] * 3]
    with pytest.warns(UserWarning, match="MRGB"):
        assert not loaded(QUAD + "#MRGB ffff0000").attributes


def test_further_numbers_on_every_vertex_are_passed_over():
    assert_same(loaded(SQUARE.replace("\n", " 0 0 1 .5 .5 .5\n") + "f 1 2 3 4"), loaded(QUAD))


def test_a_library_gives_colours_and_textures(tmp_path):
    (tmp_path / "maps").mkdir()
    (tmp_path / "beside.png").touch()
    (tmp_path / "my looks.mtl").write_text(
        "newmtl Material #25\nKd 0.5\nTr 0.25\nmap_Kd -s 2 2 1 -clamp on maps\\red brick.png # of a wall\n"
        "newmtl Material #26\nKd 0 0 0\nmap_Kd C:\\Users\\me\\beside.png\nnewmtl unused\n"
    )
    uses = "".join(f"usemtl {name}\nf 1 2 3\n" for name in ["Material #26", "(null)", "Material #25", "other"])
    (tmp_path / "a.obj").write_text(f"mtllib my looks.mtl\nmtllib gone.mtl\n{QUAD}{uses}")
    mesh = sl.load(tmp_path / "a.obj")
    assert mesh.attributes["material"].values.tolist() == [-1, 0, -1, 1, 2]
    assert mesh.asset.materials == (
        sl.Material("Material #26", None, tmp_path / "beside.png"),
        sl.Material("Material #25", (0.5, 0.5, 0.5, 0.75), tmp_path / "maps/red brick.png"),
        sl.Material("other"),
    )


def test_names_and_materials_survive_subdividing():
    mesh = loaded(f"mtllib jar.mtl\n{SQUARE}o Lid\nusemtl red\nf 1 2 3\no Jar\nusemtl blue\nf 1 3 4\n")
    state, faces = {}, []
    for line in saved(mesh.subdivide(1), "obj").decode().splitlines():
        key, _, state[key] = line.partition(" ")
        if key == "f":
            faces.append((state["o"], state["usemtl"]))
    assert faces == [("Lid", "red")] * 3 + [("Jar", "blue")] * 3


def test_a_colour_changed_in_the_library_wins_over_the_record(tmp_path):
    sl.save(tmp_path / "a.obj", house(asset=sl.Asset(materials=[sl.Material("paint", (1, 0, 0))])))
    (tmp_path / "a.mtl").write_text("newmtl paint\nKd 0 0 1\n")
    assert sl.load(tmp_path / "a.obj").asset.materials == (sl.Material("paint", (0, 0, 1)),)


def test_the_record_repeats_nothing_that_obj_holds():
    mesh = two_parts().subdivide(3)
    data = saved(mesh.replace(attributes={**mesh.attributes, "normal": mesh.normals()}), "obj")
    assert b"base64" not in b"".join(line.split()[-1] for line in data.splitlines() if line.startswith(b"#"))


def test_a_name_sets_the_scheme_only_if_nothing_else_does(tmp_path):
    def scheme(name, text, **options):
        (tmp_path / name).write_text(text)
        return sl.load(tmp_path / name, **options).scheme

    assert scheme("loop_a.obj", SQUARE + "f 1 2 3") == "loop"
    assert scheme("bilinear_a.obj", QUAD) == "bilinear"
    assert scheme("loop_a.obj", SQUARE + "f 1 2 3", scheme="bilinear") == "bilinear"
    assert scheme("loop_handle.obj", QUAD) == "catmull-clark"
    assert scheme("loop_ours.obj", saved(sl.shapes.octahedron(), "obj").decode()) == "catmull-clark"


def test_a_tag_changed_by_hand_wins_over_the_record():
    data = saved(house(boundary="none"), "obj").replace(
        b"t interpolateboundary 1/0/0 0", b"t interpolateboundary 1/0/0 2"
    )
    assert loaded(data).boundary == "edge-only"


def test_a_plain_mesh_is_plain_obj():
    file = io.StringIO()
    sl.save(file, loaded(QUAD))
    lines = [line for line in file.getvalue().splitlines() if not line.startswith("#")]
    assert lines == ["v 0.0 0.0 0.0", "v 1.0 0.0 0.0", "v 1.0 1.0 0.0", "v 0.0 1.0 0.0", "f 1 2 3 4"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("v 1 abc 3", "'abc' is not a number"),
        ("v 1 2 3x", "'3x' is not a number"),
        ("v 1 2-3 4", "'2-3' is not a number"),
        ("v 1 2 -1.#IND00", "not a number"),
        ("v 1 2", "needs x, y and z"),
        ("v", "needs x, y and z"),
        ("v 1 nan 3", "finite"),
        ("v 1 1e999 3", "finite"),
        ("v 1,500 2 3", "ambiguous"),
        ("v1 2 3", "keyword"),
        ("1 2 3", "keyword"),
        ("vt", "1 to 3 numbers"),
        ("f 1 2 5", "vertex 5, but the file has 4"),
        ("f 1 2 0", "before the first"),
        ("f 1 2 -5", "before the first"),
        ("f 1 2 4294967297", "vertex 4294967297"),
        ("f 1 2 99999999999999999999999", "but the file has 4"),
        ("f 1 2 3.5", "not a whole number"),
        ("f 1 2 - 3", "not a whole number"),
        ("f 1 2 3 -", "not a whole number"),
        ("f 1 2", "at least 3"),
        ("f 1 2 3 /1", "needs a vertex"),
        ("t corner 1/1/0 4 1", "from 0 to 3"),
        ("t crease 2/1/0 0 1 -1", "0 or more"),
        ("t crease 2/1/0 0 1", "call for 3"),
        ("t crease 3/1/0 0 1 2 1", "pairs"),
        ("t crease 999999999999/1/0 0 1 2", "counts"),
        ("t hole 1/0/0 2", "no face 2"),
        ("t interpolateboundary 1/0/0 3", "one of 0, 1, 2"),
        ("t craese 2/1/0 0 1 1", "not known"),
        ("t vertexedit 4/3/3 3 0 4 0 0 0 1 add P value", "no child 4"),
        ("t vertexedit 4/2/3 3 0 1 0 0 1 add P value", "needs 3 floats"),
        ("t vertexedit 3/3/3 3 0 1 0 0 1 add P value", "its length"),
        ("t vertexedit 4/3/3 3 0 1 0 0 0 1 add Cs value", "must end in"),
        (f"t faceedit 41/0/1 40 {'0 ' * 40} hole", "at most"),
    ],
)
def test_a_bad_line_is_refused_with_the_file_and_its_number(tmp_path, line, message):
    (tmp_path / "bad.obj").write_text(f"# a square\n\n{QUAD}{line}\nf 4 3 2 1\n")
    with pytest.raises(sl.MeshError, match=f"bad.obj: line 8: .*{message}"):
        sl.load(tmp_path / "bad.obj")


@pytest.mark.parametrize("characters", [1, 20, 2**20])
def test_chunks_of_lines_that_are_all_alike_read_like_any_others(monkeypatch, characters):
    monkeypatch.setattr(chunks, "CHUNK_CHARACTERS", characters)
    mesh = loaded("v 0 0 0\nv 1 0 0\nvt 1 2 0\nv 1 1 0\nv 0 1 0\nf 1 2 3\nf 1 2 3 4 1\nf -1 -2 -3 \nf 1/-1 3/1 4/1")
    assert mesh.faces.tolist() == [[0, 1, 2], [0, 1, 2, 3, 0], [3, 2, 1], [0, 2, 3]]
    assert mesh.points.tolist() == loaded(QUAD).points.tolist()
    with pytest.raises(sl.MeshError, match="line 2: A vertex needs"):
        loaded("v 0 0 0 1\nv 1 0\nv 1 1 0\nf 1 2 3")


def test_a_fault_deep_in_a_large_file_has_its_own_line_number():
    rows = saved(sl.shapes.grid(200), "obj").splitlines()
    number = len(rows) - 7
    rows[number - 1] += b"x"
    assert np.cumsum(list(map(len, rows)))[number] > 2**20
    with pytest.raises(sl.MeshError, match=f"line {number}: "):
        loaded(b"\r\n".join(rows))
