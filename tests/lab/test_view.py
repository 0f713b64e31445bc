import threading

import numpy as np
import pytest
from ipywidgets.widgets.widget import _instances
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

import subdivlab as sl
from subdivlab.lab import State, View, compare, pacing
from subdivlab.mesh.mesh import layout_of


def drawn_points(view):
    meshes = [each for each in view.canvas.renderer.scene.children if each.name.removeprefix("surface ").isdigit()]
    return view.camera.stage.model(np.vstack([mesh.geometry.attributes["position"].array for mesh in meshes]))


def assert_draws(view, mesh):
    distances, _ = KDTree(drawn_points(view)).query(mesh.points)
    assert len(drawn_points(view)) == len(mesh.points)
    assert distances.max() < 1e-6


def test_a_cage_is_shown_with_its_surface_and_a_refined_mesh_as_it_is():
    cage = sl.shapes.mug()
    assert sl.show(cage).level > 1
    viewer = sl.show(cage.subdivide(2))
    assert (viewer.level, list(viewer.view.canvas.drawn), "level" in viewer.panels) == (0, ["surface 0"], False)
    assert_draws(viewer.view, cage.subdivide(2))


def test_a_level_too_large_opens_at_the_last_that_can_be_drawn(monkeypatch):
    monkeypatch.setattr("subdivlab.lab.state.refinement.MOST_VERTICES", 100)
    lab = sl.explore(sl.shapes.cube(), level=14)
    assert lab.level == 2
    assert "too many to draw" in lab.panels["status"].message.readout.value


def test_a_move_sends_only_the_pieces_that_moved_within_one_hold(sent):
    lab = sl.explore(sl.shapes.torus(40, 10), level=4)
    widgets = set(_instances)
    sent.clear()
    lab.move_vertex(100, (2, 0, 0))
    renderer = lab.view.canvas.renderer
    pause, resume = (number for number, (widget, *_) in enumerate(sent) if widget is renderer)
    inside, everywhere = (sum(size for *_, size in messages) for messages in (sent[pause:resume], sent))
    assert 0 < inside < 0.4 * 24 * len(lab.refined.points)
    assert everywhere - inside == 4  # the receipt
    assert set(_instances) == widgets
    fresh = View(State(lab.cage, 4), lab.camera)
    np.testing.assert_array_equal(drawn_points(lab.view), drawn_points(fresh))


def test_no_widget_outlives_its_use():
    before = set(_instances)
    lab = sl.explore(sl.shapes.rocket())

    def tour():
        for level in 3, 1, 2:
            lab.level, lab.show_wireframe, lab.selection = level, level == 1, (level,)
            lab.coloring = "zebra" if level == 1 else "color"
        return len(_instances)

    assert tour() == tour()
    lab.close()
    compare({"a": lab.cage, "b": lab.cage}, 1).close()
    assert set(_instances) == before
    lab.level = 1  # the state outlives its widgets
    assert set(_instances) == before


def test_a_loop_in_a_kernel_sends_few_frames_and_ends_on_the_last(lab, sent, monkeypatch):
    monkeypatch.setattr(pacing, "in_jupyter", lambda: True)
    monkeypatch.setattr("subdivlab.lab.view.view._SECONDS_PER_FRAME", 1e4)
    lab.view.canvas._receipt.version += 1  # as the browser answers
    for x in np.linspace(1.1, 2, 50):
        lab.move_vertex(6, (x, x, x))
    assert sum(widget is lab.view.canvas.renderer for widget, *_ in sent) == 2
    lab.view.canvas._receipt.version += 1
    assert_draws(lab.view, lab.refined)


def test_the_last_request_is_sent_even_if_no_browser_answers(monkeypatch):
    monkeypatch.setattr(pacing, "in_jupyter", lambda: True)
    frames = threading.Semaphore(0)
    pacer = pacing.Pacer(lambda: frames.release() or 0.2)
    pacer.request()
    pacer.request()
    assert frames.acquire(timeout=60)
    assert frames.acquire(timeout=60)


def test_views_that_share_a_camera_share_its_stage_and_target(lab):
    other = sl.show(sl.shapes.torus(), camera=lab.camera)
    lab.view.canvas.orbit.target = (0.1, 0.2, 0.3)
    assert other.view.canvas.orbit.target == (0.1, 0.2, 0.3)
    other.view.fit()
    assert_draws(lab.view, lab.refined)
    other.close()
    assert lab.view.canvas.renderer.camera.comm is not None


def test_the_camera_stays_for_an_edit_and_moves_for_another_cage(lab):
    stage = lab.camera.stage
    lab.move_vertex(0, (-3, -3, -3))
    lab.reset()
    assert lab.camera.stage is stage
    lab.cage = lab.cage.replace(points=lab.cage.points * 1000 + 5000)
    assert np.abs(lab.camera.stage.place(lab.cage.points)).max() < 1.5
    lab.cage = sl.shapes.mug()
    assert 0.5 < np.abs(lab.camera.stage.place(lab.cage.points)).max() < 1.5


def test_a_model_stands_on_its_files_up_axis_until_another_is_chosen():
    lab = sl.explore(sl.shapes.cube(asset=sl.Asset(up="y")))
    assert lab.camera.stage.turn[:, 1].tolist() == [0, 1, 0]
    lab.panels["display"].controls["up"].value = "x"
    assert lab.camera.stage.turn[:, 1].tolist() == [1, 0, 0]


def test_a_large_cage_is_drawn_in_pieces_that_stay_right_and_are_sent_only_if_they_moved(sent):
    lab = sl.explore(sl.shapes.torus(200, 200), level=0)
    for vertex in 100, 30_000, 100:
        sent.clear()
        lab.move_vertex(vertex, lab.cage.points[vertex] * 1.01)
    drawn = {name: each.part.arrays["position"] for name, each in lab.view.canvas.drawn.items()}
    assert 0 < sum(size for *_, size in sent) < 0.4 * sum(4 * array.size for array in drawn.values())
    fresh = View(State(lab.cage, 0)).canvas.drawn
    for name, array in drawn.items():
        np.testing.assert_array_equal(array, fresh[name].part.arrays["position"])
    edges = np.concatenate([array for name, array in drawn.items() if name.startswith("cage")])
    np.testing.assert_array_equal(edges, lab.cage.points[lab.cage.edges])


def test_showing_a_refined_mesh_does_not_build_its_topology():
    fine = sl.shapes.mug().subdivide(3)
    sl.show(fine)
    assert "structure" not in vars(layout_of(fine))


def test_a_dense_cage_opens_as_a_smooth_surface_with_its_edges_hidden(lab, tmp_path, monkeypatch):
    monkeypatch.setattr("subdivlab.lab.state.refinement.DENSE", 50)
    dense = sl.shapes.torus(10, 10)
    viewer = sl.show(dense, 0)
    assert list(viewer.view.canvas.drawn) == ["surface 0"]
    assert_draws(viewer.view, dense)
    for mesh, shown in (dense, False), (sl.shapes.cube(), True):
        sl.save(tmp_path / "cage.obj", mesh)
        lab.load(tmp_path / "cage.obj")
        assert lab.show_cage == shown


@pytest.mark.parametrize(("azimuth", "elevation"), [(32, 22), (-150, -70), (180, 0), (40, 90), (10, 120)])
def test_the_browsers_camera_looks_where_python_thinks(lab, azimuth, elevation):
    lab.view.fit(azimuth, elevation)
    np.testing.assert_allclose(
        Rotation.from_quat(lab.camera.lens.quaternion).as_matrix().T, lab.camera.eye.axes, rtol=0, atol=1e-9
    )


def test_an_export_keeps_users_text_as_text_and_overwrites_nothing(tmp_path):
    name = "</script><img src=x>"
    view = View(State(sl.shapes.cube(attributes={name: np.arange(8)}), coloring=name), title=name)
    view.export_html(tmp_path / "view.html")
    text = (tmp_path / "view.html").read_text()
    assert "img src=x" in text
    assert "<img src=x" not in text
    assert "u003cimg src=x" not in text
    with pytest.raises(FileExistsError):
        view.export_html(tmp_path / "view.html")
