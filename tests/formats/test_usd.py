import numpy as np
import pytest

import subdivlab as sl
from tests.formats.samples import assert_same, house, loaded, needs, saved, tagged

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
    prims = prim(), prim('uniform token subdivisionScheme = "none"', "b")
    with pytest.raises(sl.MeshError, match=r"'bilinear' in /b.*scheme="):
        stage(*prims)
    assert len(stage(*prims, scheme="bilinear").faces) == 4


def test_prims_with_a_broken_primvar_load_on_request_without_attributes():
    prims = prim(), prim(primvar("float[] primvars:w", "[1, 2]", "vertex"), "b")
    with pytest.raises(sl.MeshError, match=r"/b: primvar w: .*attributes=\{\}"):
        stage(*prims)
    assert len(stage(*prims, attributes={}).faces) == 4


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
        (
            prim("int[] creaseIndices = [0, 5]\nint[] creaseLengths = [2]\nfloat[] creaseSharpnesses = [1]"),
            "/a: .*no edge",
        ),
        (prim("int[] creaseIndices = [0, 1]\nint[] creaseLengths = [3]"), "/a: creaseLengths"),
        (prim('token interpolateBoundary = "always"'), "/a: interpolateBoundary must be"),
        (prim(primvar("float[] primvars:w", "[1, 2]", "vertex")), "/a: primvar w: .*needs 6"),
        (prim() + 'def "b" (references = @./gone.usda@) {}', "missing.*gone.usda"),
        (f'def PointInstancer "p" {{\n{prim()}}}', "/p: A PointInstancer"),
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
