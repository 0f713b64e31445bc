import numpy as np
import pytest

from subdivlab.compute.device import runtime_of


@pytest.mark.parametrize("shape", [(5,), (4096,), (65_537,), (4099, 3)])
def test_arrays_of_any_size_are_written_and_read_whole(either, shape):
    memory = runtime_of(either).memory
    array = np.random.default_rng(0).integers(2**31, size=shape, dtype=np.int32)
    buffer = memory.buffer(array.nbytes)
    memory.write(buffer, array)
    from_second_row = np.zeros_like(array[1:])
    memory.read(from_second_row, buffer, start=array.strides[0])
    np.testing.assert_array_equal(from_second_row, array[1:])
