"""The sort row of the speed table: float32 keys with int32 values."""

import importlib.util

import numpy as np
from pyopencl.bitonic_sort import BitonicSort

import subdivlab as sl
from benchmarks.report import best, heading, row

LENGTHS = [2**bits for bits in range(12, 25, 2)]


def run(device, chosen):
    """`chosen`, the cages, plays no part."""
    times = {length: compare(device, length) for length in LENGTHS}
    for number, peer in enumerate(["PyOpenCL", "NumPy" if device.kind == "cpu" else "torch.sort"], 1):
        heading(f"Sort pairs, beside {peer}")
        for length, each in times.items():
            row(f"{length:,} pairs", each[0], each[number], peer, must=2 if number == 1 else None)


def compare(device, length):
    """Our time, that of PyOpenCL's BitonicSort, and that of the usual sort on this kind of device."""
    keys, values = np.random.default_rng(0).random(length, np.float32), np.arange(length, dtype=np.int32)
    gpu, usual = device.kind != "cpu", None
    given = (device.array(keys), device.array(values)) if gpu else (keys, values)
    if not gpu:
        usual = best(lambda: values[keys.argsort()], least=2)
    elif importlib.util.find_spec("torch") and (torch := importlib.import_module("torch")).cuda.is_available():
        tensor = torch.from_numpy(keys).cuda()
        usual = best(lambda: (torch.sort(tensor), torch.cuda.synchronize()))

    # The peer sorts in place and is spared all copies. A network does the same work whatever the order of its input.
    peer, arrays = BitonicSort(device.context), (device.array(keys), device.array(values))
    ours = best(lambda: sl.bitonic_sort(*given, device=device), device)
    return ours, best(lambda: peer(*arrays), device, least=1), usual
