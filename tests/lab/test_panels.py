import numpy as np
import pytest
from PIL import Image

import subdivlab as sl
from subdivlab.lab import EditPanel, State, compare
from tests.conftest import needs


@pytest.mark.parametrize(
    ("panel", "trait", "value"),
    [
        ("surface", "level", 4),
        ("surface", "scheme", "bilinear"),
        ("surface", "boundary", "none"),
        ("surface", "precision", "float32"),
        ("display", "show_wireframe", True),
        ("display", "coloring", "zebra"),
        ("display", "density", 5),
        ("edit", "edit_level", 1),
    ],
)
def test_controls_and_traits_stay_in_step(lab, panel, trait, value):
    control, before = lab.panels[panel].controls[trait], getattr(lab, trait)
    control.value = value
    assert getattr(lab, trait) == value != before
    setattr(lab, trait, before)
    assert control.value == before


def test_a_refused_choice_goes_back_and_says_why(lab):
    scheme = lab.panels["surface"].controls["scheme"]
    scheme.value = "loop"
    assert scheme.value == "catmull-clark"
    assert "needs triangles" in lab.panels["status"].message.readout.value
    lab.panels["edit"].controls["Triangulate"].click()
    scheme.value = "loop"
    assert lab.refined.faces.shape == (192, 3)
    assert "needs triangles" not in lab.panels["status"].message.readout.value


def test_a_panel_works_alone_and_typing_changes_one_coordinate():
    state = State(sl.shapes.icosahedron(), selection=1)
    controls, (x, _, z) = EditPanel(state).controls, state.cage.points[1]
    assert not state.can_undo  # showing rounded numbers changes nothing
    controls["y"].value = 0.123456789
    assert state.cage.points[1].tolist() == [x, 0.123456789, z]
    controls["Undo"].click()
    assert controls["y"].value == pytest.approx(state.cage.points[1, 1], abs=1e-4)


@pytest.mark.parametrize(("sharpness", "stop"), [(2.26, 23), (0.04, 0), (9.97, 100), (25, 100)])
def test_showing_a_sharpness_between_the_sliders_stops_leaves_it_alone(sharpness, stop):
    lab = sl.explore(sl.shapes.cube(creases={(0, 1): sharpness}), selection=(0, 1))
    slider = lab.panels["edit"].controls["sharpness"]
    assert (slider.handle.value, slider.box.value, lab.can_undo) == (stop, sharpness, False)
    slider.handle.value = 3
    assert lab.cage.creases == {(0, 1): 0.3}


def test_saving_overwrites_only_when_asked_and_only_once(lab, tmp_path):
    controls, path = lab.panels["files"].controls, tmp_path / "<b>mine.obj"
    path.write_text("precious")
    controls["path"].value = str(path)
    controls["Save"].click()
    assert path.read_text() == "precious"
    assert "&lt;b&gt;mine.obj exists" in lab.panels["status"].message.readout.value
    lab.panels["status"].message.buttons[0].click()
    assert len(sl.load(path).points) == 8
    controls["Save"].click()
    assert list(lab.remedies) == ["Overwrite it"]


def test_a_file_is_picked_from_a_folder_or_uploaded(lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    (tmp_path / "models/notes.txt").touch()
    sl.save("models/mug.obj", sl.shapes.mug())
    controls = lab.panels["files"].picker.controls
    controls["browse"].value = True
    controls["listing"].label = "models/"
    assert [label for label, _ in controls["listing"].options] == ["../", "mug.obj"]
    controls["listing"].label = "mug.obj"
    assert len(lab.cage.faces) == 110
    sent = {"name": "one.obj", "type": "", "size": 31, "last_modified": 0}
    controls["upload"].set_state({"value": [sent | {"content": b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3"}]})
    assert len(lab.cage.faces) == 1


@pytest.mark.parametrize(
    ("name", "words"), [("absent.obj", "absent.obj"), ("bad.obj", "line 1"), ("", "Type the name")]
)
def test_a_file_that_cannot_be_opened_leaves_the_cage(lab, tmp_path, monkeypatch, name, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bad.obj").write_text("v 1 abc 3\n")
    cage, controls = lab.cage, lab.panels["files"].controls
    controls["path"].value = name
    controls["Open"].click()
    assert words in lab.message
    assert lab.cage is cage


def test_a_file_with_a_broken_corner_opens_without_it_by_a_button(lab, tmp_path):
    (tmp_path / "broken.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\nt corner 1/1/0 9 1")
    controls = lab.panels["files"].controls
    controls["path"].value = str(tmp_path / "broken.obj")
    controls["Open"].click()
    assert "=" not in lab.message
    lab.remedies["Open it without corners"]()
    assert len(lab.cage.faces) == 1


def test_the_tolerance_slider_draws_and_counts_triangles_on_the_limit(lab):
    panel, counts = lab.panels["tessellation"], []
    for panel.controls["tolerance"].value in 1e-2, 1e-3:
        drawn = lab.view.canvas.drawn["surface 0"].part.arrays
        counts.append(len(drawn["index"]) // 3)
        assert f"{counts[-1]:,} triangles. Level 2 has 192" in panel.readout.value
    assert 5 < counts[1] / counts[0] < 20
    assert lab.surface.closest(drawn["position"]).distance.max() < 1e-6
    panel.controls["adaptive"].value = False
    assert len(lab.view.canvas.drawn["surface 0"].part.arrays["index"]) == 3 * 192


def test_a_picked_image_displaces_the_surface_that_is_saved(lab, tmp_path, monkeypatch):
    needs("OpenImageIO")
    monkeypatch.chdir(tmp_path)
    Image.new("L", (4, 4), "white").save("white.png")
    panel = lab.panels["tessellation"]
    panel.picker.controls["browse"].value = True
    panel.picker.controls["listing"].label = "white.png"
    lab.remedies["Put the whole image on each face"]()
    panel.controls["height"].value = 0.1
    lab.panels["files"].controls["Save surface"].click()
    saved = sl.load("surface.stl")
    assert saved.is_closed
    np.testing.assert_allclose(lab.surface.closest(saved.points).distance, 0.2, rtol=0, atol=1e-5)


def test_the_player_shows_only_with_frames_and_moves_the_cage(lab):
    panel = lab.panels["play"]
    assert panel.layout.display == "none"
    lab.frames = frames = lab.cage.points + np.arange(5)[:, None, None] / 10
    panel.controls["play"].value = 3
    assert (panel.layout.display, panel.controls["frame"].value) == (None, 3)
    np.testing.assert_array_equal(lab.cage.points, frames[3])


def test_a_mesh_with_no_visible_face_opens():
    lab = sl.explore(sl.shapes.grid(1, boundary="none").subdivide(1), show_cage=True)
    assert (lab.face, lab.face_count, lab.message) == (0, 0, "")
    assert list(lab.view.canvas.drawn) == ["handles"]


def test_one_slider_moves_all_compared_meshes():
    comparison = compare({"cube": sl.shapes.cube(), "mug": sl.shapes.mug()})
    comparison.children[1].controls["level"].value = 1
    assert [len(state.refined.faces) for state in comparison.states.values()] == [24, 440]
