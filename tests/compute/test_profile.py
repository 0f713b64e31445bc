import time
import uuid

import numpy as np
import pyopencl as cl
import pytest

import subdivlab as sl
from subdivlab.compute import stream
from subdivlab.compute.device import runtime_of

DOUBLE = "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }"


def test_a_profile_names_each_compile_transfer_and_launch_with_its_sizes(device):
    with sl.profile() as profile:
        twice = device.compile(f"{DOUBLE} // {uuid.uuid4()}").twice
        x = device.array(np.ones(64, np.int32))
        twice(64, x, local=8)
        assert (device.read(x) == 2).all()
    assert [(e.kind, e.name, e.size, e.local, e.bytes) for e in profile.events] == [
        ("compile", "source.cl", None, None, None),
        ("transfer", "upload", None, None, 256),
        ("kernel", "twice", (64,), (8,), None),
        ("transfer", "download", None, None, 256),
    ]
    assert list(profile.totals()) == ["twice"]


def test_events_follow_each_other_inside_the_block(device):
    keys = np.random.default_rng(0).random(100_000, np.float32)
    began = time.perf_counter()
    with sl.profile() as profile:
        sl.bitonic_sort(keys, device=device)
    elapsed, events = time.perf_counter() - began, [event for event in profile.events if event.kind != "compile"]
    assert {"local_sort", "global_merge", "local_merge", "download"} <= {event.name for event in events}
    assert all(event.queued <= event.start <= event.end for event in events)
    assert [event.start for event in events] == sorted(event.start for event in events)
    assert 0 < sum(event.seconds for event in events) <= elapsed


def test_refinement_shows_a_launch_for_each_level_and_gives_the_same_bits(device):
    cube = sl.shapes.cube()
    with sl.profile() as profile:
        fine = cube.subdivide(7, device=device)
    assert sum(event.kind == "kernel" for event in profile.events) >= 2
    assert fine.points.nbytes in [event.bytes for event in profile.events if event.name == "download"]
    np.testing.assert_array_equal(fine.points, cube.subdivide(7, device=device).points)


def test_profiled_work_stays_in_order_with_the_queue(device, held_up):
    twice, queue = device.compile(DOUBLE).twice, device.queue
    x, one = device.array(np.zeros(4096, np.int32)), device.array(np.ones(4096, np.int32))
    halfway = np.empty(4096, np.int32)
    with sl.profile(), held_up():
        cl.enqueue_copy(queue, x.data, one.data)
        twice(4096, x)
        read = cl.enqueue_copy(queue, halfway, x.data, is_blocking=False)
        twice(4096, x)
        assert device.queue is queue
    read.wait()
    assert (halfway == 2).all()
    assert (x.get() == 4).all()


def test_nothing_is_timed_or_kept_outside_a_profile(device):
    x = device.empty(4, np.int32)
    device.fill(x, 0)
    with pytest.raises(ZeroDivisionError), sl.profile() as outer:  # noqa: PT012
        device.fill(x, 1)
        with sl.profile() as inner:
            device.fill(x, 2)
        raise ZeroDivisionError
    device.fill(x, 3)
    assert (len(outer.events), len(inner.events), stream.open_profiles) == (2, 1, {})
    assert (
        not runtime_of(device).stream.last_launch.command_queue.properties
        & cl.command_queue_properties.PROFILING_ENABLE
    )


def test_a_queue_with_timestamps_is_used_as_it_is(device):
    queue = cl.CommandQueue(device.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    own = sl.device(queue)
    with sl.profile() as profile:
        own.fill(own.empty(10), 0)
    assert runtime_of(own).stream.last_launch.command_queue == queue
    assert profile.events[-1].seconds == pytest.approx(
        (runtime_of(own).stream.last_launch.profile.end - runtime_of(own).stream.last_launch.profile.start) / 1e9
    )


def test_a_profile_sees_the_same_launches_when_a_call_is_repeated(device):
    refiner, points, launches = sl.Refiner(sl.shapes.cone(4), 3), device.array(sl.shapes.cone(4).points), []
    for _ in range(3):
        with sl.profile() as profile:
            refiner(points)
        launches.append([(event.name, event.size) for event in profile.events if event.kind == "kernel"])
    assert launches[0]
    assert launches[0] == launches[1] == launches[2]
