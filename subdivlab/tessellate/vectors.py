"""Bringing a mesh's points and normals to the host (kernels/tessellate/weld.cl)."""

from __future__ import annotations

from typing import NamedTuple

import pyopencl as cl
import pyopencl.array as cla

from subdivlab.compute.call import Call
from subdivlab.mesh.arrays import Reals
from subdivlab.tessellate.triangulation import Triangulation

_NAMES = ("points", "normals")
FEWEST_EARLY_ROWS = 2**17  # fewer take less time to download than a second download takes to start
_SHARE_OF_MIDDLES = 0.1  # the rows that splitting is expected to add at most, for each of the dicing


class _Download(NamedTuple):
    """One that has started. Its first rows will be those of the inner samples."""

    host: Reals
    event: cl.Event
    source: cla.Array  # which must not go back to the pool before the event


class HostVectors:
    """The "points" and "normals" of a triangulation, as NumPy arrays.

    The rows of its inner samples come first in both, are most of them, and are final as soon as they are evaluated. So
    a GPU sends those while the triangles are still being checked, into arrays with room for the rest.
    """

    def __init__(self, mesh: Triangulation) -> None:
        """Call this once the samples of the dicing are evaluated."""
        self._mesh = mesh
        self._early: dict[str, _Download] = {}
        shape = mesh.shape
        runtime = shape.runtime
        count = len(mesh.inner)
        if runtime.tuning.shares_host_memory or shape.displacement is not None or count < FEWEST_EARLY_ROWS:
            return
        gathered = {name: runtime.empty((count, 3), shape.dtype) for name in _NAMES}
        self._gather(range(count), None, {name: each.base_data for name, each in gathered.items()})
        room = int(mesh.sample_count * (1 + _SHARE_OF_MIDDLES))
        for name, source in gathered.items():
            host = runtime.memory.host_array((room, 3), shape.dtype)
            self._early[name] = _Download(host, runtime.memory.start_read(host[:count], source.base_data), source)

    def finished(self, size: int, leaders: cla.Array, *names: str) -> list[Reals]:
        """Some of the two arrays, with `size` rows. `leaders` has the samples of those that follow the inner ones."""
        shape = self._mesh.shape
        early = [self._early.pop(name) for name in names if name in self._early]
        for each in early:
            each.event.wait()
        first_row = len(self._mesh.inner) if early and size <= len(early[0].host) else 0
        targets = [each.host[first_row:size] for each in early] if first_row else [None] * len(names)
        with Call(shape.runtime) as call:
            buffers = [call.output((size - first_row, 3), shape.dtype, target).buffer for target in targets]
            self._gather(range(first_row, size), leaders, dict(zip(names, buffers, strict=True)))
            results = call.results()
        if first_row:
            return [each.host[:size] for each in early]
        return [each.astype(shape.result_dtype, copy=False) for each in results]

    def _gather(self, rows: range, leaders: cla.Array | None, buffers: dict[str, cl.Buffer]) -> None:
        mesh = self._mesh
        sources = {**mesh.inner_arguments, "leaders": leaders, "surfels": mesh.samples["surfels"]}
        results = dict.fromkeys(_NAMES) | buffers
        mesh.shape.run("weld", "gather_surfels", len(rows), first_row=rows.start, **sources, **results)
