"""Names, materials, textures, normals and points, in every format that has them."""

import io
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import subdivlab as sl
from tests.conftest import needs
from tests.formats.samples import assert_same, house, loaded, png, saved, tagged, two_parts

WHOLE = ["obj", "ply", "off", "usda", "usdc", "usdz"]
NAMING = ["obj", "usda", "usdz", "glb"]


@pytest.fixture(autouse=True)
def _usd(request):
    if "usd" in request.node.name:
        needs("pxr")


def image_of(material):
    return material.image or material.texture.read_bytes()


@pytest.mark.parametrize("format", WHOLE)
@pytest.mark.parametrize("level", [0, 1])
def test_an_asset_comes_back_whole(tmp_path, format, level):
    mesh = two_parts(up="z", unit=0.001).subdivide(level)
    sl.save(tmp_path / f"a.{format}", mesh)
    for again in sl.load(tmp_path / f"a.{format}"), loaded(saved(mesh, format)):
        assert_same(again, mesh)
        assert again.asset == mesh.asset


@pytest.mark.parametrize("format", WHOLE)
@pytest.mark.parametrize("asset", [sl.Asset(), sl.Asset(parts=["Hut"], materials=[sl.Material("straw")])])
def test_a_mesh_of_one_part_gains_nothing(format, asset):
    again = loaded(saved(house(asset=asset), format))
    assert (again.asset, dict(again.attributes)) == (asset, {})


@pytest.mark.parametrize("format", ["obj", "usda"])
def test_parts_whose_faces_alternate_keep_their_order_edits_and_attributes(format):
    cage = two_parts()
    order = np.random.default_rng(0).permutation(13)
    mesh = tagged(sl.Mesh(cage.points, cage.faces[order]))
    mesh = mesh.replace(attributes={**mesh.attributes, "part": sl.PerFace(cage.values("part")[order])})
    again = loaded(saved(mesh, format))
    assert_same(again.replace(edits=[]), mesh.replace(edits=[]))
    assert_same(again.subdivide(3), mesh.subdivide(3))


@pytest.mark.parametrize("format", ["obj", "ply", "usda", "usdc"])
def test_any_name_stays_text(tmp_path, format):
    names = ['x\nv 9 9 9\n"} def Mesh "y" {', "# subdivlab-record {} \\", "", "(null)", "面 #2", "面 #2", "Materials"]
    labels = sl.PerFace(np.arange(7))
    asset = sl.Asset(parts=names, materials=map(sl.Material, names))
    mesh = house(attributes={"part": labels, "material": labels}, asset=asset)
    sl.save(tmp_path / f"a.{format}", mesh)
    again = sl.load(tmp_path / f"a.{format}")
    assert_same(again, mesh)
    assert again.asset == asset


@pytest.mark.parametrize("format", [*NAMING, "ply"])
def test_one_part_is_loaded_by_its_name(format):
    data = saved(two_parts().subdivide(1), format)
    lid = loaded(data, part="Lid")
    assert (len(lid.points), lid.asset.parts, "part" in lid.attributes) == (26, ("Lid",), False)
    assert [material.name for material in lid.asset.materials] == ["red paint"]
    assert lid.points[:, 2].min() > 2
    assert len(lid.creases) == (0 if format == "glb" else 2)
    with pytest.raises(sl.MeshError, match=r"no part 'Cap'.*'Lid'"):
        loaded(data, part="Cap")


@pytest.mark.parametrize("source", NAMING)
@pytest.mark.parametrize("target", [*NAMING, "ply"])
def test_a_texture_travels_with_its_model(tmp_path, source, target):
    for folder in "first", "second", "third":
        (tmp_path / folder).mkdir()
    (tmp_path / "first/oak.png").write_bytes(png("brown"))
    sl.save(tmp_path / f"second/a.{source}", two_parts(tmp_path / "first/oak.png").subdivide(1))
    shutil.rmtree(tmp_path / "first")
    sl.save(tmp_path / f"third/a.{target}", sl.load(tmp_path / f"second/a.{source}"))
    shutil.rmtree(tmp_path / "second")
    (tmp_path / "third").rename(tmp_path / "moved")
    materials = {each.name: each for each in sl.load(tmp_path / f"moved/a.{target}").asset.materials}
    assert (materials["wood"].texture.name, image_of(materials["wood"])) == ("oak.png", png("brown"))
    assert (materials["wood"].color, materials["red paint"].color) == ((0.5, 0.5, 0.5), (0.8, 0.1, 0.1, 0.5))


@pytest.mark.parametrize("format", ["obj", "usda"])
def test_saving_writes_only_images_and_only_in_its_own_folder_and_over_none(tmp_path, format):
    target = tmp_path / "a/b"
    (target / "textures").mkdir(parents=True)
    (target / "textures/up.png").write_bytes(b"another")
    (tmp_path / "notes.txt").write_text("private")
    materials = [
        sl.Material("up", texture="../../up.png", image=png("red")),
        sl.Material("root", texture=tmp_path / "start.sh", image=png("blue")),
        sl.Material("notes", texture=tmp_path / "notes.txt"),
    ]
    before = set(tmp_path.rglob("*"))
    mesh = house(attributes={"material": sl.PerFace(np.arange(7) % 3)}, asset=sl.Asset(materials=materials))
    sl.save(target / f"a.{format}", mesh)
    written = set(tmp_path.rglob("*")) - before
    assert all(path.is_relative_to(target) and path.suffix in (f".{format}", ".mtl", ".png") for path in written)
    assert (target / "textures/up.png").read_bytes() == b"another"
    up, root, notes = sl.load(target / f"a.{format}").asset.materials
    assert (image_of(up), image_of(root), notes.texture) == (png("red"), png("blue"), tmp_path / "notes.txt")


@pytest.mark.parametrize("format", ["usdz", "glb"])
def test_a_missing_texture_that_cannot_be_packed_is_warned_of(format):
    with pytest.warns(UserWarning, match=r"gone\.png.*'wood'.*left out"):
        data = saved(two_parts("gone.png").subdivide(1), format)
    assert [material.texture for material in loaded(data).asset.materials] == [None, None]


@pytest.mark.parametrize("format", ["obj", "ply", "usdc"])
def test_an_open_file_keeps_an_embedded_image(format):
    asset = sl.Asset(materials=[sl.Material("wood", texture="oak.png", image=png("brown"))])
    assert loaded(saved(house(asset=asset), format)).asset == asset


def test_a_face_with_a_material_that_is_not_listed_is_refused():
    with pytest.raises(sl.MeshError, match="Face 0 has material 1"):
        saved(two_parts(materials=[sl.Material("only")]), "obj")


@pytest.mark.parametrize(("format", "word"), [("obj", b"\nvn "), ("ply", b" nx\n"), ("usda", b"normal3f[] normals")])
def test_normals_are_written_where_others_look_and_only_an_attribute_is_read_back(format, word):
    cage = sl.shapes.cube(creases={(0, 1): 10})
    assert word not in saved(cage, format)
    for mesh in cage.subdivide(1), sl.LimitSurface(cage).tessellate(1):
        assert word in saved(mesh, format)
        assert_same(loaded(saved(mesh, format)), mesh)


@pytest.mark.parametrize("format", ["obj", "ply", "off", "usda"])
def test_files_of_record_version_2_still_open_whole(format):
    folder = Path(__file__).with_name("version2")
    mesh = sl.load(folder / f"tiles.{format}")
    materials = [sl.Material("glaze", (0, 0.1, 1, 0.5)), sl.Material("red\nclay", None, folder / "clay.png")]
    assert mesh.asset == sl.Asset("z", 0.001, ["Right tile", "Left tile"], materials, finished=True)
    assert mesh.faces.tolist() == [[0, 2, 4], [1, 3, 5]]
    assert mesh.points[5].tolist() == [2, 1, 0.1]
    assert (mesh.values("part").tolist(), mesh.values("material").tolist()) == ([1, 0], [1, 0])
    assert mesh.values("heat").tolist() == [0, 0.1, 0.2, 0.3, 0.4, 0.5]
    assert mesh.values("color").tolist() == [[0.1, 0.2, 0.3, 0.4]] * 6
    for name, values in ("normal", [[0, 0, 1], [0, 0.6, 0.8]]), ("uv", [[0, 0.1], [0.2, 1]]):
        assert (mesh.values(name).tolist(), mesh.attributes[name].indices.tolist()) == (values, [0, 0, 1, 1, 1, 0])


@pytest.mark.parametrize("format", [*WHOLE[:4], "stl", "glb"])
def test_the_points_of_a_mesh_are_those_that_load_gives(format):
    data = saved(two_parts().subdivide(1), format)
    np.testing.assert_array_equal(sl.load_points(io.BytesIO(data)), loaded(data).points)
    np.testing.assert_array_equal(sl.load_frames(io.BytesIO(data)), [loaded(data).points])


@pytest.mark.parametrize(
    "text",
    [
        "v 1 2 3\nvn 0 0 1\nv 4 5 6",
        "OFF\n2 0 0\n1 2 3\n4 5 6",
        "ply\nformat ascii 1.0\nelement vertex 2\nproperty float x\nproperty float y\nproperty float z\n"
        "end_header\n1 2 3\n4 5 6",
        '#usda 1.0\ndef Points "scan" {\npoint3f[] points = [(1, 2, 3), (4, 5, 6)]\n}',
    ],
    ids=["obj", "off", "ply", "usda"],
)
def test_a_file_with_no_faces_gives_points_but_no_mesh(text):
    assert sl.load_points(io.StringIO(text)).tolist() == [[1, 2, 3], [4, 5, 6]]
    with pytest.raises(sl.MeshError, match="no faces"):
        loaded(text)


def test_a_usdz_gives_back_a_texture_whose_name_is_not_ascii(tmp_path):
    needs("pxr")
    material = sl.Material("oak", texture="chêne.png", image=png("brown"))
    sl.save(tmp_path / "a.usdz", sl.shapes.cube(asset=sl.Asset(materials=[material])))
    assert sl.load(tmp_path / "a.usdz").asset.materials[0].image == material.image


def painted(color=None, texture=None):
    uv = np.zeros((8, 2))
    return sl.shapes.cube(attributes={"uv": uv}, asset=sl.Asset(materials=[sl.Material("paint", color, texture)]))


def test_saving_an_obj_replaces_its_own_library_and_no_other(tmp_path):
    sl.save(tmp_path / "my cube.obj", painted((1, 0, 0)))
    (tmp_path / "my cube.obj").rename(tmp_path / "old.obj")
    for green in 0.5, 1:
        sl.save(tmp_path / "my cube.obj", painted((0, green, 0)))
        sl.save(tmp_path / "my_cube.obj", painted((0, 0, 1)))
    colors = [sl.load(tmp_path / f"{stem}.obj").asset.materials[0].color for stem in ("old", "my cube", "my_cube")]
    assert colors == [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
    assert len(list(tmp_path.glob("*.mtl"))) == 3


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX names")
@pytest.mark.parametrize("name", [" oak.png", "a\\oak.png"])
def test_a_texture_whose_name_would_be_misread_is_still_found(tmp_path, name):
    (tmp_path / name).write_bytes(png("red"))
    sl.save(tmp_path / "a.obj", painted(texture=tmp_path / name))
    assert image_of(sl.load(tmp_path / "a.obj").asset.materials[0]) == png("red")


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_a_texture_above_a_linked_folder_is_found(tmp_path):
    models = tmp_path / "project" / "models"
    models.mkdir(parents=True)
    (tmp_path / "link").symlink_to(models)
    (models.parent / "oak.png").write_bytes(png("red"))
    (models / "a.mtl").write_text("newmtl oak\nmap_Kd ../oak.png\n")
    (models / "a.obj").write_text("mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl oak\nf 1 2 3\n")
    assert image_of(sl.load(tmp_path / "link" / "a.obj").asset.materials[0]) == png("red")


def test_a_grey_texture_of_16_bits_stays_grey_in_gltf(tmp_path):
    Image.fromarray(np.full((2, 2), 2**15, np.uint16)).save(tmp_path / "grey.tif")
    (material,) = loaded(saved(painted(texture=tmp_path / "grey.tif"), "glb")).asset.materials
    assert (np.array(Image.open(io.BytesIO(material.image))) == 2**15).all()


def test_each_material_keeps_its_colour_whatever_the_others_are_called(tmp_path):
    library = "newmtl grün\nKd 0 1 0\nnewmtl grän\nKd 1 0 0\nnewmtl\nKd 0 0 1\n"
    faces = "usemtl grün\nf 1 2 3\nusemtl grän\nf 3 2 1\n"
    (tmp_path / "a.mtl").write_text(library, "latin-1")
    (tmp_path / "a.obj").write_text("mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\n" + faces, "latin-1")
    assert [material.color for material in sl.load(tmp_path / "a.obj").asset.materials] == [(0, 1, 0), (1, 0, 0)]


def test_gltf_s_older_diffuse_colour_and_texture_are_read():
    material = sl.Material("oak", (1, 0, 0), "oak.png", png("red"))
    document = json.loads(saved(painted().replace(asset=sl.Asset(materials=[material])), "gltf"))
    surface = document["materials"][0].pop("pbrMetallicRoughness")
    older = {"diffuseFactor": surface["baseColorFactor"], "diffuseTexture": surface["baseColorTexture"]}
    document["materials"][0]["extensions"] = {"KHR_materials_pbrSpecularGlossiness": older}
    assert loaded(json.dumps(document)).asset.materials == (material,)
