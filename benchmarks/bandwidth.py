"""Large fills and copies beside the driver's own copy of as many bytes."""

import math

import numpy as np
import pyopencl as cl

from benchmarks.report import best, heading, row

POINT_BYTES = 3 * np.dtype(np.float32).itemsize
RECORD = np.dtype([("transform", "f4", (3, 4)), ("ids", "i4", 4)])
CPU_BYTES = 2**28
GPU_BYTES = 2**30
PEER = "clEnqueueCopyBuffer"


def run(device, chosen):
    """`chosen`, the cages, plays no part."""
    size = buffer_bytes(device)
    target = device.empty(size, np.uint8)
    source = device.empty(size, np.uint8)
    device.fill(source, 1)
    peer = best(lambda: cl.enqueue_copy(device.queue, target.data, source.data, byte_count=size), device)

    # The same two buffers, seen as rows of other sizes.
    target_points = target.view(np.float32).reshape(-1, 3)
    source_points = source.view(np.float32).reshape(-1, 3)
    target_records = target.view(RECORD)
    source_records = source.view(RECORD)

    # An indirect call reads its number of rows from the device.
    count = device.array(np.array([len(target_records)], np.int32))
    shuffled = device.array(np.random.default_rng(0).permutation(len(target_records)).astype(np.int32))
    record = np.array((np.eye(3, 4), range(4)), RECORD)
    cases = {
        "fill bytes": lambda: device.fill(target, 7),
        "fill 12-byte rows, from row 1": lambda: device.fill(target_points[1:], [1, 2, 3]),
        "fill 64-byte records, indirect": lambda: device.fill(target_records, record, count),
        "copy bytes": lambda: device.copy(target, source),
        "copy bytes, shifted by one": lambda: device.copy(target[1:], source[:-1]),
        "copy 12-byte rows, shifted by one": lambda: device.copy(target_points[1:], source_points[:-1]),
        "copy 64-byte records, indirect": lambda: device.copy(target_records, source_records, count),
    }
    heading(f"Fill and copy {size / 1e6:.0f} MB, which the driver copies at {size / peer / 1e9:.0f} GB/s")
    for case, call in cases.items():
        row(case, best(call, device), peer, PEER, must=0.8)
    gather = best(lambda: device.copy(target_records, source_records, indices=shuffled), device)
    row("gather 64-byte records at random", gather, peer, PEER)


def buffer_bytes(device):
    """A size that the device can allocate, and that holds a whole number of points and of records."""
    wanted = CPU_BYTES if device.kind == "cpu" else GPU_BYTES
    size = min(wanted, device.limits.largest_buffer // 2)
    return size - size % math.lcm(POINT_BYTES, RECORD.itemsize)
