import numpy as np
import pytest
from scipy.spatial import KDTree

import subdivlab as sl
from subdivlab.lab import State

TOP = 1  # the cube's face at z = 1


def face_near(state, point):
    centres = np.array([state.cage.points[face].mean(axis=0) for face in state.cage.faces])
    return int(np.linalg.norm(centres - point, axis=1).argmin())


def is_symmetric(mesh):
    distances, _ = KDTree(mesh.points).query(mesh.points * [-1, 1, 1])
    return distances.max() < 1e-12


def remedy(lab, label):
    (button,) = (each for each in lab.panels["status"].message.buttons if each.description == label)
    button.click()


def framed_cube():
    return sl.model.inset(sl.shapes.cube(), [0, 1], 0.5)


@pytest.mark.parametrize(
    ("button", "cage", "selection", "face_count"),
    [
        ("Extrude", sl.shapes.cube(), {"faces": [TOP]}, 10),
        ("Inset", sl.shapes.cube(), {"faces": [TOP]}, 10),
        ("Cut loop", sl.shapes.cube(), {"edges": [(0, 4)]}, 10),
        ("Delete", sl.shapes.cube(), {"faces": [0, TOP]}, 4),
        ("Fill", sl.model.delete(sl.shapes.cube(), [0, TOP]), {"vertices": [0]}, 5),
        ("Bridge", framed_cube(), {"faces": [0, TOP]}, 16),
        ("Crease", sl.shapes.cube(), {"faces": [TOP]}, 6),
        ("Mirror", sl.shapes.cube().replace(points=sl.shapes.cube().points + 1), {}, 10),
        ("Triangulate", sl.shapes.cube(), {}, 12),
        ("Make this level the cage", sl.shapes.cube(), {}, 96),
    ],
)
def test_an_operations_button_is_one_step_that_undo_takes_back_whole(button, cage, selection, face_count):
    lab = sl.explore(cage)
    lab.select(**selection)
    before = lab.selected
    lab.panels["edit"].controls[button].click()
    assert (len(lab.cage.polygons), lab.message, lab.can_undo) == (face_count, "", True)
    lab.undo()
    assert (lab.cage, lab.selected, lab.level, lab.can_undo) == (cage, before, 2, False)


@pytest.mark.parametrize("button", ["Extrude", "Inset", "Cut loop", "Delete", "Fill", "Bridge", "Crease"])
def test_an_operation_with_nothing_to_work_on_says_so(lab, button):
    lab.panels["edit"].controls[button].click()
    assert lab.message.startswith(("Select", "The cage has no opening"))
    assert not lab.can_undo


def test_an_extruded_face_stays_selected_and_in_view(lab):
    lab.select(faces=TOP)
    direction = lab.camera.eye.direction
    lab.extrude()
    lab.extrude(2)
    assert lab.position == (0, 0, 4)
    assert lab.camera.sees(lab.cage.points)
    assert lab.camera.eye.direction == pytest.approx(direction)


def test_a_selection_is_moved_turned_and_scaled_about_its_centre():
    state = State(sl.shapes.cube())
    state.select(faces=TOP)
    state.move((0, 0, 1))
    state.turn(90, "normal")
    state.scale(0.5, "x")
    np.testing.assert_allclose(state.cage.points[[6, 0]], [(-0.5, 1, 2), (-1, -1, -1)], rtol=0, atol=1e-12)
    state.position = (1, 0, 0)
    np.testing.assert_allclose(state.cage.points[6], (0.5, 1, 0), rtol=0, atol=1e-12)


def test_faces_are_creased_along_their_outline():
    state = State(sl.shapes.grid(2))
    state.select(faces=[0, 1])
    state.sharpness = 2
    assert len(state.cage.creases) == 6
    assert (1, 4) not in state.cage.creases


def test_a_symmetric_model_stays_so_through_every_change():
    state = State(sl.shapes.cube(), 2, symmetry="x")
    state.select(edges=(4, 5))
    state.cut_loop()
    state.move((0.3, 0, 0))  # the new loop lies on the plane, and stays there
    state.select(faces=face_near(state, (1, 0, 0)))
    for change in state.inset, state.extrude, lambda: state.turn(20, "y"), lambda: state.scale(0.7), state.crease:
        change()
    state.select(edges=(4, 6 + np.flatnonzero((state.cage.points[6:] == (0, -1, 1)).all(axis=1))[0]))
    state.cut_loop(0.3)
    state.select(vertices=[4, 5])  # each other's partners
    state.move((0.2, 0.1, 0))
    state.edit_level = 1
    state.move_vertex(len(state.handles.points) - 1, (0.5, 2, 2))
    assert len(state.cage.faces) == 10 + 16 + 8
    assert is_symmetric(state.refined)


def test_a_bridge_is_mirrored_too():
    cage = sl.model.cut_loop(sl.shapes.cube(), (4, 5))
    state = State(cage, symmetry="x")
    for z in -1, 1:
        state.select(faces=face_near(state, (0.5, 0, z)))
        state.scale(1)
        state.symmetry = None
        state.inset()
        state.select(faces=face_near(state, (-0.5, 0, z)))
        state.inset()
    state.symmetry = "x"
    state.select(faces=[face_near(state, (0.5, 0, z)) for z in (-1, 1)])
    state.bridge()
    assert len(state.cage.points) - len(state.cage.edges) + len(state.cage.faces) == -2  # two tunnels
    assert is_symmetric(state.refined)


def test_making_a_level_the_cage_keeps_the_surface_with_its_creases_and_edits():
    cage = sl.shapes.cube(creases={(0, 1): 2.5}, edits=[sl.Edit(1, [9], [0, 0, 1]), sl.Edit(2, [50], [1, 0, 0])])
    state = State(cage, 3, edit_level=1)
    before = state.refined
    state.make_cage()
    assert (len(state.cage.faces), state.level, state.edit_level) == (24, 2, 0)
    assert KDTree(before.points).query(state.refined.points)[0].max() < 1e-12


def test_loops_scheme_is_refused_with_buttons_that_lead_to_it(lab):
    lab.edit_level = 1
    lab.move_vertex(9, (2, 2, 2))
    lab.scheme = "loop"
    assert "=" not in lab.message
    remedy(lab, "Make level 1 the cage")
    lab.scheme = "loop"
    remedy(lab, "Triangulate")
    assert (lab.scheme, len(lab.cage.faces), lab.message, lab.remedies) == ("loop", 48, "", {})


def test_an_operation_that_would_lose_edits_offers_to_drop_them():
    lab = sl.explore(sl.shapes.cube(edits=[sl.Edit(1, [20], [0, 0, 1])]))
    lab.panels["edit"].controls["Triangulate"].click()
    remedy(lab, "Drop the edits")
    assert (lab.cage.edits, lab.message) == ((), "")


def test_a_cage_across_the_plane_is_moved_beside_it_to_be_mirrored(lab):
    lab.panels["edit"].controls["Mirror"].click()
    remedy(lab, "Move it up to x = 0 first")
    assert (np.ptp(lab.cage.points[:, 0]), lab.cage.is_closed, lab.symmetry) == (4, True, "x")


@pytest.mark.parametrize(
    ("selection", "words"), [({"faces": [6]}, "no face 6"), ({"edges": [0, 1, 2]}, "pairs"), ({"vertices": -1}, "-1")]
)
def test_what_does_not_exist_cannot_be_selected(lab, selection, words):
    with pytest.raises(sl.MeshError, match=words):
        lab.select(**selection)
