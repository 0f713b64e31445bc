"""Large fills and copies beside the driver's own copy of as many bytes."""

import numpy as np
import pyopencl as cl

from benchmarks.report import best, heading, row

RECORD = np.dtype([("transform", "f4", (3, 4)), ("ids", "i4", 4)])


def run(device, chosen):
    """`chosen`, the cages, plays no part."""
    size = min(device.limits.largest_buffer // 2, 2**28 if device.kind == "cpu" else 2**30) // 192 * 192
    target, source = device.empty(size, np.uint8), device.empty(size, np.uint8)
    device.fill(source, 1)
    driver = best(lambda: cl.enqueue_copy(device.queue, target.data, source.data, byte_count=size), device)

    def both(dtype, *row_shape):
        return [array.view(dtype).reshape(-1, *row_shape) for array in (target, source)]

    points, records = both(np.float32, 3), both(RECORD)
    count = device.array(np.array([len(records[0])], np.int32))
    shuffled = device.array(np.random.default_rng(0).permutation(len(records[0])).astype(np.int32))
    record = np.array((np.eye(3, 4), range(4)), RECORD)
    cases = {
        "fill bytes": lambda: device.fill(target, 7),
        "fill 12-byte rows, from row 1": lambda: device.fill(points[0][1:], [1, 2, 3]),
        "fill 64-byte records, indirect": lambda: device.fill(records[0], record, count),
        "copy bytes": lambda: device.copy(target, source),
        "copy bytes, shifted by one": lambda: device.copy(target[1:], source[:-1]),
        "copy 12-byte rows, shifted by one": lambda: device.copy(points[0][1:], points[1][:-1]),
        "copy 64-byte records, indirect": lambda: device.copy(*records, count),
    }
    heading(f"Fill and copy {size / 1e6:.0f} MB, which the driver copies at {size / driver / 1e9:.0f} GB/s")
    for case, call in cases.items():
        row(case, best(call, device), driver, "clEnqueueCopyBuffer", must=0.8)
    gather = best(lambda: device.copy(*records, indices=shuffled), device)
    row("gather 64-byte records at random", gather, driver, "clEnqueueCopyBuffer")
