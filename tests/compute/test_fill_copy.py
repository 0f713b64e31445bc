import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import subdivlab as sl

INSTANCE = np.dtype([("transform", "f4", (3, 4)), ("surface", "i4"), ("mask", "u4"), ("user", "u8")])
ROWS = [("u1", ()), ("u1", (7,)), ("f2", (3,)), ("f4", ()), ("f4", (3,)), ("c16", (2, 2)), (INSTANCE, ())]
cases = settings(max_examples=60, deadline=None, derandomize=True, database=None)
seeds = st.integers(0, 2**32)


def noise(rng, rows, dtype, row_shape):
    dtype = np.dtype(dtype)
    return rng.integers(0, 256, (rows, *row_shape, dtype.itemsize), np.uint8).view(dtype)[..., 0]


def some_slice(rng, rows):
    return slice(int(rng.integers(rows // 2)), None, int(rng.choice([1, 1, 1, 3, -1])))


def some_count(rng, device, most):
    """A count in one of its three forms, and the number of rows that it stands for."""
    form, count = rng.integers(3), int(rng.integers(most + 1))
    if form == 2:
        count = int(rng.integers(-2, 2 * most + 1))
        return device.array(np.array([9, count], np.int32))[1:], min(max(count, 0), most)
    return (count, count) if form else (None, most)


@cases
@given(seed=seeds, kind=st.sampled_from(ROWS), rows=st.sampled_from([2, 9, 300, 70_000]), whole_row=st.booleans())
def test_fill_sets_the_counted_rows_of_a_slice_and_nothing_else(either, seed, kind, rows, whole_row):
    rng = np.random.default_rng(seed)
    host, part = noise(rng, rows, *kind), some_slice(rng, rows)
    value = noise(rng, 1, kind[0], kind[1] if whole_row else ())[0]
    array, (count, number) = either.array(host), some_count(rng, either, len(host[part]))
    either.fill(array[part], value, count)
    host[part][:number] = value
    assert array.get().tobytes() == host.tobytes()


@cases
@given(seed=seeds, kind=st.sampled_from(ROWS), rows=st.sampled_from([2, 9, 300, 70_000]), overlap=st.booleans())
def test_copy_moves_the_counted_rows_between_slices(either, seed, kind, rows, overlap):
    rng = np.random.default_rng(seed)
    host, other, to, origin = *(noise(rng, rows, *kind) for _ in "ab"), some_slice(rng, rows), some_slice(rng, rows)
    target, most = either.array(host), min(len(host[to]), len(host[origin]))
    source, other = (target, host.copy()) if overlap else (either.array(other), other)
    count, number = some_count(rng, either, most)
    either.copy(target[to], source[origin], most if count is None else count)
    host[to][:number] = other[origin][:number]
    assert target.get().tobytes() == host.tobytes()


@cases
@given(seed=seeds, kind=st.sampled_from(ROWS[4:]), rows=st.sampled_from([2, 300, 20_000]), overlap=st.booleans())
def test_copy_gathers_and_skips_device_indices_that_are_out_of_range(either, seed, kind, rows, overlap):
    rng = np.random.default_rng(seed)
    host, other = noise(rng, rows, *kind), noise(rng, rows + 5, *kind)
    target = either.array(host)
    source, other = (target, host.copy()) if overlap else (either.array(other), other)
    indices = rng.integers(-3, len(other) + 3, rows).astype(np.int32)
    count, number = some_count(rng, either, rows - 1)
    either.copy(target[1:], source, count, either.array(indices)[1:])
    valid = np.flatnonzero((indices[1 : number + 1] >= 0) & (indices[1 : number + 1] < len(other))) + 1
    host[valid] = other[indices[valid]]
    assert target.get().tobytes() == host.tobytes()


@pytest.mark.parametrize("shift", [1, 2, 3, 4, 16])
def test_bytes_are_copied_at_any_distance(either, shift):
    host = noise(np.random.default_rng(0), 1000, "u1", ())
    target = either.array(np.zeros_like(host))
    either.copy(target[5:], either.array(host)[5 + shift :])
    np.testing.assert_array_equal(target.get(), np.r_[[0] * 5, host[5 + shift :], [0] * shift])


def test_a_source_and_indices_may_be_on_the_host(device):
    target = device.array(np.zeros(5, np.int32))
    device.copy(target[1:], np.array([7, 8, 9], np.int32), indices=[2, 2, 0])
    assert target.get().tolist() == [0, 9, 9, 7, 0]


def test_huge_device_indices_do_not_wrap_round(device):
    target, source = device.array(np.zeros(3, np.int32)), device.array(np.arange(1, 4, dtype=np.int32))
    device.copy(target, source, indices=device.array(np.array([2**32, 2**64 - 1, 2], np.uint64)))
    assert target.get().tolist() == [0, 0, 3]


def test_indices_may_be_the_target_itself(device):
    order = np.random.default_rng(0).permutation(5000).astype(np.int32)
    target = device.array(order)
    device.copy(target[1:], device.array(order), indices=target[:-1])
    np.testing.assert_array_equal(target.get()[1:], order[order[:-1]])


@pytest.mark.parametrize(
    ("dtype", "count", "rows"),
    [("u4", 2**32 - 1, 4), ("i8", 2**32 + 1, 4), ("i8", -5, 0), ("u8", 2**63 + 1, 4), ("u8", 3, 3)],
)
def test_device_counts_of_every_type_are_clamped(device, dtype, count, rows):
    array = device.array(np.zeros(6, np.int32))
    device.fill(array[:4], 1, device.array(np.array([count], dtype)))
    assert array.get().tolist() == [1] * rows + [0] * (6 - rows)


def test_a_count_may_lie_in_the_array_that_it_fills(device):
    array = device.array(np.full(1_000_000, 900_000, np.int32))
    device.fill(array, 0, array[:1])
    assert np.count_nonzero(array.get()) == 100_000


def test_many_small_arrays_are_filled_in_one_launch(either):
    rng = np.random.default_rng(1)
    hosts = [noise(rng, int(rng.integers(3, 200)), *ROWS[i % len(ROWS)]) for i in range(100)]
    arrays, values = [either.array(host) for host in hosts], [host[0].copy() for host in hosts]
    with sl.profile() as profile:
        either.fill_many([(array[1:-1], value) for array, value in zip(arrays, values, strict=True)])
    assert [event.name for event in profile.events if event.kind == "kernel"] == ["fill_many"]
    for host, array, value in zip(hosts, arrays, values, strict=True):
        host[1:-1] = value
        assert array.get().tobytes() == host.tobytes()


def test_fill_many_keeps_its_order_and_takes_any_number_and_size(device):
    host = np.zeros(200_000, np.int32)
    array = device.array(host)
    parts = [slice(9), slice(None), slice(0, 0), *(slice(i, i + 1) for i in range(300)), slice(5, 50), slice(8, 900, 2)]
    device.fill_many((array[part], value) for value, part in enumerate(parts))
    for value, part in enumerate(parts):
        host[part] = value
    np.testing.assert_array_equal(array.get(), host)


def test_empty_and_zero_dimensional_arrays_work(device):
    empty, single = device.empty((0, 3)), device.array(np.float32(1))
    device.fill(empty, 1)
    device.copy(empty, empty)
    device.fill(single, 5)
    assert single.get() == 5


def test_records_take_tuples_and_zero(device):
    array = device.empty(3, [("id", "i4"), ("t", "f4")])
    device.fill(array, 0)
    device.fill(array, (-1, np.inf), 2)
    assert array.get().tolist() == [(-1, np.inf), (-1, np.inf), (0, 0)]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda d, a: d.fill(np.zeros(3), 0), TypeError, "device array"),
        (lambda d, a: d.fill(a, 1.5), ValueError, "cannot hold the value 1.5"),
        (lambda d, a: d.fill(d.empty(1), "3"), ValueError, "not a real number"),
        (lambda d, a: d.fill(a, 2**40), ValueError, "cannot hold"),
        (lambda d, a: d.fill(a, np.int64(2**40)), ValueError, "cannot hold"),
        (lambda d, a: d.fill(a, [1, 2]), ValueError, r"rows of shape \(3,\)"),
        (lambda d, a: d.fill(a, 0, 5), ValueError, "4 rows at most"),
        (lambda d, a: d.fill(a, 0, -1), ValueError, "from 0 up"),
        (lambda d, a: d.fill(a, 0, 2.0), TypeError, "whole number"),
        (lambda d, a: d.fill(a, 0, a), ValueError, "one aligned element"),
        (lambda d, a: d.fill(a, 0, d.empty(1)), TypeError, "integer, not float32"),
        (lambda d, a: d.fill(a[:, ::2], 0), ValueError, "in one piece"),
        (lambda d, a: d.fill_many([a]), TypeError, "item 0"),
        (lambda d, a: d.copy(a, d.empty((4, 3))), TypeError, "does not convert"),
        (lambda d, a: d.copy(a, a[:, :2]), ValueError, "Rows of source"),
        (lambda d, a: d.copy(a[1:], a), ValueError, "target has 3"),
        (lambda d, a: d.copy(a, a[1:], 4), ValueError, "3 rows at most"),
        (lambda d, a: d.copy(a, a, indices=[0, 4]), ValueError, r"indices\[1\] is 4"),
        (lambda d, a: d.copy(a, a, indices=[0.5]), TypeError, "integers"),
    ],
)
def test_bad_input_is_named(device, call, error, words):
    with pytest.raises(error, match=words):
        call(device, device.empty((4, 3), np.int32))
