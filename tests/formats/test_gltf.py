"""glTF, against Khronos' validator, trimesh, and documents that the tests write."""

import base64
import io
import json
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

import subdivlab as sl
from tests.conftest import missing, needs
from tests.formats.samples import decorated, house, loaded, png, saved, two_parts
from tests.formats.test_files import damaged

VALIDATOR = "gltf-validator@2.0.0-dev.3.10"
VALIDATE = """
const [fs, validator] = [require("fs"), require("gltf-validator")];
const reports = process.argv.slice(1).map(path => validator.validateBytes(new Uint8Array(fs.readFileSync(path))));
Promise.all(reports).then(all => console.log(JSON.stringify(all.map(report => report.issues.messages))));
"""
WARNING = 1  # the validator's severities are 0 for an error, then warning, information and hint
SQUARE = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [1, 1, 0]], np.float32)


def document(arrays, primitive, **keys):
    """The JSON of one mesh, with an accessor for each array."""
    types = {"float32": 5126, "uint16": 5123, "uint8": 5121, "int16": 5122}
    made = {"asset": {"version": "2.0"}, "buffers": [], "bufferViews": [], "accessors": []}
    for number, array in enumerate(arrays):
        uri = "data:application/octet-stream;base64," + base64.b64encode(array.tobytes()).decode()
        kind = f"VEC{array.shape[1]}" if array.ndim > 1 else "SCALAR"
        made["buffers"].append({"uri": uri, "byteLength": array.nbytes})
        made["bufferViews"].append({"buffer": number, "byteLength": array.nbytes})
        accessor = {"bufferView": number, "count": len(array), "type": kind, "componentType": types[array.dtype.name]}
        made["accessors"].append(accessor)
    return made | {"meshes": [{"primitives": [primitive]}], "nodes": [{"mesh": 0}], "scenes": [{"nodes": [0]}]} | keys


def strip(**keys):
    return document([SQUARE], {"attributes": {"POSITION": 0}, "mode": 5}, **keys)


@pytest.mark.once
def test_khronos_validator_finds_no_fault(tmp_path):
    npm = shutil.which("npm") or missing("npm is not on PATH")
    if subprocess.run([npm, "install", "--prefer-offline", "--prefix", tmp_path, VALIDATOR], check=False).returncode:
        missing(f"npm could not fetch {VALIDATOR}")
    Image.new("RGB", (2, 2)).save(tmp_path / "oak.tga")
    collapsed = sl.Mesh(np.zeros((3, 3)), [[0, 1, 2]], attributes={"uv": np.full((3, 2), np.nan)})
    meshes = {
        "parts.glb": sl.LimitSurface(two_parts(tmp_path / "oak.tga", up="z", unit=0.01)).tessellate(1),
        "parts.gltf": two_parts().subdivide(1),
        "cage.glb": decorated(house()),
        "far.glb": house().replace(points=house().points + 1e7, scheme="bilinear"),
        "bright.glb": house(attributes={"color": sl.PerFace(np.full((7, 4), 1.5))}),
        "collapsed.glb": collapsed,
    }
    for name, mesh in meshes.items():
        sl.save(tmp_path / name, mesh)
    result = subprocess.run(["node", "-e", VALIDATE, *meshes], cwd=tmp_path, capture_output=True, check=True)
    reports = dict(zip(meshes, json.loads(result.stdout), strict=True))
    assert {name: [each for each in report if each["severity"] <= WARNING] for name, report in reports.items()} == {
        name: [] for name in meshes
    }


def test_trimesh_sees_the_parts_upright_and_in_metres(tmp_path):
    fine = two_parts(up="z", unit=0.01).subdivide(1)
    sl.save(tmp_path / "a.glb", fine)
    lid = needs("trimesh").load_scene(tmp_path / "a.glb", process=False).geometry["Lid"]
    is_lid = fine.values("part") == 0
    x, y, z = fine.points[fine.faces[is_lid]].reshape(-1, 3).T / 100
    np.testing.assert_allclose(lid.bounds, [[x.min(), z.min(), -y.max()], [x.max(), z.max(), -y.min()]], rtol=1e-6)
    assert np.einsum("ij,ikj->ik", lid.face_normals, lid.vertex_normals[lid.faces]).min() > 0.5


@pytest.mark.parametrize("format", ["glb", "gltf"])
@pytest.mark.parametrize("offset", [0, 1e7])
def test_a_mesh_comes_back_as_welded_triangles_with_its_uvs_and_colours(format, offset):
    mesh = decorated(sl.shapes.icosahedron(scheme="loop"))
    mesh = mesh.replace(points=mesh.points + offset)
    again = loaded(saved(mesh, format))
    assert (len(again.points), again.scheme, again.asset.up, again.asset.unit) == (12, "loop", "y", 1)
    np.testing.assert_allclose(again.points[again.faces], mesh.points[mesh.faces], rtol=0, atol=1e-6)
    np.testing.assert_allclose(again.values("color")[again.faces], mesh.values("color")[mesh.faces], rtol=0, atol=1e-6)
    ours, theirs = again.attributes["uv"], mesh.attributes["uv"]
    np.testing.assert_allclose(ours.values[ours.indices], theirs.values[theirs.indices], rtol=0, atol=1e-6)


def test_a_creased_cage_is_refused():
    with pytest.raises(sl.MeshError, match="glTF cannot hold this mesh's creases"):
        saved(two_parts(), "glb")


def test_nodes_place_and_name_copies_that_face_outward():
    half = np.sqrt(0.5)
    nodes = [
        {"translation": [0, 0, 5], "rotation": [0, 0, half, half], "scale": [2, 1, 1], "children": [1, 2]},
        {"mesh": 0, "name": "plain"},
        {"mesh": 0, "name": "mirrored", "matrix": [-1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 1, 1]},
        {"mesh": 0, "name": "in no scene"},
    ]
    mesh = loaded(json.dumps(strip(nodes=nodes)))
    assert mesh.asset.parts == ("plain", "mirrored")
    np.testing.assert_allclose(mesh.points[[3, 7]], [[-1, 2, 5], [-1, -2, 6]], rtol=0, atol=1e-12)
    a, b, c = mesh.points[mesh.faces].transpose(1, 0, 2)
    assert (np.cross(b - a, c - a)[:, 2] > 0).all()


def test_strided_sparse_and_normalised_accessors_are_read():
    interleaved = np.column_stack([SQUARE, np.full(4, 99, np.float32)])
    arrays = [interleaved, np.array([[0, 65535]] * 4, np.uint16), np.array([3], np.uint8), SQUARE[3:] * 7]
    made = document(arrays, {"attributes": {"POSITION": 0, "TEXCOORD_0": 1}, "mode": 6})
    sparse = {"count": 1, "indices": {"bufferView": 2, "componentType": 5121}, "values": {"bufferView": 3}}
    made["accessors"][0] |= {"type": "VEC3", "sparse": sparse}
    made["bufferViews"][0]["byteStride"] = 16
    made["accessors"][1]["normalized"] = True
    mesh = loaded(json.dumps(made))
    assert (mesh.points.tolist(), mesh.faces.tolist()) == ([*SQUARE[:3].tolist(), [7, 7, 0]], [[1, 2, 0], [2, 3, 0]])
    assert mesh.values("uv").tolist() == [[0, 0]] * 4


def test_instances_morph_targets_and_texture_transforms_apply():
    primitive = {"attributes": {"POSITION": 0, "TEXCOORD_1": 1}, "mode": 5, "material": 0, "targets": [{"POSITION": 0}]}
    made = document([SQUARE, SQUARE[:, :2].copy()], primitive, textures=[{}])
    made["nodes"][0] |= {
        "weights": [0.5],
        "extensions": {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 0}}},
    }
    use = {"index": 0, "texCoord": 1, "extensions": {"KHR_texture_transform": {"scale": [2, 1], "offset": [5, 0]}}}
    mesh = loaded(json.dumps(made | {"materials": [{"pbrMetallicRoughness": {"baseColorTexture": use}}]}))
    assert mesh.points[3::4].tolist() == (SQUARE + np.array([1.5, 1.5, 0])).tolist()
    assert mesh.values("uv")[:4].tolist() == [[5, 1], [7, 1], [5, 0], [7, 0]]


def test_buffers_and_images_are_found_beside_the_file(tmp_path):
    material = {"name": "wood", "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}
    made = strip(materials=[material], textures=[{"source": 0}], images=[{"uri": "old%20oak.png"}])
    made["meshes"][0]["primitives"][0]["material"] = 0
    made["buffers"][0]["uri"] = "the%20data.bin"
    (tmp_path / "a.gltf").write_text(json.dumps(made))
    with pytest.raises(sl.MeshError, match=r"the%20data\.bin.*not a file beside it"):
        sl.load(tmp_path / "a.gltf")
    (tmp_path / "the data.bin").write_bytes(SQUARE.tobytes())
    assert sl.load(tmp_path / "a.gltf").asset.materials == (sl.Material("wood", texture=tmp_path / "old oak.png"),)


@pytest.mark.parametrize("uri", ["../private.bin", "..%2Fprivate.bin", "{folder}/private.bin"])
def test_a_buffer_outside_the_files_folder_is_refused(tmp_path, uri):
    made = strip()
    made["buffers"][0]["uri"] = uri.format(folder=tmp_path.as_posix())
    (tmp_path / "private.bin").write_bytes(SQUARE.tobytes())
    (tmp_path / "model").mkdir()
    (tmp_path / "model/a.gltf").write_text(json.dumps(made))
    with pytest.raises(sl.MeshError, match="outside its folder"):
        sl.load(tmp_path / "model/../model/a.gltf")


def test_one_accessor_drawn_too_many_times_is_refused_before_it_is_read():
    made = document([np.zeros((30_000, 3), np.float32)], {"attributes": {"POSITION": 0}})
    made["meshes"][0]["primitives"] *= 10_000
    with pytest.raises(sl.TooLargeError, match="300,000,000"):
        loaded(json.dumps(made))


def test_a_missing_material_or_a_broken_attribute_costs_only_itself():
    made = strip()
    made["accessors"].append({"bufferView": 0, "count": 1, "type": "MAT2", "componentType": 5126})
    made["meshes"][0]["primitives"][0] |= {"material": 5, "attributes": {"POSITION": 0, "_FRAME": 1}}
    with pytest.warns(UserWarning, match="left out") as caught:
        assert len(loaded(json.dumps(made)).faces) == 2
    assert len(caught) == 2


def test_triangles_with_a_repeated_vertex_are_dropped():
    made = document([SQUARE, np.array([0, 1, 2, 1, 1, 3], np.uint16)], {"attributes": {"POSITION": 0}, "indices": 1})
    assert loaded(json.dumps(made)).faces.tolist() == [[0, 1, 2]]


def test_a_cloud_of_points_gives_points():
    made = document([SQUARE], {"attributes": {"POSITION": 0}, "mode": 0})
    assert sl.load_points(io.StringIO(json.dumps(made))).tolist() == SQUARE.tolist()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"asset": {"version": "1.0"}}, "Only glTF 2"),
        ({"extensionsRequired": ["KHR_draco_mesh_compression"]}, "compressed with KHR_draco"),
        ({"nodes": [{"children": [0]}]}, "its own ancestor"),
        ({"nodes": [{"mesh": -1}]}, r"meshes\[-1\]"),
        ({"nodes": [{}]}, "no faces"),
        ({"accessors": [{"bufferView": 0, "count": 10**9, "type": "VEC3", "componentType": 5126}]}, "1,000,000,000"),
        ({"accessors": [{"count": 10**9, "type": "VEC3", "componentType": 5126}]}, "1,000,000,000"),
    ],
)
def test_a_broken_document_is_refused_with_its_fault(changes, message):
    with pytest.raises(sl.MeshError, match=message):
        loaded(json.dumps(strip(**changes)))


@pytest.mark.filterwarnings("ignore:.*left out")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("format", ["glb", "gltf"])
def test_a_damaged_file_gives_a_mesh_or_our_own_error(format):
    mesh = two_parts().replace(creases={})
    materials = [sl.Material("wood", texture="oak.png", image=png("brown"))] * 2
    data = saved(mesh.replace(asset=mesh.asset.replace(materials=materials)), format)
    random, refused = np.random.default_rng(0), 0
    for _ in range(200):
        try:
            loaded(damaged(data, random), format)
        except (sl.MeshError, sl.TooLargeError):
            refused += 1
    assert 0 < refused < 200
