import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from subdivlab.compute.device import runtime_of
from subdivlab.compute.scan import scan, total_of
from tests.twins import twin


@pytest.fixture(params=["cpu", "gpu"])
def device(device, request):
    return twin(device, request.param)


@pytest.mark.parametrize("count", [0, 1, 16, 17, 4096, 4097, 2**15, 100_001])
@pytest.mark.parametrize("row_shape", [(), (4,)])
def test_each_row_becomes_the_sum_of_those_before_it(device, count, row_shape):
    values = np.random.default_rng(count).integers(9, size=(count + 1, *row_shape), dtype=np.int32)
    scanned = device.array(values)
    scan(runtime_of(device), scanned)
    assert_array_equal(scanned.get(), np.cumsum(values, axis=0) - values)
    assert_array_equal(total_of(runtime_of(device), scanned), values[:-1].sum(axis=0))


def test_runs_grow_when_there_would_be_too_many_blocks(device):
    device = twin(device, device.kind, scan_run=1, scan_group=3)
    values = np.random.default_rng(0).integers(9, size=20_000, dtype=np.int32)
    scanned = device.array(values)
    scan(runtime_of(device), scanned)
    assert_array_equal(scanned.get(), np.cumsum(values) - values)


def test_a_sum_that_is_too_large_does_not_wrap(device):
    scanned = device.array(np.full(70_000, 2**16, np.int32))
    scan(runtime_of(device), scanned)
    assert total_of(runtime_of(device), scanned) == 2**31 - 1


def test_real_numbers_are_added_too(device):
    values = np.random.default_rng(0).random(40_000, np.float32)
    scanned = device.array(values)
    scan(runtime_of(device), scanned)
    assert_allclose(scanned.get()[1:], np.cumsum(values[:-1], dtype=float), rtol=1e-4)
