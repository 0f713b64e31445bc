import gc

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
import pytest

import subdivlab as sl
from subdivlab.compute import memory
from subdivlab.compute.call import Call
from subdivlab.compute.device import runtime_of
from subdivlab.compute.rows import move_rows
from tests.twins import twin

FLOAT = np.dtype(np.float32)
HOST = np.arange(2 * 3 * 8 * 5, dtype=np.float32).reshape(2, 3, 8, 5)
SLICES = [np.s_[:], np.s_[1:], np.s_[1, 1:, 2:], np.s_[:, ::2, ::-3, 1:4], np.s_[0, 0, :, 2], np.s_[..., ::2]]


def copied(device, array, out=None, strided=False):
    """The smallest call that there can be."""
    with Call(runtime_of(device), array) as call:
        target = call.output(array.shape, FLOAT, out, strided=strided)
        move_rows(runtime_of(device), call.input(array, FLOAT, strided=strided), target)
        return call.results()[0]


@pytest.mark.parametrize("strided", [False, True])
@pytest.mark.parametrize("part", SLICES)
def test_any_slice_can_be_read_and_written_on_either_side(device, part, strided):
    expected = np.zeros_like(HOST)
    expected[part] = HOST[part]
    for source in HOST[part], device.array(HOST)[part]:
        result = copied(device, source, strided=strided)
        assert type(result) is type(source)
        np.testing.assert_array_equal(result if isinstance(result, np.ndarray) else result.get(), HOST[part])
        on_host, on_device = np.zeros_like(HOST), device.array(np.zeros_like(HOST))
        copied(device, source, on_host[part], strided)
        copied(device, source, on_device[part], strided)
        np.testing.assert_array_equal(on_host, expected)
        np.testing.assert_array_equal(on_device.get(), expected)


def test_other_types_are_converted(device):
    np.testing.assert_array_equal(copied(device, device.array(HOST.astype(np.int16))).get(), HOST, strict=True)


def test_an_output_may_overlap_its_input(device):
    host = np.arange(100_000, dtype=np.float32)
    array, expected = device.array(host), np.r_[0, host[:-1]]
    copied(device, array[:-1], array[1:])
    copied(device, host[:-1], host[1:])
    np.testing.assert_array_equal(array.get(), expected)
    np.testing.assert_array_equal(host, expected)


def test_a_call_waits_on_the_device_for_an_array_on_another_queue(device, held_up):
    queue = cl.CommandQueue(device.context)
    array, later = cla.to_device(queue, np.zeros_like(HOST)), cla.to_device(queue, HOST)
    copied(device, array)
    with held_up(queue):
        cl.enqueue_copy(queue, array.data, later.data)
        result = copied(device, array)
        device.queue.flush()
    np.testing.assert_array_equal(result.get(), HOST)


def test_an_array_of_another_context_is_refused_with_advice(device):
    context = cl.Context([device.handle])
    array = cla.to_device(cl.CommandQueue(context), HOST)
    with pytest.raises(sl.DeviceError, match=r"device=array\.queue"):
        copied(device, array)


def test_a_host_input_may_change_as_soon_as_the_call_returns(device):
    host, out = HOST.copy(), device.empty(HOST.shape)
    copied(device, host, out)
    host[:] = 0
    np.testing.assert_array_equal(out.get(), HOST)


def test_a_later_call_never_changes_an_earlier_result_or_a_view_of_it(device):
    first = copied(device, np.full(200_000, 1, np.float32))
    view = copied(device, np.full(200_000, 2, np.float32))[::2]
    gc.collect()
    for _ in range(4):
        copied(device, np.full(200_000, 3, np.float32))
    runtime_of(device).memory.release()
    assert (first == 1).all()
    assert (view == 2).all()


def test_a_dropped_result_gives_its_memory_to_the_next(device):
    runtime_of(device).memory.release()
    addresses = {copied(device, np.ones(200_000, np.float32)).ctypes.data for _ in range(10)}
    assert len(addresses) < 10


@pytest.mark.parametrize(
    ("out", "error", "words"),
    [
        ([0.0], TypeError, "not list"),
        (np.zeros(3, np.float32), ValueError, "must have shape"),
        (np.zeros(HOST.shape), ValueError, "type float32"),
        (np.broadcast_to(np.float32(0), HOST.shape), ValueError, "read-only"),
    ],
)
def test_a_bad_out_is_named(device, out, error, words):
    with pytest.raises(error, match=words):
        copied(device, HOST, out)


@pytest.fixture
def pools(device, monkeypatch):
    """A new device's memory, which keeps one idle megabyte."""
    monkeypatch.setattr(memory, "MOST_IDLE_BYTES", 2**20)
    return runtime_of(twin.__wrapped__(device, idle_memory_share=0)).memory


def test_a_repeated_call_may_start_with_a_tiny_buffer_but_tiny_calls_alone_free_the_rest(pools):
    held_after_first = []
    for _ in range(3):
        buffers = [pools.buffer(100)]
        held_after_first.append(pools._buffers.managed_bytes)
        buffers += [pools.buffer(3 * 2**20) for _ in range(4)]
        del buffers
    assert min(held_after_first[1:]) > 12 * 2**20
    for _ in range(1000):
        pools.buffer(100)
    assert pools._buffers.managed_bytes < 2**20


def test_uploads_do_not_wait_and_hold_what_their_array_held_at_the_time(device, held_up):
    gpu = twin(device, "gpu")
    pools = runtime_of(gpu).memory
    source = np.zeros((3, 2), np.int32).T
    buffers = []
    with held_up(gpu.queue):
        for _ in range(300):
            source += np.arange(6, dtype=np.int32).reshape(2, 3)
            buffers.append(pools.upload(source))
    back = np.empty((300, 6), np.int32)
    for row, buffer in zip(back, buffers, strict=True):
        pools.read(row, buffer)
    assert (back == np.outer(np.arange(1, 301), np.arange(6))).all()


def test_a_repeated_call_reuses_its_buffers_and_a_small_one_frees_them(pools):
    for _ in range(2):  # the smallest comes first, as when the limit surface is evaluated
        buffers = [pools.buffer(2**20)]
        held_after_first = pools._buffers.managed_bytes
        buffers += [pools.buffer(3 * 2**20) for _ in range(4)]
        del buffers
    assert held_after_first > 12 * 2**20
    pools.buffer(100)
    assert pools._buffers.managed_bytes < 2**20
