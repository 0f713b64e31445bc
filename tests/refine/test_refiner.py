import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from tests.cages import corner_values, random_cage

CAGE = sl.shapes.torus(5, 4, creases={(0, 1): 1.5, (1, 2): 10})
RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("width", [2, 5, 35])
def test_columns_and_frames_are_refined_each_on_their_own(width):
    refiner, data = sl.Refiner(CAGE, 4), RANDOM.random((2, 3, 20, width))
    fine = refiner(data)
    assert fine.shape == (2, 3, refiner.vertex_count, width)
    for column in (0, width // 2, width - 1):
        assert_allclose(fine[1, 2, :, column], refiner(data[1, 2, :, column]), rtol=0, atol=1e-15)


def test_very_many_frames_go_in_one_call():
    scales = np.arange(70_000.0)[:, None, None]
    refiner = sl.Refiner(sl.shapes.grid(1), 1)
    assert_allclose(refiner(scales * refiner.cage.points), scales * refiner(refiner.cage.points))


@pytest.mark.parametrize(("given", "kept"), [("f4", "f4"), (">f4", "f4"), ("f8", "f8"), ("f2", "f8"), ("u1", "f8")])
def test_float32_stays_and_all_else_becomes_float64(given, kept):
    refiner, data = sl.Refiner(CAGE, 2), RANDOM.integers(100, size=(20, 3))
    fine = refiner(data.astype(given))
    assert fine.dtype == kept
    assert_allclose(fine, refiner(data), rtol=1e-6)


@pytest.mark.parametrize("level", [0, 3])
def test_device_arrays_give_device_arrays_whatever_their_strides(device, level):
    refiner, data = sl.Refiner(CAGE, level), RANDOM.random((4, 21, 7))
    on_device = device.array(data)
    for view in (np.s_[1, 1:, 2:5], np.s_[::2, :20, ::3], np.s_[3, :0:-1, 4:]):
        fine = refiner(on_device[view])
        assert isinstance(fine, cla.Array)
        assert_array_equal(fine.get(), refiner(data[view]))
    assert_array_equal(refiner.device_faces.get(), refiner.faces)


def test_out_is_filled_in_place_and_nothing_around_it_is_touched(device):
    refiner = sl.Refiner(CAGE, 3)
    expected = np.zeros((refiner.vertex_count + 2, 5))
    expected[1:-1, 1:4] = refiner(CAGE.points)
    host, on_device = np.zeros_like(expected), device.array(np.zeros_like(expected))
    for whole in (host, on_device):
        out = whole[1:-1, 1:4]
        assert refiner(CAGE.points, out=out) is out
    assert_array_equal(host, expected)
    assert_array_equal(on_device.get(), expected)


def test_a_later_call_changes_no_earlier_result_and_gives_the_same_bits():
    refiner = sl.Refiner(CAGE, 5)
    view = refiner(CAGE.points)[5:]
    copy = view.copy()
    for _ in range(3):
        refiner(2 * CAGE.points)
    assert_array_equal(view, copy)
    assert_array_equal(refiner(CAGE.points)[5:], copy)


def test_threads_can_share_a_refiner():
    refiner = sl.Refiner(CAGE.replace(creasing="chaikin"), 4)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda power: refiner(CAGE.points * 2.0**power), range(40)))
    for power, fine in enumerate(results):
        assert_array_equal(fine, results[0] * 2.0**power)


def test_the_gpu_shape_of_the_kernels_gives_the_same_surface(device):
    other = sl.device(cl.CommandQueue(device.context))
    other.kind = "cpu" if device.kind == "gpu" else "gpu"
    for seed in (0, 1, 3, 5, 6):
        cage = random_cage(seed).replace(attributes={})
        assert_allclose(
            corner_values(cage.subdivide(5, device=other)), corner_values(cage.subdivide(5)), rtol=0, atol=1e-14
        )


@pytest.mark.parametrize("level", [14, 40, 10**12])
def test_a_level_that_cannot_fit_is_refused_with_the_largest_that_can(level):
    with pytest.raises(
        sl.TooLargeError, match=rf"Level {level} has .* The largest level that fits is 1[0-3]\."
    ) as error:
        sl.shapes.cube().subdivide(level)
    assert level > 14 or "1,610,612,738 vertices" in str(error.value)


def test_too_many_frames_are_refused_before_allocating():
    frames = np.broadcast_to(CAGE.points, (10**7, 20, 3))
    with pytest.raises(sl.TooLargeError, match="Level 6"):
        sl.Refiner(CAGE, 6)(frames)


@pytest.mark.parametrize("level", [-1, 1.5, "2", None, True])
def test_a_level_must_be_a_whole_number(level):
    with pytest.raises(sl.MeshError, match="whole number"):
        sl.Refiner(CAGE, level)


def test_data_that_does_not_fit_is_refused():
    refiner = sl.Refiner(CAGE.replace(attributes={"part": sl.PerFace(np.arange(20))}), 1)
    for shape in ((19, 3), (3, 20), ()):
        with pytest.raises(sl.MeshError, match=r"\(\.\.\., 20, width\)"):
            refiner(np.zeros(shape))
    with pytest.raises(sl.MeshError, match="no attribute 'color'"):
        refiner(CAGE.points, attribute="color")
    with pytest.raises(sl.MeshError, match="per face"):
        refiner(CAGE.points, attribute="part")
    with pytest.raises(ValueError, match="out must have shape"):
        refiner(CAGE.points, out=np.zeros((3, 3)))
    assert refiner(np.zeros((0, 20, 3))).shape == (0, 80, 3)


def test_a_refiner_and_its_stencils_pickle_without_their_device():
    refiner = sl.Refiner(random_cage(0), 2)
    fine, table = refiner(refiner.cage.points), refiner.stencils()[3:]
    copy, copied_table = pickle.loads(pickle.dumps((refiner, table)))
    assert "_device" not in vars(copy)
    assert_array_equal(copy(refiner.cage.points), fine)
    assert_array_equal(copy.faces, refiner.faces)
    assert_array_equal(copied_table @ refiner.cage.points, table @ refiner.cage.points)
