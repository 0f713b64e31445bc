"""Every public call works or raises a clear error, whatever it is given, and the session outlives any failure."""

import dis
import functools
import gc
import inspect
import io
import re
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

import subdivlab as sl
from subdivlab.compute.device import runtime_of
from subdivlab.compute.memory import Memory
from tests.conftest import missing

PACKAGE = str(Path(sl.__file__).parent)
CUBE = sl.shapes.cube(creases={tuple(sl.shapes.cube().edges[0]): 1.5})
POINTS, FACES = CUBE.points, CUBE.faces
RAMP, FACE, UV = np.linspace(0, 1, 24).reshape(8, 3), np.array([0, 5, 2, 2]), np.linspace(0, 1, 8).reshape(4, 2)
KEYS, PICKS = np.array([3, 1, 4, 1.5, 9, 2, 6, 5]), np.array([7, 0, 3, 3], np.int32)


def refined(name=None, **changes):
    fine = CUBE.replace(**changes).subdivide(1)
    return fine.points[fine.faces] if name is None else getattr(fine.attributes[name], "values", fine.attributes[name])


def surface():
    return sl.LimitSurface(CUBE)


def changed(action):
    """What `action` makes of a device array."""
    target = sl.device().array(np.zeros((8, 3)))
    action(sl.device(), target)
    return target


def moved(index, position):
    lab = sl.explore(CUBE, level=1)
    try:
        lab.move_vertex(index, position)
    finally:
        lab.close()


def written(action, out):
    action(out)
    return out


# Each array argument of each public call: a call that takes it, and a good value.
ARRAYS = {
    "Mesh points": (lambda x: sl.Mesh(x, FACES).subdivide(1).points, POINTS),
    "Mesh faces": (lambda x: sl.Mesh(POINTS, x).subdivide(1).points, FACES),
    "Mesh holes": (lambda x: refined(holes=x), np.array([1, 4])),
    "Mesh attribute": (lambda x: refined("a", attributes={"a": x}), RAMP),
    "replace points": (lambda x: refined(points=x), RAMP),
    "Varying": (lambda x: refined("a", attributes={"a": sl.Varying(x)}), RAMP),
    "PerFace": (lambda x: refined("a", attributes={"a": sl.PerFace(x)}), RAMP[:6]),
    "FaceVarying values": (lambda x: refined("a", attributes={"a": sl.FaceVarying(x, FACES.ravel())}), RAMP),
    "FaceVarying indices": (lambda x: refined("a", attributes={"a": sl.FaceVarying(RAMP, x)}), FACES.ravel()),
    "Edit vertices": (lambda x: refined(edits=[sl.Edit(1, x, RAMP[:4])]), PICKS),
    "Edit values": (lambda x: refined(edits=[sl.Edit(1, PICKS, x)]), RAMP[:4]),
    "Edit paths": (lambda x: refined(edits=[sl.Edit.at_paths([x], [0, 0, 1])]), np.array([5, 3, 0])),
    "HoleEdit faces": (lambda x: refined(edits=[sl.HoleEdit(1, x)]), PICKS),
    "Refiner points": (lambda x: sl.Refiner(CUBE, 1)(x), RAMP),
    "StencilTable matrix": (lambda x: sl.StencilTable(x) @ np.ones(3), RAMP),
    "stencils @": (lambda x: sl.Refiner(CUBE, 1).stencils() @ x, RAMP),
    "stencils.T @": (lambda x: sl.StencilTable(RAMP).T @ x, RAMP),
    "evaluate face": (lambda x: surface().evaluate(x, UV).normals, FACE),
    "evaluate uv": (lambda x: surface().evaluate(FACE, x).normals, UV),
    "find face": (lambda x: surface().find(x, UV), FACE),
    "surface.replace points": (lambda x: surface().replace(points=x).evaluate(FACE, UV).points, RAMP),
    "surface.stencils face": (lambda x: surface().stencils(x, UV).du @ RAMP, FACE),
    "surface.stencils uv": (lambda x: surface().stencils(FACE, x).du @ RAMP, UV),
    "sort keys": (lambda x: sl.bitonic_sort(x), KEYS),
    "sort values": (lambda x: sl.bitonic_sort(KEYS, x)[1], KEYS[::-1].copy()),
    "device.array": (lambda x: sl.device().array(x), RAMP),
    "fill value": (lambda x: changed(lambda device, target: device.fill(target, x)), RAMP[1]),
    "copy source": (lambda x: changed(lambda device, target: device.copy(target, x)), RAMP),
    "copy indices": (lambda x: changed(lambda device, target: device.copy(target, RAMP, indices=x)), PICKS),
}

# Arguments that are written to, or that only a device array can be.
TARGETS = {
    "Refiner out": (lambda x: written(lambda out: sl.Refiner(CUBE, 1)(RAMP, out=out), x), np.zeros((26, 3))),
    "stencils out": (lambda x: written(lambda out: sl.StencilTable(RAMP).apply(RAMP[:3], out), x), np.zeros((8, 3))),
    "evaluate out": (lambda x: written(lambda out: surface().evaluate(FACE, UV, 0, out=out), x), np.zeros((4, 3))),
    "fill array": (lambda x: written(lambda array: sl.device().fill(array, 7), x), np.zeros((8, 3))),
    "copy target": (lambda x: written(lambda target: sl.device().copy(target, RAMP), x), np.zeros((8, 3))),
    "fill count": (lambda x: changed(lambda device, target: device.fill(target, 7, x)), np.array([3], np.int32)),
    "device.read": (lambda x: sl.device().read(x), RAMP),
}

# Arguments that are a number, a word or an object.
OTHERS = {
    "subdivide level": lambda x: CUBE.subdivide(x),
    "subdivide device": lambda x: CUBE.subdivide(1, device=x),
    "Mesh scheme": lambda x: refined(scheme=x),
    "Mesh boundary": lambda x: refined(boundary=x),
    "Mesh creasing": lambda x: refined(creasing=x),
    "Mesh smooth_triangles": lambda x: refined(smooth_triangles=x),
    "Mesh creases": lambda x: refined(creases=x),
    "Mesh sharpness": lambda x: refined(corners={0: x}),
    "Mesh attributes": lambda x: refined(attributes=x),
    "Mesh edits": lambda x: refined(edits=x),
    "FaceVarying linear": lambda x: sl.FaceVarying(RAMP, FACES.ravel(), x),
    "Edit level": lambda x: refined(edits=[sl.Edit(x, [0], [1, 2, 3])]),
    "Edit offset": lambda x: refined(edits=[sl.Edit(1, [0], [1], offset=x)]),
    "Edit attribute": lambda x: refined(edits=[sl.Edit(1, [0], [1], attribute=x)]),
    "SharpnessEdit level": lambda x: refined(edits=[sl.SharpnessEdit(x, corners={0: 1})]),
    "SharpnessEdit sharpness": lambda x: refined(edits=[sl.SharpnessEdit(1, corners={0: x}, op="add")]),
    "creased angle": lambda x: CUBE.creased(x),
    "welded tolerance": lambda x: CUBE.welded(x),
    "torus segments": lambda x: sl.shapes.torus(x),
    "torus radius": lambda x: sl.shapes.torus(radius=x),
    "grid columns": lambda x: sl.shapes.grid(x),
    "cone sides": lambda x: sl.shapes.cone(x),
    "Refiner cage": lambda x: sl.Refiner(x, 1),
    "Refiner attribute": lambda x: sl.Refiner(CUBE, 1)(RAMP, attribute=x),
    "stencils rows": lambda x: sl.StencilTable(RAMP)[x],
    "LimitSurface cage": lambda x: sl.LimitSurface(x),
    "evaluate derivatives": lambda x: surface().evaluate(FACE, UV, x),
    "evaluate attribute": lambda x: surface().evaluate(FACE, UV, attribute=x),
    "evaluate only": lambda x: surface().evaluate(FACE, UV, only=x),
    "tessellate level": lambda x: surface().tessellate(x),
    "sample count": lambda x: surface().sample(x),
    "control_points patch": lambda x: surface().control_points(x),
    "fill count": lambda x: changed(lambda device, target: device.fill(target, 7, x)),
    "copy count": lambda x: changed(lambda device, target: device.copy(target, RAMP, x)),
    "sort descending": lambda x: sl.bitonic_sort(KEYS, descending=x),
    "show mesh": lambda x: sl.show(x).close(),
    "explore cage": lambda x: sl.explore(x).close(),
    "explore level": lambda x: sl.explore(CUBE, level=x).close(),
    "move_vertex index": lambda x: moved(x, [0, 0, 0]),
    "move_vertex position": lambda x: moved(0, x),
    "load format": lambda x: sl.load(io.BytesIO(b"v 0 0 0"), format=x),
    "save mesh": lambda x: sl.save(io.BytesIO(), x),
}
ODD = [None, -1, 0, 1.5, 10**15, 10**30, np.nan, np.inf, True, "two", {"a": None}]


def same_on_the_host(good):
    """The same numbers in other layouts."""
    unaligned = np.ndarray(good.shape, good.dtype, bytearray(good.nbytes + 1), 1)
    unaligned[...] = good
    return {
        "Fortran order": np.array(good, order="F"),
        "gaps": np.repeat(good, 2, axis=-1)[..., ::2],
        "reversed": good[::-1].copy()[::-1],
        "unaligned": unaligned,
        "big-endian": good.astype(good.dtype.newbyteorder(">")),
        "read-only": np.broadcast_to(good, good.shape),
        "lists": good.tolist(),
    }


def same_on_devices(good, device, foreign):
    return {
        "on the device": device.array(good),
        "with gaps on the device": device.array(np.repeat(good, 2, axis=-1))[..., ::2],
        "reversed on the device": device.array(good[::-1])[::-1],
        "at an offset on the device": device.array(np.concatenate([good[:1], good]))[1:],
        "in Fortran order on the device": cla.to_device(device.queue, np.array(good, order="F")),
        "on another queue": cla.to_device(cl.CommandQueue(device.context), good.copy()),
        "with no queue": device.array(good).with_queue(None),
        "in another context": cla.to_device(foreign, good.copy()),
    }


def spoilt(good):
    def with_one(value):
        array = good.astype(np.result_type(good, np.array(value)))
        array.flat[-1] = value
        return array

    shapes = {
        "empty": good[:0],
        "no columns": good[..., None][..., :0] if good.ndim == 1 else good[:, :0],
        "no frames": good[None][:0],
        "a row short": good[:-1],
        "twice as long": np.concatenate([good, good]),
        "transposed": good.T,
        "flat": good.ravel(),
        "with more axes": good[None, None, ..., None],
        "one number": np.array(good.flat[0]),
    }
    values = {f"with {value}": with_one(value) for value in (np.nan, np.inf, -1, 2**31, -(2**62), 0.5)}
    dtypes = {str(np.dtype(kind)): good.astype(kind) for kind in (bool, np.int8, np.int64, np.float16, complex)}
    return shapes | values | dtypes


def not_numbers(good):
    kinds = {str(np.dtype(kind)): good.astype(kind) for kind in (object, str, np.longdouble, "m8[s]")}
    return kinds | {"None": None, "a word": "cube", "ragged": [[1, 2, 3], [4]], "a dictionary": {"a": 1}}


@pytest.fixture(scope="module")
def foreign(device):
    context = cl.Context([device.handle])
    yield cl.CommandQueue(context)  # noqa: PT022 - the queue may not keep its context alive


def outcome(call, argument):
    """The result on the host, or the error."""
    try:
        result = call(argument)
        sl.device().synchronize()
    except Exception as error:
        return error
    if not isinstance(result, cla.Array):
        return result
    return sl.device().read(result) if result.context == sl.device().context else result.get()


def is_clear(error):
    """Whether subdivlab chose to raise this, as opposed to an error that leaked from inside it or from a library."""
    last = error.__traceback__
    while last.tb_next:
        last = last.tb_next
    if "inhomogeneous shape" in str(error):  # NumPy's own words for ragged lists will do
        return True
    if "does not build" in str(error):  # no argument should break one of our own kernels
        return False
    code = last.tb_frame.f_code
    chosen = code.co_filename.startswith(PACKAGE) and dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return chosen and isinstance(error, ValueError | TypeError | IndexError | sl.DeviceError | sl.TooLargeError)


def unclear(call, arguments):
    results = {name: outcome(call, argument) for name, argument in arguments.items()}
    return {name: repr(each) for name, each in results.items() if isinstance(each, Exception) and not is_clear(each)}


def test_an_error_that_leaks_from_a_library_does_not_count_as_clear():
    assert unclear(np.linalg.inv, {"flat": KEYS})
    assert unclear(lambda index: CUBE.polygons[index], {"beyond": 6})
    assert not unclear(CUBE.subdivide, {"negative": -1})


@pytest.mark.parametrize("name", ARRAYS)
def test_the_layout_of_a_host_array_does_not_matter(name):
    call, good = ARRAYS[name]
    expected = outcome(call, good)
    assert isinstance(expected, np.ndarray), expected
    for layout, array in same_on_the_host(good).items():
        found = outcome(call, array)
        assert np.array_equal(found, expected), (layout, found)
        assert np.array_equal(array, good), f"{layout}: the argument was changed"


@pytest.mark.parametrize("name", ARRAYS | TARGETS)
def test_an_array_from_anywhere_gives_the_same_result_or_a_clear_error(name, device, foreign):
    call, good = (ARRAYS | TARGETS)[name]
    expected = outcome(call, good if name in ARRAYS else device.array(good))
    assert isinstance(expected, np.ndarray), expected
    wrong = {}
    for layout, array in (same_on_the_host(good) | same_on_devices(good, device, foreign)).items():
        found = outcome(call, array)
        if not (is_clear(found) if isinstance(found, Exception) else np.allclose(found, expected, 1e-6, 1e-6)):
            wrong[layout] = repr(found)
    assert not wrong


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ARRAYS | TARGETS)
def test_a_wrong_array_works_or_gives_a_clear_error(name, device):
    call, good = (ARRAYS | TARGETS)[name]
    on_device = {f"{fault}, on the device": device.array(array) for fault, array in spoilt(good.copy()).items()}
    assert not unclear(call, spoilt(good.copy()) | not_numbers(good) | on_device)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", OTHERS)
def test_any_other_wrong_argument_works_or_gives_a_clear_error(name):
    """For an object of the wrong type, Python's own message will do, and for a widget's field that of traitlets."""
    faults = unclear(OTHERS[name], {repr(value): value for value in ODD})
    assert not {value: error for value, error in faults.items() if not re.match(r"\w*(Type|Trait)Error", error)}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("scheme", ["catmull-clark", "loop", "bilinear"])
def test_a_degenerate_mesh_works_or_gives_a_clear_error(scheme):
    random = np.random.default_rng(0)
    sizes = [3] * 6 if scheme == "loop" else [3, 4, 4, 5, 3, 4]
    meshes = {
        f"{count} vertices at scale {scale}": sl.Mesh(
            random.normal(size=(count, 3)) * scale, [random.integers(count, size=size) for size in sizes], scheme=scheme
        )
        for count in (1, 2, 3, 5, 9)
        for scale in (0, 1e-300, 1, 1e300)
    }
    calls = {
        "subdivide": lambda mesh: mesh.subdivide(2).normals(),
        "summary": lambda mesh: mesh._repr_html_(),
        "creased": sl.Mesh.creased,
        "oriented": sl.Mesh.oriented,
        "triangulated": sl.Mesh.triangulated,
        "limit": lambda mesh: sl.LimitSurface(mesh).evaluate(FACE, UV / 2, 2).mean_curvature,
        "save": lambda mesh: sl.save(io.BytesIO(), mesh, format="stl", text=True),
        "welded": sl.Mesh.welded,
    }
    assert not {name: faults for name, call in calls.items() if (faults := unclear(call, meshes))}


def updates(device):
    """The calls of an animation's frame, each from the cage's points to one array."""
    refiner, limit = sl.Refiner(CUBE, 2, device=device), sl.LimitSurface(CUBE, device=device)
    table, target = functools.cache(refiner.stencils), device.empty((8, 3), float)

    def filled_and_copied(points):
        device.fill(target, 1)
        device.copy(target, points, indices=PICKS)
        return device.read(target)

    return {
        "subdivide": lambda points: CUBE.replace(points=points).subdivide(2, device=device).points,
        "edit": lambda points: CUBE.replace(edits=[sl.Edit(1, PICKS, points[:4])]).subdivide(2, device=device).points,
        "refiner": refiner,
        "refiner on the device": lambda points: device.read(refiner(device.array(points))),
        "stencils": lambda points: table() @ points,
        "limit": lambda points: limit.replace(points=points).evaluate(FACE, UV).normals,
        "sort": lambda points: sl.bitonic_sort(points.ravel(), device=device),
        "fill and copy": filled_and_copied,
    }


UPDATES = "subdivide", "edit", "refiner", "refiner on the device", "stencils", "limit", "sort", "fill and copy"
MOVED = POINTS + RAMP


def test_a_request_beyond_the_device_s_memory_is_refused_and_the_session_goes_on(device):
    expected, refiner = CUBE.subdivide(2).points, sl.Refiner(CUBE, 6)
    frames = device.limits.largest_buffer // (refiner.vertex_count * 24) + 1
    for request in (
        lambda: CUBE.subdivide(20),
        lambda: device.empty(device.limits.largest_buffer + 1, np.uint8),
        lambda: refiner(np.broadcast_to(POINTS, (frames, 8, 3))),
        lambda: surface().tessellate(20),
    ):
        with pytest.raises(sl.TooLargeError):
            request()
        np.testing.assert_array_equal(CUBE.subdivide(2).points, expected)


@pytest.mark.parametrize("name", UPDATES)
def test_running_out_of_memory_at_any_allocation_leaves_the_session_usable(name, device, monkeypatch):
    expected, left = updates(device)[name](MOVED), [0]
    update, failures = updates(device)[name], 0

    def rationed(allocate):
        def limited(*arguments, **keywords):
            left[0] -= 1
            if left[0] < 0:
                raise sl.TooLargeError("The device is full.")
            return allocate(*arguments, **keywords)

        return limited

    while True:
        with monkeypatch.context() as patch:
            for method in "buffer", "upload", "new_copy", "borrow", "host_array":
                patch.setattr(Memory, method, rationed(getattr(Memory, method)))
            left[0] = failures
            try:
                found = update(MOVED)
                break
            except sl.TooLargeError:
                failures += 1
    assert failures
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", UPDATES)
def test_an_interrupt_anywhere_leaves_the_session_usable(name, device):
    expected = updates(device)[name](MOVED)

    def interrupted(update, at):
        """Raise on entering subdivlab's function number `at`, as a signal may. Tell how many were entered."""
        entered = 0

        def trace(frame, event, argument):
            nonlocal entered
            code = frame.f_code
            finalising = code.co_name == "__del__" or code.co_flags & inspect.CO_GENERATOR  # Python drops errors there
            if code.co_filename.startswith(PACKAGE) and not finalising:
                entered += 1
                if entered == at:
                    raise KeyboardInterrupt

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            update(MOVED)
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(before)
        return entered

    count = interrupted(updates(device)[name], None)
    assert count > 5
    for at in np.unique(np.linspace(1, count, 30, dtype=int)):
        update = updates(device)[name]  # anew, so that it is interrupted while it fills its caches
        interrupted(update, at)
        np.testing.assert_array_equal(update(MOVED), expected)


def resident_bytes():
    """Of this process, which with a CPU driver includes the device's buffers and events."""
    if not Path("/proc/self/statm").exists():
        missing("/proc is not there to tell the memory in use")
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


@pytest.mark.slow
@pytest.mark.parametrize("name", UPDATES)
def test_ten_thousand_updates_leak_no_memory(name, device):
    update = updates(device)[name]

    def in_use_after(count):
        for step in range(count):
            update(MOVED + step)
        device.synchronize()
        gc.collect()
        return np.array([sys.getallocatedblocks(), runtime_of(device).memory._buffers.managed_bytes, resident_bytes()])

    before = in_use_after(600)
    objects, pooled, resident = in_use_after(10_000) - before
    assert objects < 2_000
    assert pooled < 100_000
    assert resident < 2_000_000
