"""The lab as a user meets it. Each test checks Python's state and the canvas's pixels."""

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

import subdivlab as sl
from subdivlab.lab.picture import colors
from tests.lab.browser.driver import until

pytestmark = [pytest.mark.slow, pytest.mark.once]

BARE = "show_cage=False, show_creases=False"


def covered(pixels):
    return int((pixels[..., 3] == 255).sum())


def colored(pixels, color):
    """Which pixels are solidly of a colour."""
    return (np.abs(pixels[..., :3] - 255 * np.array(to_rgb(color))).max(axis=-1) < 14) & (pixels[..., 3] > 250)


def start(notebook, code):
    notebook.run(f"lab = {code}\nlab")
    notebook.page.locator(".sl-view[data-tool]").wait_for()  # input.js is listening
    return notebook.see(lambda pixels: covered(pixels) > 5000, "the first picture")


def pixel_of(notebook, point):
    """(row, column)"""
    return tuple(notebook.ask(f"lab.camera.pixels({point}).astype(int).tolist()")[::-1])


def eye_of(notebook):
    return notebook.ask("lab.camera.eye.position.tolist()")


def has_turned(notebook, earlier_eye):
    return not np.allclose(eye_of(notebook), earlier_eye, rtol=0, atol=1e-6)


def click(notebook, point):
    notebook.page.mouse.click(*notebook.place(point))


def test_spot_shows_and_the_slider_refines_him(notebook, shared):
    before = start(notebook, f"sl.show(sl.load({str(shared / 'meshes/spot_control_mesh.obj')!r}), level=0)")
    assert colored(before, colors.HANDLE).sum() > 200
    notebook.slide("Level", 2 / 6)
    notebook.expect("lab.level == 2 and len(lab.refined.points) == 2930")
    notebook.see(lambda pixels: 20_000 < covered(pixels) < 0.95 * covered(before), "Spot to shrink inside his cage")


def test_the_level_slider_rounds_a_cube_and_leaves_nothing_in_jupyters_log(notebook):
    before = start(notebook, "sl.explore(sl.shapes.cube(), level=0)")
    notebook.page.evaluate(
        """window.logged = [];
        jupyterapp.shell.currentWidget.sessionContext.session.kernel.iopubMessage.connect(
            (_, message) => message.header.msg_type == "stream" && logged.push(message.content.text))"""
    )
    notebook.slide("Level", 3 / 8)
    notebook.expect("lab.level == 3 and len(lab.refined.faces) == 384")
    notebook.see(lambda pixels: 0.3 < covered(pixels) / covered(before) < 0.6, "a ball")
    notebook.page.get_by_text("386 vertices").wait_for()
    notebook.ask()
    assert notebook.page.evaluate("logged") == []


def test_a_dragged_vertex_lands_under_the_mouse_and_undo_brings_it_back(notebook):
    before = start(notebook, "sl.explore(sl.shapes.cube(), level=3, edit_level=1)")
    camera, origin = eye_of(notebook), notebook.place("lab.handles.points[6]")
    goal = [origin[0] + 70, origin[1] - 45]
    notebook.page.mouse.move(*origin)
    notebook.page.locator(".sl-ring").wait_for()
    notebook.drag(origin, goal)
    until(lambda: np.allclose(notebook.place("lab.handles.points[6]"), goal, atol=1.5), "the vertex to arrive")
    assert notebook.ask("(lab.selection, [edit.level for edit in lab.cage.edits])") == ((6,), [1])
    assert not has_turned(notebook, camera)
    there = pixel_of(notebook, "lab.position")
    notebook.see(lambda p: colored(p, colors.SELECTED)[there] and covered(p) > covered(before) + 500, "a bulge")

    notebook.page.get_by_role("button", name="Undo").click()
    notebook.expect("not lab.can_undo")
    notebook.see(lambda pixels: abs(covered(pixels) - covered(before)) < 200, "the first shape")


def test_a_clicked_edge_is_sharpened_by_the_slider(notebook):
    before = start(notebook, "sl.explore(sl.shapes.cube(), level=3)")
    click(notebook, "[0, 1, 1]")
    notebook.page.get_by_text("Edge 6–7").wait_for()
    notebook.slide("Sharpness", 1)
    notebook.expect("lab.cage.creases == {(6, 7): 10}")
    notebook.see(lambda pixels: covered(pixels) > covered(before) + 2000, "a ridge")
    for _ in range(2):  # the second click is on the very same pixel
        notebook.ask(after="lab.selection = (6, 7)")
        notebook.page.mouse.click(*notebook.at((15, 15)))
        notebook.expect("lab.selection == ()")
    notebook.see(lambda pixels: colored(pixels, colors.INFINITE_CREASE).sum() > 150, "the crease's mark")


def test_the_du_and_dv_fields_switch_on(notebook):
    before = start(notebook, "sl.explore(sl.shapes.torus(), level=3, density=3)")
    notebook.open_tab("Display")
    for name, color in ("du", colors.DU), ("dv", colors.DV):
        assert not colored(before, color).any()
        notebook.page.get_by_label(name, exact=True).check()
        notebook.expect(f"lab.show_{name}")
        notebook.see(lambda pixels, color=color: colored(pixels, color).sum() > 300, f"the {name} arrows")


def test_a_drag_while_the_kernel_is_busy_moves_the_vertex_and_not_the_camera(notebook):
    start(notebook, "sl.explore(sl.shapes.cube())")
    camera, origin = eye_of(notebook), notebook.place("[1, 1, 1]")
    goal = [origin[0] - 120, origin[1]]
    # The kernel hears nothing from the lab until the drag is over.
    notebook.page.evaluate(
        "code => void jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute({code})",
        "import os, time\nwith lab.changing():\n    open('busy', 'w').close()\n"
        "    while os.path.exists('busy'): time.sleep(0.05)",
    )
    until((notebook.home / "busy").exists, "the kernel to be busy")
    notebook.drag(origin, goal)
    (notebook.home / "busy").unlink()
    until(lambda: np.allclose(notebook.place("lab.cage.points[6]"), goal, atol=1.5), "the vertex to arrive")
    assert not has_turned(notebook, camera)


def test_showing_a_value_does_not_write_it(notebook):
    start(notebook, "sl.explore(sl.shapes.cube(creases={(4, 5): 2.25, (5, 6): 0.04, (1, 5): 9.97}))")
    box = notebook.page.locator(".sl-slider", has_text="Sharpness").get_by_role("spinbutton")
    for middle, sharpness in ([0, -1, 1], "2.25"), ([1, 0, 1], "0.04"), ([1, -1, 0], "9.97"):
        click(notebook, middle)
        until(lambda sharpness=sharpness: box.input_value() == sharpness, "the sharpness to show")
    notebook.ask(after="lab.show_probe, lab.u = True, 1 / 3")
    notebook.page.get_by_text("Mean curvature").filter(visible=True).wait_for()
    assert notebook.ask("(lab.can_undo, lab.u)") == (False, 1 / 3)


def test_keys_reach_the_lab_and_not_the_notebook_and_a_pan_moves_no_vertex(notebook):
    start(notebook, "sl.explore(sl.shapes.cube())")
    source = notebook.page.locator(".cm-content").inner_text()
    x, y = notebook.place("[1, 1, 1]")
    notebook.drag((x, y), (x + 40, y))
    notebook.expect("lab.can_undo")
    for key in "Control+z", "d", "d", "x":  # in the notebook, the last two would each remove the cell
        notebook.page.keyboard.press(key)
    notebook.expect("not lab.can_undo and lab.lock == 'x'")
    assert notebook.page.locator(".cm-content").inner_text() == source
    notebook.drag((x, y), (x - 60, y), button="right")
    notebook.expect("any(lab.camera.target)")
    assert not notebook.ask("lab.can_undo")


def test_a_vertex_on_the_far_side_is_not_grabbed_and_one_in_a_hollow_is(notebook):
    start(notebook, "sl.explore(sl.shapes.cube(), level=3)")
    depths = "np.linalg.norm(lab.camera.stage.place(lab.cage.points) - lab.camera.eye.position, axis=1)"
    notebook.ask(after="lab.view.fit(45, 35); lab.move_vertex(5, (-0.05, 0.05, -0.05))")
    click(notebook, "lab.cage.points[5]")  # vertex 3 is straight behind it
    notebook.expect("lab.selection == (5,)")
    notebook.ask(after="lab.undo(); lab.select(); lab.view.fit(32, 22)")
    far = notebook.ask(f"int({depths}.argmax())")
    camera, (x, y) = eye_of(notebook), notebook.place(f"lab.cage.points[{far}]")
    notebook.drag((x, y), (x + 50, y))
    until(lambda: has_turned(notebook, camera), "the camera to turn")
    assert notebook.ask("lab.cage.points.tolist() == sl.shapes.cube().points.tolist()")


def test_the_probe_takes_every_click_and_finds_no_curvature_at_an_extraordinary_vertex(notebook):
    start(notebook, "sl.explore(sl.shapes.cube(), level=4)")
    notebook.choose_tool("probe")
    click(notebook, "lab.surface.evaluate(2, [0.7, 0.6]).points")
    notebook.expect("lab.show_probe and lab.face == 2 and np.allclose([lab.u, lab.v], [0.7, 0.6], atol=0.02)")
    notebook.see(lambda pixels: colored(pixels, colors.NORMAL).sum() > 30, "the normal")
    click(notebook, "[1, -1, 1]")  # a vertex, in front of the surface
    notebook.expect("abs(lab.u - 0.7) + abs(lab.v - 0.6) > 0.1 and not lab.selected")
    notebook.ask(after="lab.u = lab.v = 0")
    notebook.page.get_by_text("it has no curvature").wait_for()


def test_a_finger_drags_a_vertex_and_turns_the_camera(notebook):
    start(notebook, "sl.explore(sl.shapes.cube())")
    camera, (x, y) = eye_of(notebook), notebook.place("[1, 1, 1]")
    notebook.swipe((x + 12, y), (x + 52, y))  # a finger need not be exact
    until(lambda: np.allclose(notebook.place("lab.cage.points[6]"), (x + 40, y), atol=1.5), "the vertex to arrive")
    assert not has_turned(notebook, camera)
    notebook.swipe(notebook.at((20, 20)), notebook.at((80, 20)))
    until(lambda: has_turned(notebook, camera), "the camera to turn")


def test_an_object_is_built_from_a_cube_and_saved_for_printing_with_the_mouse_alone(notebook):
    start(notebook, "sl.explore(sl.shapes.cube())")
    click(notebook, "[1, -1, 0.3]")
    notebook.press("Cut loop")
    notebook.expect("len(lab.cage.faces) == 10")
    click(notebook, "[0, 0, 1]")
    notebook.press("Inset")
    notebook.press("Extrude")
    notebook.expect("lab.position == (0, 0, 1.5)")
    notebook.choose_tool("scale")
    notebook.drag(notebook.place("[0.4, 0, 1.5]"), notebook.place("[0.8, 0, 1.5]"))
    notebook.expect("lab.cage.points[lab.selected.vertices, 0].max() > 0.8")
    notebook.page.mouse.dblclick(*notebook.place("[0, -1, 0]"))
    notebook.expect("lab.selected.kind == 'edges' and len(lab.selected) == 4")
    notebook.choose_tool("select")
    notebook.drag(notebook.at((2, 470)), notebook.place("[1.6, 1, -0.45]"))
    notebook.expect("{0, 1} <= set(lab.selection) and lab.selected.kind == 'vertices'")
    notebook.open_tab("Files")
    notebook.press("Save surface")
    notebook.page.get_by_text("ready to print").wait_for()
    assert sl.load(notebook.home / "surface.stl").is_closed


def test_each_colouring_changes_most_of_the_surface(notebook, tmp_path):
    Image.fromarray(np.uint8([[[255, 0, 0], [0, 90, 255], [0, 255, 0]]])).save(tmp_path / "stripes.png")
    asset = f"sl.Asset(materials=[sl.Material('stripes', texture={str(tmp_path / 'stripes.png')!r})])"
    notebook.ask(after="m = sl.shapes.rocket(); m = m.replace(attributes={**m.attributes, 'uv': m.points[:, 1:]})")
    before = start(notebook, f"sl.explore(m.replace(asset={asset}), coloring='plain', {BARE})")
    solid = before[..., 3] == 255
    notebook.open_tab("Display")
    for coloring in "zebra", "checker", "|du|", "color", "material":
        notebook.page.get_by_label("Colour").select_option(coloring)
        after = notebook.see(lambda p, old=before: (np.abs(p - old).max(axis=-1)[solid] > 20).mean() > 0.7, coloring)
        assert abs(covered(after) - covered(before)) < 100
        assert after[solid][:, :3].std(axis=0).max() > 30
        before = after


def test_a_sharp_cube_has_three_flat_shades_and_a_cone_no_black_tip(notebook):
    pixels = start(notebook, f"sl.show(sl.shapes.cube().creased(), 3, {BARE})")
    shades = []
    for axis, side in (0, 1), (1, -1), (2, 1):
        spots = [np.insert([a, b], axis, side).tolist() for a, b in ((0, 0), (-0.95, -0.95), (0.95, 0.95))]
        shades.append([pixels[pixel_of(notebook, spot)][:3].mean() for spot in spots])
    assert np.ptp(shades, axis=1).max() < 25  # the light turns a little with the direction of view
    assert np.ptp(np.mean(shades, axis=1)) > 25

    notebook.ask(after="lab.cage = sl.shapes.cone(360, corners={360: 10})")
    cone = notebook.see(lambda now: 5000 < covered(now) < 0.8 * covered(pixels), "the cone")
    assert cone[cone[..., 3] == 255][:, :3].max(axis=1).min() > 70


def test_a_loop_in_python_ends_on_its_last_frame(notebook):
    start(notebook, "sl.explore(sl.shapes.cube(), level=4, selection=6)")
    notebook.ask(after="for t in np.linspace(0, 1, 1500): lab.move_vertex(6, (1, 1, 1 - t * t))")
    there = pixel_of(notebook, "[1, 1, 0]")
    notebook.see(lambda pixels: colored(pixels, colors.SELECTED)[there], "the last frame")
    until(lambda: notebook.page.get_by_label("z", exact=True).input_value() == "0", "the last number")


def test_the_lab_fits_the_window_with_a_refusal_in_sight_and_a_button_for_it(notebook):
    start(notebook, "sl.explore(sl.shapes.cube(), show_probe=True, show_stencil=True)")
    scheme = notebook.page.get_by_label("Scheme")
    scheme.select_option("loop")
    alert = notebook.page.get_by_role("alert").filter(has_text="needs triangles")
    alert.wait_for()
    until(lambda: scheme.input_value() == "catmull-clark", "the dropdown to go back")
    window = notebook.page.locator(".jp-WindowedPanel-outer").bounding_box()
    for box in alert.bounding_box(), notebook.page.locator(".sl-lab").bounding_box():
        assert window["y"] < box["y"] < box["y"] + box["height"] < window["y"] + window["height"]
    notebook.page.locator(".sl-message").get_by_role("button", name="Triangulate").click()
    notebook.expect("lab.scheme == 'loop'")


def test_frames_play_with_what_was_moved_by_hand(notebook):
    before = start(notebook, "sl.explore(sl.shapes.cube())")
    notebook.ask(after="lab.frames = lab.cage.points * np.linspace(1, 0.3, 10).repeat([1] * 9 + [500])[:, None, None]")
    notebook.ask(after="lab.move_vertex(6, (1, 1, 1.1))")
    notebook.page.locator(".widget-play .fa-play").click()
    notebook.expect("lab.frame >= 9 and np.allclose(lab.cage.points[6], (0.3, 0.3, 0.4))")
    notebook.see(lambda pixels: 0 < covered(pixels) < 0.2 * covered(before), "a small cube")


def test_reset_after_undoing_an_upload_goes_back_to_the_model_on_show(notebook, tmp_path):
    start(notebook, "sl.explore(sl.shapes.cube(), selection=6, position=(2, 2, 2))")
    sl.save(tmp_path / "mug.obj", sl.shapes.mug())
    notebook.open_tab("Files")
    with notebook.page.expect_file_chooser() as chooser:
        notebook.press("Upload")
    chooser.value.set_files(tmp_path / "mug.obj")
    notebook.page.get_by_text("Opened mug.obj").wait_for()
    notebook.open_tab("Edit")
    notebook.press("Undo")
    notebook.press("Reset")
    notebook.expect("lab.cage.points.tolist() == sl.shapes.cube().points.tolist()")


def test_two_views_turn_together(notebook):
    notebook.run(
        "from subdivlab.lab import compare\nlab = compare({'a': sl.shapes.mug(), 'b': sl.shapes.mug()}, 2)\nlab"
    )
    before = notebook.see(covered, "the second view", 1)
    notebook.drag(notebook.at((10, 140)), notebook.at((90, 140)))
    notebook.see(lambda p: (p != before).mean() > 0.05 and (p != notebook.pixels(0)).mean() < 0.001, "both to turn", 1)


def test_a_second_view_leaves_a_panned_camera_where_it_is(notebook):
    before = start(notebook, "sl.show(sl.shapes.mug(), 2, height=250)")
    notebook.page.keyboard.down("Control")
    notebook.drag(notebook.at((20, 100)), notebook.at((140, 100)))
    notebook.page.keyboard.up("Control")
    notebook.expect("any(lab.camera.target)")
    panned = notebook.see(lambda pixels: (pixels != before).mean() > 0.05, "the pan")
    notebook.run("other = sl.show(lab.cage, 2, camera=lab.camera)\nother")
    columns = np.nonzero(panned[..., 3])[1].mean()
    notebook.see(lambda p: p.any() and abs(np.nonzero(p[..., 3])[1].mean() - columns) < 25, "the same view")
    notebook.ask(after="other.close()")
