"""Sorting float32 keys with int32 values, beside PyOpenCL's BitonicSort and the usual sort on this kind of device."""

import numpy as np
from pyopencl.bitonic_sort import BitonicSort

import subdivlab as sl
from benchmarks.peers import optional_module
from benchmarks.report import Comparison, best, heading, row

LENGTHS = [2**bits for bits in range(12, 25, 2)]


def run(device, chosen):
    """`chosen`, the cages, plays no part."""
    on_gpu = device.kind != "cpu"
    usual_name = "torch.sort" if on_gpu else "NumPy"
    beside_pyopencl = []
    beside_usual = []
    for length in LENGTHS:
        case = f"{length:,} pairs"
        keys = np.random.default_rng(0).random(length, np.float32)
        values = np.arange(length, dtype=np.int32)
        usual = time_torch(keys) if on_gpu else time_numpy(keys, values)
        ours = time_ours(device, keys, values)
        pyopencl = time_pyopencl(device, keys, values)
        beside_pyopencl.append(Comparison(case, ours, pyopencl, "PyOpenCL"))
        beside_usual.append(Comparison(case, ours, usual, usual_name))

    heading("Sort pairs, beside PyOpenCL")
    for comparison in beside_pyopencl:
        row(*comparison, must=2)
    heading(f"Sort pairs, beside {usual_name}")
    for comparison in beside_usual:
        row(*comparison)


def time_ours(device, keys, values):
    if device.kind != "cpu":
        keys = device.array(keys)
        values = device.array(values)
    return best(lambda: sl.bitonic_sort(keys, values, device=device), device)


def time_pyopencl(device, keys, values):
    """It sorts in place, and is spared all copies: a sorting network does the same work on input that is sorted."""
    sort = BitonicSort(device.context)
    keys = device.array(keys)
    values = device.array(values)
    return best(lambda: sort(keys, values), device, least=1)


def time_numpy(keys, values):
    return best(lambda: values[keys.argsort()], least=2)


def time_torch(keys):
    """None without PyTorch and CUDA. The indices that `torch.sort` returns stand for the values."""
    torch = optional_module("torch")
    if not torch or not torch.cuda.is_available():
        return None
    tensor = torch.from_numpy(keys).cuda()

    def sort():
        result = torch.sort(tensor)
        torch.cuda.synchronize()
        return result

    return best(sort)
