"""A surface with a stack of frames gives what the surface of each frame does."""

import pickle

import numpy as np
import pyopencl.array as cla
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import subdivlab as sl
from tests.cages import random_samples

# It has patches of every kind, a sector of high valence, and an edit.
CAGE = sl.shapes.cone(34, creases={(0, 1): 2.5, (4, 5): 10}).replace(edits=[sl.Edit(1, [3], [[0, 0.1, 0]])])
STACK = CAGE.points + 0.02 * np.random.default_rng(0).normal(size=(2, 3, *CAGE.points.shape))
RESULTS = ("points", "du", "dvv", "normals", "mean_curvature", "principal_curvatures")


@pytest.fixture(scope="module")
def surface():
    return sl.LimitSurface(CAGE)


def on_host(array):
    return array.get() if isinstance(array, cla.Array) else array


@pytest.mark.parametrize("place", ["host", "device"])
@pytest.mark.parametrize("shape", [(), (7,), (40, 50)])
def test_results_gain_the_leading_axes(surface, device, place, shape):
    put = device.array if place == "device" else np.asarray
    face, uv = random_samples(surface, int(np.prod(shape)))
    face, uv = face.reshape(shape), (uv**4).reshape(*shape, 2)
    at = surface.replace(points=put(STACK)).evaluate(face, put(uv), 2)
    assert isinstance(at.normals, cla.Array) == (place == "device")
    for frame in np.ndindex(STACK.shape[:2]):
        expected = sl.LimitSurface(CAGE.replace(points=STACK[frame])).evaluate(face, uv, 2)
        for name in RESULTS:
            assert_array_equal(on_host(getattr(at, name))[frame], getattr(expected, name), strict=True)


def test_results_go_into_strided_arrays(surface, device):
    face, uv = random_samples(surface, 9)
    frames = surface.replace(points=STACK[0])
    expected = frames.evaluate(face, uv)
    for buffer in np.zeros((3, 9, 7)), device.array(np.zeros((3, 9, 7))):
        frames.evaluate(face, uv, out={"points": buffer[:, :, :3], "dv": buffer[:, :, 4:]})
        assert_array_equal(on_host(buffer), np.concatenate([expected.points, np.zeros((3, 9, 1)), expected.dv], 2))
    one_sample = np.zeros((3, 5))
    frames.evaluate(face[0], uv[0], out=one_sample[:, 1:4])
    assert_array_equal(one_sample[:, 1:4], expected.points[:, 0])
    with pytest.raises(ValueError, match="shape"):
        frames.evaluate(face, uv, out=np.zeros((9, 3)))


def test_a_stack_is_copied_and_may_be_strided(surface, device):
    face, uv = random_samples(surface, 9)
    expected = surface.replace(points=STACK[:, ::2].copy()).evaluate(face, uv).points
    host_stack, device_stack = STACK.copy(), device.array(STACK)
    surfaces = [surface.replace(points=stack[:, ::2]) for stack in (host_stack, device_stack)]
    host_stack.fill(0)
    device.fill(device_stack, 0)
    for frames in surfaces:
        assert_array_equal(frames.evaluate(face, uv).points, expected)
        assert_array_equal(pickle.loads(pickle.dumps(frames)).evaluate(face, uv).points, expected)


def test_control_points_gain_the_leading_axes_but_patch_numbers_and_stencils_do_not(surface):
    frames = surface.replace(points=STACK)
    face, uv = random_samples(surface, 50)
    patches = frames.find(face, uv)
    assert_array_equal(patches, surface.find(face, uv), strict=True)
    last = surface.replace(points=STACK[1, 2])
    assert_array_equal(frames.control_points(patches)[1, 2], last.control_points(patches))
    assert_array_equal(frames.control_points(5)[1, 2], last.control_points(5))
    through_stencils = frames.stencils(face, uv).evaluate(STACK)
    assert_allclose(through_stencils.du, frames.evaluate(face, uv).du, rtol=0, atol=1e-11)
    assert "2 × 3 frames" in repr(frames)


@pytest.mark.parametrize("place", ["host", "device"])
@pytest.mark.parametrize("shape", [(), (0,), (4, 5)])
def test_nearest_points_are_found_in_each_frame(device, place, shape):
    put = device.array if place == "device" else np.asarray
    box = sl.LimitSurface(sl.shapes.cube(scheme="bilinear"))
    sizes = np.arange(1, 7).reshape(2, 3) / 4
    points = np.random.default_rng(0).uniform(-2, 2, (*shape, 3))
    frames = box.replace(points=put(sizes[..., None, None] * box.cage.points))
    near = frames.closest(put(points), signed=True)
    assert isinstance(near.face, cla.Array) == (place == "device")
    assert (near.face.shape, near.uv.shape) == ((2, 3, *shape), (2, 3, *shape, 2))
    for frame in np.ndindex(sizes.shape):
        beyond = np.abs(points) - sizes[frame]
        truth = np.linalg.norm(beyond.clip(0), axis=-1) + beyond.max(axis=-1).clip(max=0)
        assert_allclose(on_host(near.distance)[frame], truth, rtol=0, atol=1e-9)
        at = box.evaluate(on_host(near.face)[frame], on_host(near.uv)[frame])
        assert_allclose(sizes[frame] * at.points, on_host(near.points)[frame], rtol=0, atol=1e-9)


@pytest.mark.parametrize("place", ["host", "device"])
@pytest.mark.parametrize("frame_shape", [(0,), (2, 0)])
def test_a_stack_with_no_frames_gives_empty_results(surface, device, place, frame_shape):
    put = device.array if place == "device" else np.asarray
    frames = surface.replace(points=put(np.empty((*frame_shape, *CAGE.points.shape))))
    face, uv = random_samples(surface, 9)
    assert frames.evaluate(face, uv).normals.shape == (*frame_shape, 9, 3)
    assert_array_equal(frames.find(face, uv), surface.find(face, uv))
    assert frames.control_points(0).shape == (*frame_shape, 16, 3)
    assert frames.closest(put(np.zeros((4, 3)))).uv.shape == (*frame_shape, 4, 2)


@pytest.mark.parametrize(
    "use",
    [
        lambda frames: frames.cage,
        lambda frames: frames.sample(5),
        lambda frames: frames.tessellate(1),
        lambda frames: frames.tessellate(tolerance=0.1),
        lambda frames: sl.Scene([sl.Instance(frames)]),
    ],
)
@pytest.mark.parametrize("count", [1, 3])
def test_what_needs_one_frame_says_so(surface, use, count):
    with pytest.raises(sl.MeshError, match=rf"one set of points.*\({count},\)"):
        use(surface.replace(points=STACK[0, :count]))


def test_a_bad_stack_is_refused_by_frame_and_vertex(surface):
    stack = STACK.copy()
    stack[1, 2, 4, 0] = np.inf
    with pytest.raises(sl.MeshError, match=r"vertex 4 of frame \[1, 2\]"):
        surface.replace(points=stack)
    with pytest.raises(sl.MeshError, match="stack of such frames"):
        surface.replace(points=STACK[:, :, 1:])


def test_attributes_are_the_same_in_all_frames_and_gain_no_axes():
    cage = CAGE.replace(attributes={"x": CAGE.points[:, 0], "number": sl.PerFace(np.arange(len(CAGE.faces)))})
    surface = sl.LimitSurface(cage)
    face, uv = random_samples(surface, 9)
    for name in cage.attributes:
        found = surface.replace(points=STACK).evaluate(face, uv, attribute=name)
        assert_array_equal(found.points, surface.evaluate(face, uv, attribute=name).points, strict=True)
