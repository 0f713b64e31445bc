"""The sweeps that come with the lab. Each returns a `Sweep`, whose `plot(ax)` draws it.

All keep their data on the device. They take `device`, the number of `repeats`, and `progress`.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
import pyopencl as cl
from pyopencl.bitonic_sort import BitonicSort

from subdivlab.compute.counts import whole_number
from subdivlab.compute.selection import DeviceLike, device as choose_device
from subdivlab.compute.sort import bitonic_sort
from subdivlab.lab.timing.chain import Chain
from subdivlab.lab.timing.sweep import Progress, Sweep, Ways, measure
from subdivlab.mesh.mesh import Mesh
from subdivlab.refine.refiner import Refiner

_SIZES = tuple(4**power for power in range(6, 14))


def sweep_sort(
    lengths: Iterable[int] = (2**10, 2**12, 2**14, 2**16, 2**18),
    *,
    work_groups: Iterable[int | None] = (None,),
    peers: Iterable[str] = ("NumPy", "PyOpenCL"),
    device: DeviceLike = None,
    repeats: int = 7,
    progress: Progress = True,
) -> Sweep:
    """Sorting float32 keys with int32 values, with each work-group size (None is the default), beside the peers.

    PyOpenCL's sort takes only powers of two, and compiles many programs for each length.
    """
    chosen, groups, wanted = choose_device(device), list(work_groups), set(peers)
    if unknown := wanted - {"NumPy", "PyOpenCL"}:
        raise ValueError(f'peers may hold "NumPy" and "PyOpenCL", not {sorted(unknown)}.')

    def ways(length: int) -> Ways:
        keys, values = np.random.default_rng(0).random(length, np.float32), np.arange(length, dtype=np.int32)
        sort = partial(bitonic_sort, chosen.array(keys), chosen.array(values), device=chosen)
        found: dict[str, Callable[[], object]] = {
            "subdivlab" if group is None else f"work-group of {group}": partial(sort, work_group=group)
            for group in groups
        }
        if "NumPy" in wanted:
            found["NumPy, on the host"] = lambda: (keys[order := keys.argsort()], values[order])
        if "PyOpenCL" in wanted and length > 1 and length.bit_count() == 1:
            found["PyOpenCL"] = partial(BitonicSort(chosen.context), chosen.array(keys), chosen.array(values))
        return found

    with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
        return measure("Sorting", "length (pairs)", lengths, ways, chosen, repeats, progress)


def sweep_dispatch(
    counts: Iterable[int] = (10**2, 10**3, 10**4, 10**5, 10**6),
    *,
    links: int = 20,
    device: DeviceLike = None,
    repeats: int = 15,
    progress: Progress = True,
) -> Sweep:
    """A chain of `links` kernels, each of which works out the next one's count, dispatched in four ways."""
    chosen, links = choose_device(device), whole_number(links, "links", least=1)

    def ways(count: int) -> Ways:
        chain = Chain(chosen, count, links)
        return {
            "read back": chain.read_back,
            "direct": chain.direct,
            "indirect": chain.indirect,
            "indirect, replayed": chain.recording.replay,
        }

    return measure(f"{links} dependent launches", "count (elements)", counts, ways, chosen, repeats, progress)


def sweep_bandwidth(
    sizes: Iterable[int] = _SIZES,
    *,
    device: DeviceLike = None,
    repeats: int = 7,
    progress: Progress = True,
) -> Sweep:
    """`fill` and `copy` of so many bytes, beside the driver's own copy."""
    chosen = choose_device(device)

    def ways(size: int) -> Ways:
        target, source = chosen.empty(size, np.uint8), chosen.array(np.ones(size, np.uint8))
        return {
            "fill": lambda: chosen.fill(target, 0),
            "copy": lambda: chosen.copy(target, source),
            "the driver's copy": lambda: cl.enqueue_copy(chosen.queue, target.data, source.data, byte_count=size),
        }

    return measure("Bandwidth", "size (bytes)", sizes, ways, chosen, repeats, progress, as_bandwidth=True)


def sweep_refinement(
    cage: Mesh,
    levels: Iterable[int] = (1, 2, 3, 4, 5),
    *,
    device: DeviceLike = None,
    repeats: int = 7,
    progress: Progress = True,
) -> Sweep:
    """Refining new points of `cage` to each level, in float32: on the device alone, and from NumPy to NumPy."""
    chosen = choose_device(device)

    def ways(level: int) -> Ways:
        refiner, points = Refiner(cage, level, device=chosen), cage.points.astype(np.float32)
        return {"on the device": partial(refiner, chosen.array(points)), "NumPy to NumPy": partial(refiner, points)}

    return measure("Refining new points", "level", levels, ways, chosen, repeats, progress, log_sizes=False)
