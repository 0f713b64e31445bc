import itertools

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import subdivlab as sl
from subdivlab.compute.network import network, passes

KEY_TYPES = ["i4", "u4", "f4", "i8", "u8", "f8"]
LENGTHS = [0, 1, 2, 3, 7, 8, 9, 100, 128, 129, 1000, 2048, 4097, 20_000, 70_001]


def awkward_keys(shape, dtype, seed=0):
    """Any bit patterns, so NaNs of both signs too, mixed with many ties and the type's extremes."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    keys = rng.integers(0, 256, (*shape, dtype.itemsize), np.uint8).view(dtype)[..., 0]
    if dtype.kind == "f":
        special = [0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan, 1, np.finfo(dtype).smallest_subnormal]
    else:
        special = [0, 1, np.iinfo(dtype).min, np.iinfo(dtype).max]
    return np.where(rng.random(shape) < 0.3, rng.choice(np.array(special, dtype), shape), keys)


def bits(array):
    return array.view(f"u{array.itemsize}")


def check_pairs(keys, device, descending=False, **options):
    order = np.argsort(keys, kind="stable")[..., :: -1 if descending else 1]
    places = np.broadcast_to(np.arange(keys.shape[-1], dtype=np.int32), keys.shape)
    found_keys, found_places = sl.bitonic_sort(keys, places, descending, device=device, **options)
    np.testing.assert_array_equal(found_places, order)
    np.testing.assert_array_equal(bits(found_keys), bits(np.take_along_axis(keys, order, -1)))


@pytest.mark.parametrize("dtype", KEY_TYPES)
def test_keys_come_out_as_numpy_sorts_them_with_their_bits_intact(device, dtype):
    for length in LENGTHS:
        keys = awkward_keys((length,), dtype, length)
        found = sl.bitonic_sort(keys, device=device)
        np.testing.assert_array_equal(found, np.sort(keys), strict=True)
        np.testing.assert_array_equal(np.sort(bits(found)), np.sort(bits(keys)))
        np.testing.assert_array_equal(bits(sl.bitonic_sort(keys, descending=True, device=device)), bits(found)[::-1])


@pytest.mark.parametrize("dtype", ["f4", "i4", "f8"])
def test_pairs_are_sorted_stably_and_descending_is_the_exact_reverse(device, dtype):
    for length, descending in itertools.product(LENGTHS, [False, True]):
        check_pairs(awkward_keys((length,), dtype, length), device, descending)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(rows=st.integers(0, 40), bits=st.floats(0, 13), descending=st.booleans())
def test_each_row_is_sorted_on_its_own(either, rows, bits, descending):
    check_pairs(awkward_keys((rows, int(2**bits)), "f4", rows), either, descending)


def test_a_stage_can_take_several_global_merges(either):
    check_pairs(awkward_keys((600_001,), "f4"), either)


def test_leading_axes_are_all_rows(device):
    check_pairs(awkward_keys((2, 3, 50), "f4"), device)


@pytest.mark.parametrize("work_group", [1, 3, 64])
def test_the_work_group_does_not_change_the_result(device, work_group):
    with sl.profile() as profile:
        check_pairs(awkward_keys((2, 20_000), "f4"), device, work_group=work_group)
    assert {event.local for event in profile.events if event.kind == "kernel"} == {(work_group, 1)}


def test_values_may_be_records_or_rows(device):
    keys = awkward_keys((9000,), "f4")
    order = np.argsort(keys, kind="stable")
    records = np.zeros(len(keys), [("id", "i8"), ("box", "f4", 6), ("flag", "?")])
    records["id"] = np.arange(len(keys))
    for values in records, np.arange(3.0 * len(keys)).reshape(-1, 3):
        np.testing.assert_array_equal(sl.bitonic_sort(keys, values, device=device)[1], values[order], strict=True)


def test_device_slices_are_sorted_into_new_device_arrays_without_waiting(device, held_up):
    keys, values = awkward_keys((40_010,), "f4"), np.arange(80_000, dtype=np.int32)
    on_device = device.array(keys), device.array(values)
    sl.bitonic_sort(on_device[0][10:], on_device[1][::2])
    with held_up():
        found = sl.bitonic_sort(on_device[0][10:], on_device[1][::2])
    np.testing.assert_array_equal(found[1].get(), values[::2][np.argsort(keys[10:], kind="stable")])
    np.testing.assert_array_equal(on_device[0].get(), keys)
    np.testing.assert_array_equal(
        sl.bitonic_sort(on_device[0][:7], on_device[1][5:12])[1].get(), 5 + keys[:7].argsort(stable=True)
    )


def test_other_byte_orders_and_strides_are_accepted(device):
    keys = np.arange(20, dtype=">i4")[::-2]
    assert sl.bitonic_sort(keys, device=device).tolist() == list(range(1, 20, 2))


@pytest.mark.parametrize(
    ("arguments", "options", "error", "words"),
    [
        ([np.zeros(3, np.int16)], {}, TypeError, "32- or 64-bit"),
        ([["a"]], {}, TypeError, "real numbers"),
        ([3.0], {}, ValueError, "single number"),
        ([[1, 2], [1, 2, 3]], {}, ValueError, r"\(2,\).*\(3,\)"),
        ([[1, 2], [None, {}]], {}, TypeError, "objects"),
        ([[1, 2]], {"work_group": 0}, ValueError, "from 1 up"),
        ([[1, 2]], {"work_group": 10**6}, ValueError, "at most"),
        ([np.broadcast_to(np.float32(0), 2**31 + 1)], {}, sl.TooLargeError, "too long"),
    ],
)
def test_bad_input_is_named(device, arguments, options, error, words):
    with pytest.raises(error, match=words):
        sl.bitonic_sort(*arguments, device=device, **options)


@pytest.mark.parametrize("length", range(1, 14))
def test_the_drawn_network_sorts_every_sequence_of_zeros_and_ones(length):
    data = np.arange(2**length) >> np.arange(length)[:, None] & 1
    for _, low, high in network(length):
        assert len({*low, *high}) == 2 * len(low)
        data[low], data[high] = np.minimum(data[low], data[high]), np.maximum(data[low], data[high])
    assert (np.diff(data, axis=0) >= 0).all()


def test_passes_fuse_many_steps():
    assert len(list(network(2**16))) == 16 * 17 // 2
    assert [each.kernel for each in passes(2**16, 12, 4)] == ["local_sort", *["global_merge", "local_merge"] * 4]
