"""Sorting pairs whose keys have few bits (kernels/compute/radix_sort.cl)."""

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.launches import divided_up
from subdivlab.compute.runtime import Runtime
from subdivlab.compute.scan import scan
from subdivlab.compute.sort import sort
from subdivlab.compute.structs import pack, struct

RADIX_PASS = struct(
    "RadixPass", count=np.int32, run_length=np.int32, run_count=np.int32, shift=np.int32, digit_values=np.int32
)
_PAIRS_FOR_EACH_COUNT = 4  # in a run, so that the counts cost little beside the pairs


def sorted_pairs(runtime: Runtime, keys: cla.Array, values: cla.Array, largest_key: int) -> tuple[cla.Array, cla.Array]:
    """uint32 `keys` in order, with their int32 `values`. Both are whole arrays, and equal keys keep their order."""
    most_bits = runtime.tuning.most_radix_bits
    if not most_bits:
        keys, values = sort(runtime, keys, values, plain=True)
        return keys, values

    count_digits, place_by_digit = (
        runtime.kernel("compute/radix_sort.cl", name, 1, MOST_DIGIT_BITS=most_bits)
        for name in ("count_digits", "place_by_digit")
    )
    count = len(keys)
    key_bits = max(largest_key.bit_length(), 1)
    digit_bits = divided_up(key_bits, divided_up(key_bits, most_bits))  # the same in each pass
    run_length = _PAIRS_FOR_EACH_COUNT * 2**most_bits
    run_count = divided_up(count, run_length)
    sizes = {"count": count, "run_length": run_length, "run_count": run_count}
    counts = runtime.empty(2**digit_bits * run_count + 1, np.int32)
    for shift in range(0, key_bits, digit_bits):
        given = {"step": pack(RADIX_PASS, **sizes, shift=shift, digit_values=2**digit_bits), "keys": keys.base_data}
        count_digits.run(run_count, **given, counts=counts.base_data)
        scan(runtime, counts)
        sorted_keys = runtime.empty(count, np.uint32)
        sorted_values = runtime.empty(count, np.int32)
        place_by_digit.run(
            run_count,
            **given,
            values=values.base_data,
            starts=counts.base_data,
            sorted_keys=sorted_keys.base_data,
            sorted_values=sorted_values.base_data,
        )
        keys, values = sorted_keys, sorted_values
    return keys, values
