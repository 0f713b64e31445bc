import io
import os
import re
from pathlib import Path

import numpy as np
import pytest

import subdivlab as sl
from subdivlab.formats import joining
from tests.conftest import needs
from tests.formats.samples import assert_same, decorated, house, loaded, png, saved, tagged, two_parts

QUADS = """
    point3f[] points = [(0,0,0), (1,0,0), (2,0,0), (0,1,0), (1,1,0), (2,1,0)]
    int[] faceVertexCounts = [4, 4]
    int[] faceVertexIndices = [0, 1, 4, 3, 1, 2, 5, 4]
"""


@pytest.fixture(autouse=True)
def _usd():
    needs("pxr")


def prim(body="", name="a"):
    return f'def Mesh "{name}" {{{QUADS}{body}\n}}\n'


def stage(*prims, **options):
    return loaded("#usda 1.0\n" + "".join(prims), **options)


def primvar(declaration, values, interpolation):
    return f'{declaration} = {values} (interpolation = "{interpolation}")\n'


def instancer(prototypes, body="", positions="[(0, 0, 0), (5, 0, 0)]", name="Many", choices="[0, 0]"):
    return f"""def PointInstancer "{name}" {{
        rel prototypes = [{prototypes}]
        int[] protoIndices = {choices}
        point3f[] positions = {positions}
        {body or prim()}
    }}\n"""


def moved(value, samples=""):
    return f'double3 xformOp:translate{samples} = {value}\nuniform token[] xformOpOrder = ["xformOp:translate"]\n'


def test_a_bare_prim_has_usd_s_defaults_and_a_polygon_mesh_is_bilinear():
    assert_same(stage(prim()), sl.Mesh([[x, y, 0] for y in (0, 1) for x in range(3)], [[0, 1, 4, 3], [1, 2, 5, 4]]))
    assert stage(prim('uniform token subdivisionScheme = "none"')).scheme == "bilinear"


@pytest.mark.parametrize(("given", "expected"), [("[2, 3]", [2, 2, 3]), ("[1, 2, 3]", [1, 2, 3])])
def test_creases_are_chains_with_a_sharpness_for_each_chain_or_edge(given, expected):
    body = f"""int[] creaseIndices = [0, 1, 4, 5, 2]
        int[] creaseLengths = [3, 2]
        float[] creaseSharpnesses = {given}
        int[] cornerIndices = [3]
        float[] cornerSharpnesses = [10]
        int[] holeIndices = [1]
        token interpolateBoundary = "edgeOnly"
        token triangleSubdivisionRule = "smooth"
    """
    mesh = stage(prim(body))
    assert mesh.creases == dict(zip([(0, 1), (1, 4), (2, 5)], expected, strict=True))
    assert (mesh.corners, mesh.holes, mesh.boundary, mesh.smooth_triangles) == ({3: 10}, [1], "edge-only", True)


def test_primvars_become_attributes_of_their_kind():
    body = (
        'token faceVaryingLinearInterpolation = "cornersOnly"\n'
        + primvar("texCoord2f[] primvars:UVMap", "[(0,0),(1,0),(1,1),(0,1),(1,0),(2,0),(2,1),(5,5)]", "faceVarying")
        + primvar("color3f[] primvars:displayColor", "[(1, 0, 0.5)]", "constant")
        + primvar("float[] primvars:heat", "[3, 4]", "varying")
        + "int[] primvars:heat:indices = [0, 1, 0, 1, 1, 1]\n"
        + primvar("string[] primvars:side", '["left", "right"]', "uniform")
        + primvar("float3 primvars:wind", "(1, 2, 3)", "constant")
        + 'asset primvars:map = @a.png@\nint[] primvars:pair = [0,1,2,3] (interpolation = "uniform"\nelementSize = 2)'
    )
    found = stage(prim(body)).attributes
    assert found.keys() == {"uv", "color", "heat", "side", "wind", "pair"}
    assert (found["uv"].linear, found["uv"].indices.tolist()) == ("corners-only", [0, 1, 2, 3, 1, 4, 5, 6])
    assert found["color"].values.tolist() == [[1, 0, 0.5]] * 2
    assert (type(found["heat"]), found["heat"].values.tolist()) == (sl.Varying, [3, 4, 3, 4, 4, 4])
    assert found["side"].values.tolist() == ["left", "right"]
    assert found["wind"].values.tolist() == [[1, 2, 3]] * 2
    assert found["pair"].values.tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("mirror", [1, -1])
def test_transforms_apply_and_faces_keep_facing_outward(left, mirror):
    body = f"""uniform token orientation = "{"left" if left else "right"}Handed"
        float3 xformOp:scale = ({2 * mirror}, 1, 1)
        uniform token[] xformOpOrder = ["xformOp:scale"]
    """ + primvar("float[] primvars:x", "[0, 1, 1, 0, 1, 2, 2, 1]", "faceVarying")
    parent = 'double3 xformOp:translate = (10, 0, 0)\nuniform token[] xformOpOrder = ["xformOp:translate"]\n'
    mesh = stage(f'def Xform "p" {{\n{parent}{prim(body)}}}')
    x = mesh.attributes["x"]
    np.testing.assert_array_equal(mesh.points[mesh.faces.ravel(), 0], 10 + 2 * mirror * x.values[x.indices])
    a, b, c = mesh.points[mesh.faces[0, :3]]
    assert np.sign(np.cross(b - a, c - a)[2]) == (-1 if left else 1)


def test_visible_prims_and_instances_join_into_one_labelled_mesh():
    crease = "int[] creaseIndices = [1, 4]\nint[] creaseLengths = [2]\nfloat[] creaseSharpnesses = [2]\n"
    mesh = stage(
        prim(primvar("color3f[] primvars:displayColor", "[(1, 0, 0)]", "constant")),
        prim('token visibility = "invisible"', "hidden"),
        prim('uniform token purpose = "guide"', "guide"),
        f'class Xform "kind" {{\n{prim(crease + "int[] holeIndices = [0]")}}}\n',
        'def "b" (instanceable = true\nreferences = </kind>) {}\n',
        prim(primvar("color3f[] primvars:displayColor", [(0, 0, x) for x in range(6)], "vertex"), "c"),
    )
    assert mesh.attributes["part"].values.tolist() == [0, 0, 1, 1, 2, 2]
    assert (mesh.creases, mesh.holes, mesh.faces[2].tolist()) == ({(7, 10): 2}, [2], [6, 7, 10, 9])
    color = mesh.attributes["color"]
    assert color.values[color.indices[[0, 8, 18]]].tolist() == [[1, 0, 0], [1, 1, 1], [0, 0, 4]]


def test_prims_that_differ_in_scheme_need_a_choice():
    prims = prim(), prim('uniform token subdivisionScheme = "none"\ntoken interpolateBoundary = "none"', "b")
    with pytest.raises(sl.MeshError, match=r"'bilinear' in /b.*scheme="):
        stage(*prims)
    assert len(stage(*prims, scheme="bilinear").faces) == 4


XY = "[(0,0), (1,0), (2,0), (0,1), (1,1), (2,1)]"
CORNERS = "[0, 1, 4, 3, 1, 2, 5, 4]"


def has_xy_as_uv(mesh):
    uv = mesh.attributes["uv"]
    return np.array_equal(uv.values[uv.indices], mesh.points[mesh.polygons.corners, :2])


def test_a_bad_primvar_costs_only_itself():
    st = primvar("texCoord2f[] primvars:st", XY, "vertex")
    joints = 'int[] primvars:skel:jointIndices = {} (interpolation = "vertex"\nelementSize = {})\n'
    short = primvar("float[] primvars:w", "[1, 2]", "vertex")
    prims = prim(st + joints.format([0] * 6, 1)), prim(st + joints.format([0, 1] * 6, 2) + short, "b")
    with pytest.warns(
        UserWarning, match="/b: primvar w is left out.*needs 6|'skel:jointIndices' is left out"
    ) as caught:
        mesh = stage(*prims)
    assert (len(caught), list(mesh.attributes)) == (2, ["uv", "part"])
    assert has_xy_as_uv(mesh)


def test_an_element_size_that_is_the_whole_array_is_ignored():
    st = f'float2[] primvars:st = {XY} (interpolation = "faceVarying"\nelementSize = 6)\n'
    assert has_xy_as_uv(stage(prim(f"{st}int[] primvars:st:indices = {CORNERS}")))


def test_leftover_tags_cost_only_themselves():
    body = """int[] creaseIndices = [1, 4, 3, 5, 0, 99]\nint[] creaseLengths = [2, 2, 2]
        float[] creaseSharpnesses = [3, 3, 3]\nint[] holeIndices = [1, 2]"""
    with pytest.warns(UserWarning, match=r"/a: (No edge joins the vertices \(3, 5\), \(0, 99\)|holeIndices has 2)"):
        mesh = stage(prim(body))
    assert (mesh.creases, mesh.holes) == ({(1, 4): 3}, [1])


@pytest.mark.filterwarnings("error")
def test_keywords_replace_what_a_prim_says_before_it_is_checked():
    body = (
        'int[] creaseIndices = [0]\nint[] cornerIndices = [0]\nint[] holeIndices = [9]\ntoken interpolateBoundary = "x"'
    )
    prims = prim(body), prim(primvar("float[] primvars:w", "[1, 2]", "vertex"), "b")
    assert len(stage(*prims, creases={}, corners={}, holes=[], boundary="none", attributes={}).faces) == 4


def test_prims_with_different_uv_rules_keep_them_or_loading_asks():
    def with_rule(rule, name):
        st = primvar("texCoord2f[] primvars:st", XY, "faceVarying") + f"int[] primvars:st:indices = {CORNERS}\n"
        return prim(f'{st}token faceVaryingLinearInterpolation = "{rule}"', name)

    prims = with_rule("all", "a"), with_rule("cornersOnly", "b")
    with pytest.raises(sl.MeshError, match=r"'all' in /a and 'corners-only' in /b.*linear="):
        stage(*prims)
    assert stage(*prims, linear="none").attributes["uv"].linear == "none"
    assert stage(*prims, part="b").attributes["uv"].linear == "corners-only"

    per_vertex = prim(primvar("texCoord2f[] primvars:st", XY, "vertex"))
    assert has_xy_as_uv(stage(per_vertex, with_rule("cornersPlus2", "b")).subdivide(2))  # with no seam, they agree


def test_a_prim_that_lacks_an_opacity_is_opaque():
    mesh = stage(prim(primvar("float[] primvars:displayOpacity", "[0.5]", "constant")), prim(name="b"))
    assert mesh.attributes["displayOpacity"].values.tolist() == [0.5, 0.5, 1, 1]


def test_a_part_is_read_alone_with_its_own_scheme():
    lid = f'def Xform "Top" {{\n{moved((0, 0, 9))}{prim("""uniform token subdivisionScheme = "none" """, "Lid")}}}\n'
    prims = prim().replace("5, 4]", "6, 4]"), lid, 'def "b" (references = @./gone.usda@) {}'
    for name in "Lid", "Top", "/Top/Lid":
        mesh = stage(*prims, part=name)
        assert (mesh.scheme, mesh.asset.parts, mesh.points[0].tolist()) == ("bilinear", ("Lid",), [0, 0, 9])
    with pytest.raises(sl.MeshError, match=r"no part 'Jar'\. The file has 'a', 'Lid'"):
        stage(*prims[:2], part="Jar")


def test_prims_of_one_name_are_told_apart_by_their_parents():
    prims = [f'def Xform "{name}" {{\n{prim(name="mesh_0")}}}\n' for name in ("Lid", "Jar")]
    assert stage(*prims, prim()).asset.parts == ("Lid/mesh_0", "Jar/mesh_0", "a")


def test_a_prim_s_own_purpose_wins_over_its_parent_s():
    children = prim('uniform token purpose = "render"', "drawn") + prim()
    assert stage(f'def Xform "p" {{\nuniform token purpose = "proxy"\n{children}}}').asset.parts == ("drawn",)


def test_a_point_instancer_gives_its_copies():
    mesh = stage(instancer("</Many/a>"))
    assert (len(mesh.faces), mesh.points[:, 0].max(), mesh.asset.parts) == (4, 7, ("a", "a_2"))


def test_nested_instancers_compose_their_transforms_and_masks():
    inner = instancer("</Outer/Kinds/Row/a>", prim(moved((0, 0, 1))), name="Row")
    body = moved((0, 100, 0)) + "int64[] invisibleIds = [1]\nfloat3[] scales = [(1, 1, 1), (1, 1, 1), (2, 2, 2)]\n"
    body += f'over "Kinds" {{\n{moved((7, 7, 7))}{inner}}}'
    positions = "[(0, 0, 0), (0, 0, 10), (0, 0, 20)]"
    mesh = stage(instancer("</Outer/Kinds/Row>", body, positions, "Outer", choices="[0, 0, 0]"))
    assert mesh.points[::6].tolist() == [[0, 100, 1], [5, 100, 1], [0, 100, 22], [10, 100, 22]]


def test_a_scene_of_too_many_copies_is_refused(monkeypatch):
    monkeypatch.setattr(joining, "MOST_ELEMENTS", 20)
    with pytest.raises(sl.TooLargeError, match="limit is 20"):
        stage(instancer("</Many/a>"))
    monkeypatch.setattr(joining, "MOST_OBJECTS", 1)
    with pytest.raises(sl.TooLargeError, match="1 prims at most"):
        stage(instancer("</Many/a>"))


@pytest.mark.parametrize(
    "other",
    [
        'def Material "Paint" (references = @./gone.usda@) {}',
        'def "Paint" (references = @./gone.usda@) {}',
        'def Scope "Looks" (references = @./gone.usda@) {}',
        'def DomeLight "Sky" (payload = @./gone.usda@) {}',
        'def Xform "Off" (references = @./gone.usda@) {\ntoken visibility = "invisible"\n}',
        'def Xform "Stand_in" (references = @./gone.usda@) {\nuniform token purpose = "proxy"\n}',
        'class "Kind" (references = @./gone.usda@) {}',
    ],
)
def test_what_cannot_affect_the_visible_geometry_may_be_missing(other):
    assert len(stage(prim("rel material:binding = </Paint>"), other).faces) == 2


def test_a_stage_loads_at_its_start_or_at_any_time():
    text = "(startTimeCode = 1\nendTimeCode = 3)\n" + prim(
        moved("{-50: (100,0,0), 1: (0,0,0), 3: (4,0,0)}", ".timeSamples")
    )
    assert (stage(text).points[0, 0], stage(text, time=2.5).points[0, 0]) == (0, 3)
    assert sl.load_frames(io.StringIO(f"#usda 1.0\n{text}"))[:, 0, 0].tolist() == [0, 2, 4]


def test_frames_whose_faces_change_are_refused():
    hiding = prim('token visibility.timeSamples = {0: "inherited", 1: "invisible"}', "b")
    with pytest.raises(sl.MeshError, match="faces change at time 1"):
        sl.load_frames(io.StringIO(f"#usda 1.0\n(startTimeCode = 0\nendTimeCode = 1)\n{prim()}{hiding}"))


@pytest.mark.parametrize("make", [house, lambda: two_parts().subdivide(1)])
def test_frames_come_back_exactly(tmp_path, make):
    mesh, path = make(), tmp_path / "a.usdc"
    frames = mesh.points + np.random.default_rng(0).random((3, *mesh.points.shape))
    sl.save(path, mesh, frames=frames)
    np.testing.assert_array_equal(sl.load_frames(path), frames)
    assert_same(sl.load(path), mesh.replace(points=frames[0]))
    np.testing.assert_array_equal(sl.load(path, time=2).points, frames[2])
    with pytest.raises(sl.MeshError, match="frames must have shape"):
        sl.save(path, mesh, frames=frames[:, 1:])
    with pytest.raises(sl.MeshError, match="holds no frames"):
        sl.save(tmp_path / "a.obj", mesh, frames=frames)


@pytest.mark.parametrize(
    ("head", "expected"), [('upAxis = "Z"\nmetersPerUnit = 1', ("Z", 1)), ("", ("Y", 0.01)), (None, ("Y", 1))]
)
def test_a_stage_keeps_its_axis_and_unit_and_the_first_version_s_are_unknown(tmp_path, head, expected):
    from pxr import Usd, UsdGeom

    mesh = (
        sl.load(Path(__file__).with_name("version1") / "square.usda")
        if head is None
        else stage(f"({head}\n)\n", prim())
    )
    sl.save(tmp_path / "a.usda", mesh.subdivide(1))
    opened = Usd.Stage.Open(str(tmp_path / "a.usda"))
    assert (UsdGeom.GetStageUpAxis(opened), UsdGeom.GetStageMetersPerUnit(opened)) == expected


@pytest.mark.parametrize("scheme", ["none", "bilinear"])
def test_a_prim_is_saved_with_the_scheme_that_it_had(scheme):
    line = f'subdivisionScheme = "{scheme}"'
    assert line.encode() in saved(loaded(saved(stage(prim(f"uniform token {line}")), "obj")), "usda")


def test_pixar_s_library_sees_parts_as_prims_with_their_materials(tmp_path):
    from pxr import Usd, UsdGeom, UsdShade

    sl.save(tmp_path / "a.usda", two_parts())
    opened = Usd.Stage.Open(str(tmp_path / "a.usda"))
    found = {}
    for each in opened.Traverse():
        material, _ = UsdShade.MaterialBindingAPI(each).ComputeBoundMaterial()
        if material:
            faces = list(UsdGeom.Subset(each).GetIndicesAttr().Get()) if each.IsA(UsdGeom.Subset) else "all"
            found[str(each.GetPath())] = (material.GetPrim().GetName(), faces)
    assert found == {
        "/Asset/Jar/red_paint": ("red_paint", [4, 5]),
        "/Asset/Jar/wood": ("wood", [0, 1, 6]),
        "/Asset/Lid": ("red_paint", "all"),
    }


def test_parts_that_share_vertices_stay_one_prim():
    assert saved(decorated(house()), "usda").count(b"def Mesh") == 1


def test_primvars_have_types_and_names_that_other_programs_read():
    attributes = {"heat": np.arange(10) / 3, "color": np.full((10, 4), 0.3), "points": np.ones((10, 3))}
    text = saved(house(attributes=attributes), "usda").decode()
    declared = re.findall(r"(\S+) primvars:(\w+) =", text)
    assert declared == [
        ("color3f[]", "displayColor"),
        ("float[]", "displayOpacity"),
        ("float[]", "heat"),
        ("float3[]", "points2"),
    ]
    assert b"float[] primvars:displayOpacity =" in saved(house(attributes={"displayOpacity": np.ones(10)}), "usda")


def test_a_referenced_cage_takes_its_edits_along(tmp_path):
    cage = house(edits=[sl.Edit(1, [12], [5], offset=1), sl.Edit(2, [30], [1, 2, 3], op="set"), sl.HoleEdit(1, [2])])
    sl.save(tmp_path / "cage.usdc", cage)
    move = """float xformOp:rotateZ = 90\ndouble3 xformOp:translate = (0, 0, 4)
        uniform token[] xformOpOrder = ["xformOp:translate", "xformOp:rotateZ"]"""
    (tmp_path / "scene.usda").write_text(f'#usda 1.0\n{prim()}def "b" (references = @./cage.usdc@) {{\n{move}\n}}')
    found, expected = sl.load(tmp_path / "scene.usda").subdivide(2), cage.subdivide(2)
    x, y, z = expected.points[expected.faces].T
    np.testing.assert_allclose(found.points[found.faces[32:]].T, [-y, x, z + 4], atol=1e-6)


def test_animated_points_load_at_their_first_sample():
    samples = f"point3f[] points.timeSamples = {{5: {[(7, 7, x) for x in range(6)]}, 9: {[(0, 0, 0)] * 6}}}"
    assert stage(prim(samples)).points[1].tolist() == [7, 7, 1]


def test_pixar_s_library_sees_a_standard_subdivision_mesh(tmp_path):
    from pxr import Usd, UsdGeom

    cage = tagged(house())
    sl.save(tmp_path / "a.usdz", cage)
    opened = Usd.Stage.Open(str(tmp_path / "a.usdz"))
    mesh = UsdGeom.Mesh(opened.GetDefaultPrim())
    counts, corners = mesh.GetFaceVertexCountsAttr().Get(), mesh.GetFaceVertexIndicesAttr().Get()
    assert UsdGeom.Mesh.ValidateTopology(corners, counts, len(mesh.GetPointsAttr().Get()))[0]
    assert mesh.GetInterpolateBoundaryAttr().Get() == "edgeOnly"
    assert mesh.GetFaceVaryingLinearInterpolationAttr().Get() == "boundaries"
    pairs = map(tuple, np.reshape(mesh.GetCreaseIndicesAttr().Get(), (-1, 2)).tolist())
    assert dict(zip(pairs, mesh.GetCreaseSharpnessesAttr().Get(), strict=True)) == pytest.approx(cage.creases)
    uv, st = cage.attributes["uv"], UsdGeom.PrimvarsAPI(mesh).GetPrimvar("st")
    np.testing.assert_allclose(st.ComputeFlattened(), uv.values[uv.indices], rtol=1e-6)
    np.testing.assert_allclose(mesh.GetDisplayColorAttr().Get(), cage.attributes["color"], rtol=1e-6)


def test_the_file_counts_and_not_a_copy_in_memory_or_a_stale_twin(tmp_path):
    from pxr import Usd

    path = tmp_path / "a.usda"
    sl.save(path, house())
    opened = Usd.Stage.Open(str(path))
    opened.GetDefaultPrim().GetAttribute("points").Set([(x, 0, 0) for x in range(10)])
    assert_same(sl.load(path), house())
    opened.Save()
    assert sl.load(path).points[:, 0].tolist() == list(range(10))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('def Xform "a" {}', "no faces"),
        ('def Mesh "a" {\n\nint[] = oops\n}', r"USD cannot read it.*\b4\b"),
        (prim().replace("5, 4]", "6, 4]"), "/a: face 1: .*vertex 6"),
        (prim().replace("[4, 4]", "[4, 1000000000]"), "/a: faceVertexCounts adds up"),
        (prim().replace("point3f[] points", "float2[] points").replace(",0)", ")"), "/a: points must be"),
        (prim("int[] creaseIndices = [0, 1]\nint[] creaseLengths = [3]"), "/a: creaseLengths"),
        (prim('token interpolateBoundary = "always"'), "/a: interpolateBoundary must be"),
        (prim() + 'def "b" (references = @./gone.usda@) {}', "missing.*gone.usda"),
        (prim() + 'def Xform "b" (payload = @./gone.usda@) {}', "missing.*gone.usda"),
        ("(subLayers = [@./gone.usda@])\n" + prim(), "missing.*gone.usda"),
        (instancer("</gone>"), "missing.*/gone"),
        (instancer("</Many>"), "nested"),
        (instancer("</Many/a>", positions="[(0, 0, 0)]"), "/Many: Each of its 2 instances"),
        (f'def PointInstancer "p" {{\n{prim()}}}', "no faces"),
    ],
)
def test_a_broken_stage_is_refused_with_its_place(text, message):
    with pytest.raises(sl.MeshError, match=f"(?s){message}"):
        stage(text)


def test_text_from_windows_reads_the_same():
    assert_same(loaded("\ufeff#usda 1.0\r\n" + prim().replace("\n", "\r\n")), stage(prim()))


def test_text_that_is_not_utf_8_is_refused():
    with pytest.raises(sl.MeshError, match="not UTF-8"):
        loaded(("#usda 1.0\n" + prim("größe")).encode("latin-1"))


def test_a_binary_file_that_is_cut_short_is_refused():
    with pytest.raises(sl.MeshError, match="USD cannot read it"):
        loaded(saved(house(), "usdc")[:200])


def test_a_package_that_is_open_in_pixar_s_library_loads_with_its_texture(tmp_path):
    from pxr import Usd

    path = tmp_path / "a.usdz"
    sl.save(path, house())
    opened = Usd.Stage.Open(str(path))
    material = sl.Material("oak", texture="oak.png", image=png("red"))
    sl.save(path, sl.shapes.cube(asset=sl.Asset(materials=[material])))
    assert sl.load(path).asset.materials == (material,)
    assert opened


def test_a_referenced_file_that_was_mended_is_read_again(tmp_path):
    (tmp_path / "shot.usda").write_text('#usda 1.0\ndef "b" (references = @./part.usda@</a>) {}')
    part = tmp_path / "part.usda"
    part.write_text("#usda 1.0\n" + prim().replace("5, 4]", "6, 4]"))
    os.utime(part, (0, 0))
    with pytest.raises(sl.MeshError) as refusal:  # whose traceback keeps the stage open, as a notebook's does
        sl.load(tmp_path / "shot.usda")
    part.write_text("#usda 1.0\n" + prim())
    assert len(sl.load(tmp_path / "shot.usda").faces) == 2
    assert "vertex 6" in str(refusal.value)


@pytest.mark.parametrize(("prototypes", "choices"), [("</Many/a>", "[0, 3]"), ("</Many/a>", "[0, -1]"), ("", "[0, 0]")])
def test_an_instance_with_no_prototype_is_refused(prototypes, choices):
    with pytest.raises(sl.MeshError, match=r"/Many: .* needs a prototype"):
        stage(instancer(prototypes, choices=choices))


def test_a_missing_animation_of_a_skeleton_refuses_no_stage():
    assert len(stage(prim(), 'def SkelAnimation "walk" (references = @./gone.usda@) {}').faces) == 2


def test_a_prim_with_a_primvar_named_part_keeps_its_name_among_others():
    mesh = stage(prim(primvar("int[] primvars:part", "[7, 9]", "uniform"), name="Lid"), prim(name="Jar"))
    assert mesh.asset.parts == ("Lid", "Jar")
    assert mesh.attributes["inner_part"].values.tolist() == [7, 9, 0, 0]


@pytest.mark.parametrize(
    ("context", "color", "name"), [("", "diffuseColor", "varname"), ("mtlx:", "base_color", "geomprop")]
)
def test_the_primvar_that_the_texture_reads_is_uv(context, color, name):
    material = f"""def Material "m" {{
        token outputs:{context}surface.connect = </m/surface.outputs:out>
        def Shader "surface" {{ color3f inputs:{color}.connect = </m/convert.outputs:out>; token outputs:out; }}
        def Shader "convert" {{ color4f inputs:in.connect = </m/image.outputs:out>; color3f outputs:out; }}
        def Shader "image" {{
            asset inputs:file = @oak.png@; float2 inputs:st.connect = </m/reader.outputs:out>; color4f outputs:out;
        }}
        def Shader "reader" {{ string inputs:{name} = "second"; float2 outputs:out; }}
    }}"""
    first = primvar("texCoord2f[] primvars:st", [(1, 1)] * 6, "vertex")
    second = primvar("float2[] primvars:second", [(2, 2)] * 6, "vertex")
    mesh = stage(prim(first + second + "rel material:binding = </m>"), material)
    assert mesh.asset.materials[0].texture.name == "oak.png"
    assert (mesh.attributes["uv"].values == 2).all()
    assert (mesh.attributes["st"] == 1).all()


def test_a_second_colour_is_saved_as_a_colour_since_blender_drops_float4():
    mesh = sl.shapes.cube(attributes={"paint": np.full((8, 4), 0.5), "turn": np.full((8, 4), -0.5)})
    text = saved(mesh, "usda")
    assert b"color4f[] primvars:paint" in text
    assert b"float4[] primvars:turn" in text
    assert_same(loaded(text), mesh)


def test_a_package_keeps_the_texture_of_a_material_that_no_face_has():
    materials = (sl.Material("tin"), sl.Material("oak", texture="oak.png", image=png("red")))
    mesh = sl.shapes.cube(attributes={"material": sl.PerFace([0] * 6)}, asset=sl.Asset(materials=materials))
    assert loaded(saved(mesh, "usdz")).asset.materials == materials


def test_a_tessellation_with_frames_stays_finished_and_has_no_normals_of_another_pose():
    ball = sl.LimitSurface(sl.shapes.cube()).tessellate(1)
    turned = loaded(saved(ball, "usda", frames=[ball.points, ball.points[:, [1, 2, 0]]]), time=1)
    assert "normal" not in turned.attributes
    assert b'subdivisionScheme = "none"' in saved(turned, "usda")
