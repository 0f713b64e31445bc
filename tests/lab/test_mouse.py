import numpy as np
import pytest

import subdivlab as sl
from subdivlab.lab.geometry import unit
from subdivlab.lab.view.picking import Ray, first_hit
from tests.lab.pointing import click, drag, key, press

TOP, FRONT, SIDE = (0.2, 0.1, 1), (0.1, -1, 0.2), (1, 0.2, 0.1)  # on the faces of the cube that the camera sees


def selected(lab):
    return lab.selected.kind, lab.selected.elements.tolist()


def face_at(lab, point):
    return int(np.linalg.norm(lab.cage.points[lab.cage.faces].mean(axis=1) - point, axis=1).argmin())


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 1e3)])
def test_a_dragged_vertex_ends_under_the_mouse_and_is_one_step(scale, offset):
    cube = sl.shapes.cube()
    lab = sl.explore(cube.replace(points=cube.points * scale + offset))
    start, goal = lab.cage.points[6], np.array([1.5, 1, 0.2]) * scale + offset
    send = press(lab, start, vertex=6)
    send("drag", (start + goal) / 2)
    send("drop", goal)
    send("drag", start)  # one that arrives late
    np.testing.assert_allclose(lab.camera.pixels(lab.cage.points[6]), lab.camera.pixels(goal), rtol=0, atol=0.01)
    lab.undo()
    assert not lab.can_undo


def test_a_click_selects_a_vertex_an_edge_a_face_or_nothing_and_changes_no_cage(lab):
    click(lab, (1, 1, 1), vertex=6)
    assert selected(lab) == ("vertices", [6])
    click(lab, (1, 0.3, 1))
    assert (selected(lab), lab.selection) == (("edges", [[5, 6]]), (5, 6))
    click(lab, TOP)
    assert (selected(lab), lab.selection) == (("faces", [face_at(lab, TOP)]), (4, 5, 6, 7))
    click(lab, (3, 3, 0))
    assert lab.selection == ()
    assert not lab.can_undo


def test_an_edge_on_the_far_side_is_not_picked(lab):
    click(lab, (-1, 1, 0))
    assert lab.selected.kind == "faces"


def test_picking_one_kind_passes_over_the_others(lab):
    lab.picks = "faces"
    click(lab, (1, -0.3, 0.99))
    assert selected(lab) == ("faces", [face_at(lab, SIDE)])
    for lab.picks in "edges", "vertices":
        click(lab, TOP)
        assert not lab.selected


def test_shift_adds_an_element_and_takes_it_away_again(lab):
    click(lab, TOP)
    click(lab, (1, -0.3, 0.99), shift=True)  # near an edge, which is not the selection's kind
    click(lab, (3, 3, 0), shift=True)
    assert selected(lab) == ("faces", sorted([face_at(lab, TOP), face_at(lab, SIDE)]))
    lab.adding = True
    click(lab, TOP)
    assert selected(lab) == ("faces", [face_at(lab, SIDE)])


@pytest.mark.parametrize(("kind", "count"), [(None, 15), ("edges", 22), ("faces", 8)])
def test_a_box_selects_what_lies_wholly_inside(kind, count):
    lab = sl.explore(sl.shapes.grid(4), tool="select", picks=kind)
    lab.view.fit(0, 89)
    press(lab, (-1.1, -1.1, 0))("box", (0.1, 1.1, 0))
    assert len(lab.selected) == count
    assert lab.cage.points[lab.selected.vertices, 0].max() == 0


def test_a_double_click_selects_an_edge_loop_or_a_face_loop():
    lab = sl.explore(sl.shapes.grid(4))
    press(lab, (0.25, 0.5, 0))("double click")
    assert (lab.selected.kind, len(lab.selected), lab.position) == ("edges", 4, (0, 0.5, 0))
    press(lab, (0.4, 0.25, 0))("double click")
    assert (lab.selected.kind, len(lab.selected), lab.position) == ("faces", 4, (0, 0.25, 0))


@pytest.mark.parametrize(("lock", "axis"), [("x", 0), ("y", 1), ("z", 2), ("normal", 2)])
def test_a_locked_drag_follows_the_mouse_along_one_axis(lab, lock, axis):
    click(lab, TOP)
    lab.lock = lock
    step = 0.3 * np.eye(3)[axis]
    drag(lab, (0, 0, 1), step + np.array([0, 0, 1]))
    moved = lab.cage.points - sl.shapes.cube().points
    np.testing.assert_allclose(moved[4:], [step] * 4, rtol=0.05, atol=0)
    assert not moved[:4].any()


def test_a_drag_turns_and_scales_the_selection_about_its_centre(lab):
    lab.view.fit(0, 89.9)
    lab.select(faces=face_at(lab, TOP))
    lab.tool, lab.lock = "turn", "z"
    drag(lab, (0.8, 0, 1), (0, 0.8, 1))
    np.testing.assert_allclose(lab.cage.points[6], (-1, 1, 1), rtol=0, atol=0.01)
    lab.tool, lab.lock = "scale", None
    drag(lab, (0.8, 0, 1), (0.4, 0, 1))
    np.testing.assert_allclose(lab.cage.points[6], (-0.5, 0.5, 1), rtol=0, atol=0.01)


def test_a_drag_that_the_browser_began_by_an_older_picture_or_tool_does_nothing(lab):
    send = press(lab, (1, 1, 1), vertex=6)
    lab.cage = mug = sl.shapes.mug()
    send("drop", (2, 2, 2))
    send = press(lab, mug.points[0], vertex=0)
    lab.tool = "probe"
    send("drop", (2, 2, 2))
    assert lab.cage is mug


def test_a_drag_lets_go_when_the_faces_change_under_it(lab):
    send = press(lab, (1, 1, 1), vertex=6)
    send("drag", (1.2, 1, 1))
    lab.cage = tetrahedron = sl.shapes.tetrahedron()
    send("drop", (2, 2, 2))
    assert lab.cage is tetrahedron


@pytest.mark.parametrize("corner", range(4))
def test_a_face_that_was_dragged_concave_is_not_picked_in_its_notch(corner):
    square = np.array([[-1.0, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    lab = sl.explore(sl.Mesh(square, [[0, 1, 2, 3]]), level=0, show_stencil=True)
    click(lab, 0.9 * square[corner - 1])
    lab.move_vertex(corner, -0.5 * square[corner])
    click(lab, -0.3 * square[corner])
    assert lab.fine_vertex == (corner - 1) % 4


def test_keys_choose_tools_and_run_operations(lab):
    for name in "3", "a", "s", "x":
        key(lab, name)
    assert (len(lab.selected), lab.tool, lab.lock) == (6, "scale", "x")
    key(lab, "escape")
    key(lab, "e")
    assert lab.message == "Select some faces to extrude."
    click(lab, TOP)
    for name, face_count in ("e", 10), ("i", 14), ("ctrl+z", 10), ("ctrl+shift+z", 14), ("delete", 13), ("f", 14):
        key(lab, name)
        assert len(lab.cage.faces) == face_count


def test_a_ray_hits_the_nearer_triangle_at_the_right_depth():
    points = np.array([[0, 0, 5], [1, 0, 5], [0, 1, 5], [0, 0, 1], [0, 1, 3], [1, 0, 2]], float)
    origin, triangles, weights = np.array([0.2, 0.2, -1]), np.arange(6).reshape(2, 3), [0.5, 0.3, 0.2]
    hit = first_hit(Ray(origin, unit(weights @ points[3:] - origin)), points, triangles)
    assert hit.triangle == 1
    np.testing.assert_allclose(hit.depth, np.linalg.norm(weights @ points[3:] - origin))
    assert first_hit(Ray(origin, np.array([0, 0, -1.0])), points, triangles) is None
