"""A model goes from Blender to subdivlab and back. Blender pins its own NumPy, so it has an environment to itself."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import KDTree

import subdivlab as sl
from subdivlab.model.attributes import corner_values_of
from tests.conftest import missing, needs

pytestmark = pytest.mark.once

PYTHON = Path(os.environ.get("BLENDER_PYTHON", Path(__file__).parents[2] / ".venv-blender/bin/python"))
FORMATS = ["usdc", "glb", "obj"]


def run_blender(*arguments):
    command = [PYTHON, "-I", Path(__file__).with_name("in_blender.py"), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def cage(tmp_path_factory):
    needs("pxr")
    if not PYTHON.exists():
        missing(f"{PYTHON} is not there: install bpy in an environment of its own, as .ci/run does")
    folder = tmp_path_factory.mktemp("from_blender")
    run_blender("export", folder)
    return sl.load(folder / "model.usdc")


@pytest.fixture(scope="module")
def handed_back(cage, tmp_path_factory):
    """By its kind and format, a mesh and what Blender sees of it."""
    folder = tmp_path_factory.mktemp("to_blender")
    meshes = {"tessellated": sl.LimitSurface(cage).tessellate(1), "subdivided": cage.subdivide(1)}
    meshes["adaptive"] = sl.LimitSurface(cage).tessellate(tolerance=0.02)
    paths = {(kind, format): folder / f"{kind}.{format}" for kind in meshes for format in FORMATS}
    for (kind, _), path in paths.items():
        sl.save(path, meshes[kind])
    run_blender("import", *paths.values())
    return {key: (meshes[key[0]], json.loads(Path(f"{path}.json").read_text())) for key, path in paths.items()}


def test_blender_s_model_loads_with_its_names_looks_and_place(cage):
    assert (cage.asset.up, cage.asset.unit, sorted(cage.asset.parts)) == ("z", 1, ["Hat", "Monkey"])
    materials = {material.name: material for material in cage.asset.materials}
    assert (materials["Paint"].color, materials["Skin"].texture.name) == ((0.8, 0.1, 0.05), "grid.png")
    assert set(cage.creases.values()) == {10}
    creased_x = cage.points[np.array(list(cage.creases)), 0]
    np.testing.assert_allclose(creased_x, 1, rtol=0, atol=1e-6)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("kind", ["tessellated", "adaptive", "subdivided"])
def test_blender_sees_the_same_place_size_names_materials_uvs_and_normals(handed_back, kind, format):
    mesh, seen = handed_back[kind, format]
    assert seen["looks"] == {"Skin": [256, 256], "Paint": pytest.approx([0.8, 0.1, 0.05, 1])}
    assert seen["objects"].keys() == {"Monkey", "Hat"}

    faces = mesh.polygons
    uv, normals = corner_values_of(mesh.attributes["uv"], faces), mesh.normals()
    material_names = [material.name for material in mesh.asset.materials]
    for name, theirs in seen["objects"].items():
        corners = np.flatnonzero(mesh.values("part")[faces.face_of] == mesh.asset.parts.index(name))
        places = [mesh.points[faces.corners], uv.values[uv.indices], mesh.values("material")[faces.face_of]]
        their_materials = np.repeat(list(map(material_names.index, theirs["materials"])), theirs["sizes"])
        their_places = [theirs["points"], theirs["uv"], their_materials]
        # Blender keeps a normal in 32 bits, to within about 0.01.
        ours = np.column_stack([*places, normals.values[normals.indices] / 1000])[corners]
        found = np.column_stack([*their_places, np.array(theirs["normals"]) / 1000])
        assert max(KDTree(ours).query(found)[0].max(), KDTree(found).query(ours)[0].max()) < 1e-5
        if kind != "subdivided":
            assert theirs["modifiers"] == 0  # so it is not smoothed a second time
