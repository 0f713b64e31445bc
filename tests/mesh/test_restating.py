"""A refined mesh stays the same surface when its faces are taken on their own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import subdivlab as sl
from tests.cages import corner_values, random_cage, random_edits
from tests.conftest import needs
from tests.formats.samples import loaded, saved


def assert_same_surface(found, expected, level=1):
    assert_allclose(corner_values(found.subdivide(level)), corner_values(expected.subdivide(level)), rtol=0, atol=1e-12)


def whole_cage(seed):
    """A random cage that hides no face."""
    cage = random_cage(seed).replace(holes=None)
    return cage.replace(boundary="edge-only") if cage.boundary == "none" else cage


@pytest.mark.parametrize("seed", range(60))
def test_a_refined_mesh_is_the_same_surface_through_a_file_and_with_its_faces_replaced(seed):
    format = ["obj", "ply", "off", "usdc"][seed % 4]
    for level in 1, 2:
        fine = whole_cage(seed).subdivide(level)
        again = loaded(saved(fine, format))
        for other in again, loaded(saved(again, format)), fine.replace(faces=fine.faces), fine.replace(holes=[]):
            assert_same_surface(other, fine)


@pytest.mark.parametrize("seed", range(60))
def test_a_refined_mesh_is_the_same_surface_beside_another_in_a_scene(seed, tmp_path):
    needs("pxr")
    fine = whole_cage(seed).subdivide(1)
    sl.save(tmp_path / "part.usdc", fine)
    prims = "".join(f'def "{name}" (references = @./part.usdc@) {{}}\n' for name in "ab")
    (tmp_path / "scene.usda").write_text(f"#usda 1.0\n{prims}")
    scene = sl.load(tmp_path / "scene.usda")
    for half in np.split(corner_values(scene.subdivide(1)), 2):
        assert_allclose(half, corner_values(fine.subdivide(1)), rtol=0, atol=1e-12)


@pytest.mark.parametrize("seed", range(12))
def test_deeper_edits_make_the_same_surface_through_a_file(seed):
    cage = whole_cage(seed)
    edits = [edit for edit in random_edits(cage, seed) if edit.level > 1]
    fine = cage.replace(edits=edits).subdivide(1)
    assert_same_surface(loaded(saved(fine, "obj")), fine, 2)


def test_a_refined_mesh_keeps_its_faces_under_boundary_none():
    fine = sl.shapes.grid(4, boundary="none").subdivide(1)
    for other in fine, loaded(saved(fine, "obj")), fine.replace(faces=fine.faces), fine.welded(), fine.creased():
        assert len(other.subdivide(1).faces) == 64
    for other in fine.triangulated(), loaded(saved(fine, "stl")):
        assert len(other.subdivide(0).faces) == 32


def test_a_tile_keeps_its_faces_and_the_sharpness_of_faults_through_a_file():
    for seed in range(10):
        for tile in random_cage(seed).replace(boundary="none").tiles(2, max_faces=256)[:2]:
            assert_same_surface(loaded(saved(tile, "obj")), tile)


def test_triangulating_a_cage_shows_no_part_of_a_face_that_boundary_none_hides():
    grid = sl.shapes.grid(6, boundary="none")
    notched = grid.replace(faces=np.delete(grid.faces, [0, 5], axis=0))
    assert len(notched.triangulated().subdivide(0).faces) == 2 * len(notched.subdivide(0).faces) == 28


def test_sharpness_that_a_fault_of_the_cage_implies_survives_a_file():
    grid = sl.shapes.grid(2)
    fine = sl.Mesh(grid.points, [[0, 1, 4, 4], *grid.faces[1:].tolist()]).subdivide(1)
    assert_same_surface(loaded(saved(fine, "obj")), fine)


def test_mending_a_refined_mesh_keeps_the_sharpness_around_a_reversed_face():
    cube = sl.shapes.cube()
    fine = cube.replace(faces=[cube.faces[0, ::-1], *cube.faces[1:]]).subdivide(1)
    assert "non-manifold" not in repr(fine.oriented())
    expected = np.sort(fine.subdivide(1).points, axis=0)
    assert_allclose(np.sort(fine.oriented().subdivide(1).points, axis=0), expected, rtol=0, atol=1e-12)
    on_creases = np.unique(list(fine.oriented().creases))
    found = fine.triangulated().subdivide(1).points[on_creases]
    assert_allclose(found, fine.subdivide(1).points[on_creases], rtol=0, atol=1e-12)
