import os
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest

import subdivlab as sl
from subdivlab.compute import drivers
from subdivlab.compute.device import runtime_of

ADD = "kernel void add(SL_COUNT, global int *x, int amount) { SL_FOR_EACH(i) x[i] += SCALE * amount; }"


def python(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_same_choice_gives_the_same_device(device):
    assert device in sl.devices()
    for choice in None, device, device.handle, device.queue, device.label.upper():
        assert sl.device(choice) is device
    assert sl.device(device.kind).kind == device.kind


def test_gpus_are_listed_first():
    kinds = [device.kind for device in sl.devices()]
    assert kinds == sorted(kinds, key=["gpu", "cpu", "accelerator"].index)


def test_pyopencl_ctx_chooses_the_default(monkeypatch):
    for handle in drivers.installed_devices():
        platform, place = cl.get_platforms().index(handle.platform), handle.platform.get_devices().index(handle)
        monkeypatch.setenv("PYOPENCL_CTX", f"{platform}:{place}")
        assert sl.device().handle == handle
    monkeypatch.setenv("PYOPENCL_CTX", "no such driver")
    with pytest.raises(sl.DeviceError, match="PYOPENCL_CTX"):
        sl.device()


def test_an_unknown_choice_lists_what_there_is(device):
    with pytest.raises(sl.DeviceError) as raised:
        sl.device("abacus")
    assert device.label in str(raised.value)
    with pytest.raises(TypeError, match="not int"):
        sl.device(0)


def test_work_runs_on_a_users_own_queue(device):
    context = cl.Context([device.handle])
    queue = cl.CommandQueue(context)
    own = sl.device(queue)
    array = own.empty(3, np.int32)
    own.fill(array, 7)
    assert own.queue is array.queue is queue
    assert runtime_of(own).stream.last_launch.command_queue == queue
    assert array.get().tolist() == [7, 7, 7]


def test_an_out_of_order_queue_is_refused(device):
    queue = cl.CommandQueue(device.context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)
    with pytest.raises(sl.DeviceError, match="in-order"):
        sl.device(queue)


@pytest.mark.parametrize(("system", "advice"), [("linux", "pocl"), ("win32", "graphics driver"), ("darwin", "macOS")])
def test_no_driver_gives_advice_for_the_system(monkeypatch, system, advice):
    def no_platforms():
        raise cl.LogicError("clGetPlatformIDs failed: PLATFORM_NOT_FOUND_KHR")

    monkeypatch.setattr(cl, "get_platforms", no_platforms)
    monkeypatch.setenv("PYOPENCL_CTX", "a choice that is not cached")
    monkeypatch.setattr(drivers, "_cpu_extra", lambda: None)
    monkeypatch.setattr(drivers.sys, "platform", system)
    assert sl.devices() == []
    with pytest.raises(sl.DeviceError, match=advice):
        sl.device()


def test_importing_touches_no_driver_and_computing_loads_no_plots():
    python("""
import sys, pyopencl
listing, pyopencl.get_platforms = pyopencl.get_platforms, None
import subdivlab as sl
sl.shapes.cube(), sl.bitonic_sort, sl.profile
pyopencl.get_platforms = listing
with sl.profile():
    sl.bitonic_sort([2, 1])
assert not {"matplotlib", "ipywidgets", "pythreejs"} & set(sys.modules)
""")


def test_a_build_error_shows_the_users_own_line(device):
    with pytest.raises(sl.DeviceError, match=r"source\.cl:3:.*misspelt") as raised:
        device.compile("kernel void f(global int *x) {\n\n  x[0] = misspelt;\n}", WIDTH=3)
    assert "pyopencl" not in str(raised.value)


def test_a_build_error_shows_the_packaged_file(device):
    with pytest.raises(sl.DeviceError, match=r"rows\.cl:\d+"):
        runtime_of(device).kernel("compute/rows.cl", "move_rows", SOURCE="nonsense", TARGET="int")


def test_the_log_holds_the_compilers_warnings(device):
    log = device.compile(f"#warning look here\nkernel void f{uuid.uuid4().hex}(int x) {{}}").log
    assert ("Warning" if "NVIDIA" in device.driver else "look here") in log  # it keeps only its back end's


def test_a_program_is_built_once_for_each_set_of_constants(device):
    assert device.compile(ADD, SCALE=2) is device.compile(ADD, SCALE=2)
    x = device.array(np.zeros(1, np.int32))
    device.compile(ADD, SCALE=2).add(1, x, 1)
    device.compile(ADD, SCALE=30).add(1, x, 1)
    assert x.get() == 32
    with pytest.raises(AttributeError, match="It has: add"):
        device.compile(ADD, SCALE=2).subtract  # noqa: B018


def test_an_infinite_constant_is_a_number(device):
    x = device.empty(1)
    device.compile("kernel void f(global float *x) { *x = FAR; }", FAR=-np.inf).f(1, x)
    assert x.get() == -np.inf


@pytest.mark.parametrize("constants", [{"SCALE": "1\n#error"}, {"SCALE": "1\\"}, {"A B": 1}])
def test_a_constant_cannot_add_lines_to_the_source(device, constants):
    with pytest.raises(ValueError, match="one line"):
        device.compile(ADD, **constants)


def test_a_second_process_finds_the_packaged_kernels_on_disk(tmp_path):
    folders = dict.fromkeys(["XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"], str(tmp_path))
    code = "import subdivlab as sl; d = sl.device(); a = d.empty(4); d.fill(a, 1); assert a.get().sum() == 4"

    def kept():
        python(code, **folders, PYOPENCL_NO_CACHE="0")
        return {
            path
            for path in tmp_path.rglob("*")
            if path.is_file() and "pytools" not in path.parts and path.stat().st_size
        }

    first = kept()
    assert first
    assert kept() == first


def test_threads_share_a_device_and_its_kernels(device):
    start = threading.Barrier(4)

    def work(amount):
        start.wait()
        x, keys = device.array(np.zeros(100, np.int32)), np.random.default_rng(amount).random(40_000, np.float32)
        for _ in range(200):
            device.compile(ADD, SCALE=3).add(100, x, amount)
        return (x.get() == 600 * amount).all() and (sl.bitonic_sort(keys, device=device) == np.sort(keys)).all()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(work, range(1, 5)))
    finally:
        sys.setswitchinterval(interval)


def test_release_forgets_programs_and_leaves_arrays_and_kernels_usable(device):
    own = sl.Device(device.handle)
    x, program = own.array(np.zeros(5, np.int32)), own.compile(ADD, SCALE=1)
    own.empty(10**6)
    assert runtime_of(own).memory._buffers.held_blocks
    own.release()
    assert not runtime_of(own).memory._buffers.held_blocks
    assert own.compile(ADD, SCALE=1) is not program
    program.add(5, x, 2)
    assert x.get().tolist() == [2] * 5


def test_an_array_beyond_the_largest_buffer_is_too_large(device):
    with pytest.raises(sl.TooLargeError, match="at most"):
        device.empty(device.limits.largest_buffer + 1, np.uint8)


def test_arrays_go_to_the_device_and_back(device):
    host = np.arange(60, dtype=">i4").reshape(3, 4, 5)
    array = device.array(host.T)
    np.testing.assert_array_equal(device.read(array), host.T)
    np.testing.assert_array_equal(device.read(array[1:]), host.T[1:])
    np.testing.assert_array_equal(device.read(array[::2, 1:, ::-1]), host.T[::2, 1:, ::-1])
    assert device.read(device.array([1j, 2, 3j])[::2]).tolist() == [1j, 3j]
    assert device.read(device.array(2.5)) == 2.5
    assert device.read(device.empty((0, 3))).shape == (0, 3)
    with pytest.raises(TypeError, match="objects"):
        device.array([None])
