import threading

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

import subdivlab as sl

SOURCE = """
typedef struct { int first; float second; } Pair;

kernel void positives(SL_COUNT, global const float *x, global float *kept, global int *count) {
    SL_FOR_EACH(i) if (x[i] > 0) kept[atomic_inc(count)] = x[i];
}
kernel void scale(SL_COUNT, global float *x, float factor) { SL_FOR_EACH(i) x[i] *= factor; }
kernel void clear(SL_COUNT, global float4 *x) { SL_FOR_EACH(i) x[i] = 0; }
kernel void places(global int *out) {
    size_t at = (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) + get_global_id(0);
    out[at] = get_local_id(0) + 10 * get_local_id(1) + 100 * get_local_id(2);
}
kernel __attribute__((reqd_work_group_size(4, 1, 1))) void reverse(global int *x, local int *shared) {
    shared[get_local_id(0)] = x[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = shared[3 - get_local_id(0)];
}
kernel void numbers(global float *out, uchar small, long large, float2 vector, Pair pair) {
    vstore4((float4)(small, large, vector.y, pair.second), 0, out);
}
kernel void padded(global float3 *points) { points[get_global_id(0)] = 0; }
"""


@pytest.fixture
def program(device):
    return device.compile(SOURCE)


def ones(device, count):
    return device.array(np.ones(count, np.float32))


@pytest.mark.parametrize("local", [None, 8])
@pytest.mark.parametrize("count", [0, 1, 77, 300_000])
def test_direct_and_indirect_launches_touch_each_counted_element_once(either, count, local):
    x, scale = ones(either, 300_001), either.compile(SOURCE).scale
    scale(count, x, 2, local=local)
    scale(either.array(np.array([count], np.uint32)), x, 3, local=local)
    np.testing.assert_array_equal(x.get(), np.where(np.arange(len(x)) < count, 6, 1))


def test_a_device_count_is_clamped_to_the_arrays_or_the_limit(device, program):
    x, count = ones(device, 10), device.array(np.array([10**9], np.int32))
    program.scale(count, x[:6], 2)
    program.scale(count, x, 5, limit=3)
    assert x.get().tolist() == [10] * 3 + [2] * 3 + [1] * 4


def test_a_count_of_vectors_is_clamped_to_those_that_fit(device, program):
    x = ones(device, 40)
    program.clear(device.array(np.array([10**9], np.int32)), x[:10])
    assert x.get().tolist() == [0] * 8 + [1] * 32


def test_dependent_kernels_are_enqueued_while_nothing_can_run(device, program, held_up):
    host = np.random.default_rng(0).normal(size=5000).astype(np.float32)
    x, kept, count = device.array(host), device.empty(5000), device.empty(1, np.int32)
    device.fill(kept, 0)
    with held_up():
        device.fill(count, 0)
        program.positives(len(x), x, kept, count)
        for _ in range(30):
            program.scale(count, kept, 2)
    np.testing.assert_array_equal(np.sort(kept.get()), np.sort(host.clip(0) * 2**30))


@pytest.mark.parametrize(("size", "local"), [((12,), (4,)), ((6, 4), (3, 2)), ((4, 6, 4), (2, 3, 2))])
def test_grids_have_one_to_three_dimensions(device, program, size, local):
    out = device.empty(size[::-1], np.int32)
    program.places(size, out, local=local)
    ids = np.indices(size[::-1])[::-1]
    np.testing.assert_array_equal(out.get(), sum(ids[axis] % side * 10**axis for axis, side in enumerate(local)))


def test_a_required_work_group_is_the_default(device, program):
    x = device.array(np.arange(8, dtype=np.int32))
    program.reverse(8, x, cl.LocalMemory(16))
    assert x.get().tolist() == [3, 2, 1, 0, 7, 6, 5, 4]


def test_numbers_take_the_types_of_their_parameters(device, program):
    out, pair = device.empty(4), np.array((1, 2.5), "i4, f4")
    program.numbers(1, out, True, np.int16(-3), np.float32([0, 7]), pair)
    program.numbers(1, out, 200, 2**40, cl.cltypes.make_float2(0, 7), pair[()])
    assert out.get().tolist() == [200, 2**40, 7, 2.5]


def test_a_kernel_runs_at_its_work_group_limit(device, program):
    limit = min(program.places.work_group, device.handle.max_work_item_sizes[0])
    out = device.empty(limit, np.int32)
    program.places(limit, out, local=limit)
    np.testing.assert_array_equal(out.get(), np.arange(limit))


def test_an_array_on_another_queue_sees_the_launch(device, program, held_up):
    queue = cl.CommandQueue(device.context)
    x = cla.to_device(queue, np.ones(1000, np.float32))
    host = np.empty(1000, np.float32)
    with held_up():
        program.scale(1000, x, 3)
        read = cl.enqueue_copy(queue, host, x.data, is_blocking=False)
    read.wait()
    assert (host == 3).all()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda p, x, n: p.scale(4, x), TypeError, r"2 arguments \(x, factor\)"),
        (lambda p, x, n: p.scale(9, x, 1), ValueError, "8 rows at most"),
        (lambda p, x, n: p.scale(4, np.ones(8), 1), TypeError, "device.array"),
        (lambda p, x, n: p.scale(1, n, 1), TypeError, "float32, not int32"),
        (lambda p, x, n: p.scale(4, x, "1"), TypeError, "factor of scale"),
        (lambda p, x, n: p.scale(4, x[1:], 1), ValueError, "start where its buffer does"),
        (lambda p, x, n: p.scale((2, 2), x, 1), TypeError, "whole number"),
        (lambda p, x, n: p.scale(4, x, 1, local=(2, 2)), ValueError, "one dimension"),
        (lambda p, x, n: p.positives(n, x, x, n), ValueError, "limit="),
        (lambda p, x, n: p.places(n, n), TypeError, "SL_COUNT"),
        (lambda p, x, n: p.places(5, n, local=2), ValueError, "multiple"),
        (lambda p, x, n: p.places((1, 1, 1, 1), n), ValueError, "one to three"),
        (lambda p, x, n: p.places(1, n, local=p.places.work_group + 1), ValueError, "at most"),
        (lambda p, x, n: p.reverse(4, n, 16), TypeError, "LocalMemory"),
        (lambda p, x, n: p.reverse(4, n, cl.LocalMemory(2**30)), ValueError, "bytes of local memory"),
        (lambda p, x, n: p.numbers(1, x, 256, 0, 0, 0), ValueError, "cannot hold 256"),
        (lambda p, x, n: p.numbers(1, x, 0.5, 0, 0, 0), TypeError, "whole number"),
        (lambda p, x, n: p.numbers(1, x, 0, 0, (1, 2), 0), TypeError, "NumPy value"),
        (lambda p, x, n: p.padded(2, x[:6].reshape(2, 3)), TypeError, "rows of 4"),
    ],
)
def test_bad_launches_are_refused(device, program, call, error, words):
    with pytest.raises(error, match=words):
        call(program, ones(device, 8), device.empty(1, np.int32))


def test_a_replay_follows_the_data_and_the_counts_that_are_there_now(device, program):
    x, kept, count = ones(device, 50_000), device.empty(50_000), device.empty(1, np.int32)
    with device.record() as steps:
        device.fill_many([(count, 0), (kept, 0)])
        program.positives(len(x), x, kept, count)
        program.scale(count, kept, 2)
        result = sl.bitonic_sort(kept)
    assert (result.get() == 2).all()
    for seed in range(3):
        host = np.random.default_rng(seed).normal(size=len(x)).astype(np.float32)
        x.set(host)
        sl.bitonic_sort(x)  # other work must not take the recording's temporary buffers or arguments
        steps.replay()
        np.testing.assert_array_equal(result.get(), np.sort(2 * host.clip(0)))


def test_refinement_can_be_recorded_and_a_replay_profiled(device):
    cube = sl.shapes.cube()
    refiner, points = sl.Refiner(cube, 3, device=device), device.array(cube.points.astype(np.float32))
    before = refiner(points).get()
    with device.record() as steps:
        fine = refiner(points)
    points.set(2 * points.get())
    with sl.profile() as profile:
        steps.replay()
    np.testing.assert_array_equal(fine.get(), 2 * before)
    assert len(profile.events) == len(steps) >= 1


def test_a_recording_leaves_out_other_threads(device, program):
    x, y = ones(device, 4), ones(device, 4)
    with device.record() as steps:
        program.scale(4, x, 2)
        thread = threading.Thread(target=program.scale, args=(4, y, 2))
        thread.start()
        thread.join()
    steps.replay()
    assert (x.get()[0], y.get()[0]) == (4, 2)


def test_results_on_the_host_cannot_be_recorded(device):
    with pytest.raises(sl.DeviceError, match="Use device arrays"), device.record() as steps:
        sl.bitonic_sort([2, 1], device=device)
    with pytest.raises(sl.DeviceError, match="without an error"):
        steps.replay()
