import subprocess
import sys

import numpy as np
import pytest
from ipywidgets import FloatSlider, IntSlider
from traitlets import TraitError, link

import subdivlab as sl
from subdivlab.lab import State
from subdivlab.lab.state import refinement
from subdivlab.lab.state.state import refinement_of, watchers_of


@pytest.fixture
def state():
    return State(sl.shapes.cube(), 2)


def assert_in_step(state):
    expected = state.cage.replace(points=state.cage.points.astype(state.precision)).subdivide(state.level)
    np.testing.assert_array_equal(state.refined.points, expected.points)
    np.testing.assert_array_equal(state.refined.faces, expected.faces)
    assert state.refined.creases == expected.creases
    assert len(state.refined.edits) == len(expected.edits)
    assert (state.scheme, state.boundary) == (state.cage.scheme, state.cage.boundary)


def test_the_refined_mesh_follows_any_sequence_of_changes():
    random, state = np.random.default_rng(0), State(sl.shapes.grid(3), 2)
    actions = [
        lambda: state.move_vertex(random.integers(len(state.handles.points)), random.normal(size=3)),
        lambda: state.sharpen(tuple(random.choice(state.handles.edges)), random.uniform(0, 4)),
        lambda: state.sharpen(random.integers(len(state.handles.points)), random.uniform(0, 4)),
        lambda: setattr(state, "level", int(random.integers(4))),
        lambda: setattr(state, "edit_level", int(random.integers(3))),
        lambda: setattr(state, "scheme", str(random.choice(["bilinear", "catmull-clark", "loop"]))),
        lambda: setattr(state, "boundary", str(random.choice(["edge-only", "edge-and-corner", "none"]))),
        lambda: setattr(state, "precision", str(random.choice(["float32", "float64"]))),
        state.undo,
        state.redo,
    ]
    for choice in random.integers(len(actions), size=150):
        actions[choice]()
        assert_in_step(state)
        assert state.edit_level <= state.level


def test_an_observer_of_any_trait_sees_all_the_others_up_to_date(state):
    seen = []
    state.observe(
        lambda change: seen.append((change.name, state.level, len(state.refined.faces))), ["level", "refined"]
    )
    state.level = 3
    assert sorted(seen) == [("level", 3, 384), ("refined", 3, 384)]


def test_watchers_are_called_once_for_a_batch(state):
    calls = []
    watchers_of(state).callbacks.append(lambda: calls.append(state.level))
    with state.changing():
        state.level = 3
        state.move_vertex(0, (0, 0, 0))
    assert calls == [3]


def test_traits_link_to_a_users_widgets_both_ways(state):
    level, sharpness = IntSlider(), FloatSlider(max=10)
    state.selection = (0, 1)
    link((state, "level"), (level, "value"))
    link((state, "sharpness"), (sharpness, "value"))
    level.value, sharpness.value = 3, 2.5
    assert (state.level, state.cage.creases) == (3, {(0, 1): 2.5})
    state.level = 1
    state.undo()
    assert (level.value, sharpness.value) == (1, 0)


def test_held_notifications_apply_every_change(state):
    with state.hold_trait_notifications():
        state.level = 3
        state.cage = sl.shapes.torus()
        state.precision = "float32"
    assert (state.level, len(state.cage.faces), state.precision) == (3, 32, "float32")
    assert_in_step(state)


def test_precision_changes_the_computation_and_not_the_cage(state):
    state.move_vertex(0, (0.1, 0.2, 0.3))
    state.precision = "float32"
    assert state.refined.points.dtype == np.float32
    assert state.cage.points[0].tolist() == [0.1, 0.2, 0.3]


def test_every_device_can_be_chosen(state):
    expected = state.refined.points
    for device in sl.devices():
        state.device = device.label
        assert refinement_of(state).refiner.device is state.device is device
        np.testing.assert_allclose(state.refined.points, expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("trait", "value", "words"),
    [
        ("level", 14, "largest level that can be drawn is 8"),
        ("edit_level", 10**6, "too many to draw"),
        ("scheme", "loop", "needs triangles"),
        ("device", "no such device", "No OpenCL device matches"),
    ],
)
def test_a_refused_change_leaves_a_message_and_the_last_good_state(state, trait, value, words):
    state.move_vertex(0, (-2, -2, -2))
    before = state.trait_values()
    setattr(state, trait, value)
    assert words in state.message
    assert state.trait_values() == before | {"message": state.message, "remedies": state.remedies}
    state.level = 1
    assert not state.message


def test_a_device_error_loses_no_edit(state, monkeypatch):
    def fail(*_, **__):
        raise sl.DeviceError("out of resources")

    state.sharpen((0, 1), 3)
    cage = state.cage
    with monkeypatch.context() as patch:
        patch.setattr(sl.Refiner, "__call__", fail)
        state.move_vertex(0, (5, 5, 5))
        state.undo()
    assert (state.message, state.cage) == ("out of resources", cage)
    state.undo()
    assert (state.cage.creases, state.can_undo) == ({}, False)


def test_a_finer_move_is_one_edit_that_lands_exactly_and_follows_the_cage(state):
    state.edit_level = 1
    for vertex, position in (20, (0, 0, -3)), (9, (1, 2, 3)), (20, (0, 0, -2)):
        state.move_vertex(vertex, position)
    (edit,) = state.cage.edits
    assert (edit.level, edit.vertices.tolist()) == (1, [9, 20])
    np.testing.assert_allclose(state.cage.subdivide(1).points[[9, 20]], [(1, 2, 3), (0, 0, -2)], rtol=0, atol=1e-12)
    state.cage = state.cage.replace(points=state.cage.points + 1)
    np.testing.assert_allclose(state.handles.points[9], (2, 3, 4))


def test_a_finer_move_lands_after_a_set_edit():
    state = State(sl.shapes.cube(edits=[sl.Edit(1, [9], [1, 1, 1]), sl.Edit(1, [9], [7], "set")]), 2, edit_level=1)
    state.move_vertex(9, (1, 2, 3))
    np.testing.assert_allclose(state.cage.subdivide(1).points[9], (1, 2, 3))


def test_finer_sharpness_is_one_sharpness_edit(state):
    state.edit_level = 1
    a, b = sorted(state.handles.edges[0].tolist())
    state.selection = (b, a)
    state.sharpness = 1
    state.sharpness = 4
    state.sharpen(a, 2)
    assert state.cage.edits == (sl.SharpnessEdit(1, {(a, b): 4}, {a: 2}),)
    assert state.refined.corners == {a: 1}


def test_position_and_sharpness_are_those_of_the_selection(state):
    state.selection = 6
    assert (state.selection, state.position) == ((6,), (1, 1, 1))
    state.position = np.array([2, 3, 4])
    state.sharpness = 10
    assert state.refined.points[6].tolist() == [2, 3, 4]
    state.selection = (6, 7)
    assert (state.position, state.sharpness) == ((0.5, 2, 2.5), 0)
    state.edit_level = 1
    assert state.selection == ()


def test_a_gesture_is_one_step_and_reset_can_be_undone(state):
    original = state.cage
    for x in range(5):
        state.move_vertex(0, (x, 0, 0), gesture="drag")
    dragged = state.cage
    state.undo()
    assert (state.cage, state.can_undo, state.can_redo) == (original, False, True)
    state.redo()
    state.reset()
    assert state.cage is original
    state.undo()
    assert state.cage is dragged
    state.sharpen(0, 1)
    assert not state.can_redo


def test_frames_play_and_are_undone_as_one(state):
    original = state.cage
    state.frames = original.points * np.arange(1, 4)[:, None, None]
    state.frame = 1
    state.frame = 2
    np.testing.assert_allclose(state.refined.points, 3 * original.subdivide(2).points)
    state.undo()
    assert state.cage is original
    with pytest.raises(sl.MeshError, match=r"shape \(frames, 8, 3\)"):
        state.frames = np.zeros((2, 7, 3))


def test_what_was_moved_by_hand_stays_moved_in_every_frame(state):
    state.frames = frames = state.cage.points * np.arange(1, 4)[:, None, None]
    state.move_vertex(6, (1, 1, 1.5))
    state.frame = 1
    state.move_vertex(0, (-2, -2, -3))
    state.frame = 2
    by_hand = np.zeros((8, 3))
    by_hand[[0, 6], 2] = -1, 0.5
    np.testing.assert_array_equal(state.cage.points, frames[2] + by_hand)


def test_reset_after_undoing_a_load_goes_back_to_the_model_on_show(state, tmp_path):
    cube = state.cage
    state.move_vertex(0, (0, 0, 0))
    sl.save(tmp_path / "mug.obj", sl.shapes.mug())
    state.load(tmp_path / "mug.obj")
    state.undo()
    state.reset()
    assert state.cage is cube


def test_the_frames_of_one_cage_are_not_played_on_the_next(state, tmp_path):
    state.frames = [state.cage.points, 2 * state.cage.points]
    sl.save(tmp_path / "other.obj", state.cage.replace(points=state.cage.points + 1))
    state.load(tmp_path / "other.obj")
    assert state.frames is None


def test_a_saved_cage_comes_back_with_its_edits_and_overwrites_nothing(state, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    state.sharpen((0, 1), 2)
    state.edit_level = 2
    state.move_vertex(50, (2, 2, 2))
    state.save("~/cage.obj")
    other = State(sl.shapes.torus(), 2)
    with pytest.raises(FileExistsError):
        other.save("~/cage.obj")
    other.load(tmp_path / "cage.obj")
    np.testing.assert_allclose(other.refined.points, state.refined.points)
    other.undo()
    assert len(other.cage.faces) == 32


def test_a_cage_is_not_saved_as_an_stl_that_would_open_as_another(state, tmp_path):
    with pytest.raises(sl.MeshError, match="only bare triangles"):
        state.save(tmp_path / "cube.STL")
    state.cage = sl.shapes.octahedron()
    state.save(tmp_path / "octahedron.stl")
    assert [path.name for path in tmp_path.iterdir()] == ["octahedron.stl"]


def test_the_oldest_steps_are_forgotten_when_history_takes_too_much_memory(state, monkeypatch):
    monkeypatch.setattr("subdivlab.lab.state.history._MOST_BYTES", 3.9 * state.cage.points.nbytes)
    for x in range(10):
        state.move_vertex(0, (x, 0, 0))
    while state.can_undo:
        state.undo()
    assert state.cage.points[0, 0] == 6


def test_a_larger_cage_opens_at_a_level_that_can_be_drawn(state, tmp_path, monkeypatch):
    monkeypatch.setattr(refinement, "MOST_VERTICES", 500)
    sl.save(tmp_path / "mug.obj", sl.shapes.mug())
    state.load(tmp_path / "mug.obj")
    assert (state.level, len(state.refined.faces)) == (1, 440)


@pytest.mark.parametrize(
    ("act", "error", "words"),
    [
        (lambda s: s.move_vertex(8, (0, 0, 0)), sl.MeshError, "no vertex 8"),
        (lambda s: s.move_vertex(-1, (0, 0, 0)), sl.MeshError, "no vertex -1"),
        (lambda s: s.move_vertex(0, (0, np.nan, 0)), sl.MeshError, "position"),
        (lambda s: s.move_vertex(0, (0, 0)), sl.MeshError, r"\(x, y, z\)"),
        (lambda s: s.sharpen((0, 6), 1), sl.MeshError, r"no edge \(0, 6\)"),
        (lambda s: s.sharpen((0, 1), -1), sl.MeshError, "0 or more"),
        (lambda s: setattr(s, "coloring", "uv"), TraitError, "'zebra'"),
        (lambda s: setattr(s, "face", 6), TraitError, "from 0 to 5"),
        (lambda s: State(s.cage, wireframe=True), TypeError, "no option 'wireframe'"),
        (lambda s: State(s.cage.points), TypeError, "Expected a Mesh"),
        (lambda s: State(s.cage, -1), TraitError, "level"),
        (lambda s: State(s.cage, 14), sl.TooLargeError, "can be drawn is 8"),
    ],
)
def test_mistakes_in_code_are_raised_and_change_nothing(state, act, error, words):
    with pytest.raises(error, match=words):
        act(state)
    assert not state.can_undo


def test_timing_tells_kernels_from_the_rest(state):
    state.level = 3
    assert state.timing.kernels > 0
    state.move_vertex(0, (0, 0, 0))
    assert state.timing.compile == 0


def test_the_first_picture_imports_no_plots_files_or_limit_surface():
    slow = {"matplotlib", "scipy", "subdivlab.formats", "subdivlab.limit.surface", "subdivlab.query"}
    code = f"import sys, subdivlab as sl; sl.explore(sl.shapes.cube()); print(*{slow} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_importing_the_package_loads_no_widgets():
    code = "import sys, subdivlab.lab; assert not {'ipywidgets', 'pythreejs', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
