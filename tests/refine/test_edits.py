"""Edits, against doing the same by hand between single steps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from subdivlab.refine import tables
from tests.cages import corner_values, random_cage, random_edits

CUBE = sl.shapes.cube()


def by_hand(cage, edits, level):
    """One step at a time, with each edit made on a plain mesh. Faces are in the same order in both."""
    mesh = cage
    for here in range(level + 1):
        mesh = mesh.subdivide(1) if here else mesh
        ours = np.arange(len(mesh.points))
        ours[cage.subdivide(here).polygons.corners] = mesh.polygons.corners
        for edit in (edit for edit in edits if edit.level == here):
            if isinstance(edit, sl.SharpnessEdit):
                creases = {tuple(sorted(ours[list(pair)].tolist())): s for pair, s in edit.creases.items()}
                corners = {int(ours[vertex]): s for vertex, s in edit.corners.items()}
                mesh = mesh.replace(creases=mesh.creases | creases, corners=mesh.corners | corners)
            else:
                points = mesh.points.copy()
                for vertex, value in zip(ours[edit.vertices], edit.values, strict=True):
                    points[vertex] = points[vertex] + value if edit.op == "add" else value
                mesh = mesh.replace(points=points)
    return mesh


@pytest.mark.parametrize("seed", range(15))
def test_edits_equal_changing_each_level_by_hand(seed):
    cage = random_cage(seed).replace(holes=[], boundary="edge-only")
    edits = [edit for edit in random_edits(cage, seed) if not isinstance(edit, sl.HoleEdit)]
    found, expected = cage.replace(edits=edits).subdivide(5), by_hand(cage, edits, 5)
    assert_allclose(found.points[found.faces], expected.points[expected.faces], rtol=0, atol=1e-13)
    assert_array_equal(found.faces, cage.subdivide(5).faces)


@pytest.mark.parametrize("seed", range(40))
def test_a_refined_mesh_carries_on_with_the_deeper_edits(seed):
    cage = random_cage(seed)
    cage = cage.replace(edits=random_edits(cage, seed, "uv" if seed % 2 else None))
    for first in range(4):
        found = cage.subdivide(first).subdivide(4 - first)
        assert_allclose(corner_values(found), corner_values(cage.subdivide(4)), rtol=0, atol=1e-13)


def test_edits_apply_in_order_to_a_range_of_components():
    edits = [sl.Edit(1, [9, 9], [1, 2], offset=1), sl.Edit(1, [9, 3], [5, 6], "set", 2), sl.Edit(1, [9], [[0, 0, 0.5]])]
    expected = CUBE.subdivide(1).points.copy()
    expected[9, 1] += 2
    expected[[9, 3], 2] = 5.5, 6
    refiner = sl.Refiner(CUBE.replace(edits=edits), 1)
    assert_allclose(refiner(np.stack([CUBE.points] * 2)), [expected] * 2)


def test_an_edit_changes_only_the_attribute_that_it_names():
    cage = CUBE.replace(attributes={"a": np.zeros(8), "b": sl.Varying(np.zeros((8, 2)))})
    fine = cage.replace(edits=[sl.Edit(1, [4, 5], [1, 2], attribute="b", offset=1)]).subdivide(1)
    assert_array_equal(fine.points, CUBE.subdivide(1).points)
    assert not fine.attributes["a"].any()
    assert np.argwhere(fine.attributes["b"].values).tolist() == [[4, 1], [5, 1]]


@pytest.mark.parametrize("cage", [CUBE, sl.shapes.cylinder(5), sl.shapes.octahedron(scheme="loop")])
def test_a_path_names_a_corner_of_a_child_of_a_child(cage):
    paths = [(5, 1), (5, 2, 1, 0), (5, 3, 2)]
    edits = cage.replace(edits=[sl.Edit.at_paths(paths, np.eye(3))]).edits
    first_child = np.flatnonzero(cage.subdivide(1).parents == 5)[0]
    expected = [
        cage.faces[5][1],
        cage.subdivide(1).faces[first_child + 3, 2],
        cage.subdivide(2).faces[4 * (first_child + 2) + 1, 0],
    ]
    assert [(edit.level, *edit.vertices, edit.values.argmax()) for edit in edits] == list(
        zip(range(3), expected, [0, 2, 1], strict=True)
    )


def test_hole_edits_count_the_faces_that_still_show():
    cage = CUBE.replace(holes=[0], edits=[sl.HoleEdit(1, [0]), sl.HoleEdit(2, [1])])
    assert_array_equal(cage.subdivide(2).faces, np.delete(CUBE.subdivide(2).faces, [*range(20), 21], axis=0))
    assert_array_equal(np.bincount(cage.subdivide(3).parents), [0, 44, 64, 64, 64, 64])


def test_new_edit_values_build_no_tables(monkeypatch):
    edits = [sl.SharpnessEdit(1, corners={9: 2}), sl.Edit(2, [30], [0, 0, 1])]
    cage = CUBE.replace(edits=edits)
    before = cage.subdivide(3).points
    monkeypatch.setattr(tables.CageTables, "__init__", None)
    after = cage.replace(edits=[edits[0], edits[1].replace(values=[0, 0, 2])]).subdivide(3).points
    assert_allclose((after - before).max(axis=0), [0, 0, 9 / 16])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: sl.Edit(1, [26], [0, 0, 1]), "no vertex 26"),
        (lambda: sl.Edit(1, [-1], [0, 0, 1]), "no vertex -1"),
        (lambda: sl.Edit(1, [2], [0, 0, 1], offset=1), "does not fit data of width 3"),
        (lambda: sl.Edit(1, [2, 3], np.ones((3, 3))), "needs 2 rows"),
        (lambda: sl.Edit(1, [2], [np.nan] * 3), "finite"),
        (lambda: sl.Edit(1, [2], 1, op="scale"), "'add', 'set'"),
        (lambda: sl.Edit(1, [2], 1, attribute="color"), "no attribute 'color'"),
        (lambda: sl.Edit(99, [2], 1), "level 13 at most"),
        (lambda: sl.Edit.at_paths([(0, 4, 0)], 1), "no child 4"),
        (lambda: sl.Edit.at_paths([(6, 0)], 1), "no face 6"),
        (lambda: sl.Edit.at_paths([()], 1), "too short"),
        (lambda: sl.SharpnessEdit(1, {(0, 1): 2}), r"no edge joins the vertices \(0, 1\)"),
        (lambda: sl.HoleEdit(1, [24]), "no face 24"),
    ],
)
def test_an_edit_that_names_nothing_is_refused(edit, message):
    with pytest.raises(sl.MeshError, match=message):
        CUBE.replace(edits=[edit()])


def test_edits_are_not_carried_to_another_numbering():
    with pytest.raises(sl.MeshError, match="renumbers"):
        sl.shapes.octahedron(edits=[sl.Edit(2, [20], 1)]).replace(scheme="loop")


def test_an_edited_value_on_a_linear_boundary_stays_linear():
    square = sl.shapes.grid(1)
    uv = sl.FaceVarying(np.zeros((4, 2)), np.arange(4), "boundaries")
    cage = square.replace(attributes={"uv": uv}, edits=[sl.Edit.at_paths([(0, 0, 1)], [0, 1], attribute="uv")])
    assert cage.subdivide(3).values("uv").max() == 1
    along = sl.LimitSurface(cage).evaluate(0, [[0.125, 0], [0.5, 0], [0.7, 0]], attribute="uv").points
    assert_allclose(along[:, 1], [0.25, 1, 0.6])
