"""The sort row of the speed table: float32 keys with int32 values."""

import importlib.util

import numpy as np
from pyopencl.bitonic_sort import BitonicSort

import subdivlab as sl
from benchmarks.report import best, heading, row

LENGTHS = [2**bits for bits in range(12, 25, 2)]


def run(device, chosen):
    """`chosen`, the cages, plays no part."""
    heading("Sort pairs")
    for length in LENGTHS:
        compare(device, length)


def compare(device, length):
    keys, values = np.random.default_rng(0).random(length, np.float32), np.arange(length, dtype=np.int32)
    gpu, case = device.kind != "cpu", f"{length:,} pairs"
    given = (device.array(keys), device.array(values)) if gpu else (keys, values)
    ours = best(lambda: sl.bitonic_sort(*given, device=device), device)

    # The peer sorts in place and is spared all copies. A network does the same work whatever the order of its input.
    peer, arrays = BitonicSort(device.context), (device.array(keys), device.array(values))
    row(case, ours, best(lambda: peer(*arrays), device, least=2), "PyOpenCL's BitonicSort", must=2)
    if not gpu:
        row(case, ours, best(lambda: values[keys.argsort()], least=2), "NumPy's argsort")
    elif importlib.util.find_spec("torch") and (torch := importlib.import_module("torch")).cuda.is_available():
        tensor = torch.from_numpy(keys).cuda()
        row(case, ours, best(lambda: (torch.sort(tensor), torch.cuda.synchronize())), "torch.sort")
