"""Pickles, forks and workers. Whatever might hang runs in a process group of its own, with a timeout."""

import copy
import os
import pickle
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import subdivlab as sl
from tests.conftest import needs

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
forks = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks safely enough to run Python in the child")

PRELUDE = """
import gc, multiprocessing, os, pickle, signal, sys, threading
import numpy as np
import pyopencl as cl
import subdivlab as sl

def in_fork(job):
    "Run job in a child that then exits in full, collecting its garbage."
    if not (pid := os.fork()):
        signal.alarm(90)
        job()
        sys.exit(7)
    assert (code := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])) == 7, f"the child ended with {code}"

def refused(job, words='"spawn" or "forkserver"'):
    try:
        job()
    except sl.DeviceError as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"line {job.__code__.co_firstlineno} was not refused")

cube = sl.shapes.cube()
"""


@pytest.fixture
def run(tmp_path):
    def run(script, prelude=PRELUDE):
        (path := tmp_path / "script.py").write_text(prelude + textwrap.dedent(script))
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "start_new_session": True}
        with subprocess.Popen([sys.executable, path], cwd=tmp_path, **options) as process:
            try:
                output = process.communicate(timeout=240)[0]
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
                raise
        assert process.returncode == 0, output
        return output

    return run


def sent(value):
    return pickle.loads(pickle.dumps(value))


def test_a_device_arrives_as_itself():
    for device in sl.devices():
        assert sent(device) is device
        assert copy.deepcopy(device) is device


def test_a_selector_picks_its_device(monkeypatch):
    for device in sl.devices():
        monkeypatch.setenv("PYOPENCL_CTX", device.selector)
        assert sl.device() is sl.device(device.selector) is device


def test_a_device_that_is_not_here_can_be_passed_on_but_not_used(device, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(device, "name", "Elsewhere 9000")
        pickled = pickle.dumps(device)
    absent = pickle.loads(pickled)
    with pytest.raises(sl.DeviceError, match=r"Elsewhere 9000.* is not here.*This machine has"):
        sl.shapes.cube().subdivide(1, device=absent)
    monkeypatch.setattr(device, "name", "Elsewhere 9000")
    assert sent(absent) is device


@pytest.mark.parametrize("kind", [sl.MeshError, sl.DeviceError, sl.TooLargeError])
def test_errors_pickle(kind):
    error = sent(kind("the reason"))
    assert (type(error), str(error)) == (kind, "the reason")


@pytest.mark.parametrize("on_device", [False, True])
def test_a_scene_and_its_results_pickle(device, on_device):
    put = device.array if on_device else np.asarray
    surfaces = [sl.LimitSurface(sl.shapes.cube()), sl.LimitSurface(sl.shapes.icosahedron())]
    records = np.zeros(4, sl.Instance.RECORD)
    records["transform"], records["id"], records["mask"], records["surface"] = np.eye(3, 4), 7, 2**31, [0, 1, 0, 1]
    records["transform"][:, 0, 3] = 5 * np.arange(4)
    if on_device:
        records["transform"][2] = 0  # which the host would refuse
    scene = sl.Scene.from_records(surfaces, put(records), count=put(np.int32([3])) if on_device else 3)
    origins = put(np.array([[x, 0.1, 9] for x in (0, 5, 10, 15)]))
    hits, again = (sent(each.raycast(origins, [0, 0, -1])) for each in (scene, sent(scene)))
    assert hits.instance.tolist() == [0, 1, -1 if on_device else 2, -1]
    np.testing.assert_equal(vars(again), vars(hits))
    assert sent(surfaces[0].closest(origins)).distance[0] == surfaces[0].closest([0, 0.1, 9]).distance


def test_instances_of_one_surface_still_share_it():
    surface = sl.LimitSurface(sl.shapes.cube())
    scene = sl.Scene(sent([sl.Instance(surface, id=4), sl.Instance(surface, np.diag([2, 2, 2, 1]), id=5)]))
    assert len(scene.surfaces) == 1
    assert scene.raycast([0, 0, 9], [0, 0, -1]).id == 5


@forks
def test_a_child_computes_if_it_was_forked_before_any_driver_started(run):
    run("""
        def job():
            assert len(cube.subdivide(5).faces) == 6 * 4**5
        in_fork(job)
    """)


@forks
@pytest.mark.parametrize("start", ["sl.devices()", "cl.get_platforms()"])
def test_a_child_is_refused_once_devices_have_been_listed(run, start):
    run(f"""
        {start}
        in_fork(lambda: [refused(lambda: cube.subdivide(1)), refused(lambda: sl.devices())])
        assert len(cube.subdivide(1).faces) == 24
    """)


@forks
def test_all_that_a_child_inherits_is_refused_and_can_be_collected(run):
    run("""
        device, refiner, surface = sl.device(), sl.Refiner(cube, 7), sl.LimitSurface(cube)
        points, fine, scene = device.array(cube.points), cube.subdivide(3), sl.Scene([sl.Instance(surface)])
        on_host, on_device, table = refiner(cube.points), refiner(points), sl.Refiner(cube, 1).stencils()
        total, at, moved = on_host.sum(), surface.evaluate(0, [0.5, 0.5]), surface.replace(points=points)
        hits, program = scene.raycast(points, -cube.points), device.compile("kernel void idle(int n) {}")
        with device.record() as steps:
            device.fill(points, 1)
        program.idle(1, 0)

        def job():
            global refiner, surface, points, fine, scene, on_device, table, at, moved, hits, program, steps
            refused(lambda: cube.subdivide(3))
            refused(lambda: cube.subdivide(3, device=device))
            refused(lambda: fine.faces)
            refused(lambda: refiner(cube.points))
            refused(lambda: refiner(points, on_device))
            refused(lambda: table @ cube.points)
            refused(lambda: surface.evaluate(0, [0.5, 0.5]))
            refused(lambda: surface.replace(points=cube.points).closest([0, 0, 0]))
            refused(lambda: at.normals)
            refused(lambda: moved.cage)
            refused(lambda: scene.raycast([0, 0, 5], [0, 0, -1]))
            refused(lambda: pickle.dumps(hits))
            refused(lambda: sl.bitonic_sort(points))
            refused(lambda: device.read(points))
            refused(lambda: device.fill(points, 0))
            refused(lambda: device.array(cube.points))
            refused(lambda: device.compile("kernel void other() {}"))
            refused(lambda: device.synchronize())
            refused(lambda: device.release())
            refused(lambda: program.idle(1, 0))
            refused(lambda: steps.replay())
            refused(lambda: timings.events)
            assert device.label in repr(device)
            del refiner, surface, points, fine, scene, on_device, table, at, moved, hits, program, steps
            gc.collect()
            assert on_host.sum() == total
            os._exit(7)  # as multiprocessing does. At a full exit, Intel's driver would wait for the queued work

        # Fork with work in the queue, and with locks shut as if other threads were inside them.
        cl.enqueue_barrier(device.queue, wait_for=[gate := cl.UserEvent(device.context)])
        refiner(points, on_device)
        timings = (profile := sl.profile()).__enter__()
        device.fill(points, 2)
        runtime = sl.compute.device.runtime_of(device)
        locks = [sl.compute.device._known_lock, runtime.compiler._lock, runtime.memory._host._lock]
        locks += [program.idle._launcher._lock]
        locks += [member.lock for member in vars(sl.refine.layout.RefinedLayout).values() if hasattr(member, "lock")]
        (thread := threading.Thread(target=lambda: [lock.acquire() for lock in locks])).start()
        thread.join()
        try:
            in_fork(job)
        finally:
            gate.set_status(cl.command_execution_status.COMPLETE)
        assert (points.get() == 2).all()
    """)


@forks
def test_a_child_has_its_own_copy_of_a_pinned_result(run):
    run("""
        device = sl.Device(sl.device().handle)
        device.kind = "gpu"
        refiner = sl.Refiner(cube, 7, device=device)
        result = refiner(cube.points)
        expected = result.copy()

        def job():
            assert (result == expected).all()
            result[:] = 0
        in_fork(job)
        assert (result == expected).all()
        assert (refiner(2 * cube.points, out=result) == 2 * expected).all()
    """)


@forks
def test_a_fork_leaves_pyopencl_as_it_is(run):
    run("""
        import pyopencl.array
        before = dict(vars(pyopencl.array.Array))
        cube.subdivide(1)

        def job():
            assert vars(pyopencl.array.Array) == before
        in_fork(job)
    """)


@pytest.mark.parametrize(
    "method", [pytest.param("fork", marks=forks), pytest.param("forkserver", marks=forks), "spawn"]
)
def test_a_pool_computes_or_says_why_not(run, method):
    run(f"""
        def work(device, refiner, scene):
            return device.array(refiner(cube.points)).get(), scene.raycast([0, 0, 5], [0, 0, -1]).t

        if __name__ == "__main__":
            things = sl.device(), sl.Refiner(cube, 2), sl.Scene([sl.Instance(sl.LimitSurface(cube))])
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                if "{method}" == "fork":
                    refused(lambda: pool.apply(work, things))
                else:
                    np.testing.assert_equal(pool.apply(work, things), work(*things))
    """)


@forks
def test_a_data_loader_says_to_spawn_and_then_works(run):
    needs("torch")
    run("""
        from torch.utils.data import DataLoader

        def first(method):
            options = {"num_workers": 1, "multiprocessing_context": method, "collate_fn": refiner}
            return next(iter(DataLoader([cube.points], batch_size=None, **options)))

        if __name__ == "__main__":
            refiner = sl.Refiner(cube, 2)
            refused(lambda: first("fork"))
            assert (first("spawn") == refiner(cube.points)).all()
    """)


@pytest.fixture(scope="module")
def client():
    needs("distributed")
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # it serves its health on some port regardless
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, processes=True, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def gathered(futures):
    return [future.result(timeout=240) for future in futures]


def test_dask_workers_compute_a_batch_of_frames(client):
    cage = sl.shapes.cube(creases={(0, 1): 2.5})
    refiner, surface = sl.Refiner(cage, 3), sl.LimitSurface(cage)
    frames = list(cage.points + np.random.default_rng(0).normal(size=(6, 8, 3)) / 10)

    def work(points, refiner, surface):
        return refiner(points), surface.replace(points=points).evaluate(np.arange(6), [0.3, 0.6]).du, os.getpid()

    results = gathered(client.map(work, frames, refiner=refiner, surface=surface))
    for points, (*arrays, process) in zip(frames, results, strict=True):
        assert process != os.getpid()
        np.testing.assert_equal(arrays, work(points, refiner, surface)[:2])


def test_dask_workers_compute_a_batch_of_tiles(client):
    cage = sl.shapes.torus()
    tiles = cage.tiles(4, max_faces=2000)
    parts = gathered(client.map(lambda number, tiles: tiles[number], range(len(tiles)), tiles=tiles))
    assert len(parts) > 2
    assert sum(len(part.faces) for part in parts) == len(cage.subdivide(4).faces)
    for part, expected in zip(parts, tiles, strict=True):
        np.testing.assert_equal((part.points, part.faces), (expected.points, expected.faces))


def test_the_documented_cluster_gives_each_worker_its_own_device(run):
    needs("distributed")
    section = (ROOT / "docs/devices.md").read_text("utf-8").partition("## Many GPUs or machines")[2]
    example = re.search(r"```python\n(.*?)```", section, re.DOTALL)[1]
    check = "        print(sorted(client.run(lambda: refiner.device.selector).values()) == sorted(selectors))\n"
    assert "True" in run(example + check, prelude="").splitlines()
