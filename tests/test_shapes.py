import numpy as np
import pytest

import subdivlab as sl
from subdivlab.mesh.mesh import layout_of
from subdivlab.model.triangles import triangle_corners

SOLIDS = {"cube": 2, "tetrahedron": 2, "octahedron": 2, "icosahedron": 2, "torus": 0, "cone": 2, "cylinder": 2}
MODELS = {"mug": 0, "rocket": 2, "whale": 6}  # the whale's eyes are solids of their own


def volume(mesh):
    return np.linalg.det(mesh.points[mesh.polygons.corners[triangle_corners(mesh.points, mesh.polygons)]]).sum() / 6


@pytest.mark.parametrize(("name", "euler"), (SOLIDS | MODELS).items())
def test_solids_are_closed_manifolds_that_face_outward(name, euler):
    mesh = getattr(sl.shapes, name)()
    surface = layout_of(mesh).structure.surface
    assert len(mesh.points) - len(mesh.edges) + len(mesh.faces) == euler
    assert not surface.open_edges.any()
    assert not surface.pinned.any()
    assert volume(mesh) > 0
    assert mesh.oriented().polygons.tolist() == mesh.polygons.tolist()


@pytest.mark.parametrize(("name", "expected"), [("cube", 8), ("tetrahedron", 8 / 3), ("octahedron", 4 / 3)])
def test_volumes_are_those_of_the_stated_sizes(name, expected):
    assert volume(getattr(sl.shapes, name)()) == pytest.approx(expected)


def test_the_icosahedron_is_regular():
    mesh = sl.shapes.icosahedron()
    assert np.linalg.norm(mesh.points, axis=1) == pytest.approx(1)
    assert np.ptp(np.linalg.norm(np.diff(mesh.points[mesh.edges], axis=1), axis=2)) < 1e-12


def test_a_grid_has_the_columns_and_rows_asked_for():
    grid = sl.shapes.grid(3, 2)
    assert [len(np.unique(axis)) for axis in grid.points.T] == [4, 3, 1]
    assert grid.faces.shape == (6, 4)


@pytest.mark.parametrize("name", MODELS)
def test_models_are_quads_with_a_plane_of_symmetry(name):
    mesh = getattr(sl.shapes, name)()
    mirrored = mesh.points[:, ::-1] if name == "rocket" else mesh.points * [1, 1, -1]
    assert mesh.faces.shape[1] == 4
    assert np.linalg.norm(mirrored[:, None] - mesh.points, axis=2).min(axis=1).max() < 1e-12


def test_keywords_replace_a_models_own():
    plain = sl.shapes.rocket(creases={}, corners={}, attributes={}, scheme="bilinear")
    assert (plain.creases, plain.corners, dict(plain.attributes), plain.scheme) == ({}, {}, {}, "bilinear")


@pytest.mark.parametrize(
    "make", [lambda: sl.shapes.cone(2), lambda: sl.shapes.grid(1.5), lambda: sl.shapes.torus(8, 0)]
)
def test_impossible_counts_are_refused(make):
    with pytest.raises(sl.MeshError, match="whole number"):
        make()
