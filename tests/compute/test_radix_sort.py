import numpy as np
import pytest
from numpy.testing import assert_array_equal

from subdivlab.compute.device import runtime_of
from subdivlab.compute.radix_sort import sorted_pairs


@pytest.mark.parametrize("count", [1, 300, 40_001])
@pytest.mark.parametrize("largest_key", [0, 5, 4096, 2**23, 2**32 - 1])
def test_pairs_come_in_the_order_of_a_stable_sort(device, count, largest_key):
    keys = np.random.default_rng(0).integers(largest_key, size=count, dtype=np.uint32, endpoint=True)
    keys[0] = largest_key
    pairs = device.array(keys), device.array(np.arange(count, dtype=np.int32))
    found_keys, order = sorted_pairs(runtime_of(device), *pairs, largest_key)
    assert_array_equal(order.get(), keys.argsort(kind="stable"))
    assert_array_equal(found_keys.get(), np.sort(keys))
