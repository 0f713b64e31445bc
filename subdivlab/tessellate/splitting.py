"""Halving edges, in all the triangles that have them (kernels/tessellate/requests.cl and split.cl)."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyopencl.array as cla

from subdivlab.compute.launches import divided_up
from subdivlab.compute.scan import scan
from subdivlab.compute.structs import struct
from subdivlab.mesh.arrays import Indices
from subdivlab.tessellate.targets import Targets
from subdivlab.tessellate.triangulation import Triangulation

_INT32 = np.dtype(np.int32)

# An edge that is to be split. `middle` gets the owner of the new samples there.
REQUEST = struct("Request", lower_end=np.int32, higher_end=np.int32, next=np.int32, middle=np.int32)

# The suspects come first, so that a tally also serves as their counter.
TALLY = struct(
    "Tally",
    suspects=np.int32,  # of this round
    requests=np.int32,  # likewise
    flips=np.int32,  # the triangles of all rounds that were split only for being flipped
    slivers=np.int32,  # those that were left flipped, though the surface does not fold there
)

# What has happened in one Ptex face: the last round in which it had a request, and its part of the tally.
FACE_LOG = struct("FaceLog", last_round=np.int32, flips=np.int32, slivers=np.int32)
_FEWEST_FLIPS_IN_VAIN = 8  # a sliver that comes after fewer is due to rounding, which no dicing would mend


class Splitter:
    """Collects requests to split the edges of one triangulation, and carries them out, round after round.

    `flip_count` and `sliver_count` are those of the tally, as of the last round.
    """

    def __init__(self, mesh: Triangulation, targets: Targets) -> None:
        runtime = mesh.shape.runtime
        self.rounds_done = 0
        self.flip_count = 0
        self.sliver_count = 0
        self._tally = runtime.memory.upload(np.zeros(1, TALLY))
        self._mesh = mesh
        self._targets = targets
        self._diced_count = mesh.triangle_count
        self._block = runtime.tuning.split_block
        self._block_faces = runtime.empty((divided_up(self._diced_count, self._block), 2), np.int32)
        self._requests = runtime.empty(mesh.triangles.size, REQUEST)
        self._face_logs = mesh.shape.upload(np.zeros(mesh.shape.surface.face_count, FACE_LOG))

    @property
    def requests(self) -> dict[str, Any]:
        """The REQUEST_PARAMETERS of a kernel, for this round."""
        return {
            "requests": self._requests,
            "tally": self._tally,
            "face_logs": self._face_logs,
            "this_round": self.rounds_done + 1,
        }

    def split(self) -> cla.Array:
        """Halve the requested edges. This gives a list of the triangles that have changed or are new."""
        mesh = self._mesh
        shape = mesh.shape
        runtime = shape.runtime
        old_triangles = mesh.triangle_count
        old_samples = mesh.sample_count
        block_count = divided_up(old_triangles, self._block)
        blocks = {
            "block_sets": runtime.empty(block_count, np.uint32),
            "block_splits": runtime.empty((block_count + 2, 2), np.int32),
        }
        splits, split_triangles = self._count(blocks)
        self.rounds_done += 1
        changed = runtime.empty(splits + split_triangles, np.int32)
        if not splits:
            return changed

        self._targets.check_fits(old_triangles + splits)
        mesh.grow(splits)
        shape.run(
            "split",
            "split_triangles",
            block_count,
            **blocks,
            **mesh.arguments,
            requests=self._requests,
            triangle_count=old_triangles,
            sample_count=old_samples,
            scale=self._targets.scale,
            triangles=mesh.triangles,
            changed=changed,
        )
        settled = {name: mesh.arguments[name] for name in ("owners", "first_requests")}
        shape.run("split", "settle_requests", splits, first=old_samples, requests=self._requests, **settled)
        mesh.evaluate(old_samples)
        if len(self._requests) < mesh.triangles.size:
            self._requests = runtime.empty(mesh.triangles.size, REQUEST)
        return changed

    def faces_with_slivers(self) -> Indices:
        """The Ptex faces in which splitting flipped triangles has only made thinner ones."""
        if not self.sliver_count or self.flip_count < _FEWEST_FLIPS_IN_VAIN:
            return np.empty(0, np.int32)
        runtime = self._mesh.shape.runtime
        logs = np.empty(len(self._face_logs), FACE_LOG)
        runtime.memory.read(logs, self._face_logs.base_data)
        return np.flatnonzero((logs["slivers"] > 0) & (logs["flips"] >= _FEWEST_FLIPS_IN_VAIN))

    def _count(self, blocks: dict[str, cla.Array]) -> tuple[int, int]:
        """Fill in the `blocks`. This gives how many edges of triangles are split, and how many triangles."""
        mesh = self._mesh
        runtime = mesh.shape.runtime
        block_count = len(blocks["block_sets"])
        mesh.shape.run(
            "split",
            "count_splits",
            block_count,
            **blocks,
            **self.requests,
            **mesh.arguments,
            triangle_count=mesh.triangle_count,
            triangles=mesh.triangles,
            sample_count=mesh.sample_count,
            diced_count=self._diced_count,
            block_faces=self._block_faces,
        )
        block_splits = blocks["block_splits"].base_data
        scan(runtime, runtime.wrap(block_splits, (block_count + 1, 2), _INT32))
        last_rows = np.empty((2, 2), np.int32)
        runtime.memory.read(last_rows, block_splits, block_count * last_rows.strides[0])
        (splits, split_triangles), (self.flip_count, self.sliver_count) = last_rows.tolist()
        return splits, split_triangles
