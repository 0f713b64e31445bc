import struct
import tracemalloc

import numpy as np
import pytest

import subdivlab as sl
from subdivlab.formats import stl
from tests.formats.samples import HOUSE_FACES, assert_same, decorated, house, loaded, saved

XYZ = "property float x\nproperty float y\nproperty float z\n"
CORNERS = "property list uchar int vertex_indices\n"
PLY = (
    f"ply\nformat ascii 1.0\nelement vertex 3\n{XYZ}element face 1\n{CORNERS}end_header\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n"
)
OFF = "OFF\n3 1 0\n0 0 0\n1 0 0\n0 1 0\n3 0 1 2\n"
STL = "solid a\nfacet normal 0 0 1\nouter loop\nvertex 0 0 0\nvertex 1 0 0\nvertex 0 1 0\nendloop\nendfacet\nendsolid\n"


@pytest.mark.parametrize(("order", "form"), [("<", "little"), (">", "big")])
def test_binary_ply_with_mixed_faces_and_other_elements_is_read_in_both_byte_orders(order, form):
    points = house().points
    header = (
        f"ply\nformat binary_{form}_endian 1.0\nelement material 2\nproperty list int char name\nelement nothing 0\n"
        "property list uchar int things\nelement face 7\nproperty short before\n"
        "property list ushort uint vertex_index\nproperty float after\nelement vertex 10\n"
        "property double x\nproperty double y\nproperty double z\nproperty ushort red\nproperty ushort green\n"
        "property ushort blue\nend_header\n"
    )
    body = struct.pack(f"{order}i2si3s", 2, b"ab", 3, b"cde")
    for number, face in enumerate(HOUSE_FACES):
        body += struct.pack(f"{order}hH{len(face)}If", -number, len(face), *face, number / 2)
    body += b"".join(struct.pack(f"{order}3d3H", *point, 65535, 0, 13107) for point in points)
    attributes = {
        "color": np.tile([1, 0, 0.2], (10, 1)),
        "before": sl.PerFace(-np.arange(7, dtype=np.int16)),
        "after": sl.PerFace(np.arange(7) / 2),
    }
    assert_same(loaded(header.encode() + body), house(attributes=attributes))


def test_ply_texcoord_lists_have_seams_only_where_they_differ():
    header = (
        f"ply\nformat ascii 1.0\nelement vertex 4\n{XYZ}element face 2\n{CORNERS}property list uchar float texcoord\n"
    )
    body = "end_header\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n3 0 1 2 6 0 0 1 0 1 1\n3 0 2 3 6 0 0 .5 .5 0 1\n"
    uv = loaded(header + body).attributes["uv"]
    assert uv.indices.tolist() == [0, 1, 2, 0, 3, 4]
    assert uv.values[3].tolist() == [0.5, 0.5]


def test_ply_strips_are_triangles_that_face_one_way():
    header = f"ply\nformat ascii 1.0\nelement vertex 6\n{XYZ}element tristrips 2\n{CORNERS}end_header\n"
    points = "".join(f"{x} {y} 0\n" for y in range(3) for x in range(2))
    mesh = loaded(header + points + "9 0 1 2 3 -1 2 3 4 4\n3 4 3 5\n")
    assert mesh.faces.tolist() == [[0, 1, 2], [2, 1, 3], [2, 3, 4], [4, 3, 5]]


def test_lines_among_the_faces_are_passed_over():
    ply = PLY.replace("face 1", "face 2").replace("end_header", "property int id\nend_header")
    mesh = loaded(ply.replace("vertex_indices", "corners").replace("3 0 1 2", "2 0 1 7\n3 0 1 2 8"))
    assert (mesh.faces.tolist(), mesh.attributes["id"].values.tolist()) == ([[0, 1, 2]], [8])
    assert_same(loaded(OFF.replace("3 1 0", "3 2 0") + "2 0 1\n"), loaded(OFF))


@pytest.mark.parametrize(
    ("old", "new"), [("0 0\n", "0 0 "), ("3 0 1 2", "3\n0 1\n2"), ("ascii 1.0", "ASCII"), ("1 2\n", "1 2\n\0")]
)
def test_ply_text_comes_in_several_layouts(old, new):
    assert_same(loaded(PLY.replace(old, new)), loaded(PLY))


def test_a_ply_property_may_have_spaces_and_windows_nans():
    header, rows = PLY.replace("element face", "property float scalar cloud index\nelement face").split("end_header")
    mesh = loaded(header + "end_header" + rows.replace(" 0\n", " 0 -1.#IND\n"))
    assert np.isnan(mesh.attributes["scalar cloud index"]).all()


def test_a_program_s_own_data_after_off_s_vertices_or_stl_s_facets_is_passed_over():
    assert_same(loaded(OFF.replace(" 0\n", " 0 7 7\n").replace("3 1 0 7 7", "3 1 0")), loaded(OFF))
    data = saved(house(), "stl")
    assert_same(loaded(data + b"written by a slicer" * 4, "stl"), loaded(data))


def test_a_scan_names_its_texture_in_a_comment(tmp_path):
    (tmp_path / "a.ply").write_text(PLY.replace("element vertex", "comment TextureFile scan 1.jpg\nelement vertex"))
    mesh = sl.load(tmp_path / "a.ply")
    assert mesh.asset.materials == (sl.Material("scan 1", texture=tmp_path / "scan 1.jpg"),)
    sl.save(tmp_path / "b.ply", mesh)
    assert b"\ncomment TextureFile scan 1.jpg\n" in (tmp_path / "b.ply").read_bytes()


@pytest.mark.parametrize("text", [False, True])
def test_ply_properties_have_types_and_names_that_other_programs_read(text):
    mesh = decorated(house())
    data = saved(mesh.replace(attributes={**mesh.attributes, "flags": np.arange(10)}), "ply", text=text)
    properties = [line.split()[1:] for line in data.split(b"\nend_header")[0].splitlines() if line.startswith(b"prop")]
    assert [words[-1] for words in properties if b"double" in words] == [b"x", b"y", b"z"]
    assert [b"list", b"uchar", b"float", b"texcoord"] in properties
    assert [b"int", b"flags2"] in properties


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize(
    ("beside", "largest", "type_name"),
    [("heat", 2**24, b"float"), ("heat", 2**24 + 1, b"int"), ("color", 255, b"uchar"), ("color", 256, b"int")],
)
def test_ply_integers_take_the_type_of_their_neighbours_if_that_is_exact(text, beside, largest, type_name):
    mesh = house(attributes={beside: np.full((10, 3), 0.1), "id": largest - np.arange(10)})
    data = saved(mesh, "ply", text=text)
    assert b"\nproperty %s id\n" % type_name in data  # libigl reads only properties of one type
    assert_same(loaded(data), mesh)


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_record_of_any_length_is_read_with_any_line_ends(line_end):
    for length in range(0, 400, 7):
        name = '{"":null} ' + "x" * length
        mesh = house(creases={(0, 1): 2}, attributes={name: np.arange(10) + 2**40})
        assert_same(loaded(saved(mesh, "ply", text=True).replace(b"\n", line_end)), mesh)


def test_a_fault_after_a_long_record_has_its_line_number():
    data = saved(house(attributes={"large": np.full((10, 50), 2**40)}), "ply").replace(b"double y", b"dobble y")
    line = data[: data.index(b"dobble")].count(b"\n") + 1
    with pytest.raises(sl.MeshError, match=f"line {line}: 'dobble'"):
        loaded(data)


def test_a_ply_property_that_another_program_changed_wins_over_the_record():
    data = saved(house(attributes={"heat": np.full(10, 0.1)}), "ply")
    changed = data.replace(np.float32(0.1).tobytes(), bytes(4))
    assert loaded(changed).attributes["heat"].tolist() == [0] * 10


@pytest.mark.parametrize("start", ["OFF 3 1 0", "OFF3 1 0", "3 1 0", "off\n\n3 1"])
def test_off_headers_come_in_several_forms(start):
    assert_same(loaded(OFF.replace("OFF\n3 1 0", start), "off"), loaded(OFF))


def test_off_vertices_may_have_normals_colours_and_uvs():
    mesh = loaded(
        "STCNOFF\n3 1 0\n" + "".join(f"{x} {x * x} 0  0 0 1  255 0 0 51  .{x} 1\n" for x in range(3)) + "3 0 1 2 7"
    )
    assert mesh.points.tolist() == [[0, 0, 0], [1, 1, 0], [2, 4, 0]]
    assert mesh.attributes["color"].tolist() == [[1, 0, 0, 0.2]] * 3
    assert mesh.attributes["uv"].values.tolist() == [[0, 1], [0.1, 1], [0.2, 1]]


def test_a_cube_from_stl_is_welded_whatever_its_header_says():
    data = saved(sl.shapes.cube(), "stl")
    for variant in data, b"solid cube".ljust(80) + data[80:], b"solid cube".ljust(80) + data[80:] + b"\r\n":
        cube = loaded(variant, "stl")
        assert (len(cube.points), len(cube.edges), len(cube.faces)) == (8, 18, 12)


def test_welding_stl_closes_rounding_cracks_and_ignores_a_stray_vertex():
    def facet(*corners):
        return "facet normal 0 0 0\n" + "".join(f"vertex {corner}\n" for corner in corners) + "endfacet\n"

    facets = (
        facet("0 0 0", "1 0 0", "0 1 0"),
        facet("1 1e-16 0", "1 1 0", "-0 1 0"),
        facet("1 1 0", "1e20 0 0", "1 0 0"),
    )
    assert loaded("solid\n" + "".join(facets) + "endsolid").faces.tolist() == [[0, 1, 2], [1, 3, 2], [3, 4, 1]]


@pytest.mark.parametrize(
    ("format", "old", "new", "message"),
    [
        ("ply", "ply\n", "plywood\n", "line 1: .*start with"),
        ("ply", "ascii", "ebcdic", "line 2: "),
        ("ply", "vertex 3", "vertex -3", "line 3: .*whole number"),
        ("ply", "float y", "flaot y", "line 5: 'flaot' is not a type"),
        ("ply", "float y", "float x", "line 5: .*twice"),
        ("ply", "float y", "float w", "x, y and z"),
        ("ply", "end_header\n", "", "line 9: .*no end_header"),
        ("ply", "1 0 0\n", "1 0\n", "line 11: .*x, y, z"),
        ("ply", "1 0 0\n", "1 inf 0\n", "line 11: .*finite"),
        ("ply", "3 0 1 2", "3 0 1 3", "line 13: .*vertex 3"),
        ("ply", "3 0 1 2", "3 0 1 1.5", "line 13: 1.5 is not a whole"),
        ("ply", "3 0 1 2", "4 0 1 2", "line 13: "),
        ("ply", "3 0 1 2", "-1 0 1 2", "line 13: "),
        ("ply", "face 1", "face 2", "line 13: .*ends here, with 1 of its 2"),
        ("ply", "3 0 1 2", "3 0 1 2\n3 2 1 0", "line 14: .*counts"),
        ("off", "OFF", "4OFF", "line 1: "),
        ("off", "3 1 0", "3 one 0", "line 2: .*faces"),
        ("off", "1 0 0\n", "1 0\n", "line 4: .*x, y and z"),
        ("off", "3 0 1 2", "3 1 2 3", "line 6: .*vertex 3"),
        ("off", "3 0 1 2", "999999999999 0 1 2", "line 6: "),
        ("off", "3 0 1 2\n", "", "line 5: .*0 of its 1 faces"),
        ("off", "3 0 1 2", "3 0 1 2\n3 2 1 0", "line 7: .*counts"),
        ("stl", "vertex 1 0 0", "vertex 1 0", "line 5: "),
        ("stl", "vertex 1 0 0", "vetrex 1 0 0", "line 5: .*keyword"),
        ("stl", "vertex 1 0 0\n", "", "line 2: .*at least 3"),
        ("stl", "endsolid\n", "", "line 8: .*cut short"),
    ],
)
def test_a_broken_text_is_refused_with_the_file_and_line(tmp_path, format, old, new, message):
    path = tmp_path / f"bad.{format}"
    path.write_text({"ply": PLY, "off": OFF, "stl": STL}[format].replace(old, new))
    with pytest.raises(sl.MeshError, match=f"bad.{format}: .*{message}"):
        sl.load(path)


@pytest.mark.parametrize("mesh", [house(), sl.shapes.cube()])
@pytest.mark.parametrize("format", ["ply", "stl"])
def test_a_binary_file_that_is_cut_anywhere_is_refused(mesh, format):
    data = saved(mesh, format)
    for length in [*range(0, len(data), 7), len(data) - 1]:
        with pytest.raises(sl.MeshError):
            loaded(data[:length], format)


@pytest.mark.parametrize(
    ("format", "data"),
    [
        ("ply", PLY.replace("vertex 3", "vertex 1000000000")),
        ("ply", PLY.replace("face 1", "face 1000000000").replace("ascii", "binary_big_endian")),
        ("off", OFF.replace("3 1 0", "1000000000 1 0")),
        ("stl", bytes(80) + struct.pack("<I", 10**9) + bytes(50)),
    ],
)
def test_a_header_that_claims_a_billion_rows_allocates_nothing(format, data):
    loaded(saved(house(), format))  # so that imports are not counted
    tracemalloc.start()
    try:
        with pytest.raises(sl.MeshError, match="promises 1,000,000,000"):
            loaded(data, format)
        assert tracemalloc.get_traced_memory()[1] < 5e6
    finally:
        tracemalloc.stop()


def test_stl_has_each_triangles_unit_normal_and_zero_for_one_with_no_area():
    mesh = sl.Mesh([[0, 0, 0], [3, 0, 0], [0, 3, 4], [6, 0, 0]], [[0, 1, 2], [0, 1, 3]])
    normals = [struct.unpack_from("<3f", saved(mesh, "stl"), 84 + 50 * facet) for facet in range(2)]
    np.testing.assert_allclose(normals, [[0, -0.8, 0.6], [0, 0, 0]], atol=1e-7)


def test_binary_stl_refuses_points_beyond_float32():
    with pytest.raises(sl.MeshError, match="float32"):
        saved(house().replace(points=house().points * 1e40), "stl")


@pytest.mark.parametrize("text", [False, True])
def test_a_piece_of_an_stl_does_not_copy_the_whole_mesh(text):
    cube = sl.shapes.cube()
    mesh = sl.Mesh(np.resize(cube.points, (10**6, 3)), cube.faces)
    pieces = stl.write(mesh, text)
    next(pieces)
    tracemalloc.start()
    try:
        next(pieces)
        assert tracemalloc.get_traced_memory()[1] < mesh.points.nbytes / 100
    finally:
        tracemalloc.stop()
