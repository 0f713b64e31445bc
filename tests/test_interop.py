"""Arrays and files pass to and from other libraries."""

import re
from pathlib import Path

import numpy as np
import pytest

import subdivlab as sl
from tests.conftest import needs
from tests.formats.samples import assert_same, decorated, house

DOCS = Path(__file__).parents[1] / "docs/formats.md"


@pytest.fixture
def shown():
    """The variables of the lines that the docs show."""
    for module in "igl", "pyvista", "trimesh":
        needs(module)
    variables = {}
    exec(re.search(r"(?s)## Other libraries.*?```python\n(.*?)```", DOCS.read_text("utf-8"))[1], variables)
    return variables


def test_the_documented_lines_carry_a_mesh_there_and_back(shown):
    fine = shown["fine"]
    assert shown["theirs"].is_watertight
    assert_same(shown["from_trimesh"], fine.triangulated().replace(scheme="loop"))
    assert_same(shown["from_pyvista"], fine)
    assert shown["areas"].sum() == pytest.approx(shown["theirs"].area)
    assert len(shown["from_libigl"].subdivide(1).faces) == 80


def test_the_other_library_s_changes_do_not_reach_our_mesh(shown):
    before = shown["fine"].points.copy()
    shown["theirs"].vertices[:] *= 2
    shown["poly"].translate([1, 0, 0], inplace=True)
    shown["poly"].points[:] = 0
    np.testing.assert_array_equal(shown["fine"].points, before)


def test_the_documented_line_carries_mixed_polygons_to_pyvista():
    line = re.search(r"`(PolyData\.from_irregular_faces.*?)`", DOCS.read_text("utf-8"))[1]
    poly = eval(line, {"PolyData": needs("pyvista").PolyData, "cage": house()})
    assert_same(sl.Mesh(poly.points, poly.irregular_faces), house())


READERS = {
    "trimesh": lambda trimesh, path: trimesh.load_mesh(path, process=False).triangles,
    "pyvista": lambda pyvista, path: (grid := pyvista.read(path).cast_to_unstructured_grid()).points[
        grid.cells_dict[5]
    ],
    "meshio": lambda meshio, path: (mesh := meshio.read(path)).points[mesh.cells[0].data],
    "igl": lambda igl, path: np.take(*igl.read_triangle_mesh(path), axis=0),
}


@pytest.mark.filterwarnings("ignore:overflow encountered")  # in meshio, as it tells text STL from binary
@pytest.mark.parametrize("library", READERS)
@pytest.mark.parametrize(
    ("suffix", "text"), [("obj", True), ("ply", True), ("ply", False), ("off", True), ("stl", True), ("stl", False)]
)
def test_other_libraries_read_our_files(tmp_path, library, suffix, text):
    mesh, path = sl.shapes.icosahedron(scheme="loop"), str(tmp_path / f"a.{suffix}")
    if suffix == "obj":
        mesh = mesh.replace(creases={tuple(mesh.edges[0]): 2}, edits=[sl.Edit(1, [20], [1], offset=2)])
    sl.save(path, mesh, text=text)
    np.testing.assert_allclose(READERS[library](needs(library), path), mesh.points[mesh.faces], atol=1e-6)


@pytest.mark.parametrize("suffix", ["obj", "ply"])
def test_trimesh_sees_our_uv_seams(tmp_path, suffix):
    mesh = decorated(sl.shapes.icosahedron())
    uv = mesh.attributes["uv"]
    sl.save(tmp_path / f"a.{suffix}", mesh)
    theirs = needs("trimesh").load_mesh(tmp_path / f"a.{suffix}", process=False)
    assert sorted(theirs.visual.uv[theirs.faces].ravel()) == pytest.approx(sorted(uv.values[uv.indices].ravel()))


@pytest.mark.parametrize("suffix", ["obj", "ply", "off", "stl"])
def test_we_read_trimesh_s_files(tmp_path, suffix):
    theirs = needs("trimesh").creation.icosphere(1)
    theirs.export(tmp_path / f"a.{suffix}")
    mesh = sl.load(tmp_path / f"a.{suffix}")
    assert len(mesh.points) == len(theirs.vertices)
    np.testing.assert_allclose(mesh.points[mesh.faces], theirs.triangles, atol=1e-6)
